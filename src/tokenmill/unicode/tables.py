"""Unicode facts, each at the version that the reference's component has (see docs/patterns.md).

tools/generate_unicode.py writes the files in data/. Results are cached and shared: never change one.
"""

from __future__ import annotations

import json
from functools import cache
from itertools import accumulate, repeat
from pathlib import Path
from typing import Any

from tokenmill.unicode.charset import CharSet

_DATA = Path(__file__).with_name("data")


@cache
def _table(name: str) -> dict[str, Any]:
    table: dict[str, Any] = json.loads((_DATA / f"{name}.json").read_bytes())
    return table


def _set(gaps: str) -> CharSet:
    """A set is stored as the hexadecimal distances between its bounds."""
    return CharSet(tuple(accumulate(map(int, gaps.split(), repeat(16)))))


def _mapping(name: str) -> dict[int, str]:
    return {int(code, 16): text for code, text in _table(name).items()}


def _hangul_syllables() -> dict[int, str]:
    leads = [chr(code) for code in range(0x1100, 0x1113)]
    vowels = [chr(code) for code in range(0x1161, 0x1176)]
    tails = ["", *map(chr, range(0x11A8, 0x11C3))]
    heads = [lead + vowel for lead in leads for vowel in vowels]
    return dict(enumerate([head + tail for head in heads for tail in tails], 0xAC00))


@cache
def char_set(name: str) -> CharSet:
    """One of white_space, word, numeric, punctuation, bert_removed, bert_chinese, nonspacing_mark, combining_mark."""
    return _set(_table("sets")[name])


@cache
def lowercase() -> dict[int, str]:
    """The characters that lowercasing changes."""
    return _mapping("lowercase")


@cache
def decompositions(compatibility: bool) -> dict[int, str]:
    """The characters that NFD (or NFKD) changes, fully expanded."""
    if compatibility:
        return decompositions(False) | compatibility_decompositions()
    return _mapping("canonical") | _hangul_syllables()


@cache
def compatibility_decompositions() -> dict[int, str]:
    """The characters for which NFKD differs from NFD."""
    return _mapping("compatibility")


@cache
def combining_classes() -> dict[int, int]:
    """The canonical combining classes other than zero."""
    return {code: int(value) for value, gaps in _table("combining_classes").items() for code in _set(gaps)}


@cache
def compositions() -> dict[tuple[int, int], int]:
    """The primary composite of each pair that has one, Hangul aside."""
    return {(ord(pair[0]), ord(pair[1])): code for code, pair in _mapping("compositions").items()}


@cache
def grapheme_classes() -> dict[str, CharSet]:
    """Disjoint classes for the extended grapheme rules. Extend is divided by Indic_Conjunct_Break."""
    return {name: _set(gaps) for name, gaps in _table("graphemes").items()}


@cache
def scripts() -> list[CharSet]:
    """The groups between which the UnicodeScripts pre-tokenizer splits. A character in none joins any."""
    return [_set(gaps) for gaps in _table("scripts").values()]


@cache
def regex_property(name: str) -> CharSet | None:
    """Oniguruma's \\p{name}, for a name in lower case with no spaces, hyphens or underscores."""
    listed = _table("regex_property_names").get(name)
    gaps = _table("regex_blocks").get(name) if listed is None else _table("regex_properties")[listed]
    return None if gaps is None else _set(gaps)


@cache
def regex_graphemes() -> dict[str, CharSet]:
    """The sets that the rules of Oniguruma's \\X name. They overlap."""
    return {name: _set(gaps) for name, gaps in _table("regex_graphemes").items()}


@cache
def case_variants() -> dict[int, str]:
    """For each character that has any, the other single characters that it matches under Oniguruma's (?i)."""
    return _mapping("case_variants")


@cache
def long_case_folds() -> dict[int, str]:
    """The characters that fold to several, as ß does to ss."""
    return _mapping("long_case_folds")
