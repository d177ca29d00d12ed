"""The shapes of table that core/base/tables.h reads."""

from __future__ import annotations

import struct
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from tokenmill import _core
from tokenmill.compile.groups import group
from tokenmill.unicode.charset import CODE_POINTS
from tokenmill.unicode.partition import Partition

if TYPE_CHECKING:
    from tokenmill._core import Table

NO_ID = 0xFFFFFFFF
ID_LIMIT = 1 << 24
_BLOCK = 128

Tables = dict[str, "Table"]


def numbered(stages: Sequence[Tables]) -> Tables:
    tables = scalars(count=len(stages))
    for index, stage in enumerate(stages):
        tables |= group(str(index), stage)
    return tables


def scalars(**values: int | float | str | None) -> Tables:
    """None stands for a missing id."""

    def pack(value: int | float | str) -> bytes:
        if isinstance(value, str):
            return value.encode()
        return struct.pack("<d" if isinstance(value, float) else "<q", value)

    return {name: pack(-1 if value is None else value) for name, value in values.items()}


def array(values: ArrayLike, dtype: DTypeLike) -> bytes:
    return np.asarray(values).astype(dtype).tobytes()


def packed_list(data: bytes, lengths: ArrayLike) -> Tables:
    return {"bytes": data, "starts": array(np.concatenate([[0], np.cumsum(lengths)]), np.uint32)}


def byte_list(strings: Sequence[bytes]) -> Tables:
    return packed_list(b"".join(strings), np.fromiter(map(len, strings), np.int64, len(strings)))


def string_list(strings: Iterable[str]) -> Tables:
    return _core.pack_strings(strings)


def selected(strings: Tables, indices: NDArray[np.integer]) -> Tables:
    """Some strings of a `byte_list`, as another."""
    data, starts = bytes(strings["bytes"]), np.frombuffer(strings["starts"], np.uint32)
    bounds = zip(starts[indices].tolist(), starts[indices + 1].tolist(), strict=True)
    return byte_list([data[start:end] for start, end in bounds])


def strings_of(name: str, tables: Tables) -> list[bytes]:
    """The inverse of `byte_list`."""
    data = bytes(tables[f"{name}.bytes"])
    return [data[start:end] for start, end in pairwise(np.frombuffer(tables[f"{name}.starts"], np.uint32).tolist())]


def code_points(text: str) -> NDArray[np.uint32]:
    """Through NumPy's own strings, as the UTF-32 codec is slow on surrogates."""
    return np.array([text]).view(np.uint32)[: len(text)]


def code_table(partition: Partition, dtype: DTypeLike) -> Tables:
    """Each code point's label, with equal blocks stored once."""
    # A block that no run starts in, and that follows another such, repeats it, so its values are not computed.
    blocks, offsets = np.divmod(partition.starts, _BLOCK)
    differs = np.zeros(CODE_POINTS // _BLOCK + 1, bool)
    differs[blocks] = differs[blocks + 1] = True
    computed = np.cumsum(differs[:-1]) - 1
    lengths = np.diff(computed[blocks] * _BLOCK + offsets, append=(computed[-1] + 1) * _BLOCK)
    values = np.repeat(partition.labels.astype(dtype), lengths).reshape(-1, _BLOCK)
    distinct: dict[bytes, int] = {}
    numbers = np.array([distinct.setdefault(block.tobytes(), len(distinct)) for block in values])
    return {"values": b"".join(distinct), "blocks": array(numbers[computed], np.uint16)}
