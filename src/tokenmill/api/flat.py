"""Many texts in, one array of ids out."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenmill._core import PackedTexts

if TYPE_CHECKING:
    from numpy.typing import NDArray


class FlatBatch:
    """The result of `encode_batch`. Row `i` is `ids[row_starts[i]:row_starts[i + 1]]`, and so are its offsets."""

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


def native_texts(texts: Any) -> list[str] | tuple[str, ...] | PackedTexts:
    """The texts in a form that the engine reads."""
    if isinstance(texts, (list, tuple)):
        return texts
    if isinstance(texts, (str, bytes, Mapping)):
        raise TypeError(f"expected several texts, such as a list of str, and not one {type(texts).__name__}")
    if isinstance(texts, np.ndarray):
        if texts.ndim != 1:
            raise ValueError(f"an array of texts must have one dimension, not {texts.ndim}")
        return list(texts.tolist())
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(texts, (arrow.Array, arrow.ChunkedArray)):
        return _packed(texts, arrow)
    return list(texts)


def _packed(texts: Any, arrow: Any) -> PackedTexts:
    kind = texts.type.value_type if arrow.types.is_dictionary(texts.type) else texts.type
    if kind not in (arrow.string(), arrow.large_string(), arrow.string_view()):
        raise TypeError(f"an Arrow array of texts must hold strings, not {texts.type}")
    if texts.type not in (arrow.string(), arrow.large_string()):
        texts = texts.cast(arrow.large_string())
    if texts.null_count:
        row = texts.is_null().index(True).as_py()
        raise ValueError(f"text {row} is null: drop the nulls, or fill them with `texts.fill_null('')`")
    position_type = np.int32 if texts.type == arrow.string() else np.int64
    chunks = []
    for chunk in filter(len, getattr(texts, "chunks", [texts])):
        _, positions, data = chunk.buffers()
        starts = np.frombuffer(positions, position_type, chunk.offset + len(chunk) + 1)[chunk.offset :]
        chunks.append((np.frombuffer(data or b"", np.uint8), starts))
    return PackedTexts(chunks)
