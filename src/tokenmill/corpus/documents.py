"""What a document's ids are: its text's, with no template, between a begin token and an end token."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.spec.models import Unigram
from tokenmill.spec.post_processors import SequenceSlot, SpecialSlot, TemplateProcessing

if TYPE_CHECKING:
    from tokenmill._core import Plan
    from tokenmill.engine import Engine

TokenizerOrName = Tokenizer | str | os.PathLike[str]
# A batch is this large only if one document is.
_WORTH_SHARING = 8 << 20


class Plans:
    """Batches are encoded side by side, each on one thread. Only a huge document is worth the core's own threads."""

    def __init__(self, engine: Engine, allow_special: bool, with_template: bool) -> None:
        self._alone, self._shared = (
            engine.plan(add_special_tokens=with_template, split_special_tokens=not allow_special, alone=alone)
            for alone in (True, False)
        )

    def choose(self, texts: pa.Array, threads: int) -> Plan:
        return self._shared if threads > 1 and text_bytes(texts) > _WORTH_SHARING else self._alone


class Framing(NamedTuple):
    begin_id: int | None
    end_id: int
    allow_special: bool

    def plans(self, engine: Engine) -> Plans:
        """With the two tokens as the template, the core writes them as it goes."""
        begin = () if self.begin_id is None else (SpecialSlot("begin", (self.begin_id,), ("",)),)
        slots = (*begin, SequenceSlot("A"), SpecialSlot("end", (self.end_id,), ("",)))
        framed = engine.with_post_processors((TemplateProcessing(slots, (*slots, SequenceSlot("B"))),))
        return Plans(framed, self.allow_special, with_template=True)


def as_tokenizer(tokenizer: TokenizerOrName) -> Tokenizer:
    if isinstance(tokenizer, (str, os.PathLike)):
        return Tokenizer.from_pretrained(tokenizer)
    if not isinstance(tokenizer, Tokenizer):
        raise TypeError(f"expected a tokenmill.Tokenizer, a Hub name or a path, not {type(tokenizer).__name__}")
    return tokenizer


def id_of(engine: Engine, token: str, role: str) -> int:
    if not isinstance(token, str):
        raise TypeError(f"the {role} token is given by its text, not as {type(token).__name__}")
    token_id = engine.token_to_id(token)
    if token_id is None:
        raise ValueError(f"the {role} token {token!r} is not in the vocabulary")
    return token_id


def id_count(engine: Engine) -> int:
    """One more than the largest id, which in a vocabulary with gaps is more than its size."""
    model = engine.spec.model
    largest = len(model.vocab) - 1 if isinstance(model, Unigram) else max(model.vocab.values(), default=-1)
    return max([largest, *(entry.id for entry in engine.added_tokens)]) + 1


def text_bytes(texts: pa.Array) -> int:
    if not len(texts):
        return 0
    kind = np.int32 if texts.type == pa.string() else np.int64
    starts = np.frombuffer(texts.buffers()[1], kind, texts.offset + len(texts) + 1)
    return int(starts[-1] - starts[texts.offset])
