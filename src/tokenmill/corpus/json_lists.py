"""A .json file that is one list of chat records, as ShareGPT's data usually is. It is never held whole."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from tokenmill.corpus.json_values import json_type
from tokenmill.corpus.records import BATCH_BYTES, LARGEST_RECORD, BatchBuilder, LazyBatch, too_long
from tokenmill.corpus.sources import Segment
from tokenmill.corpus.text_files import open_text

_NOT_SPACE = re.compile(r"[^ \t\n]")
_LONGEST_WORD = 16  # in JSON, outside strings: `-Infinity`, or an escaped surrogate pair


def starts_with_list(segment: Segment) -> bool:
    with open_text(segment) as (file, _, _):
        return _Cursor(file, segment.source.name).peek() == "["


def read_json_list(segment: Segment) -> Iterator[LazyBatch]:
    builder = BatchBuilder(segment.source.name)
    with open_text(segment) as (file, _, stream):
        cursor = _Cursor(file, segment.source.name)
        cursor.take("[")
        mark = cursor.take("]") if cursor.peek() == "]" else ","
        while mark == ",":
            line, record, size = cursor.value()
            if isinstance(record, dict):
                builder.add_record(line, record, size)
            else:
                builder.reject(line, f"the list holds {json_type(record)}, not a JSON object")
            if builder.size >= BATCH_BYTES:
                yield builder.take(stream.advance(segment.stop)).lazy()
            mark = cursor.take(",]")
        if cursor.peek():
            raise cursor.error("more follows the list's end")
        yield builder.take(stream.advance(segment.stop)).lazy()


class _Cursor:
    def __init__(self, file: TextIO, name: str) -> None:
        self._file, self._name = file, name
        self._text, self._at, self._line = "", 0, 1
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> str:
        """Passes over white space, and returns the next character, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def take(self, marks: str) -> str:
        if not (mark := self.peek()) or mark not in marks:
            raise self.error(f"expected {' or '.join(map(repr, marks))}" if mark else "the file is cut short")
        self._at += 1
        return mark

    def value(self) -> tuple[int, Any, int]:
        """The next value's line, the value, and its length."""
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_go_on = error.msg.startswith("Unterminated") or error.pos + _LONGEST_WORD > len(self._text)
                if not (may_go_on and self._read_more()):
                    self._move_to(error.pos)
                    raise self.error(error.msg) from None
            except (RecursionError, ValueError):
                raise self.error("a record is nested too deeply, or has a number that is too long") from None
            else:
                if end < len(self._text) or not self._read_more():  # a number may go on in the next block
                    line, size = self._line, end - self._at
                    self._move_to(end)
                    return line, value, size

    def error(self, reason: str) -> ValueError:
        """Not a bad record that could be skipped, since nothing tells where the next one starts."""
        return ValueError(f"{self._name}:{self._line}: the file is not one JSON list of records ({reason})")

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        if (held := len(self._text) - self._at) > LARGEST_RECORD:
            raise too_long(self._name)
        if more := self._file.read(max(BATCH_BYTES, held)):  # doubling keeps a long record linear
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
