"""Encodes documents: the begin tokens, the text with control tokens read as plain text, and the end token."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill._core import Plan
from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.layouts import Array
from tokenmill.corpus.records import Batch
from tokenmill.corpus.string_arrays import text_view
from tokenmill.corpus.unknown import UnknownCounter
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.engine.texts import native_texts
from tokenmill.settings import Follow
from tokenmill.spec.models import Unigram
from tokenmill.spec.post_processors import SequenceSlot, SpecialSlot, TemplateProcessing


class TokenizerLoader(NamedTuple):
    """Lets `pack` choose `follow` for the command's tokenizer: a resumed run needs the value that it began with."""

    load: Callable[[Follow], Tokenizer]


TokenizerOrName = Tokenizer | str | os.PathLike[str] | TokenizerLoader
# A batch is this large only if one document is.
_HUGE_BATCH_BYTES = 8 << 20


class TokenRules(NamedTuple):
    begin_ids: tuple[int, ...]
    end_ids: tuple[int, ...]
    control_ids: frozenset[int]  # added tokens that are not looked for in a text
    allow_special: bool


class Encoded(NamedTuple):
    """A batch's documents."""

    batch: Batch
    ids: Array
    ends: Array  # of each document in `ids`
    unknown_tokens: int
    mask: Array | None = None  # of chats: 1 for each id that is trained
    lost_tool_calls: int = 0  # the chats with tool calls that the template leaves out


class DocumentEncoder:
    """Its methods also return the number of unknown tokens. Threads may share it."""

    def __init__(self, engine: Engine, rules: TokenRules) -> None:
        self._around = rules.begin_ids + rules.end_ids
        if self._around:  # as a post-processor, so that the core adds them without another copy of the ids
            begin, end = (SpecialSlot("", ids, ("",) * len(ids)) for ids in (rules.begin_ids, rules.end_ids))
            slots = (begin, SequenceSlot("A"), end)
            engine = engine.with_post_processors((TemplateProcessing(slots, (*slots, SequenceSlot("B"))),))
        if rules.control_ids:
            engine = engine.without_matching(rules.control_ids)
        options = EncodeOptions(add_special_tokens=bool(self._around), split_special_tokens=not rules.allow_special)
        self._one_thread, self._all_threads = engine.plan(options._replace(single_threaded=True)), engine.plan(options)
        self.unknown = UnknownCounter(engine, rules.allow_special)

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
        return self._all_threads if threads > 1 and len(text_view(texts)) > _HUGE_BATCH_BYTES else self._one_thread


def as_tokenizer(tokenizer: TokenizerOrName, follow: Follow = "auto") -> Tokenizer:
    """Loads a name or a path with this `follow`. A Tokenizer is returned as it is."""
    if isinstance(tokenizer, (str, os.PathLike)):
        return Tokenizer.from_pretrained(tokenizer, follow=follow)
    if isinstance(tokenizer, TokenizerLoader):
        return tokenizer.load(follow)
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"expected a tokenmill.Tokenizer, a Hub name or a path, not {type(tokenizer).__name__}")
    return tokenizer


def id_count(engine: Engine) -> int:
    """One more than the largest id, which in a vocabulary with gaps is more than its size."""
    model = engine.spec.model
    largest = len(model.vocab) - 1 if isinstance(model, Unigram) else max(model.vocab.values(), default=-1)
    return max([largest, *(entry.id for entry in engine.added_tokens)]) + 1
