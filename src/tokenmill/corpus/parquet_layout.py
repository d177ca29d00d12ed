"""Token files in Parquet: a row for each document, with `input_ids` as `list<int32>`."""

from __future__ import annotations

import functools
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from tokenmill.corpus.layouts import Array, Layout, Reader
from tokenmill.corpus.manifest import ShardEntry

_SCHEMA = pa.schema([("input_ids", pa.list_(pa.int32()))])
# A row group ends with the document that reaches this many tokens, so the bytes do not depend on the batches.
_GROUP_TOKENS = 1 << 20


class Parquet(Layout):
    suffixes = (".parquet",)

    @staticmethod
    def dtype_for(id_count: int) -> str:
        return "int32"

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        import pyarrow.parquet

        metadata = pyarrow.parquet.read_metadata(paths[0])
        firsts = [0, *accumulate(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))]

        @functools.lru_cache(maxsize=1)
        def load(group: int) -> tuple[Array, Array]:
            # Stream anew, since threads and forked processes cannot share an open file.
            with pyarrow.parquet.ParquetFile(paths[0], metadata=metadata) as file:
                rows = file.read_row_group(group, use_threads=False).column(0).combine_chunks()
            return _to_numpy(rows.values), _to_numpy(rows.offsets)

        def read(number: int) -> Array:
            group = bisect_right(firsts, number) - 1
            ids, starts = load(group)
            return ids[starts[number - firsts[group]] : starts[number - firsts[group] + 1]]

        return read

    def _start(self) -> None:
        import pyarrow.parquet

        self._writer = pyarrow.parquet.ParquetWriter(
            self._files[0], _SCHEMA, use_dictionary=False, compression="zstd", write_statistics=False
        )
        self._ids: list[Array] = []
        self._ends: list[Array] = []
        self._waiting = 0

    def _write(self, ids: Array, ends: Array) -> None:
        while len(ends):
            count = min(int(np.searchsorted(ends, _GROUP_TOKENS - self._waiting)) + 1, len(ends))
            size = int(ends[count - 1])
            self._ids.append(ids[:size])
            self._ends.append(ends[:count] + self._waiting)
            self._waiting += size
            ids, ends = ids[size:], ends[count:] - size
            if self._waiting >= _GROUP_TOKENS:
                self._write_group()

    def _write_group(self) -> None:
        starts = np.concatenate([[0], *self._ends], dtype=np.int32)
        rows = pa.ListArray.from_arrays(_to_arrow(starts), _to_arrow(np.concatenate(self._ids, dtype=np.int32)))
        self._writer.write_table(pa.Table.from_arrays([rows], schema=_SCHEMA), row_group_size=len(rows))
        self._ids, self._ends, self._waiting = [], [], 0

    def finish(self) -> None:
        if self._ends:
            self._write_group()
        self._writer.close()

    def release(self) -> None:
        with suppress(OSError, pa.ArrowException):
            self._writer.close()
        self._writer.is_open = False  # or it tries again when it is collected, and prints the failure


# PyArrow's own conversions import pandas where that is installed.


def _to_arrow(numbers: Array) -> pa.Array:
    return pa.Array.from_buffers(pa.int32(), len(numbers), [None, pa.py_buffer(numbers)])


def _to_numpy(numbers: pa.Array) -> Array:
    view = memoryview(numbers.buffers()[1] or b"").toreadonly()
    return np.frombuffer(view, np.int32, len(numbers), 4 * numbers.offset)
