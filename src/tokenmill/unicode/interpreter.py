"""Unicode facts as the running Python has them, for the classes that call `str.lower` or `unicodedata`.

Their results in transformers change with Python's version, and so do ours. Results are cached: never change one.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Callable
from functools import cache
from itertools import groupby

from tokenmill.unicode.charset import CODE_POINTS, CharSet

WHITE_SPACE = "".join(filter(str.isspace, map(chr, range(0x3001))))


@cache
def _category_runs() -> list[tuple[str, int, int]]:
    runs, start = [], 0
    for name, members in groupby(map(unicodedata.category, map(chr, range(CODE_POINTS)))):
        end = start + len(list(members))
        runs.append((name, start, end - 1))
        start = end
    return runs


def category(*prefixes: str) -> CharSet:
    """`category("P", "Mn")` is all punctuation and the nonspacing marks."""
    return CharSet.from_ranges((first, last) for name, first, last in _category_runs() if name.startswith(prefixes))


@cache
def _assigned() -> str:
    return "".join(map(chr, ~category("Cn", "Co", "Cs")))


@cache
def changed_by(function: Callable[[str], str]) -> dict[str, str]:
    """What the function makes of each character that it changes."""
    pairs = zip(_assigned(), map(function, _assigned()), strict=True)
    return {character: image for character, image in pairs if image != character}


@cache
def sigma_contexts() -> tuple[CharSet, CharSet]:
    """The characters that `str.lower` looks past from a Σ, and those at which it has found a cased letter."""
    either = [character for character in _assigned() if f"A{character}Σ".lower()[-1] == "ς"]
    cased = CharSet.of(character for character in either if f"{character}Σ".lower()[-1] == "ς")
    return CharSet.of(either) - cased, cased


@cache
def decompositions(compatibility: bool) -> dict[int, str]:
    changed = changed_by(lambda character: unicodedata.normalize("NFKD" if compatibility else "NFD", character))
    return {ord(character): parts for character, parts in changed.items()}


@cache
def compatibility_decompositions() -> dict[int, str]:
    return dict(decompositions(True).items() - decompositions(False).items())


@cache
def combining_classes() -> dict[int, int]:
    return {ord(mark): unicodedata.combining(mark) for mark in filter(unicodedata.combining, _assigned())}


@cache
def compositions() -> dict[tuple[int, int], int]:
    """The primary composite of each pair that has one, Hangul aside."""
    composites = (code for code in decompositions(False) if unicodedata.is_normalized("NFC", chr(code)))
    pairs = ((unicodedata.decomposition(chr(code)).split(), code) for code in composites if not 0xAC00 <= code < 0xD7A4)
    return {(int(first, 16), int(second, 16)): code for (first, second), code in pairs}
