"""CSV and TSV, with the `csv` module: Arrow's reader tells no line numbers, and lets an open quote swallow the rest."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from tokenmill.corpus.records import (
    BATCH_BYTES,
    LARGEST_RECORD,
    OTHER_CHAT_FIELDS,
    BatchBuilder,
    LazyBatch,
    ReadOptions,
)
from tokenmill.corpus.signatures import refuse_non_text
from tokenmill.corpus.sources import Segment, Source
from tokenmill.corpus.text_files import open_text

_EMPTY_ROW = re.compile(r"(sep=.)?[ \t,;]*$")  # or Excel's first line, "sep=;"
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}
_MOST_TITLE_LINES, _MOST_HEADER_LINES = 30, 70


class _Header(NamedTuple):
    delimiter: str
    names: list[str]
    columns: dict[str, int]  # of the fields to read
    start: int  # the header is lines[start:stop], since a quoted name may hold line ends
    stop: int


def read_delimited(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    source = segment.source
    builder = BatchBuilder(source.name)
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_RECORD))
    with open_text(segment) as (file, start, stream):
        refuse_non_text(source, start)
        empty, first = next(((count, line) for count, line in enumerate(file) if not _EMPTY_ROW.match(line)), (0, ""))
        if first:
            lines = [first, *islice(file, _MOST_TITLE_LINES + _MOST_HEADER_LINES)]
            header = _find_header(source, lines, options)
            spaces = "".join(lines[header.start : header.stop]).count(header.delimiter + " ")
            is_spaced = 0 < spaces == len(header.names) - 1
            rest = chain(lines[header.stop :], file)
            rows = csv.reader(rest, delimiter=header.delimiter, strict=True, skipinitialspace=is_spaced)
            above, width, columns = empty + header.stop, len(header.names), header.columns
            # Files that were joined with `cat` repeat their header.
            repeated = header.names if source.is_checked and width > 1 else None
            while True:
                line = above + rows.line_num + 1
                try:
                    row = next(rows, None)
                except csv.Error as error:
                    last = above + rows.line_num
                    if source.is_checked and last > line:
                        raise _open_quote(source, line, last) from None
                    builder.reject(line, f"the quotes of the row that runs to line {last} are wrong ({error})")
                    continue
                if row is None:
                    break
                if any(map(str.strip, row)):
                    if len(row) != width:
                        if source.is_checked and any(header.delimiter in cell.partition("\n")[2] for cell in row):
                            raise _open_quote(source, line, above + rows.line_num)
                        builder.reject(line, f"the row has {len(row)} cells, and the header {width}")
                    elif repeated and row[-1] == repeated[-1] and _names(row) == repeated:
                        continue
                    elif options.chat:
                        builder.add_record(line, {name: row[at] for name, at in columns.items()}, sum(map(len, row)))
                    else:
                        builder.add(line, row[columns[options.field]])
                if builder.size >= BATCH_BYTES:
                    yield builder.take(stream.advance(segment.stop)).lazy()
        yield builder.take(stream.advance(segment.stop)).lazy()


def _open_quote(source: Source, first: int, last: int) -> ValueError:
    """Not a bad record that could be skipped, because any number of good rows may lie between the two lines."""
    return ValueError(
        f"{source.name}:{first}: the quotes of this row are wrong, so it takes in all lines up to {last}: "
        'close its quote, or write a quote that is part of the text as "" inside a quoted cell'
    )


def _names(row: Sequence[str]) -> list[str]:
    return [cell.removeprefix("\ufeff").strip() for cell in row]


def _loosely(name: str) -> str:
    return " ".join(name.casefold().split())


def _find_header(source: Source, lines: Sequence[str], options: ReadOptions) -> _Header:
    """The first row that has the field, with any of the delimiters, and nothing but a title above it."""
    span = _MOST_HEADER_LINES if source.is_checked else 1
    fields = options.main_fields + (OTHER_CHAT_FIELDS if options.chat else ())
    widest: list[str] = []
    for start in range(min(len(lines), _MOST_TITLE_LINES + 1)):
        rows = {mark: _first_row(lines[start : start + span], mark) for mark in _DELIMITERS[source.format]}
        for form in (_loosely,) if options.chat else (str, _loosely):
            for delimiter, (names, length) in rows.items():
                formed = list(map(form, names))
                columns = {field: formed.index(form(field)) for field in fields if form(field) in formed}
                header = _Header(delimiter, names, columns, start, start + length)
                if any(map(columns.__contains__, options.main_fields)) and (
                    not start or _is_below_title(header, lines)
                ):
                    if twice := [field for field in columns if formed.count(form(field)) > 1]:
                        raise ValueError(f"{source.name}: the header has more than one field {twice[0]!r}")
                    return header
        if sum(map(bool, widest)) < 2:  # a title's one cell would be no help in the message
            widest = max([widest, *(names for names, _ in rows.values())], key=lambda names: sum(map(bool, names)))
    raise ValueError(f"{source.name}: in the header, {options.missing(widest)}")


def _first_row(lines: Sequence[str], delimiter: str) -> tuple[list[str], int]:
    """Its cells and how many lines it takes. No cells if a quote that runs over a line end is not closed well."""
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        cells = next(rows)
        if rows.line_num > 1:
            next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return [], 1
    return _names(cells), rows.line_num


def _is_below_title(header: _Header, lines: Sequence[str]) -> bool:
    """Whether the lines above are only a title. If one is as wide as this row, this row is data that says "text"."""
    if any(map(_NUMBER.fullmatch, header.names)):
        return False
    after = lines[header.stop : header.stop + 1]
    if _EMPTY_ROW.match(lines[header.start - 1]) and not any(map(_EMPTY_ROW.match, after)):
        return True
    above = (_first_row([line], header.delimiter)[0] for line in lines[: header.start])
    # A header's first cell is often empty, above the rows' numbers.
    return all(sum(map(bool, cells[1:])) < sum(map(bool, header.names[1:])) for cells in above)
