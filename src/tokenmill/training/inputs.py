"""Reads a corpus for training, and checks the limit on the memory for its words."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from tokenmill.corpus.arguments import in_bytes
from tokenmill.corpus.reader import BadRecord, LeftOut, Paths, ReadOptions, find_sources, read_batches
from tokenmill.trainers.progress import Progress, notice
from tokenmill.trainers.word_counts import NO_MEMORY_LIMIT

_LEAST_MEMORY = 10**6
_MOST_SHOWN = 3


def read_texts(files: Paths, options: ReadOptions, progress: Progress) -> Iterator[Any]:
    """Batches of documents. The files are found at once, and read one batch ahead of the caller."""
    left_out: list[LeftOut] = []
    sources = find_sources(files, options, left_out.append)
    if left_out:
        notice(_listing(f"files left out: {len(left_out):,}", [f"{file}: {why}" for file, why in left_out]))

    def batches() -> Iterator[Any]:
        total, done, skipped = sum(source.size for source in sources), 0, 0
        first_bad: list[BadRecord] = []
        has_texts = False
        all_batches = read_batches(sources, options)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, all_batches, None)
            while (batch := coming.result()) is not None:
                coming = reader.submit(next, all_batches, None)
                yield batch.texts
                done, skipped = done + batch.input_bytes, skipped + len(batch.bad)
                first_bad += batch.bad[: _MOST_SHOWN + 1 - len(first_bad)]
                has_texts = has_texts or len(batch.texts) > 0
                progress("Reading", done / max(total, 1))
        if skipped and not has_texts:
            raise first_bad[0].nothing_else_error()
        if skipped:
            places = [f"{file}:{line}: {why}" for file, line, why in first_bad]
            notice(_listing(f"bad records skipped: {skipped:,}", places))

    return batches()


def _listing(heading: str, items: list[str]) -> str:
    return f"{heading} ({'; '.join(items[:_MOST_SHOWN])}{'; ...' if len(items) > _MOST_SHOWN else ''})"


def memory_budget(max_memory: int | str | None) -> int:
    """In bytes, from a number or a text such as "500MB" or "2 GiB"."""
    if max_memory is None:
        return NO_MEMORY_LIMIT
    budget = in_bytes("--max-memory", max_memory)
    if budget < _LEAST_MEMORY:
        raise ValueError(f"--max-memory must be at least 1MB, and {max_memory!r} is {budget:,} bytes")
    return min(budget, NO_MEMORY_LIMIT)
