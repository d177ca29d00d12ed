"""What readers are told, and what they hand back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple, TypedDict, get_args

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from numpy.typing import NDArray

InputFormat = Literal["jsonl", "parquet", "arrow", "csv", "tsv", "text"]
Split = Literal["file", "line", "paragraph"]

BATCH_BYTES = 1 << 20  # more would leave the CPU's cache, and take fresh pages for each batch
LARGEST_RECORD = 1 << 30
NOT_UTF8 = "the text is not UTF-8"
MOST_LISTED = 1000  # of the bad records or the files left out, in a result
_MOST_FIELDS_LISTED = 30


class ReadKeywords(TypedDict, total=False):
    """ReadOptions, as the keyword arguments of every function that reads a corpus. See docs/corpora.md."""

    field: str
    input_format: InputFormat | None
    split: Split
    separator: str | None
    skip_bad: bool


@dataclass(frozen=True)
class ReadOptions:
    field: str = "text"
    input_format: InputFormat | None = None  # None goes by each file's name
    split: Split = "file"  # what one document of plain text is
    separator: str | None = None  # or the text that stands between two
    skip_bad: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "skip_bad", bool(self.skip_bad))  # the manifest stores it as JSON
        if self.input_format is not None:
            check_choice("input_format", self.input_format, get_args(InputFormat))
        check_choice("split", self.split, get_args(Split))
        if self.separator == "":
            raise ValueError("the separator is empty")
        if self.separator is not None and self.split != "file":
            raise ValueError("give either --split or --separator, not both")


class BadRecord(NamedTuple):
    file: str
    line: int  # from 1; the row in Parquet and Arrow
    reason: str

    def error(self) -> ValueError:
        return ValueError(f"{self.file}:{self.line}: {self.reason}. --skip-bad goes on without such records")

    def nothing_else_error(self) -> ValueError:
        return ValueError(f"every record is bad, from {self.file}:{self.line} on: {self.reason}")


class LeftOut(NamedTuple):
    """A file of a folder or a glob that is not read."""

    file: str
    reason: str


class Batch(NamedTuple):
    texts: pa.Array  # string or large_string, valid UTF-8, no nulls; may be empty
    input_bytes: int  # how much more of the stored file is now read
    bad: Sequence[BadRecord] = ()
    lines: int = 0  # newlines passed, in the formats whose pieces count lines from their own start


# Reading is sequential and parsing need not be, so a reader yields the work that makes each batch.
Parse = Callable[[], Batch]


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in (choices := list(choices)):
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def missing_field(field: str, fields: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in fields[:_MOST_FIELDS_LISTED]) or "none"
    more = ", ..." if len(fields) > _MOST_FIELDS_LISTED else ""
    return f"there is no field {field!r}; --field can name one of these: {listed}{more}"


def too_long(file: str) -> ValueError:
    return ValueError(f"{file} has a record of over 1 GiB; plain text can be divided with --split or --separator")


def string_array(texts: Sequence[bytes]) -> pa.Array:
    """Unchecked. `pa.array` would import pandas where that is installed, which takes longer than many a run."""
    starts = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=starts[1:])
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(starts), pa.py_buffer(b"".join(texts)))


def text_view(texts: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all the texts, not copied."""
    if not len(texts):
        return np.zeros(0, np.uint8)
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64, texts.offset + len(texts) + 1)
    return np.frombuffer(data or b"", np.uint8)[starts[texts.offset] : starts[-1]]


def is_sound(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return not texts.null_count


class BatchBuilder:
    """Gathers records one by one, and sets the bad ones aside."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._texts: list[bytes] = []
        self._bad: list[BadRecord] = []
        self.size = 0

    def add(self, line: int, text: str) -> None:
        """Bytes that are not UTF-8 arrive as lone surrogates, which is how `surrogateescape` decodes them."""
        try:
            self._texts.append(text.encode())
        except UnicodeEncodeError:
            self.reject(line, f"{NOT_UTF8}, or has half of a surrogate pair")
        self.size += len(text) + 32

    def reject(self, line: int, reason: str) -> None:
        self._bad.append(BadRecord(self._file, line, reason))
        self.size += 256

    def take(self, input_bytes: int, lines: int = 0) -> Batch:
        batch = Batch(string_array(self._texts), input_bytes, self._bad, lines)
        self._texts, self._bad, self.size = [], [], 0
        return batch


def parsed(batch: Batch) -> Parse:
    return lambda: batch
