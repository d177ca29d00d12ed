"""The token-file formats that are bare ids with an index beside them. All numbers are little-endian."""

from __future__ import annotations

import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from tokenmill.corpus.manifest import ShardEntry
from tokenmill.corpus.staged_files import StagedFile

Array = NDArray[Any]
Reader = Callable[[int], Array]
_INDEX_STEP = 1 << 20


class Layout:
    """An instance writes one shard, to one file for each suffix."""

    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self, files: Sequence[StagedFile], dtype: np.dtype[Any], tokenizer_name: str) -> None:
        self.documents = self.tokens = 0
        self._files = files
        self._dtype = dtype
        self._tokenizer_name = tokenizer_name
        self._start()

    @staticmethod
    def dtype_for(id_count: int) -> str:
        raise NotImplementedError

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        """From a document's number in the shard to its ids."""
        raise NotImplementedError

    def add(self, ids: Array, ends: Array) -> None:
        """One or more documents, and where each ends in `ids`."""
        self._write(ids, ends)
        self.documents += len(ends)
        self.tokens += len(ids)

    def finish(self) -> None:
        pass

    def release(self) -> None:
        """Called last, whether or not the shard was finished."""

    def _start(self) -> None:
        pass

    def _write(self, ids: Array, ends: Array) -> None:
        raise NotImplementedError


class Flat(Layout):
    """The ids, and an index of where each document ends: end tokens may be absent, or occur inside a text."""

    suffixes: ClassVar[tuple[str, ...]] = (".bin", ".bin.index")

    @staticmethod
    def dtype_for(id_count: int) -> str:
        return "uint16" if id_count <= 1 << 16 else "uint32"

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        ids, ends = _mapped(paths[0], dtype), _mapped(paths[1], "<u8")
        return lambda number: ids[ends[number - 1] if number else 0 : ends[number]]

    def _write(self, ids: Array, ends: Array) -> None:
        self._files[0].write(ids)
        self._files[1].write((ends + self.tokens).astype("<u8"))


class Datatrove(Flat):
    suffixes = (".ds", ".ds.index", ".ds.metadata")

    def finish(self) -> None:
        # datatrove splits the first line at `|`. The third is the count for people, such as "1.50 MT".
        name = " ".join(self._tokenizer_name.replace("|", " ").splitlines()) or "Unknown Tokenizer"
        text = f"{name}|{self._dtype.itemsize}\n{self.tokens}\n{_metric(self.tokens)}T"
        self._files[2].write(text.encode(errors="replace"))


class Megatron(Layout):
    """Each document is one sequence."""

    suffixes = (".bin", ".idx")
    _HEADER = struct.Struct("<9sQBQQ")
    _TYPE_CODES: ClassVar = {"uint16": 8, "int32": 4}

    @staticmethod
    def dtype_for(id_count: int) -> str:
        return "uint16" if id_count < 65_500 else "int32"

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        ids, index, count = _mapped(paths[0], dtype), _mapped(paths[1], "u1"), shard["documents"]
        lengths = np.frombuffer(index, "<i4", count, Megatron._HEADER.size)
        byte_starts = np.frombuffer(index, "<i8", count, Megatron._HEADER.size + lengths.nbytes)
        return lambda number: ids[byte_starts[number] // dtype.itemsize :][: lengths[number]]

    def _start(self) -> None:
        self._lengths: list[Array] = []

    def _write(self, ids: Array, ends: Array) -> None:
        self._files[0].write(ids)
        self._lengths.append(np.diff(ends, prepend=0).astype("<i4"))

    def finish(self) -> None:
        for block in self._index():
            self._files[1].write(block)

    def _index(self) -> Iterator[bytes | Array]:
        count = self.documents
        yield self._HEADER.pack(b"MMIDIDX\0\0", 1, self._TYPE_CODES[self._dtype.name], count, count + 1)
        yield from self._lengths
        tokens_before = 0
        for lengths in self._lengths:
            ends = tokens_before + np.cumsum(lengths, dtype=np.int64)
            yield ((ends - lengths) * self._dtype.itemsize).astype("<i8")
            tokens_before = int(ends[-1])
        for first in range(0, count + 1, _INDEX_STEP):
            yield np.arange(first, min(first + _INDEX_STEP, count + 1), dtype="<i8")


def _mapped(path: str, dtype: np.dtype[Any] | str) -> Array:
    if not os.path.getsize(path):  # empty documents with no end token; an empty file cannot be mapped
        return np.frombuffer(b"", dtype)
    return np.asarray(np.memmap(path, dtype, "r"))


def _metric(number: float) -> str:
    for prefix in ("", "k", "M", "G", "T"):  # noqa: B007
        if number < 999.5:
            break
        number /= 1000
    return f"{number:#.3g}".removesuffix(".") + f" {prefix}"
