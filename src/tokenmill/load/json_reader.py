"""Read tokenizer.json."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokenmill import _core
from tokenmill.added import AddedEntry, add_entries
from tokenmill.errors import LoadError
from tokenmill.load import python_json
from tokenmill.load.checks import BadFile, Unsupported, checked_id, in_file, short_repr, wrong_type
from tokenmill.load.components import DECODER, NORMALIZER, POST_PROCESSOR, PRE_TOKENIZER, read_fields, read_stage
from tokenmill.load.files import check_nesting, parse_object
from tokenmill.load.scores import reread
from tokenmill.load.tokens import Token, read_token
from tokenmill.load.vocabulary import check_merges, checked_ids, checked_scored_tokens, merge_pairs
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, WordPiece, ids_by_token
from tokenmill.spec.packed_merges import PackedMerges

merge_place = "model.merges[{}]".format
_MERGES_KEY = re.compile(r'"merges"\s*:\s*(?=\[)')


def parse_tokenizer_json(text: str, path: str, parse_float: Callable[[str], float] | None = None) -> dict[str, Any]:
    """The file's object. The core reads the merges, which are most of the text, where they are written plainly."""
    if (key := _MERGES_KEY.search(text)) and (merges := _core.read_merges(text, key.end())):
        parts, end = merges
        mark = os.urandom(16).hex()  # replaces the list, to show afterwards that this was `model.merges`
        with contextlib.suppress(LoadError):  # the message must have the lines and columns of the whole text
            data = parse_object(f'{text[: key.end()]}"{mark}"{text[end:]}', path, parse_float)
            if isinstance(model := data.get("model"), dict) and model.get("merges") == mark:
                model["merges"] = PackedMerges(parts)
                return data
    return parse_object(text, path, parse_float)


def spec_from_json(
    data: dict[str, Any],
    *,
    name: str = "tokenizer.json",
    exact_scores: bool = False,
    extensions: bool = False,
    stated_ids: bool = False,
    checks_merges: bool = True,
) -> Spec:
    """The pipeline of a parsed tokenizer.json, as `tokenizers.Tokenizer.from_file` would build it.

    Like that function, this changes some Unigram scores' last bit (see `scores`); `exact_scores` keeps them, as the
    classes with a recipe do. `extensions` also reads the keys that only tokenmill writes. `stated_ids` keeps the ids
    in `added_tokens`, which tokenizers takes only as an order.
    """
    with in_file(name):
        check_top_level(data)
        model = read_model(data, extensions)
        if checks_merges and isinstance(model, BPE):
            check_merges(model, merge_place)
        if isinstance(model, Unigram) and not exact_scores:
            model = replace(model, vocab=[(token, reread(score)) for token, score in model.vocab])
        added = tuple(token.entry(token_id) for token_id, token in read_added_tokens(data))
        decoder = data.get("decoder")
        return Spec(
            model,
            tuple(sorted(added)) if stated_ids else numbered(added, model),
            read_stage(NORMALIZER, data.get("normalizer"), extensions),
            read_stage(PRE_TOKENIZER, data.get("pre_tokenizer")),
            read_stage(POST_PROCESSOR, data.get("post_processor")),
            None if decoder is None else read_stage(DECODER, decoder),
        )


def spec_from_own_json(data: dict[str, Any], corrected: bool) -> Spec:
    """The inverse of `json_writer.spec_to_json`."""
    if python_json.CLASS_KEY in data:
        return replace(python_json.from_json(data), corrected=corrected)
    return replace(spec_from_json(data, exact_scores=True, extensions=True, stated_ids=True), corrected=corrected)


def numbered(entries: tuple[AddedEntry, ...], model: Model) -> tuple[AddedEntry, ...]:
    """The entries with the ids that tokenizers gives them when it loads them in this order."""
    return add_entries((), entries, len(model.vocab), ids_by_token(model).get)[0] if entries else ()


def check_top_level(data: dict[str, Any]) -> None:
    if data.get("version", "1.0") != "1.0":
        raise Unsupported(f"version {short_repr(data['version'])} is unknown")
    if "model" not in data:
        if "tokenizer_class" in data or "added_tokens_decoder" in data:
            raise BadFile("this is a config; name it tokenizer_config.json, in a folder with the vocabulary's files")
        raise BadFile("there is no model, so this is not a tokenizer.json")
    if not isinstance(data["model"], dict):
        raise wrong_type("model", "an object", data["model"])
    settings = {key: value for key, value in data["model"].items() if key not in ("vocab", "merges")}
    check_nesting(data | {"model": settings})


def read_model(data: dict[str, Any], extensions: bool = False) -> Model:
    """The model, its merges not yet checked against its vocabulary."""
    fields = {key: value for key, value in data["model"].items() if value is not None}
    kind = fields.get("type") or _kind_by_fields(fields)
    if kind == "Unigram":
        entries = checked_scored_tokens(fields.get("vocab"), "model.vocab")
        unigram = read_fields(Unigram, fields, "model", extensions, vocab=entries)
        if unigram.unk_id is not None and unigram.unk_id >= len(entries):
            raise BadFile(f"model.unk_id is {unigram.unk_id}, but there are only {len(entries)} tokens")
        return unigram
    if kind not in ("BPE", "WordPiece", "WordLevel"):
        raise Unsupported(f"model has the unknown type {short_repr(kind)}")
    vocab = checked_ids(fields.get("vocab"), "model.vocab")
    if kind == "WordPiece":
        return read_fields(WordPiece, fields, "model", vocab=vocab)
    if kind == "WordLevel":
        return read_fields(WordLevel, fields, "model", vocab=vocab)
    merges = [] if fields.get("merges") == {} else fields.get("merges")  # as some character vocabularies have it
    if not isinstance(merges, list | PackedMerges):
        raise wrong_type("model.merges", "a list", merges)
    if isinstance(merges, list) and merges and isinstance(merges[0], str):
        merges = [merge for merge in merges if not (type(merge) is str and merge.startswith("#version"))]
    model = read_fields(BPE, fields, "model", extensions, vocab=vocab, merges=merge_pairs(merges, merge_place))
    if not 0 <= (model.dropout or 0) <= 1:
        raise wrong_type("model.dropout", "between 0 and 1", model.dropout)
    return model


def _kind_by_fields(fields: dict[str, Any]) -> str:
    if "merges" in fields:
        return "BPE"
    if isinstance(fields.get("vocab"), list):
        return "Unigram"
    return "WordPiece" if {"continuing_subword_prefix", "max_input_chars_per_word"} <= fields.keys() else "WordLevel"


def read_added_tokens(data: dict[str, Any]) -> list[tuple[int, Token]]:
    rows = data.get("added_tokens", [])
    if not isinstance(rows, list):
        raise wrong_type("added_tokens", "a list", rows)
    tokens = []
    for index, row in enumerate(rows):
        place = f"added_tokens[{index}]"
        if not isinstance(row, dict):
            raise wrong_type(place, "an object", row)
        tokens.append((checked_id(row.get("id"), f"{place}.id"), read_token(row, place)))
    return tokens


def stored_defaults(data: dict[str, Any]) -> dict[str, Any]:
    """The config keys that the file's truncation and padding stand in for. Neither applies to calls by itself."""
    kept = {
        "padding": ("pad_token", "pad_type_id", "direction", "pad_to_multiple_of"),
        "truncation": ("max_length", "direction", "stride"),
    }
    defaults: dict[str, Any] = {}
    for group, keys in kept.items():
        if (stored := data.get(group)) is None:
            continue
        if not isinstance(stored, dict):
            raise wrong_type(group, "an object", stored)
        direction = stored.get("direction", "Right")
        if direction not in ("Left", "Right"):
            raise wrong_type(f"{group}.direction", "Left or Right", direction)
        stored = {**stored, "direction": direction.lower()}
        renamed = {"direction": f"{group}_side", "pad_type_id": "pad_token_type_id"}
        defaults |= {renamed.get(key, key): stored[key] for key in keys if key in stored}
    return defaults
