"""Divides a stream of documents among shards of a bounded size."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from tokenmill.corpus.layouts import Array, Datatrove, Flat, Layout, Megatron, split_documents
from tokenmill.corpus.manifest import ShardEntry
from tokenmill.corpus.parquet_layout import Parquet
from tokenmill.corpus.staged_files import StagedFile, sync_names

LAYOUTS: dict[str, type[Layout]] = {"flat": Flat, "megatron": Megatron, "datatrove": Datatrove, "parquet": Parquet}
# Names sort in input order only while the numbers fit their digits.
MOST_UNITS, _MOST_SHARDS_A_UNIT = 10**6, 10**5
SHARD_NAME = re.compile(r"shard-\d{6}-\d{5}(\.[a-z]+)+")


class Output(NamedTuple):
    folder: str
    staging: str  # inside the folder, for what is not finished
    format: str
    dtype: np.dtype[np.integer]
    shard_size: int
    tokenizer_name: str
    has_masks: bool


class ShardWriter(ExitStack):
    """Writes a unit's shards, numbered from `first_number`. Leaving `with` removes an unfinished one.

    It passes over the first `repeated` documents, which earlier shards hold.
    """

    def __init__(
        self, output: Output, unit: int, first_number: int, published: Callable[[ShardEntry], None], repeated: int
    ) -> None:
        super().__init__()
        self._output = output
        self._unit = unit
        self._number = first_number
        self._published = published
        self._repeated = repeated
        self._shard: Layout | None = None

    def add(self, ids: Array, ends: Array, mask: Array | None) -> None:
        if count := min(self._repeated, len(ends)):
            self._repeated -= count
            ids, ends, mask = split_documents(ids, ends, mask, count)[1]
        while len(ends):
            shard = self._shard or self._open()
            room = self._output.shard_size // self._output.dtype.itemsize - shard.tokens
            # A document that is larger than a shard gets one to itself.
            if count := max(int(np.searchsorted(ends, room, "right")), int(not shard.documents)):
                fitting, (ids, ends, mask) = split_documents(ids, ends, mask, count)
                shard.add(*fitting)
            if len(ends):
                self.finish()

    def finish(self) -> None:
        if (shard := self._shard) is None:
            return
        shard.finish()
        # The file of ids is renamed last, so that it never exists without its index.
        files = [file.publish() for file in reversed(self._files)][::-1]
        sync_names(self._output.folder)
        self.close()
        self._shard, self._number = None, self._number + 1
        self._published({"documents": shard.documents, "tokens": shard.tokens, "files": files})

    def _open(self) -> Layout:
        if self._number >= _MOST_SHARDS_A_UNIT:
            raise ValueError(f"one input file needs over {_MOST_SHARDS_A_UNIT:,} shards: use a larger --shard-size")
        output, layout = self._output, LAYOUTS[self._output.format]
        stem = os.path.join(output.folder, f"shard-{self._unit:06}-{self._number:05}")
        suffixes = layout.suffixes_for(output.has_masks)
        self._files = [self.enter_context(StagedFile(stem + suffix, output.staging)) for suffix in suffixes]
        self._shard = layout(self._files, output.dtype, output.tokenizer_name, output.has_masks)
        self.callback(self._shard.release)
        return self._shard
