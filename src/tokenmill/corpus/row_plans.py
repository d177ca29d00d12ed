"""Decides which documents go in which training row, from their lengths alone and a bounded number at a time."""

from __future__ import annotations

import hashlib
import tempfile
from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator

import numpy as np

from tokenmill.corpus.layouts import Array

WINDOW = 1 << 14  # the documents that best fit chooses among
_FEISTEL_ROUNDS = 6


def in_windows(blocks: Iterable[Array]) -> Iterator[tuple[int, Array]]:
    """Each window's first document and its lengths. The windows do not depend on the shards or the format."""
    first, waiting = 0, np.zeros(0, np.int64)
    for block in blocks:
        waiting = np.concatenate([waiting, block], dtype=np.int64)
        while len(waiting) >= WINDOW:
            yield first, waiting[:WINDOW]
            first, waiting = first + WINDOW, waiting[WINDOW:]
    if len(waiting):
        yield first, waiting


def cut(windows: Iterable[tuple[int, Array]], length: int) -> Iterator[Array]:
    """For each row of the joined documents, the document and the offset in it at which the row starts."""
    before = 0
    for first, lengths in windows:
        ends = before + np.cumsum(lengths)
        starts = np.arange(-(-before // length) * length, ends[-1], length)
        documents = np.searchsorted(ends, starts, "right")
        yield np.column_stack([first + documents, starts - (ends - lengths)[documents]])
        before = int(ends[-1])


def best_fit(lengths: Array, length: int) -> Array:
    """Each document's row: the longest goes first, and each goes to the fullest row that has room for it.

    >>> best_fit(np.array([2, 5, 7, 3]), 10).tolist()
    [1, 1, 0, 0]
    """
    rows, count = np.zeros(len(lengths), np.int64), 0
    rooms: list[tuple[int, int]] = []  # the free tokens and the number of each row that has some, in order
    order = np.argsort(-lengths, kind="stable")
    for document, size in zip(order.tolist(), lengths[order].tolist(), strict=True):
        if (at := bisect_left(rooms, (size, 0))) < len(rooms):
            room, row = rooms.pop(at)
        else:
            room, row, count = length, count, count + 1
        rows[document] = row
        if room > size:
            insort(rooms, (room - size, row))
    return rows


def on_disk(blocks: Iterable[Array]) -> Array:
    """The blocks, of two columns each, joined in a mapped temporary file that ends with the array."""
    with tempfile.TemporaryFile() as file:
        for block in blocks:
            file.write(block.astype(np.int64).tobytes())
        file.flush()
        flat = np.asarray(np.memmap(file, np.int64, "r")) if file.tell() else np.zeros(0, np.int64)
    return flat.reshape(-1, 2)


def shuffled(index: int, count: int, seed: int) -> int:
    """Where a seeded permutation of `range(count)` takes `index`. A Feistel network needs no table for that."""
    bits = (count.bit_length() + 1) // 2
    low = (1 << bits) - 1
    while True:  # the network permutes a power of four, so go on until the result is in range
        left, right = index >> bits, index & low
        for step in range(_FEISTEL_ROUNDS):
            digest = hashlib.blake2b(b"%d %d %d" % (seed, step, right), digest_size=8).digest()
            left, right = right, left ^ (int.from_bytes(digest, "little") & low)
        if (index := left << bits | right) < count:
            return index
