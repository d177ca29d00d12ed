"""Many texts in, one array out: `encode_batch` with its result, and `count`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from tokenmill.engine.texts import native_texts

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from tokenmill._core import Plan


class FlatBatch:
    """Row `i` is `ids[row_starts[i]:row_starts[i + 1]]`, and so are its offsets."""

    __slots__ = ("ids", "offsets", "row_starts")

    def __init__(
        self, ids: NDArray[np.uint32], row_starts: NDArray[np.int64], offsets: NDArray[np.uint32] | None = None
    ) -> None:
        self.ids = ids
        self.row_starts = row_starts
        self.offsets = offsets

    def __len__(self) -> int:
        return len(self.row_starts) - 1

    def __getitem__(self, row: int) -> NDArray[np.uint32]:
        """A view of one row's ids."""
        if not -len(self) <= row < len(self):
            raise IndexError(f"there is no row {row} in a batch of {len(self)}")
        row %= len(self)
        return self.ids[self.row_starts[row] : self.row_starts[row + 1]]

    def __iter__(self) -> Iterator[NDArray[np.uint32]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        return f"FlatBatch(rows={len(self)}, tokens={len(self.ids)})"

    def __reduce__(self) -> tuple[Any, ...]:
        return FlatBatch, (self.ids, self.row_starts, self.offsets)

    def to_arrow(self) -> Any:
        """The rows as a `pyarrow.LargeListArray` of uint32, which shares this batch's memory."""
        import pyarrow as pa

        return pa.LargeListArray.from_arrays(self.row_starts, self.ids)


def encode_flat(plan: Plan, texts: Any, with_offsets: bool) -> FlatBatch:
    ids, row_starts, offsets = plan.flat(native_texts(texts), with_offsets)
    return FlatBatch(ids, row_starts.view("int64"), offsets)


def count(plan: Plan, texts: Any) -> int | NDArray[np.int64]:
    return int(plan.count([texts])[0]) if isinstance(texts, str) else plan.count(native_texts(texts)).view("int64")
