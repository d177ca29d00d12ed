"""What a document's ids are: its text's, in which no control token matches, between its begin and end tokens."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.records import text_view
from tokenmill.corpus.unknown import UnknownCounter
from tokenmill.engine import EncodeOptions
from tokenmill.engine.texts import native_texts
from tokenmill.spec.models import Unigram
from tokenmill.spec.post_processors import SequenceSlot, SpecialSlot, TemplateProcessing

if TYPE_CHECKING:
    from tokenmill._core import Plan
    from tokenmill.corpus.layouts import Array
    from tokenmill.engine import Engine
    from tokenmill.settings import Follow


class Unloaded(NamedTuple):
    """A tokenizer that the command names without `--follow`, which leaves the choice of reading to `pack`."""

    load: Callable[[Follow], Tokenizer]


TokenizerOrName = Tokenizer | str | os.PathLike[str] | Unloaded
# A batch is this large only if one document is.
_WORTH_SHARING = 8 << 20


class Framing(NamedTuple):
    begin_ids: tuple[int, ...]
    end_ids: tuple[int, ...]
    control_ids: frozenset[int]  # which no text may give
    allow_special: bool


class DocumentEncoder:
    """Its methods also return the number of unknown tokens. Threads may share it."""

    def __init__(self, engine: Engine, framing: Framing) -> None:
        self._around = framing.begin_ids + framing.end_ids
        if self._around:  # as the template, the core writes them as it goes
            begin, end = (SpecialSlot("", ids, ("",) * len(ids)) for ids in (framing.begin_ids, framing.end_ids))
            slots = (begin, SequenceSlot("A"), end)
            engine = engine.with_post_processors((TemplateProcessing(slots, (*slots, SequenceSlot("B"))),))
        if framing.control_ids:
            engine = engine.without_matching(framing.control_ids)
        is_framed, splits = bool(self._around), not framing.allow_special
        self._alone, self._shared = (
            engine.plan(EncodeOptions(add_special_tokens=is_framed, split_special_tokens=splits, single_threaded=alone))
            for alone in (True, False)
        )
        self.unknown = UnknownCounter(engine, framing.allow_special)

    def encode(self, texts: pa.Array, threads: int) -> tuple[Array, Array, int]:
        """The documents' ids in one array, and where each document ends in it."""
        ids, starts, _ = self._plan(texts, threads).flat(native_texts(texts), False)
        return ids, starts[1:], self.unknown.count(texts, ids, self._around)

    def lengths(self, texts: pa.Array, threads: int) -> tuple[Array, int]:
        if not self.unknown.uses_ids:
            return self._plan(texts, threads).count(native_texts(texts)), self.unknown.count(texts)
        _, ends, unknown = self.encode(texts, threads)
        return np.diff(ends, prepend=0), unknown

    def _plan(self, texts: pa.Array, threads: int) -> Plan:
        """Batches are encoded side by side, each on one thread. Only a huge document is worth the core's threads."""
        return self._shared if threads > 1 and len(text_view(texts)) > _WORTH_SHARING else self._alone


def as_tokenizer(tokenizer: TokenizerOrName, follow: Follow = "auto") -> Tokenizer:
    """`follow` is for one that has yet to be loaded."""
    if isinstance(tokenizer, (str, os.PathLike)):
        return Tokenizer.from_pretrained(tokenizer, follow=follow)
    if isinstance(tokenizer, Unloaded):
        return tokenizer.load(follow)
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"expected a tokenmill.Tokenizer, a Hub name or a path, not {type(tokenizer).__name__}")
    return tokenizer


def id_count(engine: Engine) -> int:
    """One more than the largest id, which in a vocabulary with gaps is more than its size."""
    model = engine.spec.model
    largest = len(model.vocab) - 1 if isinstance(model, Unigram) else max(model.vocab.values(), default=-1)
    return max([largest, *(entry.id for entry in engine.added_tokens)]) + 1
