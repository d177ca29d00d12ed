"""Counts the text that a vocabulary has no token for, since no decoder can bring it back."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tokenmill.corpus.layouts import Array
from tokenmill.corpus.string_arrays import text_view
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.engine.texts import native_texts
from tokenmill.spec.byte_alphabet import ALPHABET, LETTERS_OF_UTF8
from tokenmill.spec.models import BPE, Unigram
from tokenmill.spec.pre_tokenizers import ByteLevel

_STAND_IN = "\0unknown\0"


class UnknownCounter:
    """A BPE model without an unknown token drops the characters that it lacks. Each of those counts as one."""

    def __init__(self, engine: Engine, allow_special: bool) -> None:
        model = engine.spec.model
        self._dropped_bytes: list[int] = []
        self._needs_own_encoding = False  # with a copy of the model that has an unknown token
        if isinstance(model, Unigram):
            self._id = model.unk_id
        else:
            self._id = None if model.unk_token is None else model.vocab.get(model.unk_token)
        if isinstance(model, BPE):
            is_byte_level = any(isinstance(step, ByteLevel) for step in engine.spec.pre_tokenizers)
            if model.byte_fallback and all(f"<0x{ALPHABET.index(c):02X}>" in model.vocab for c in LETTERS_OF_UTF8):
                self._id = None
            elif is_byte_level and not (model.continuing_subword_prefix or model.end_of_word_suffix):
                missing = [ALPHABET.index(letter) for letter in LETTERS_OF_UTF8 if letter not in model.vocab]
                self._dropped_bytes = missing if self._id is None else []
                self._id = self._id if missing else None
            elif self._id is None:
                self._id, self._needs_own_encoding = max(engine.get_vocab().values(), default=-1) + 1, True
                model = replace(model, vocab=model.vocab | {_STAND_IN: self._id}, unk_token=_STAND_IN, fuse_unk=False)
                engine = Engine.from_spec(replace(engine.spec, model=model))
        self._plan = engine.plan(
            EncodeOptions(add_special_tokens=False, split_special_tokens=not allow_special, single_threaded=True)
        )

    @property
    def uses_ids(self) -> bool:
        """Whether `count` is quicker with the texts' ids."""
        return self._id is not None and not self._needs_own_encoding

    def count(self, texts: pa.Array, ids: Array | None = None, around: tuple[int, ...] = ()) -> int:
        """`ids` are those of `texts`, with the ids `around` added to each text."""
        if self._dropped_bytes and len(view := text_view(texts)):
            least, most = view.min(), view.max()  # quicker than a search for each byte, and rules most of them out
            return sum(int(np.count_nonzero(view == byte)) for byte in self._dropped_bytes if least <= byte <= most)
        if self._id is None or not len(texts):
            return 0
        if ids is None or self._needs_own_encoding:
            ids, around = self._plan.flat(native_texts(texts), False)[0], ()
        return int(np.count_nonzero(ids == self._id)) - len(texts) * around.count(self._id)
