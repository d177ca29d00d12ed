"""What a rule reports, and the wording that rules share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tokenmill.inspection.display import quoted, some

Severity = Literal["error", "warning", "note"]


class Problem(NamedTuple):
    """What a rule yields. `check` adds the rule's name to make a Finding, whose fields these are."""

    severity: Severity
    file: str | None
    key: str | None
    message: str
    fix: str
    example: str | None = None
    effect: str | None = None
    tokens: Sequence[str] = ()


def listed(tokens: Sequence[str]) -> str:
    return some([quoted(token, 40) for token in tokens])


def likewise(others: int) -> str:
    return f" The same goes for {others:,} more." if others else ""
