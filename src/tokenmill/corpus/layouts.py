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
_Documents = tuple[Array, Array, Array | None]  # the ids, where each document ends, and the loss mask of chats
_INDEX_STEP = 1 << 20
_LENGTHS_STEP = 1 << 16


def split_documents(ids: Array, ends: Array, mask: Array | None, count: int) -> tuple[_Documents, _Documents]:
    """The first `count` documents, which is at least one, and the rest."""
    size = int(ends[count - 1])
    first, rest = (None, None) if mask is None else (mask[:size], mask[size:])
    return (ids[:size], ends[:count], first), (ids[size:], ends[count:] - size, rest)


class Layout:
    """An instance writes one shard, to one file for each suffix."""

    suffixes: ClassVar[tuple[str, ...]]

    def __init__(self, files: Sequence[StagedFile], dtype: np.dtype[Any], tokenizer_name: str, has_masks: bool) -> None:
        self.documents = self.tokens = 0
        self._files = files
        self._dtype = dtype
        self._tokenizer_name = tokenizer_name
        self._has_masks = has_masks
        self._start()

    @classmethod
    def suffixes_for(cls, has_masks: bool) -> tuple[str, ...]:
        """A loss mask is a last file, with a byte for each id."""
        return (*cls.suffixes, ".mask") if has_masks else cls.suffixes

    @staticmethod
    def dtype_for(id_count: int) -> str:
        raise NotImplementedError

    @staticmethod
    def reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        """From a document's number in the shard to its ids."""
        raise NotImplementedError

    @staticmethod
    def mask_reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        raise NotImplementedError

    @staticmethod
    def lengths(paths: Sequence[str], shard: ShardEntry) -> Iterator[Array]:
        """Those of the shard's documents, in blocks of a bounded size."""
        raise NotImplementedError

    def add(self, ids: Array, ends: Array, mask: Array | None) -> None:
        """One or more documents, and where each ends in `ids`."""
        self._write(ids, ends, mask)
        self.documents += len(ends)
        self.tokens += len(ids)

    def finish(self) -> None:
        pass

    def release(self) -> None:
        """Called last, whether or not the shard was finished."""

    def _start(self) -> None:
        pass

    def _write(self, ids: Array, ends: Array, mask: Array | None) -> None:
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

    @staticmethod
    def mask_reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        return Flat.reader([paths[-1], paths[1]], shard, np.dtype(np.uint8))

    @staticmethod
    def lengths(paths: Sequence[str], shard: ShardEntry) -> Iterator[Array]:
        ends = _mapped(paths[1], "<i8")
        for at in range(0, len(ends), _LENGTHS_STEP):
            yield np.diff(ends[at : at + _LENGTHS_STEP], prepend=ends[at - 1] if at else 0)

    def _write(self, ids: Array, ends: Array, mask: Array | None) -> None:
        self._files[0].write(ids)
        if mask is not None:
            self._files[-1].write(mask)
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
        return Megatron._reader(_mapped(paths[0], dtype), paths[1], shard, dtype)

    @staticmethod
    def mask_reader(paths: Sequence[str], shard: ShardEntry, dtype: np.dtype[Any]) -> Reader:
        return Megatron._reader(_mapped(paths[-1], "u1"), paths[1], shard, dtype)

    @staticmethod
    def lengths(paths: Sequence[str], shard: ShardEntry) -> Iterator[Array]:
        lengths = np.frombuffer(_mapped(paths[1], "u1"), "<i4", shard["documents"], Megatron._HEADER.size)
        return (lengths[at : at + _LENGTHS_STEP] for at in range(0, len(lengths), _LENGTHS_STEP))

    @staticmethod
    def _reader(values: Array, index_path: str, shard: ShardEntry, id_type: np.dtype[Any]) -> Reader:
        index, count = _mapped(index_path, "u1"), shard["documents"]
        lengths = np.frombuffer(index, "<i4", count, Megatron._HEADER.size)
        byte_starts = np.frombuffer(index, "<i8", count, Megatron._HEADER.size + lengths.nbytes)
        return lambda number: values[byte_starts[number] // id_type.itemsize :][: lengths[number]]

    def _start(self) -> None:
        self._lengths: list[Array] = []

    def _write(self, ids: Array, ends: Array, mask: Array | None) -> None:
        self._files[0].write(ids)
        if mask is not None:
            self._files[-1].write(mask)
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
