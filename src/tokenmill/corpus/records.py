"""What the readers of all input formats share: their options, batches of texts, and bad records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypedDict, get_args

import pyarrow as pa

from tokenmill.corpus.arguments import InputFormat, Split, check_choice
from tokenmill.corpus.string_arrays import string_array

BATCH_BYTES = 1 << 20  # more would leave the CPU's cache, and take fresh pages for each batch
LARGEST_RECORD = 1 << 30
NOT_UTF8 = "the text is not UTF-8"
MOST_LISTED = 1000  # of the bad records or the files left out, in a result
_MOST_FIELDS_LISTED = 30
# The fields of a chat record: its messages, or else a pair, and what may go with either.
MESSAGE_FIELDS = ("messages", "conversations", "conversation")
PAIR_FIELDS = ("prompt", "completion")
OTHER_CHAT_FIELDS = ("tools", "functions", "system", "chat_template_kwargs")

Record = dict[str, Any]


class ReadKeywords(TypedDict, total=False):
    """ReadOptions, as the keyword arguments of every function that reads a corpus. See docs/corpora.md."""

    field: str
    input_format: InputFormat | None
    split: Split
    separator: str | None
    skip_bad: bool


@dataclass(frozen=True)
class ReadOptions:
    chat: ClassVar[bool] = False  # not a field, since the manifests of text hold exactly the fields

    field: str = "text"
    input_format: InputFormat | None = None  # None: by each file's suffix
    split: Split = "file"  # what one document of plain text is
    separator: str | None = None  # in place of `split`: the text between two documents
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

    @property
    def chat_field(self) -> str | None:
        """Where the user says that the chats are. None leaves that to each record."""
        return None if self.field == "text" else self.field

    @property
    def main_fields(self) -> tuple[str, ...]:
        """A table must have one of these."""
        if not self.chat:
            return (self.field,)
        if self.chat_field is None:
            return (*MESSAGE_FIELDS, *PAIR_FIELDS)
        return PAIR_FIELDS if self.field in PAIR_FIELDS else (self.field,)

    def missing(self, fields: Sequence[str]) -> str:
        """What to say of a table that has only these fields."""
        return missing_chat(fields, self.chat_field) if self.chat else missing_field(self.field, fields)


class ChatReadOptions(ReadOptions):
    """With these, batches hold whole records in place of texts."""

    chat = True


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
    lines: int = 0  # the newlines read; only in JSON Lines and --split line, where a segment may start inside a file
    records: Sequence[tuple[int, Record]] = ()  # of chats, each with its line; `texts` is then empty

    def lazy(self) -> LazyBatch:
        return lambda: self


# Readers yield functions that parse a batch, so that one thread reads while others parse.
LazyBatch = Callable[[], Batch]


def missing_field(field: str, fields: Sequence[str]) -> str:
    hint = ""
    if not {*MESSAGE_FIELDS, "completion"}.isdisjoint(fields):
        hint = ". For chats, pack and count take --chat"
    return f"there is no field {field!r}; {_choices(fields)}{hint}"


def missing_chat(fields: Sequence[str], chosen: str | None = None) -> str:
    wanted = repr(chosen) if chosen else "'messages', 'conversations', or 'prompt' with 'completion'"
    return f"there is no field {wanted}; {_choices(fields)}"


def _choices(fields: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in fields[:_MOST_FIELDS_LISTED]) or "none"
    return f"--field can name one of these: {listed}{', ...' if len(fields) > _MOST_FIELDS_LISTED else ''}"


def too_long(file: str) -> ValueError:
    return ValueError(f"{file} has a record of over 1 GiB; plain text can be divided with --split or --separator")


class BatchBuilder:
    """Gathers records one by one, and sets the bad ones aside."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._texts: list[bytes] = []
        self._bad: list[BadRecord] = []
        self._records: list[tuple[int, Record]] = []
        self.size = 0

    def add(self, line: int, text: str) -> None:
        """Bytes that are not UTF-8 arrive as lone surrogates, which is how `surrogateescape` decodes them."""
        try:
            self._texts.append(text.encode())
        except UnicodeEncodeError:
            self.reject(line, f"{NOT_UTF8}, or has half of a surrogate pair")
        self.size += len(text) + 32

    def add_record(self, line: int, record: Record, size: int = 0) -> None:
        self._records.append((line, record))
        self.size += size + 32

    def reject(self, line: int, reason: str) -> None:
        self._bad.append(BadRecord(self._file, line, reason))
        self.size += 256

    def take(self, input_bytes: int, lines: int = 0) -> Batch:
        batch = Batch(string_array(self._texts), input_bytes, self._bad, lines, self._records)
        self._texts, self._bad, self._records, self.size = [], [], [], 0
        return batch
