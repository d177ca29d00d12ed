"""Expands (?i) as Oniguruma does, long folds included: those of one character to several, like ß to ss."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from functools import cache

from tokenmill.regex.syntax import Chars, Choice, Concat, Node
from tokenmill.unicode import tables
from tokenmill.unicode.charset import CharSet


def _variants(character: str) -> str:
    return character + tables.case_variants().get(ord(character), "")


def _caseless(text: str) -> str:
    """The same for all texts whose characters match one for one."""
    return "".join(min(_variants(character)) for character in text)


def one_for_one(text: str) -> tuple[Node, ...]:
    return tuple(Chars(CharSet.of(_variants(character))) for character in text)


@cache
def _folding_to() -> dict[str, CharSet]:
    """For each long fold, made caseless, the characters that have it."""
    sources = defaultdict(list)
    for code, fold in tables.long_case_folds().items():
        sources[_caseless(fold)].append(code)
    return {fold: CharSet.from_codes(codes) for fold, codes in sources.items()}


@cache
def _cased_codes() -> list[int]:
    return sorted(tables.case_variants())


def is_long_fold(text: str) -> bool:
    return _caseless(text) in _folding_to()


def fold_text(text: str) -> list[Node]:
    """Takes the longest long fold at each place from the left, so "sss" matches "ßs" and not "sß"."""
    nodes: list[Node] = []
    position = 0
    while position < len(text):
        candidates = (text[position : position + length] for length in (3, 2))
        taken = next(filter(is_long_fold, candidates), text[position])
        fold = tables.long_case_folds().get(ord(taken), taken) if len(taken) == 1 else taken
        if len(fold) == 1:
            nodes += one_for_one(fold)
        else:
            nodes.append(Choice((Chars(_folding_to()[_caseless(fold)]), Concat(one_for_one(fold)))))
        position += len(taken)
    return nodes


def fold_class(listed: CharSet, negated: bool) -> Node:
    """A class that is not negated also matches its members' long folds, after any one character and shortest first."""
    cased, variants = _cased_codes(), tables.case_variants()
    members = listed | CharSet.of(
        variant
        for first, last in listed.ranges()
        for code in cased[bisect_left(cased, first) : bisect_left(cased, last + 1)]
        for variant in variants[code]
    )
    if negated:
        return Chars(~members)
    folds = sorted({(len(fold), fold) for code, fold in tables.long_case_folds().items() if code in members})
    if not folds:
        return Chars(members)
    return Choice((Chars(members), *(Concat(one_for_one(fold)) for _, fold in folds)))
