"""Plain text whose documents may span lines: by file, by paragraph or by separator."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TextIO

from tokenmill.corpus.records import BATCH_BYTES, LARGEST_RECORD, BatchBuilder, LazyBatch, ReadOptions, too_long
from tokenmill.corpus.signatures import START_BYTES, describe_non_text, refuse_non_text
from tokenmill.corpus.sources import Segment, Source
from tokenmill.corpus.streams import Stream, open_segment

_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_ESCAPE = re.compile(r"\\(?:[nrtfv0\\]|x[0-9a-fA-F]{2})")
_SURE_ESCAPE = re.compile(r"\\(?:[nrtfv0](?![a-z])|x[0-9a-fA-F]{2})")  # which LaTeX's `\newpage` is not


@contextmanager
def open_text(segment: Segment) -> Iterator[tuple[TextIO, bytes, Stream]]:
    """Also gives the content's first bytes."""
    with open_segment(segment) as stream:
        content = io.BufferedReader(stream.content, START_BYTES)  # type: ignore[type-var]
        yield io.TextIOWrapper(content, "utf-8-sig", "surrogateescape"), content.peek(START_BYTES), stream


def _as_in_text(separator: str) -> str:
    """A shell passes `\\n` as two characters, and every line end in a file is read as a newline."""
    if _SURE_ESCAPE.search(separator):
        separator = _ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), separator)
    return re.sub(r"\r\n?", "\n", separator)


def check_separator_occurs(sources: Iterable[Source], typed: str) -> None:
    """Reads up to the first one. A file with a single document needs none, as long as another file has one."""
    separator, first = _as_in_text(typed), None
    for source in sources:
        with open_text(Segment(source, 0, source.size)) as (file, start, _):
            refuse_non_text(source, start, separator)
            text = ""
            while more := file.read(BATCH_BYTES):
                first, text = first or source.name, text[-len(separator) :] + more
                if separator in text:
                    return
    if first:
        raise ValueError(
            f"the separator {separator!r} occurs neither in {first} nor in any other text file given: "
            "correct it, or leave it out to read each file as one document"
        )


def read_text(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    source, name = segment.source, segment.source.name
    builder = BatchBuilder(name)
    separator = _as_in_text(options.separator or "") if source.is_checked else options.separator or ""
    between = re.compile(re.escape(separator)) if separator else _BLANK_LINE
    is_whole = not separator and options.split == "file"
    if is_whole and source.size > LARGEST_RECORD:
        raise too_long(name)
    with open_text(segment) as (file, first_bytes, stream):
        if not is_whole:
            refuse_non_text(source, first_bytes, separator)
        elif what := describe_non_text(source, first_bytes):
            builder.reject(1, f"the file is {what}")
            yield builder.take(source.size).lazy()
            return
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
                yield builder.take(stream.advance(segment.stop)).lazy()
        if not is_whole:
            _add_trimmed(builder, line, rest)
        elif rest.strip(" \t\n"):
            builder.add(_line_of_fault(1, rest), rest)
        yield builder.take(stream.advance(segment.stop)).lazy()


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
