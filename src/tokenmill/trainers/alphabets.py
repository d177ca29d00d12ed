"""The tokens of one character or one byte, from which all others are made."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from tokenmill import _core
from tokenmill.spec import Spec, normalizers, pre_tokenizers
from tokenmill.spec.byte_alphabet import ALPHABET
from tokenmill.spec.models import BPE, Model, Unigram, WordPiece

# Without `with_rare`, the rarest characters get no token, up to this share of the text.
_RARE_SHARE = 0.0001


class Affixes(NamedTuple):
    """A model's continuing_subword_prefix, such as "##", and its end_of_word_suffix, such as "</w>"."""

    prefix: str = ""
    suffix: str = ""

    @classmethod
    def of(cls, model: Model) -> Affixes:
        if isinstance(model, BPE):
            return cls(model.continuing_subword_prefix or "", model.end_of_word_suffix or "")
        return cls(model.continuing_subword_prefix) if isinstance(model, WordPiece) else cls()

    def forms(self, character: str) -> tuple[str, str, str, str]:
        """Its token as a whole word, and at the start, inside and at the end of one: a</w>, a, ##a, ##a</w>."""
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
    affixes = Affixes.of(spec.model)
    return [form for letter in ALPHABET for form in dict.fromkeys(affixes.forms(letter))] if is_byte_level(spec) else []


def seen_symbols(words: _core.Words, affixes: Affixes, *, with_rare: bool) -> list[str]:
    """The one-character tokens for these words, the most frequent first.

    A character that was seen in a longer word gets all its forms, since new text may have it in any position.
    """
    counts: Counter[str] = Counter()
    for character, places in words.characters().items():
        for form, count in zip(affixes.forms(character), places, strict=True):
            if count or any(places[1:]):
                counts[form] += count
    symbols = sorted(counts, key=lambda symbol: (-counts[symbol], symbol))
    spare = -1 if with_rare else _RARE_SHARE * counts.total()
    while symbols and (spare := spare - counts[symbols[-1]]) >= 0:
        symbols.pop()
    return symbols
