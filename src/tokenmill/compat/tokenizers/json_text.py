"""From the text of a tokenizer.json to an engine, as tokenizers reads it, and back."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Callable
from typing import Any

from tokenmill.compat.tokenizers.lengths import Padding, Truncation
from tokenmill.engine import Engine, store
from tokenmill.engine.loader import compiler_version
from tokenmill.errors import LoadError

Loaded = tuple[Engine, Truncation | None, Padding | None]


def open_json(source: bytes, name: str, corrected: bool, reader: str, check: Callable[[Engine], object]) -> Loaded:
    """Through the compiled cache. Only what passes `check` is stored, so `reader` must name that check."""
    cache = store.cache_folder()
    key = json.dumps([compiler_version(), hashlib.sha256(source).hexdigest(), corrected, reader])
    with contextlib.suppress(ValueError):  # the core refuses a table
        if cache and (tables := store.read(cache, key)):
            truncation, padding = json.loads(bytes(tables["lengths"]))
            return Engine.from_tables(tables), truncation and Truncation(*truncation), padding and Padding(*padding)
    loaded = _compile(source, name, corrected)
    check(loaded[0])
    if cache:
        store.write(cache, key, loaded[0].to_tables() | {"lengths": json.dumps(loaded[1:]).encode()})
    return loaded


def write_json(engine: Engine, source: bytes, truncation: Truncation | None, padding: Padding | None) -> dict[str, Any]:
    """The engine has flattened each Sequence of components, so those come from the `source` that it was made from."""
    from tokenmill.load import components
    from tokenmill.load.json_writer import spec_to_json

    def rewritten(stage: components.Stage, component: dict[str, Any]) -> dict[str, Any]:
        if stage.members_key not in component:
            written = components.write_stage(stage, components.read_stage(stage, component))
            if "special_tokens" in written:  # also those that the template does not use
                written["special_tokens"] = dict(sorted(component.get("special_tokens", {}).items()))
            return written
        return {"type": "Sequence", stage.members_key: [rewritten(stage, one) for one in component[stage.members_key]]}

    given, data = _parse(source, "tokenizer.json"), spec_to_json(engine.spec)
    for stage in (components.NORMALIZER, components.PRE_TOKENIZER, components.POST_PROCESSOR, components.DECODER):
        data[stage.key] = given.get(stage.key) and rewritten(stage, given[stage.key])
    if isinstance(vocab := data["model"]["vocab"], dict):
        data["model"]["vocab"] = {token: vocab[token] for token in sorted(vocab, key=vocab.__getitem__)}
    else:
        data["model"]["byte_fallback"] = data["model"].pop("byte_fallback")  # tokenizers writes Unigram's last
    return data | {"truncation": truncation and truncation.to_json(), "padding": padding and padding.to_json()}


def plain_json(source: bytes) -> bytes:
    """Without the byte-order mark or the pasted title that tokenmill allows and tokenizers does not."""
    return source[source.index(b"{") : source.rindex(b"}") + 1]


def _parse(source: bytes, name: str) -> dict[str, Any]:
    from tokenmill.load.json_reader import parse_tokenizer_json
    from tokenmill.load.scores import parse_as_tokenizers

    try:
        text = source.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise LoadError(f"{name}: byte {error.start} is not UTF-8; save the file in that encoding") from None
    return parse_tokenizer_json(text, name, parse_as_tokenizers)


def _compile(source: bytes, name: str, corrected: bool) -> Loaded:
    from dataclasses import replace

    from tokenmill.load.json_reader import spec_from_json
    from tokenmill.load.reader import collector_paused

    with collector_paused():
        data = _parse(source, name)
        spec = spec_from_json(data, name=name, exact_scores=True, checks_merges=False)
    try:
        engine = Engine.from_spec(replace(spec, corrected=corrected))
    except (TypeError, ValueError):
        spec_from_json(data, name=name)  # If a merge is at fault, this says which.
        raise
    return (
        engine,
        _read(Truncation.from_json, data, "truncation", name),
        _read(Padding.from_json, data, "padding", name),
    )


def _read(from_json: Callable[[Any], Any], data: dict[str, Any], key: str, name: str) -> Any:
    try:
        return None if data.get(key) is None else from_json(data[key])
    except (KeyError, TypeError, OverflowError) as error:
        raise LoadError(f"{name}: {key} has a missing or wrong value: {error}") from None
