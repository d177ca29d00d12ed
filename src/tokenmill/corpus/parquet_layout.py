"""Token files in Parquet: a row for each document, with `input_ids` as `list<int32>`.

Chats also have `assistant_masks`, which is the name under which TRL looks for a loss mask.
"""

from __future__ import annotations

import functools
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from tokenmill.corpus.layouts import Array, Layout, Reader, split_documents
from tokenmill.corpus.manifest import ShardEntry

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32()))])
_CHAT_SCHEMA = _SCHEMA.append(pa.field("assistant_masks", pa.list_(pa.uint8())))
# A row group ends with the document that reaches this many tokens, so the bytes do not depend on the batches.
_GROUP_TOKENS = 1 << 20


class Parquet(Layout):
    suffixes = (".parquet",)

    @classmethod
    def suffixes_for(cls, has_masks: bool) -> tuple[str, ...]:
        return cls.suffixes

    @staticmethod
    def dtype_for(id_count: int) -> str:
        return "int32"

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        return _column_reader(paths[0], "input_ids", np.int32)

    @staticmethod
    def mask_reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        return _column_reader(paths[0], "assistant_masks", np.uint8)

    @staticmethod
    def lengths(paths: Sequence[str], shard: ShardEntry) -> Iterator[Array]:
        import pyarrow.parquet

        with pyarrow.parquet.ParquetFile(paths[0]) as file:
            for group in range(file.num_row_groups):
                yield np.diff(_to_numpy(_read_group(file, group, "input_ids").offsets, np.int32))

    def _start(self) -> None:
        import pyarrow.parquet

        self._schema = _CHAT_SCHEMA if self._has_masks else _SCHEMA
        self._writer = pyarrow.parquet.ParquetWriter(
            self._files[0], self._schema, use_dictionary=False, compression="zstd", write_statistics=False
        )
        self._ids: list[Array] = []
        self._ends: list[Array] = []
        self._masks: list[Array] = []
        self._waiting = 0

    def _write(self, ids: Array, ends: Array, mask: Array | None) -> None:
        while len(ends):
            count = min(int(np.searchsorted(ends, _GROUP_TOKENS - self._waiting)) + 1, len(ends))
            (first_ids, first_ends, first_mask), (ids, ends, mask) = split_documents(ids, ends, mask, count)
            self._ids.append(first_ids)
            self._ends.append(first_ends + self._waiting)
            if first_mask is not None:
                self._masks.append(first_mask)
            self._waiting += len(first_ids)
            if self._waiting >= _GROUP_TOKENS:
                self._write_group()

    def _write_group(self) -> None:
        starts = _to_arrow(np.concatenate([[0], *self._ends], dtype=np.int32))
        values = [np.concatenate(self._ids, dtype=np.int32), *([np.concatenate(self._masks)] if self._masks else [])]
        columns = [pa.ListArray.from_arrays(starts, _to_arrow(each)) for each in values]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=self._schema), row_group_size=len(starts) - 1)
        self._ids, self._ends, self._masks, self._waiting = [], [], [], 0

    def finish(self) -> None:
        if self._ends:
            self._write_group()
        self._writer.close()

    def release(self) -> None:
        with suppress(OSError, pa.ArrowException):
            self._writer.close()
        self._writer.is_open = False  # or it tries again when it is collected, and prints the failure


def _column_reader(path: str, column: str, dtype: type[np.integer[Any]]) -> Reader:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(path)
    firsts = [0, *accumulate(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))]

    @functools.lru_cache(maxsize=1)
    def load(group: int) -> tuple[Array, Array]:
        # Stream anew, since threads and forked processes cannot share an open file.
        with pyarrow.parquet.ParquetFile(path, metadata=metadata) as file:
            rows = _read_group(file, group, column)
        return _to_numpy(rows.values, dtype), _to_numpy(rows.offsets, np.int32)

    def read(number: int) -> Array:
        group = bisect_right(firsts, number) - 1
        values, starts = load(group)
        return values[starts[number - firsts[group]] : starts[number - firsts[group] + 1]]

    return read


def _read_group(file: Any, group: int, column: str) -> pa.ListArray:
    return file.read_row_group(group, [column], use_threads=False).column(0).combine_chunks()


# PyArrow's own conversions import pandas where that is installed.


def _to_arrow(numbers: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [None, pa.py_buffer(numbers)])


def _to_numpy(numbers: pa.Array, dtype: type[np.integer[Any]]) -> Array:
    view = memoryview(numbers.buffers()[1] or b"").toreadonly()
    return np.frombuffer(view, dtype, len(numbers), np.dtype(dtype).itemsize * numbers.offset)
