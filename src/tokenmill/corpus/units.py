"""Divides a corpus into units of work, which do not depend on the number of threads or workers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypedDict

from tokenmill.corpus.documents import Encoded
from tokenmill.corpus.reader import is_divisible, lines_before, read_segment
from tokenmill.corpus.records import Batch, LazyBatch, ReadOptions
from tokenmill.corpus.sources import Segment, Source
from tokenmill.corpus.string_arrays import text_view

Unit = list[Segment]  # only the first can start, and only the last can stop, in the middle of a file


class _ChatTotals(TypedDict, total=False):
    trained_tokens: int
    lost_tool_calls: int


class Totals(_ChatTotals):
    """The counts of one unit. `pack` stores them in its receipts, so the keys must stay."""

    text_bytes: int
    unknown_tokens: int  # absent from receipts of version 1
    skipped: int
    lines_in_last_piece: int  # in the unit's last segment, to number the next unit's lines


def split_into_units(sources: Iterable[Source], options: ReadOptions, unit_size: int) -> Iterator[Unit]:
    """Each has at most `unit_size` stored bytes, or else is one file that must be read from its start."""
    unit: Unit = []
    room = unit_size
    for source in sources:
        start, may_divide = 0, is_divisible(source, options)
        while True:
            if unit and (room <= 0 or (source.size > room and not may_divide)):
                yield unit
                unit, room = [], unit_size
            stop = min(start + room, source.size) if may_divide else source.size
            unit.append(Segment(source, start, stop))
            room, start = room - (stop - start), stop
            if start == source.size:
                break
    yield unit


def size_of(unit: Unit) -> int:
    return sum(segment.stop - segment.start for segment in unit)


def read_unit(unit: Unit, options: ReadOptions) -> Iterator[tuple[Segment, LazyBatch]]:
    return ((segment, parse) for segment in unit for parse in read_segment(segment, options))


def add_batch(totals: Totals, unit: Unit, segment: Segment, batch: Batch, options: ReadOptions) -> None:
    """Raises for a bad record, unless `options.skip_bad` is set."""
    if batch.bad and not options.skip_bad:
        raise batch.bad[0]._replace(line=batch.bad[0].line + lines_before(segment, options)).error()
    totals["text_bytes"] += len(text_view(batch.texts))
    totals["skipped"] += len(batch.bad)
    totals["lines_in_last_piece"] += batch.lines if segment is unit[-1] else 0


def add_encoded(totals: Totals, encoded: Encoded) -> None:
    totals["unknown_tokens"] += encoded.unknown_tokens
    if encoded.mask is not None:
        totals["trained_tokens"] = totals.get("trained_tokens", 0) + int(encoded.mask.sum())
        totals["lost_tool_calls"] = totals.get("lost_tool_calls", 0) + encoded.lost_tool_calls


def line_offsets(units: Iterable[Unit], totals_by_unit: Iterable[Totals]) -> Iterator[int]:
    """For each unit, the lines that its first file had in earlier units. A segment numbers its own from 1."""
    carried = 0
    for unit, totals in zip(units, totals_by_unit, strict=True):
        offset = carried if unit[0].start else 0
        yield offset
        carried = totals["lines_in_last_piece"] + (offset if len(unit) == 1 else 0)
