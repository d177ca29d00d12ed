"""What differs between two tokenizers' vocabularies, pipelines and settings, however their files write them."""

from __future__ import annotations

import dataclasses
import difflib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compile.lowering import BYTE_LEVEL_PATTERN
from tokenmill.inspection.display import quoted
from tokenmill.inspection.summary import (
    call_settings,
    chat_templates,
    component,
    flags_of,
    model_component,
    template_component,
)
from tokenmill.spec.models import BPE, Unigram, ids_by_token
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.pre_tokenizers import ByteLevel, Metaspace, Split
from tokenmill.state import state_of

_ITEMS_KEPT = 20


@dataclass(frozen=True)
class Item:
    key: str
    a: Any  # None where that side has no such thing
    b: Any


@dataclass(frozen=True)
class Change:
    part: str
    summary: str
    count: int
    items: list[Item]  # the first few


def changes(a: Tokenizer, b: Tokenizer) -> list[Change]:
    parts_a, parts_b = _parts(a), _parts(b)
    found = (
        _mapping_change(part, parts_a[part], parts_b[part], _KEY_TEXT.get(part, str))
        for part in parts_a
        if part in parts_b and parts_a[part] != parts_b[part]
    )
    steps = _list_changes("pipeline", "step", _steps(a), _steps(b))
    return [*found, *steps, *_list_changes("chat_template", "line", _template_lines(a), _template_lines(b))]


_KEY_TEXT: dict[str, Callable[[Any], str]] = {
    **dict.fromkeys(("vocabulary", "scores", "added_tokens"), quoted),
    "merges": lambda pair: " + ".join(map(quoted, pair)),
}


def _parts(tokenizer: Tokenizer) -> dict[str, Mapping[Any, Any]]:
    """By `Change.part`, everything that is compared key by key."""
    state = state_of(tokenizer)
    spec, model = state.engine.spec, state.engine.spec.model
    # Files differ in whether they repeat an added token in the vocabulary.
    parts: dict[str, Mapping[Any, Any]] = {"vocabulary": ids_by_token(model) | tokenizer.get_added_vocab()}
    if isinstance(model, BPE):
        parts["merges"] = {pair: rank for rank, pair in enumerate(model.merges)}
    if isinstance(model, Unigram):
        parts["scores"] = dict(model.vocab)
    options = model_component(model)
    cleans_up = state.clean_up_tokenization_spaces and state.clean_up_applies
    return parts | {
        "added_tokens": {entry.content: flags_of(entry._asdict()) for entry in spec.added_tokens},
        "model": {"type": options.type, **options.options},
        "template": template_component(spec).options,
        "special_tokens": {
            **{name: [text, state.engine.token_to_id(text)] for name, text in state.special_tokens_map().items()},
            "extra_special_tokens": sorted(state.extra_special_tokens),
        },
        "settings": call_settings(tokenizer),
        "decoding": {"clean_up_tokenization_spaces": cleans_up, "errors": state.errors},
    }


def _steps(tokenizer: Tokenizer) -> dict[str, list[str]]:
    spec = state_of(tokenizer).engine.spec
    stages = {"normalizer": spec.normalizers, "pre_tokenizer": spec.pre_tokenizers, "decoder": spec.decoders}
    return {
        stage: ["(tokens are joined with spaces)"]
        if steps is None
        else [str(component(stage, canonical)) for step in steps for canonical in _canonical(stage, step)]
        for stage, steps in stages.items()
    }


def _template_lines(tokenizer: Tokenizer) -> dict[str, list[str]]:
    return {name: template.split("\n") for name, template in chat_templates(tokenizer).items()}


def _canonical(stage: str, step: Any) -> tuple[Any, ...]:
    """One form for steps that are written differently and do the same."""
    match step:
        case BertNormalizer(strip_accents=None):
            return (dataclasses.replace(step, strip_accents=step.lowercase),)
        case ByteLevel(add_prefix_space=False, use_regex=True) if stage == "pre_tokenizer":
            return Split(BYTE_LEVEL_PATTERN), ByteLevel(False, use_regex=False)
        case Metaspace() if stage == "decoder":
            return (Metaspace(step.replacement, "never" if step.prepend_scheme == "never" else "always"),)
    return (step,)


def _mapping_change(part: str, a: Mapping[Any, Any], b: Mapping[Any, Any], key_text: Callable[[Any], str]) -> Change:
    changed = [key for key, value in a.items() if b.get(key) != value] + [key for key in b if key not in a]
    changed.sort(key=lambda key: key in a and key in b)  # added and removed first: one new token may shift all ids
    items = [Item(key_text(key), a.get(key), b.get(key)) for key in changed[:_ITEMS_KEPT]]
    return Change(part, _summary((a.get(key), b.get(key)) for key in changed), len(changed), items)


def _list_changes(part: str, unit: str, a: Mapping[str, list[str]], b: Mapping[str, list[str]]) -> Iterator[Change]:
    """Matches up the lists as a text diff does, so one new entry does not count as a change to all those after it."""
    items = []
    for name in {**a, **b}:
        old, new = a.get(name, []), b.get(name, [])
        for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new).get_opcodes():
            pairs = zip_longest(old[start:end], new[new_start:new_end]) if tag != "equal" else ()
            items += [Item(f"{name}, {unit} {min(start + at, end) + 1}", *pair) for at, pair in enumerate(pairs)]
    if items:
        yield Change(part, _summary((item.a, item.b) for item in items), len(items), items[:_ITEMS_KEPT])


def _summary(pairs: Iterable[tuple[Any, Any]]) -> str:
    kinds = Counter("only in A" if b is None else "only in B" if a is None else "changed" for a, b in pairs)
    return ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
