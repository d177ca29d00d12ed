"""Regular expressions that find tokens."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import groupby
from os.path import commonprefix

_MOST_NESTED = 8


@lru_cache(maxsize=32)
def any_of(tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Finds the longest of the tokens that start at the leftmost place."""
    return re.compile(_alternatives(sorted(set(tokens)), _MOST_NESTED) if tokens else "(?!)")


def _alternatives(texts: list[str], depth: int) -> str:
    """Shares prefixes: `re` tries alternatives one by one, and a vocabulary may have a thousand reserved tokens."""
    if depth == 0 or len(texts) == 1:
        return "|".join(map(re.escape, reversed(texts)))
    branches = []
    for _, alike in groupby(texts, lambda text: text[:1]):
        group = list(alike)
        prefix = commonprefix(group)  # noqa: RUF071 (these are not paths)
        branches.append(f"{re.escape(prefix)}(?:{_alternatives([text[len(prefix) :] for text in group], depth - 1)})")
    return "|".join(reversed(branches))  # the empty text sorts first, and must be tried last
