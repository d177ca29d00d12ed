"""Sizes in bytes, as people type them."""

from __future__ import annotations

import re
from decimal import Decimal


def in_bytes(option: str, size: int | str) -> int:
    found = re.fullmatch(r"\s*([0-9]{1,20}(?:\.[0-9]{1,20})?)\s*(?:([KMGT])(I?))?B?\s*", str(size).upper())
    if not found:
        raise ValueError(f"{option} takes a size such as 500MB or 2GiB, not {size!r}")
    return int(Decimal(found[1]) * (1024 if found[3] else 1000) ** " KMGT".index(found[2] or " "))
