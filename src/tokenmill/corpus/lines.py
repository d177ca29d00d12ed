"""The formats with one record on each line, which can be read from the middle: JSON Lines, and lines of text."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterator
from functools import partial
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.json

from tokenmill.corpus.json_values import json_type
from tokenmill.corpus.records import (
    BATCH_BYTES,
    LARGEST_RECORD,
    Batch,
    BatchBuilder,
    LazyBatch,
    ReadOptions,
    Record,
    missing_field,
    too_long,
)
from tokenmill.corpus.signatures import refuse_non_text
from tokenmill.corpus.sources import Segment
from tokenmill.corpus.streams import open_segment
from tokenmill.corpus.string_arrays import is_valid_text, string_array

_LIST = "the line holds a list, not a JSON object: save a list's items one on a line, as `jq -c '.[]'` does"


class _NotJSONError(ValueError):
    pass


def read_lines(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    """Line numbers count from the segment's first line."""
    parse = partial(_parse_json, options.field) if segment.source.format == "jsonl" else _parse_text
    if options.chat:
        parse = _parse_records
    line = 1
    for block, input_bytes in _blocks(segment):
        lines = count_newlines(block)
        yield partial(parse, segment.source.name, block, input_bytes, line, lines)
        line += lines


def count_newlines(block: bytes) -> int:
    # Unlike `bytes.count`, NumPy lets other threads run. Small steps keep its scratch array in the CPU's cache.
    view, step = np.frombuffer(block, np.uint8), 1 << 20
    return sum(int(np.count_nonzero(view[at : at + step] == 10)) for at in range(0, len(view), step))


def _blocks(segment: Segment) -> Iterator[tuple[bytes, int]]:
    name, is_whole = segment.source.name, segment.stop - segment.start == segment.source.size
    with open_segment(segment) as stream:
        file, position = stream.content, segment.start
        if position:  # the line that crosses the start belongs to the segment before
            file.seek(position - 1)
            position += len(_rest_of_line(file, name)) - 1
        while is_whole or position < segment.stop:
            block = file.read(BATCH_BYTES if is_whole else min(BATCH_BYTES, segment.stop - position))
            if not block:
                break
            if not block.endswith(b"\n"):
                block += _rest_of_line(file, name)
            is_first, position = position == 0, position + len(block)
            if is_first:
                refuse_non_text(segment.source, block)
                block = block.removeprefix(codecs.BOM_UTF8)
            yield block, stream.advance(segment.stop)
        if rest := stream.advance(segment.stop):
            yield b"", rest


def _rest_of_line(file: IO[bytes], name: str) -> bytes:
    parts, size = [], 0
    while part := file.readline(BATCH_BYTES):
        parts.append(part)
        if (size := size + len(part)) > LARGEST_RECORD:
            raise too_long(name)
        if part.endswith(b"\n"):
            break
    return b"".join(parts)


def _parse_text(file: str, block: bytes, input_bytes: int, first_line: int, lines: int) -> Batch:
    texts = string_array([line for line in block.splitlines() if line.strip()])
    if is_valid_text(texts):
        return Batch(texts, input_bytes, (), lines)
    builder = BatchBuilder(file)
    for number, line in enumerate(block.splitlines(), first_line):
        if line.strip():
            builder.add(number, line.decode(errors="surrogateescape"))
    return builder.take(input_bytes, lines)


def _parse_json(field: str, file: str, block: bytes, input_bytes: int, first_line: int, lines: int) -> Batch:
    texts = _parse_clean_json(field, block)
    # Arrow accepts two records on a line, or one over two lines. Comparing the counts rules those out.
    if texts is not None and (
        len(texts) == lines + (not block.endswith(b"\n"))
        or len(texts) == sum(1 for line in block.splitlines() if line.strip())
    ):
        return Batch(texts, input_bytes, (), lines)
    builder = BatchBuilder(file)
    for number, line in _json_lines(block, first_line):
        try:
            builder.add(number, _text_of(line, field))
        except ValueError as error:
            builder.reject(number, str(error))
    return builder.take(input_bytes, lines)


def _parse_records(file: str, block: bytes, input_bytes: int, first_line: int, lines: int) -> Batch:
    builder = BatchBuilder(file)
    for number, line in _json_lines(block, first_line):
        try:
            builder.add_record(number, _record_of(line, int))
        except ValueError as error:
            builder.reject(number, str(error))
    return builder.take(input_bytes, lines)


def _json_lines(block: bytes, first_line: int) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(block.splitlines(), first_line):
        # Files that were joined with `cat` have their byte order marks in the middle.
        if line := line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def _parse_clean_json(field: str, block: bytes) -> pa.Array | None:
    """None unless every record is good: Arrow is quick, but cannot go on after a fault or tell its line."""
    if not block[:64].lstrip().startswith(b"{"):  # a leading `null` crashes Arrow
        return None
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(block),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
            pyarrow.json.ParseOptions(pa.schema([(field, pa.string())]), unexpected_field_behavior="ignore"),
        )
    except pa.ArrowException:
        return None
    column = table.column(0)
    texts = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    return texts if is_valid_text(texts) else None


def _text_of(line: bytes, field: str) -> str:
    try:
        record = _record_of(line, float)  # `int` refuses a very long number, even in another field
    except _NotJSONError:
        # Arrow accepts some faults in other fields. Accept them here too, or a line would be bad only if its batch is.
        if (texts := _parse_clean_json(field, line)) is not None and len(texts) == 1:
            return str(texts[0].as_py())
        raise
    if field not in record:
        raise ValueError(missing_field(field, list(record)))
    if not isinstance(text := record[field], str):
        raise ValueError(f"the field {field!r} is {json_type(text)}, not a string")
    return text


def _record_of(line: bytes, integer: type[int | float]) -> Record:
    try:
        record = json.loads(line.decode(errors="surrogateescape"), parse_int=integer)
    except json.JSONDecodeError as error:
        if line.startswith(b"["):
            raise ValueError(_LIST) from None
        raise _NotJSONError(f"not one JSON object on one line ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    if isinstance(record, list):
        raise ValueError(_LIST)
    if not isinstance(record, dict):
        raise ValueError(f"the line holds {json_type(record)}, not a JSON object")
    return record
