"""Groups Whisper's tokens into the words that get a timestamp each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import pairwise
from string import punctuation
from typing import NamedTuple

# These and `punctuation` are searched as strings, as in transformers: a run of neighbours such as `([` counts too.
_OPENING = "\"'“¡¿([{-"
_CLOSING = "\"'.。,，!！?？:：”)]}、"
_BROKEN = "\N{REPLACEMENT CHARACTER}"


class Word(NamedTuple):
    text: str
    first: int  # the indices of its first and last token
    last: int


def split_words(ids: list[int], decode: Callable[[list[int]], str], has_spaces: bool, first_special: int) -> list[Word]:
    """In a language without spaces, any tokens that make whole characters are a word."""

    def continues(_: Word, word: Word) -> bool:
        return not (word.text.startswith(" ") or word.text.strip() in punctuation or ids[word.first] >= first_special)

    words = list(_whole_characters(ids, decode))
    words = _join(words, continues) if has_spaces else words
    words = _join(words, lambda before, _: before.text.startswith(" ") and before.text.strip() in _OPENING)
    words = _join(words, lambda before, word: word.text in _CLOSING and not before.text.endswith(" "))
    return [word for word in words if word.text]


def _whole_characters(ids: list[int], decode: Callable[[list[int]], str]) -> Iterator[Word]:
    """The shortest runs of tokens that break no character, unless it is broken in the whole text too."""
    whole, done, first = decode(ids), 0, 0
    for last in range(len(ids)):
        text = decode(ids[first : last + 1])
        broken = done + text.find(_BROKEN)
        if broken < done or whole[broken : broken + 1] in ("", _BROKEN):
            yield Word(text, first, last)
            done, first = done + len(text), last + 1


def _join(words: list[Word], belong_together: Callable[[Word, Word], bool]) -> list[Word]:
    joined = words[:1]
    for before, word in pairwise(words):
        if belong_together(before, word):
            joined[-1] = Word(joined[-1].text + word.text, joined[-1].first, word.last)
        else:
            joined.append(word)
    return joined
