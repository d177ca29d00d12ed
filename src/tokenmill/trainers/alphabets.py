"""The tokens of one character or one byte, from which all others are made."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from tokenmill import _core
from tokenmill.compile.byte_level import ALPHABET
from tokenmill.spec import Spec, normalizers, pre_tokenizers
from tokenmill.spec.models import BPE, Model, Unigram, WordPiece

# The share of a text that rare characters may make up, where they are not worth a token each.
_RARE_SHARE = 0.0001


class Marks(NamedTuple):
    """What a model writes on a token that continues a word, and on one that ends it."""

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, model: Model) -> Marks:
        if isinstance(model, BPE):
            return cls(model.continuing_subword_prefix or "", model.end_of_word_suffix or "")
        return cls(model.continuing_subword_prefix) if isinstance(model, WordPiece) else cls()

    def forms(self, character: str) -> tuple[str, str, str, str]:
        """As a whole word, and as the first, an inner and the last character of a longer one."""
        return character + self.suffix, character, self.prefix + character, self.prefix + character + self.suffix

    def bare(self, token: str) -> str:
        token = token.removesuffix(self.suffix) or token
        return token.removeprefix(self.prefix) or token


def is_byte_level(spec: Spec) -> bool:
    steps = (*spec.normalizers, *spec.pre_tokenizers)
    return any(isinstance(step, normalizers.ByteLevel | pre_tokenizers.ByteLevel) for step in steps)


def fallback_tokens(model: Model) -> list[str]:
    falls_back = isinstance(model, BPE | Unigram) and model.byte_fallback
    return [f"<0x{byte:02X}>" for byte in range(256)] if falls_back else []


def byte_symbols(spec: Spec) -> list[str]:
    """The symbols with which a byte-level model spells any text; none for another model."""
    marks = Marks.of(spec.model)
    return [form for letter in ALPHABET for form in dict.fromkeys(marks.forms(letter))] if is_byte_level(spec) else []


def seen_symbols(words: _core.Words, marks: Marks, *, with_rare: bool) -> list[str]:
    """The most frequent first. A character of a longer word gets every form, since it may stand anywhere."""
    counts: Counter[str] = Counter()
    for character, places in words.characters().items():
        for form, count in zip(marks.forms(character), places, strict=True):
            if count or any(places[1:]):
                counts[form] += count
    symbols = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))
    spare = -1 if with_rare else _RARE_SHARE * counts.total()
    while symbols and (spare := spare - counts[symbols[-1]]) >= 0:
        symbols.pop()
    return symbols
