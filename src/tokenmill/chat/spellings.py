"""Tells whether a string spells a control token, or a part of one that the text beside it could complete."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING

from tokenmill.chat.patterns import any_of
from tokenmill.chat.traced import Traced, runs

if TYPE_CHECKING:
    from tokenmill.engine import Engine

_BETWEEN = "\U0001d000"  # a symbol that normalizers leave alone, to normalize many strings in one call


class Spellings:
    """`literals` are the template's own strings. One such as `<|` begins a token, and leaves the rest to a variable."""

    def __init__(self, engine: Engine, tokens: Collection[str], literals: Collection[str]) -> None:
        self._normalize = engine.normalize
        self.tokens = any_of(tuple(tokens))

        # Other text can become a token that is matched after normalization, or that the model can make.
        normalized = {entry.content for entry in engine.added_tokens if entry.normalized}
        forms = {self._normalize(token) for token in tokens if token in normalized}
        forms.update(token for token in tokens if engine.id_in_vocab(token) is not None)
        forms.update([form.replace("▁", " ") for form in forms])
        forms = {_stripped(form) or form for form in forms if form}
        self._normalized_forms = any_of(tuple(sorted(forms))) if forms else None

        spellings = {_stripped(token) or token for token in tokens} | forms
        self._spellings = any_of(tuple(sorted(spellings)))
        self._longest = max(map(len, spellings), default=0)
        self._starts = _starts_of(spellings)
        self._firsts = tuple(sorted({spelling[0] for spelling in spellings}))

        begun = _begun_by(literals, self._starts)
        self._rests = tuple({each[len(start) :] for start in begun for each in spellings if each.startswith(start)})
        self._starts_of_rests = _starts_of(self._rests)

    @property
    def template_begins_token(self) -> bool:
        return bool(self._rests)

    def may_begin_token(self, text: str) -> bool:
        return any(map(self.has_first_character, self._readings(text)))

    def spell_a_token(self, strings: Sequence[str]) -> bool:
        """Whether one of the strings holds a token, or has a part of one at an edge."""
        for text in self._readings(_BETWEEN.join(strings)):
            if self.has_first_character(text) and (self._spellings.search(text) or self._has_start_at_end(text)):
                return True
            if self._rests and self._has_rest_at_start(text):
                return True
        return False

    def have_part_at_edge(self, strings: Sequence[str]) -> bool:
        texts = self._readings(_BETWEEN.join(strings))
        return any(self._has_start_at_end(text) or (self._rests and self._has_rest_at_start(text)) for text in texts)

    def is_forged(self, text: str) -> bool:
        """Whether the untrusted characters of a rendered chat may change which control tokens it encodes to."""
        if not isinstance(text, Traced):
            return False
        trusted, forms = " . ".join(runs(text)[::2]), self._normalized_forms
        if self.tokens.findall(text) != self.tokens.findall(trusted):
            return True
        return forms is not None and forms.findall(self._normalize(text)) != forms.findall(self._normalize(trusted))

    def _readings(self, text: str) -> tuple[str, ...]:
        if self._normalized_forms is None or (normalized := self._normalize(text)) == text:
            return (text,)
        return text, normalized

    def has_first_character(self, text: str) -> bool:
        return any(map(text.__contains__, self._firsts))

    def _has_start_at_end(self, strings: str) -> bool:
        for text in strings.split(_BETWEEN):
            for first in self._firsts:
                if first in text:
                    tail = _stripped(text)[-self._longest :]
                    while (at := tail.find(first)) >= 0:
                        if tail[at:] in self._starts:
                            return True
                        tail = tail[at + 1 :]
        return False

    def _has_rest_at_start(self, strings: str) -> bool:
        texts = map(_stripped, set(strings.split(_BETWEEN)))
        return any(text in self._starts_of_rests or text.startswith(self._rests) for text in texts)


def _stripped(text: str) -> str:
    """Templates trim strings, and a normalizer may have turned the spaces into `▁`."""
    return text.strip().strip("▁").strip()


def _starts_of(texts: Iterable[str]) -> set[str]:
    return {text[:length] for text in texts for length in range(1, len(text))}


def _begun_by(literals: Collection[str], starts: set[str]) -> set[str]:
    """The starts of tokens that a template can write: at a literal's end, before a format's field, or in two goes."""
    parts = {part for literal in literals for part in re.split(r"[%{]", literal)}
    longest = max(map(len, starts), default=0)
    begun = starts.intersection(part[-length:] for part in parts for length in range(1, longest + 1))
    while more := starts.intersection(start + part for start in begun for part in parts) - begun:
        begun |= more
    return begun
