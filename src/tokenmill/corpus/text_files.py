"""The text formats whose records may span lines: CSV, TSV, and plain text by file, paragraph or separator."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from tokenmill.corpus.lines import refuse_wide_text
from tokenmill.corpus.records import (
    BATCH_BYTES,
    LARGEST_RECORD,
    BatchBuilder,
    Parse,
    ReadOptions,
    missing_field,
    parsed,
    too_long,
)
from tokenmill.corpus.sources import Opened, Piece, open_piece

_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_BEFORE_HEADER = re.compile(r"(sep=.)?[ \t,;]*$")  # an empty row, or Excel's hint
_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;|"}


@contextmanager
def _open_text(piece: Piece) -> Iterator[tuple[TextIO, Opened]]:
    with open_piece(piece) as opened:
        content = io.BufferedReader(opened.content)  # type: ignore[type-var]
        refuse_wide_text(piece.source.name, content.peek(4))
        yield io.TextIOWrapper(content, "utf-8-sig", "surrogateescape"), opened


def read_text(piece: Piece, options: ReadOptions) -> Iterator[Parse]:
    name = piece.source.name
    builder = BatchBuilder(name)
    between = re.compile(re.escape(options.separator)) if options.separator else _BLANK_LINE
    is_whole = options.separator is None and options.split == "file"
    if is_whole and piece.source.size > LARGEST_RECORD:
        raise too_long(name)
    with _open_text(piece) as (file, opened):
        line, rest, has_ended = 1, "", False
        while not has_ended:
            more = file.read(max(BATCH_BYTES, len(rest)))  # doubling keeps a long document linear
            has_ended, rest, start = not more, rest + more, 0
            for found in () if is_whole else between.finditer(rest):
                _add_trimmed(builder, line, rest[start : found.start()])
                line, start = line + rest.count("\n", start, found.end()), found.end()
            if len(rest := rest[start:]) > LARGEST_RECORD:
                raise too_long(name)
            if builder.size >= BATCH_BYTES // 2:
                yield parsed(builder.take(opened.advance(piece.stop)))
        if not is_whole:
            _add_trimmed(builder, line, rest)
        elif rest.strip(" \t\n"):
            builder.add(_line_of_fault(1, rest), rest)
        yield parsed(builder.take(opened.advance(piece.stop)))


def _add_trimmed(builder: BatchBuilder, line: int, text: str) -> None:
    """Without the blank lines around it, which belong to the separator."""
    if end := len(text.rstrip(" \t\n")):
        start = text.rfind("\n", 0, len(text) - len(text.lstrip(" \t\n"))) + 1
        end = len(text) if (newline := text.find("\n", end)) < 0 else newline
        builder.add(_line_of_fault(line, text), text[start:end])


def _line_of_fault(first_line: int, text: str) -> int:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        return first_line + text.count("\n", 0, error.start)
    return first_line


def read_delimited(piece: Piece, options: ReadOptions) -> Iterator[Parse]:
    """With the `csv` module: Arrow's reader tells no line numbers, and lets an unclosed quote swallow the rest."""
    name = piece.source.name
    builder = BatchBuilder(name)
    csv.field_size_limit(max(csv.field_size_limit(), LARGEST_RECORD))
    with _open_text(piece) as (file, opened):
        heading = next(((number, line) for number, line in enumerate(file) if not _BEFORE_HEADER.match(line)), None)
        if heading is not None:
            lines_before, header = heading
            delimiter, column, width = _find_column(name, header, _DELIMITERS[piece.source.format], options.field)
            is_spaced = 0 < header.count(delimiter + " ") == width - 1
            rows = csv.reader(file, delimiter=delimiter, strict=True, skipinitialspace=is_spaced)
            while True:
                line = lines_before + rows.line_num + 2
                try:
                    row = next(rows, None)
                except csv.Error as error:
                    last = lines_before + rows.line_num + 1
                    builder.reject(line, f"the quotes of the row that runs to line {last} are wrong ({error})")
                    continue
                if row is None:
                    break
                if any(map(str.strip, row)):
                    if len(row) == width:
                        builder.add(line, row[column])
                    else:
                        builder.reject(line, f"the row has {len(row)} cells, and the header {width}")
                if builder.size >= BATCH_BYTES:
                    yield parsed(builder.take(opened.advance(piece.stop)))
        yield parsed(builder.take(opened.advance(piece.stop)))


def _find_column(file: str, header: str, delimiters: str, field: str) -> tuple[str, int, int]:
    """The delimiter with which the header has the field, the field's place, and the number of columns."""
    cells = {mark: next(csv.reader([header], delimiter=mark, skipinitialspace=True)) for mark in delimiters}
    readings = {mark: [cell.strip() for cell in row] for mark, row in cells.items()}
    for form in (str, str.casefold):
        for delimiter, names in readings.items():
            places = [place for place, name in enumerate(names) if form(name) == form(field)]
            if len(places) > 1:
                raise ValueError(f"{file}: the header has more than one field {field!r}")
            if places:
                return delimiter, places[0], len(names)
    raise ValueError(f"{file}: in the first row, {missing_field(field, max(readings.values(), key=len))}")
