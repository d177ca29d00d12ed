"""What each stage of a pipeline does to a text, found by running the first stage, then the first two, and so on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from tokenmill.engine import WORDS, EncodeOptions, Engine
from tokenmill.inspection.summary import component
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE
from tokenmill.state import State

_BYTES = 256
# With this model the ids of a word are its UTF-8 bytes, so they show exactly what the stages before it made.
_BYTE_MODEL = BPE({f"<0x{byte:02X}>": byte for byte in range(_BYTES)}, [], byte_fallback=True)
_NOT_WORTH_COMPILING = frozenset({"cuts", "whole_words", "byte_folding", "word_table", "one_word"})


@dataclass(frozen=True)
class Stage:
    stage: str  # added_tokens, or a stage of the pipeline
    type: str
    pieces: list[str]  # the text after this stage


def text_stages(state: State, text: str) -> Iterator[Stage]:
    """The stages before the model. A search for added tokens is listed only if it changes something."""
    spec = state.engine.spec
    added = [entry._replace(id=_BYTES + at) for at, entry in enumerate(spec.added_tokens)]
    raw = tuple(entry for entry in added if not entry.normalized)

    def run(first_stages: Spec) -> list[str]:
        engine = Engine.from_spec(replace(first_stages, corrected=spec.corrected), without=_NOT_WORTH_COMPILING)
        rows = engine.plan(EncodeOptions(split_special_tokens=state.split_special_tokens)).rows([text], None, WORDS)
        by_word = groupby(zip(rows.lists("word_ids")[0], rows.lists("input_ids")[0], strict=True), lambda pair: pair[0])
        ids_by_word = ([token_id for _, token_id in word] for _, word in by_word)
        return [bytes(ids).decode() if ids[0] < _BYTES else added[ids[0] - _BYTES].content for ids in ids_by_word]

    words = run(Spec(_BYTE_MODEL, raw))
    if text and words != [text]:
        yield Stage("added_tokens", "not normalized", words)
    for count, normalizer in enumerate(spec.normalizers, 1):
        words = run(Spec(_BYTE_MODEL, raw, spec.normalizers[:count]))
        yield Stage("normalizer", component("normalizer", normalizer).type, words)
    if len(raw) < len(added) and (found := run(Spec(_BYTE_MODEL, tuple(added), spec.normalizers))) != words:
        yield Stage("added_tokens", "normalized", found)
    for count, pre_tokenizer in enumerate(spec.pre_tokenizers, 1):
        words = run(Spec(_BYTE_MODEL, tuple(added), spec.normalizers, spec.pre_tokenizers[:count]))
        yield Stage("pre_tokenizer", type(pre_tokenizer).__name__, words)
