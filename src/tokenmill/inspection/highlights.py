"""Divides a text into runs, each highlighted in the tint of its token. A run never ends inside a grapheme cluster."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

TINTS = 6  # how many background colours the tokens take in turn
_JOINER = "\u200d"
_VIRAMA = 9  # a combining class
_FLAG_LETTERS = range(0x1F1E6, 0x1F200)
# What continues a cluster, besides marks: ZWNJ, ZWJ, Thai and Lao AM, Hangul vowels and finals, skin tones, flag tags.
_CONTINUING = frozenset(
    (0x200C, 0x200D, 0x0E33, 0x0EB3, *range(0x1160, 0x1200), *range(0x1F3FB, 0x1F400), *range(0xE0020, 0xE0080))
)


class Run(NamedTuple):
    start: int
    end: int
    tokens: list[int]  # the positions of the tokens that cover it: none for dropped text, several for a split character


def runs(text: str, spans: Mapping[int, tuple[int, int]]) -> list[Run]:
    """`spans` holds the characters that each token covers, by the token's position."""
    starts = list(_cluster_starts(text))
    ends = [*starts[1:], len(text)]
    cluster_at = [cluster for cluster, start in enumerate(starts) for _ in range(start, ends[cluster])]
    tokens_of: list[list[int]] = [[] for _ in starts]
    for position, (start, end) in spans.items() if text else ():
        first = cluster_at[min(start, len(text) - 1)]
        for cluster in range(first, cluster_at[end - 1] + 1 if end > start else first + 1):
            tokens_of[cluster].append(position)
    groups = ((tokens, list(clusters)) for tokens, clusters in groupby(range(len(starts)), tokens_of.__getitem__))
    return [Run(starts[clusters[0]], ends[clusters[-1]], tokens) for tokens, clusters in groups]


def _cluster_starts(text: str) -> Iterator[int]:
    previous, flag_is_open = "\n", False
    for at, character in enumerate(text):
        is_flag_letter = ord(character) in _FLAG_LETTERS
        if not ((is_flag_letter and flag_is_open) or _continues(previous, character)):
            yield at
        previous, flag_is_open = character, is_flag_letter and not flag_is_open


def _continues(previous: str, character: str) -> bool:
    category = unicodedata.category(character)
    return previous >= " " and (
        category[0] == "M"
        or ord(character) in _CONTINUING
        or (previous == _JOINER and category in ("So", "Sm", "Cn"))
        or (unicodedata.combining(previous) == _VIRAMA and category == "Lo")
    )


def split_drawable(text: str) -> Iterator[tuple[bool, str]]:
    """Text that can be drawn as it is, and single characters that need a visible symbol.

    "ab c" gives (True, "ab"), (False, " "), (True, "c").
    """

    def is_drawn(at: int) -> bool:
        character = text[at]
        if ord(character) in _CONTINUING and at and text[at - 1] > "~":  # it shapes an emoji or a word
            return True
        # A character that is newer than Python's tables is most likely an emoji.
        return character != " " and (character.isprintable() or 0x1F000 <= ord(character) < 0x1FB00)

    for drawn, positions in groupby(range(len(text)), is_drawn):
        characters = [text[at] for at in positions]
        yield from [(True, "".join(characters))] if drawn else ((False, character) for character in characters)
