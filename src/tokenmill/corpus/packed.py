"""`tokenmill.open_packed`: the documents of a packed folder."""

from __future__ import annotations

import functools
import operator
import os
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, get_args, overload

import numpy as np
from numpy.typing import NDArray

from tokenmill.corpus import manifest
from tokenmill.corpus.arguments import check_choice
from tokenmill.corpus.folder import UNFINISHED
from tokenmill.corpus.layouts import Reader
from tokenmill.corpus.manifest import FileEntry, Manifest, ShardEntry
from tokenmill.corpus.sequences import Overlong, Sequences
from tokenmill.corpus.shards import LAYOUTS

# Each mapping holds a file descriptor, of which a process may have as few as 256. A shard of chats takes four.
_MOST_OPEN_SHARDS = 32


class PackedCorpus(Sequence[NDArray[Any]]):
    """Each document's ids, as a read-only array, in input order. `manifest` is the content of manifest.json."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = os.path.abspath(os.path.expanduser(folder))
        path = os.path.join(self._folder, manifest.NAME)
        if not os.path.exists(path):
            if os.path.exists(os.path.join(self._folder, UNFINISHED)):
                raise ValueError(f"{self._folder} is not finished: the same pack command carries on")
            raise FileNotFoundError(f"{self._folder} has no {manifest.NAME}, so it is not the output of tokenmill pack")
        self.manifest: Manifest = manifest.read_versioned(path, Manifest)
        if self.manifest["format"] not in list(LAYOUTS):
            raise ValueError(f"{path} has the format {self.manifest['format']!r}, from a newer tokenmill: upgrade")
        self._layout = LAYOUTS[self.manifest["format"]]
        try:
            self._check_manifest()
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged: {error!r}") from None
        for file in manifest.files_of(self.manifest):
            if not manifest.is_in_place(self._folder, file):
                raise ValueError(f"{self._path(file)} is missing, or does not have the size that the manifest gives")
        self._dtype = np.dtype(self.manifest["dtype"]).newbyteorder("<")
        self._firsts = [0, *accumulate(shard["documents"] for shard in self.manifest["shards"])]
        self._reader = functools.lru_cache(_MOST_OPEN_SHARDS)(self._open_shard)
        self._mask_reader = functools.lru_cache(_MOST_OPEN_SHARDS)(self._open_masks)

    def __len__(self) -> int:
        return self._firsts[-1]

    @overload
    def __getitem__(self, index: int) -> NDArray[Any]: ...
    @overload
    def __getitem__(self, index: slice) -> list[NDArray[Any]]: ...
    def __getitem__(self, index: int | slice) -> NDArray[Any] | list[NDArray[Any]]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        shard, number = self._locate(index)
        return self._reader(shard)(number)

    def __iter__(self) -> Iterator[NDArray[Any]]:
        for number, shard in enumerate(self.manifest["shards"]):
            yield from map(self._open_shard(number), range(shard["documents"]))

    def __repr__(self) -> str:
        return f"PackedCorpus({self._folder!r}, documents={len(self)}, tokens={self.manifest['tokens']})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A data loader's worker maps the files for itself."""
        return PackedCorpus, (self._folder,)

    def loss_mask(self, index: int) -> NDArray[np.uint8]:
        """1 for each of the document's ids that is trained, and 0 for the others. In text, all are."""
        if not manifest.holds_chats(self.manifest):
            return np.ones(len(self[index]), np.uint8)
        shard, number = self._locate(index)
        return self._mask_reader(shard)(number)

    def sequences(
        self, length: int, *, overlong: Overlong | None = None, packing: bool = True, seed: int | None = None
    ) -> Sequences:
        """Rows of `length` tokens, as a dataset for PyTorch's DataLoader or transformers' Trainer.

        Text is joined and cut, and chats are packed whole. With `packing=False` each document has a row of its own.
        One that does not fit is truncated with a warning, unless `overlong` says "truncate" or "drop".
        A `seed` shuffles the rows. docs/packing.md says how to keep a row's documents from attending to each other.
        """
        if (length := operator.index(length)) < 2:
            raise ValueError(f"a row needs a length of at least 2 to train on, not {length}")
        if overlong is not None:
            check_choice("overlong", overlong, get_args(Overlong))
        seed = None if seed is None else operator.index(seed)
        rows = Sequences(self, length, overlong or "truncate", bool(packing), seed)
        if rows.dropped and not len(rows):
            raise ValueError(f"no row is left: all {rows.dropped:,} documents need a length of over {length:,}")
        if overlong is None and (rows.truncated or rows.dropped):
            warnings.warn(
                f"documents of over {length:,} tokens: {rows.truncated:,} truncated, and {rows.dropped:,} dropped "
                "since nothing to train on was left. Choose overlong='truncate' or 'drop'",
                stacklevel=2,
            )
        return rows

    def verify(self) -> None:
        """Read every file, and raise ValueError for the first whose checksum is not the manifest's."""
        for file in manifest.files_of(self.manifest):
            if not manifest.is_intact(self._folder, file):
                raise ValueError(f"{self._path(file)} is damaged: its checksum is not the manifest's")

    def _check_manifest(self) -> None:
        if self.manifest["dtype"] not in ("uint16", "uint32", "int32"):
            raise ValueError("dtype")
        file_count = len(self._layout.suffixes_for(manifest.holds_chats(self.manifest)))
        for shard in self.manifest["shards"]:
            if operator.index(shard["documents"]) < 1 or len(shard["files"]) < file_count:
                raise ValueError("shards")
        for file in manifest.files_of(self.manifest):
            if os.path.basename(file["name"]) != file["name"] or not {"size", "crc32"} <= file.keys():
                raise ValueError(file["name"])

    def _path(self, file: FileEntry) -> str:
        return os.path.join(self._folder, file["name"])

    def _paths(self, shard: ShardEntry) -> list[str]:
        return list(map(self._path, shard["files"]))

    def _locate(self, index: int) -> tuple[int, int]:
        """A document's shard, and its number there."""
        if not -len(self) <= (number := operator.index(index)) < len(self):
            raise IndexError(f"there is no document {number} among {len(self)}")
        number %= len(self)
        shard = bisect_right(self._firsts, number) - 1
        return shard, number - self._firsts[shard]

    def _open_shard(self, number: int) -> Reader:
        shard = self.manifest["shards"][number]
        return self._layout.reader(self._paths(shard), shard, self._dtype)

    def _open_masks(self, number: int) -> Reader:
        shard = self.manifest["shards"][number]
        return self._layout.mask_reader(self._paths(shard), shard, self._dtype)

    def _lengths(self) -> Iterator[NDArray[Any]]:
        """Those of all documents, in blocks."""
        for shard in self.manifest["shards"]:
            yield from self._layout.lengths(self._paths(shard), shard)


def open_packed(folder: str | os.PathLike[str]) -> PackedCorpus:
    """The documents that `pack` wrote to a folder. All formats but Parquet are memory-mapped."""
    return PackedCorpus(folder)
