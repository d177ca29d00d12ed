"""Divides a stream of documents among shards of a bounded size."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tokenmill.corpus.layouts import Datatrove, Flat, Layout, Megatron
from tokenmill.corpus.parquet_layout import Parquet
from tokenmill.corpus.staging import StagedFile, sync_names

if TYPE_CHECKING:
    from tokenmill.corpus.layouts import Array
    from tokenmill.corpus.manifest import ShardEntry

LAYOUTS: dict[str, type[Layout]] = {"flat": Flat, "megatron": Megatron, "datatrove": Datatrove, "parquet": Parquet}
# Names sort in input order only while the numbers fit their digits.
MOST_UNITS, _MOST_PARTS = 10**6, 10**5
SHARD_NAME = re.compile(r"shard-\d{6}-\d{5}(\.[a-z]+)+")


class Destination(NamedTuple):
    folder: str
    staging: str  # inside the folder, for what is not finished
    format: str
    dtype: np.dtype[np.integer]
    shard_size: int
    tokenizer_name: str


class ShardWriter:
    """Writes a unit's shards from its `first_part` on. Each is as full as whole documents allow."""

    def __init__(self, to: Destination, unit: int, first_part: int, published: Callable[[ShardEntry], None]) -> None:
        self._to = to
        self._unit = unit
        self._part = first_part
        self._published = published
        self._shard: Layout | None = None
        self._cleanup = ExitStack()

    def __enter__(self) -> ShardWriter:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def add(self, ids: Array, ends: Array) -> None:
        while len(ends):
            shard = self._shard or self._open()
            room = self._to.shard_size // self._to.dtype.itemsize - shard.tokens
            # A document that is larger than a shard gets one to itself.
            if count := max(int(np.searchsorted(ends, room, "right")), int(not shard.documents)):
                size = ends[count - 1]
                shard.add(ids[:size], ends[:count])
                ids, ends = ids[size:], ends[count:] - size
            if len(ends):
                self.finish()

    def finish(self) -> None:
        if (shard := self._shard) is None:
            return
        shard.finish()
        # The ids appear last, so whoever finds them finds their index.
        files = [file.publish() for file in reversed(self._files)][::-1]
        sync_names(self._to.folder)
        self._cleanup.close()
        self._shard, self._part = None, self._part + 1
        self._published({"documents": shard.documents, "tokens": shard.tokens, "files": files})

    def _open(self) -> Layout:
        if self._part >= _MOST_PARTS:
            raise ValueError(f"one input file needs over {_MOST_PARTS:,} shards: use a larger --shard-size")
        to, layout = self._to, LAYOUTS[self._to.format]
        stem = os.path.join(to.folder, f"shard-{self._unit:06}-{self._part:05}")
        self._files = [self._cleanup.enter_context(StagedFile(stem + suffix, to.staging)) for suffix in layout.suffixes]
        self._shard = layout(self._files, to.dtype, to.tokenizer_name)
        self._cleanup.callback(self._shard.release)
        return self._shard
