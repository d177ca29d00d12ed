"""`PackedCorpus.sequences`: the rows that a causal language model is trained on."""

from __future__ import annotations

import operator
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from tokenmill.corpus import row_plans
from tokenmill.corpus.layouts import Array
from tokenmill.corpus.manifest import Manifest, holds_chats

Overlong = Literal["truncate", "drop"]
Row = dict[str, NDArray[np.int64]]
IGNORED = -100  # the label that PyTorch's cross entropy leaves out


class Documents(Protocol):
    """What is needed of a PackedCorpus."""

    manifest: Manifest

    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> Array: ...
    def loss_mask(self, index: int) -> Array: ...
    def _lengths(self) -> Iterator[Array]: ...


class Sequences:
    """A map-style dataset. Each row has `input_ids`, `labels` and `position_ids`, as int64 arrays of `length`.

    `truncated` and `dropped` count the documents that were too long, and `tokens` those in the rows, without padding.
    """

    def __init__(self, corpus: Documents, length: int, overlong: Overlong, packing: bool, seed: int | None) -> None:
        self._corpus, self.length, self._overlong, self._packing, self._seed = corpus, length, overlong, packing, seed
        manifest = corpus.manifest
        self._is_chat = holds_chats(manifest)
        self._is_cut = packing and not self._is_chat
        self._pad_id = manifest["tokenizer"].get("pad_id", manifest["options"]["end_id"]) or 0
        self.truncated = self.dropped = self.tokens = self._count = 0
        windows = row_plans.in_windows(corpus._lengths())
        if self._is_cut:
            self._plan = row_plans.on_disk(row_plans.cut(windows, length))
            self._count, self.tokens = len(self._plan), manifest["tokens"]
        else:
            self._plan = row_plans.on_disk(self._place_whole(*window) for window in windows)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Row:
        if not -self._count <= (row := operator.index(index)) < self._count:
            raise IndexError(f"there is no row {row} among {self._count}")
        row %= self._count
        if self._seed is not None:
            row = row_plans.shuffled(row, self._count, self._seed)
        ids, labels = np.full(self.length, self._pad_id, np.int64), np.full(self.length, IGNORED, np.int64)
        positions, at = np.arange(self.length, dtype=np.int64), 0
        for document, offset in self._pieces(row):
            piece = self._corpus[document][offset : offset + self.length - at]
            end = at + len(piece)
            ids[at:end] = piece
            # The first token keeps no label, since the model would predict it from the document before.
            labels[at + 1 : end] = piece[1:]
            if self._is_chat:
                labels[at:end][self._corpus.loss_mask(document)[: len(piece)] == 0] = IGNORED
            positions[at:end] -= at
            if (at := end) == self.length:
                break
        positions[at:] -= at  # the padding is a sequence of its own
        return {"input_ids": ids, "labels": labels, "position_ids": positions}

    def __iter__(self) -> Iterator[Row]:
        return map(self.__getitem__, range(self._count))

    def __repr__(self) -> str:
        return f"Sequences(rows={len(self)}, length={self.length}, truncated={self.truncated}, dropped={self.dropped})"

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker that is not forked works out the same plan for itself."""
        return Sequences, (self._corpus, self.length, self._overlong, self._packing, self._seed)

    def _pieces(self, row: int) -> Iterator[tuple[int, int]]:
        """The documents that fill a row, each with the offset at which it is entered."""
        if self._is_cut:
            first, offset = self._plan[row].tolist()
            return ((document, offset * (document == first)) for document in range(first, len(self._corpus)))
        # NumPy's search would first copy the column.
        start, stop = (bisect_left(self._plan[:, 0], each) for each in (row, row + 1))
        return ((document, 0) for document in self._plan[start:stop, 1].tolist())

    def _place_whole(self, first: int, lengths: Array) -> Array:
        """A row and a document for each of a window's documents that is kept, in the order of the rows."""
        is_kept = lengths > 0
        for at in np.flatnonzero(lengths > self.length).tolist():
            is_kept[at] = self._overlong == "truncate" and self._trains_when_truncated(first + at)
            self.truncated += int(is_kept[at])
            self.dropped += int(not is_kept[at])
        documents, lengths = first + np.flatnonzero(is_kept), np.minimum(lengths[is_kept], self.length)
        rows = self._count + (row_plans.best_fit(lengths, self.length) if self._packing else np.arange(len(lengths)))
        self._count, self.tokens = int(rows.max(initial=self._count - 1)) + 1, self.tokens + int(lengths.sum())
        return np.column_stack([rows, documents])[np.argsort(rows, kind="stable")]

    def _trains_when_truncated(self, document: int) -> bool:
        return not self._is_chat or bool(self._corpus.loss_mask(document)[1 : self.length].any())
