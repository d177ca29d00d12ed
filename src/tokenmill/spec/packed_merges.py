"""Merges as the core reads them from a file. Compiling needs no Python object for each, so those are made on demand."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from tokenmill import _core
from tokenmill.lazy import cached_property


@dataclass(frozen=True, eq=False)
class PackedMerges(Sequence[tuple[str, str]]):
    parts: dict[str, _core.Table] = field(repr=False)  # a string list: left, right, left, right and so on

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        parts = _core.unpack_strings(self.parts)
        return list(zip(parts[::2], parts[1::2], strict=True))

    def __len__(self) -> int:
        return len(memoryview(self.parts["starts"]).cast("I")) // 2

    def __getitem__(self, index: Any) -> Any:
        return self._pairs[index]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._pairs)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, PackedMerges):
            return self.parts == other.parts
        return isinstance(other, list) and self._pairs == other  # only a list is worth making the pairs for

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedMerges, (self.parts,)
