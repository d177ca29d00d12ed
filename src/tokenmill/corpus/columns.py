"""Parquet and Arrow files."""

from __future__ import annotations

import io
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import IO

import pyarrow as pa

from tokenmill.corpus.arrow_records import to_records
from tokenmill.corpus.records import (
    BATCH_BYTES,
    NOT_UTF8,
    OTHER_CHAT_FIELDS,
    Batch,
    BatchBuilder,
    LazyBatch,
    ReadOptions,
)
from tokenmill.corpus.sources import Segment
from tokenmill.corpus.streams import Stream, open_segment
from tokenmill.corpus.string_arrays import is_valid_text, string_array

_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.null())
# In one batch. With dictionary encoding, rows can be far larger than their stored size suggests.
_MOST_PARQUET_ROWS = 2048


def read_parquet(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    """A row group that starts at 30% of the rows belongs to the segment with the byte at 30% of the file."""
    import pyarrow.parquet

    source, parse = segment.source, to_records if options.chat else _to_batch
    with open_segment(segment) as stream, _seekable(stream) as content:
        file = pyarrow.parquet.ParquetFile(content, buffer_size=1 << 20, pre_buffer=False)
        fields = _fields_to_read(source.name, file.schema_arrow, options)
        groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        rows, position = max(file.metadata.num_rows, 1), segment.start
        for index, row in enumerate(list(accumulate((group.num_rows for group in groups), initial=0))[:-1]):
            group = groups[index]
            if not (group.num_rows and segment.start <= source.size * row // rows < segment.stop):
                continue
            step = min(max(group.num_rows * BATCH_BYTES // max(group.total_byte_size, 1), 1), _MOST_PARQUET_ROWS)
            for batch in file.iter_batches(step, [index], fields, use_threads=False):
                reached = min(source.size * (row + len(batch)) // rows, segment.stop)
                yield partial(parse, source.name, batch.select(fields), row + 1, reached - position)
                row, position = row + len(batch), reached
        yield Batch(string_array([]), segment.stop - position).lazy()


def read_arrow(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    name, parse = segment.source.name, to_records if options.chat else _to_batch
    with open_segment(segment) as stream:
        row, position = 1, 0
        for rows in _arrow_batches(segment, stream, options):
            step = max(len(rows) * BATCH_BYTES // max(rows.get_total_buffer_size(), 1), 1)
            for at in range(0, len(rows), step):
                position += (advance := stream.advance(segment.stop))
                yield partial(parse, name, rows.slice(at, step), row + at, advance)
            row += len(rows)
        yield Batch(string_array([]), segment.stop - position).lazy()


def _arrow_batches(segment: Segment, stream: Stream, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """Of Arrow's file format, or of its stream format, which `datasets` writes."""
    source = segment.source
    stream.content = content = io.BufferedReader(stream.content)  # type: ignore[type-var]
    if content.peek(6).startswith(b"ARROW1"):
        with _seekable(stream) as whole:
            file = pa.ipc.open_file(whole)
            fields = _fields_to_read(source.name, file.schema, options)
            yield from (file.get_batch(index).select(fields) for index in range(file.num_record_batches))
        return
    while True:
        reader = pa.ipc.open_stream(content)
        fields = _fields_to_read(source.name, reader.schema, options)
        yield from (batch.select(fields) for batch in reader)
        if not (source.is_checked and content.peek(1)):  # streams may have been joined with `cat`
            return


@contextmanager
def _seekable(stream: Stream) -> Iterator[IO[bytes]]:
    """Parquet and Arrow files have their index at the end, so a compressed one is first unpacked to disk."""
    if not stream.is_compressed:
        yield stream.content
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream.content, copy, BATCH_BYTES)
        copy.seek(0)
        yield copy


def _fields_to_read(file: str, schema: pa.Schema, options: ReadOptions) -> list[str]:
    if not (fields := [field for field in options.main_fields if field in schema.names]):
        raise ValueError(f"{file}: {options.missing(schema.names)}")
    if options.chat:
        fields += [field for field in OTHER_CHAT_FIELDS if field in schema.names and field not in fields]
    for field in fields:
        if schema.names.count(field) > 1:
            raise ValueError(f"{file} has more than one field {field!r}")
    kind = schema.field(fields[0]).type
    if not options.chat and (kind.value_type if pa.types.is_dictionary(kind) else kind) not in _TEXT_TYPES:
        raise ValueError(f"{file}: the field {fields[0]!r} holds {kind}, not strings")
    return fields


def _to_batch(file: str, rows: pa.RecordBatch, first_row: int, input_bytes: int) -> Batch:
    field, column = rows.schema.names[0], rows.column(0)
    if column.type not in (pa.string(), pa.large_string()):
        column = column.cast(pa.large_binary()).view(pa.large_string())
    if is_valid_text(column):
        return Batch(column, input_bytes)
    raw = column.view(pa.binary() if column.type == pa.string() else pa.large_binary())
    try:
        raw.validate(full=True)
    except pa.ArrowInvalid as error:
        raise ValueError(f"{file} is damaged: {error}") from None
    builder = BatchBuilder(file)
    for row, text in enumerate(raw.to_pylist(), first_row):
        try:
            if text is None:
                builder.reject(row, f"the field {field!r} is null")
            else:
                builder.add(row, text.decode())
        except UnicodeDecodeError:
            builder.reject(row, NOT_UTF8)
    return builder.take(input_bytes)
