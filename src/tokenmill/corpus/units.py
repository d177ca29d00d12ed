"""Divides a corpus into units of work, which depend on the files alone and never on who does the work."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tokenmill.corpus.reading import is_divisible, lines_before, read_piece
from tokenmill.corpus.records import BadRecord, Parse, ReadOptions
from tokenmill.corpus.sources import Piece, Source
from tokenmill.corpus.threads import Advance

Unit = list[Piece]  # only the first can start, and only the last can stop, in the middle of a file
Progress = Callable[[int, int], object]  # told of the input bytes that are done, and of all


def divide(sources: Iterable[Source], options: ReadOptions, unit_size: int) -> Iterator[Unit]:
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
            unit.append(Piece(source, start, stop))
            room, start = room - (stop - start), stop
            if start == source.size:
                break
    yield unit


def size_of(unit: Unit) -> int:
    return sum(piece.stop - piece.start for piece in unit)


def read_unit(unit: Unit, options: ReadOptions) -> Iterator[tuple[Piece, Parse]]:
    return ((piece, parse) for piece in unit for parse in read_piece(piece, options))


def bad_record_error(piece: Piece, record: BadRecord, options: ReadOptions) -> ValueError:
    return record._replace(line=record.line + lines_before(piece, options)).error()


def line_offsets(units: Iterable[Unit], lines_in_last_pieces: Iterable[int]) -> Iterator[int]:
    """What to add to the line numbers of each unit's first piece."""
    carried = 0
    for unit, lines in zip(units, lines_in_last_pieces, strict=True):
        offset = carried if unit[0].start else 0
        yield offset
        carried = lines + (offset if len(unit) == 1 else 0)


def reporter(progress: Progress | None, done: int, total: int) -> Advance:
    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress is not None:
            progress(done, total)

    advance(0)
    return advance
