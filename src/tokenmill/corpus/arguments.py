"""Checks arguments that several commands take: a choice among names, and a size such as 500MB."""

from __future__ import annotations

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

InputFormat = Literal["jsonl", "parquet", "arrow", "csv", "tsv", "text"]
Split = Literal["file", "line", "paragraph"]


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def in_bytes(option: str, size: int | str) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([KMGT])(I?))?B?\s*", str(size).upper())
    if not found:
        raise ValueError(f"{option} takes a size such as 500MB or 2GiB, not {size!r}")
    return int(Decimal(found[1]) * (1024 if found[3] else 1000) ** " KMGT".index(found[2] or " "))
