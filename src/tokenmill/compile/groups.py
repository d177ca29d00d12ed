"""Tables whose names share a prefix. A load from the cache needs these, so this file imports no NumPy."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from tokenmill._core import Table


def group(name: str, tables: Mapping[str, Table]) -> dict[str, Table]:
    return {f"{name}.{key}": table for key, table in tables.items()}


def ungroup(name: str, tables: Mapping[str, Table]) -> dict[str, Table]:
    return {key[len(name) + 1 :]: table for key, table in tables.items() if key.startswith(f"{name}.")}
