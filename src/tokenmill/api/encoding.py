"""One row of a result, with the look-ups between its tokens, words and characters."""

from __future__ import annotations

import json
import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from tokenmill._core import Rows
from tokenmill.api.stored_row import (
    COLUMNS,
    EMPTY,
    Ranges,
    StoredRow,
    is_left,
    merged,
    natural,
    ranges_in,
    special_values,
)
from tokenmill.engine import IDS, OFFSETS, TOKENS, WORDS, EncodeOptions
from tokenmill.errors import warn
from tokenmill.lazy import cached_property
from tokenmill.state import State

DETAIL_OF = {
    "input_ids": IDS,
    "token_type_ids": IDS,
    "attention_mask": IDS,
    "special_tokens_mask": IDS,
    "sequence_ids": IDS,
    "offset_mapping": OFFSETS,
    "word_ids": WORDS,
    "tokens": TOKENS,
}


class RowSource(Protocol):
    """What an `Encoding` reads its row from."""

    def copy_of(self, column: str, row: int, /) -> list[Any]: ...
    def n_sequences(self, row: int, /) -> int: ...
    def ranges_of(self, row: int, /) -> Ranges: ...
    def owners_of(self, row: int, /) -> list[int | None]: ...
    def overflow_of(self, row: int, /) -> Sequence[tuple[RowSource, int]]: ...


class EncodedCall:
    """The rows of one call. Most callers want ids alone, so finer detail comes from encoding again on demand."""

    def __init__(self, state: State, options: EncodeOptions, detail: int, rows: Rows) -> None:
        self._state, self._options, self.rows, self._finest = state, options, rows, (detail, rows)

    def encodings(self) -> list[Encoding]:
        return [Encoding(self, row) for row in range(len(self.rows))]

    def copy_of(self, column: str, row: int) -> list[Any]:
        detail, rows = self._finest
        if DETAIL_OF[column] > detail and not (column == "word_ids" and self._options.is_split_into_words):
            rows = rows.again(self._state.plan(self._options), DETAIL_OF[column])
            self._finest = (DETAIL_OF[column], rows)
        return self._state.shown_tokens(rows.tokens(row)) if column == "tokens" else rows.row(column, row)

    def n_sequences(self, row: int) -> int:
        return 1 + self.rows.is_pair(row)

    def ranges_of(self, row: int) -> Ranges:
        return ranges_in(self.owners_of(row), self.n_sequences(row))

    def owners_of(self, row: int) -> list[int | None]:
        return self.rows.row("sequence_ids", row)

    def overflow_of(self, row: int) -> list[tuple[RowSource, int]]:
        sample = self._samples[row]
        if not self._state.prepare(self._options)[0].truncation or (row > 0 and self._samples[row - 1] == sample):
            return []
        windows = self if self._options.return_overflowing_tokens else self._with_overflow
        first, end = bisect_left(windows._samples, sample), bisect_right(windows._samples, sample)
        return [(windows, at) for at in range(first + 1, end)]

    @cached_property
    def _with_overflow(self) -> EncodedCall:
        options, detail = self._options._replace(return_overflowing_tokens=True, verbose=False), self._finest[0]
        return EncodedCall(self._state, options, detail, self.rows.again(self._state.plan(options), detail))

    @cached_property
    def _samples(self) -> list[int]:
        return self.rows.samples()


def restore_encoding(cells: dict[str, Any]) -> Encoding:
    """Pickles name this function and the keys of `cells`, so both must stay."""
    ranges = cells["ranges"] if "ranges" in cells else ranges_in(cells["sequence_ids"], cells["n_sequences"])
    overflow = tuple(map(stored, cells["overflowing"])) if "overflowing" in cells else None
    return Encoding(StoredRow({column: cells[column] for column in COLUMNS}, ranges, overflow))


def stored(encoding: Encoding) -> StoredRow:
    """All that an encoding holds, be it tokenmill's or one of tokenizers."""
    if type(encoding) is Encoding:
        return encoding._stored()
    if not isinstance(encoding, _encoding_class()):
        raise TypeError(f"expected an Encoding, not {type(encoding).__name__}")
    return StoredRow.from_json(json.loads(encoding.__getstate__()))


def _encoding_class(_: object = None) -> Any:
    """That of tokenizers, once the program has imported it."""
    return getattr(sys.modules.get("tokenizers"), "Encoding", Encoding)


def _column(name: str) -> Any:
    return property(lambda self: self._source.copy_of(name, self._row))


class Encoding:
    """The tokens of one text or pair, such as a row of a `BatchEncoding`. A look-up that finds nothing gives None."""

    __slots__ = ("__dict__", "_cells", "_row", "_source")
    __class__ = property(_encoding_class)  # `isinstance` asks this when the real type does not match

    def __init__(self, source: RowSource = EMPTY, row: int = 0) -> None:
        self._source, self._row = source, row
        self._cells: dict[str, Any] = {}  # what the look-ups read again and again, and never change

    ids = _column("input_ids")
    type_ids = _column("token_type_ids")
    attention_mask = _column("attention_mask")
    special_tokens_mask = _column("special_tokens_mask")
    sequence_ids = _column("sequence_ids")
    offsets = _column("offset_mapping")
    word_ids = _column("word_ids")
    tokens = _column("tokens")

    @property
    def words(self) -> list[int | None]:
        import warnings

        warnings.warn("Encoding.words is deprecated: use word_ids", DeprecationWarning, stacklevel=2)
        return self._source.copy_of("word_ids", self._row)

    @property
    def n_sequences(self) -> int:
        return self._source.n_sequences(self._row)

    @property
    def overflowing(self) -> list[Encoding]:
        """The windows that truncation cut off this sample."""
        return [Encoding(*window) for window in self._source.overflow_of(self._row)]

    # Look-ups

    def token_to_sequence(self, token_index: int) -> int | None:
        if token_index < 0:
            raise _negative(token_index)
        if "owners" not in self._cells:
            self._cells["owners"] = self._source.owners_of(self._row)
        owners: list[int | None] = self._cells["owners"]
        return owners[token_index] if token_index < len(owners) else None

    def token_to_word(self, token_index: int) -> int | None:
        words = () if self.token_to_sequence(token_index) is None else self._cell("word_ids")
        return words[token_index] if token_index < len(words) else None

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        spans = () if self.token_to_sequence(token_index) is None else self._cell("offset_mapping")
        return spans[token_index] if token_index < len(spans) else None

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        if word_index < 0:
            raise _negative(word_index)
        words, found = self._cell("word_ids"), []
        for token in self._tokens_of(sequence_index):
            if words[token] == word_index:
                found.append(token)
            elif words[token] is not None and words[token] > word_index:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        spans = self._cell("offset_mapping")
        return tokens and (spans[tokens[0]][0], spans[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        if char_pos < 0:
            raise _negative(char_pos)
        spans = self._cell("offset_mapping")
        for token in self._tokens_of(sequence_index):
            if spans[token][1] > char_pos >= spans[token][0]:
                return token
        return None

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    # Edits. They change this object alone, and not the columns of its BatchEncoding.

    def pad(
        self,
        length: int,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        **others: Any,
    ) -> None:
        ignore_options(others)
        fill = special_values(pad_id, pad_type_id, pad_token)
        Encoding.__init__(self, self._stored().padded(natural(length), fill, is_left(direction)))

    def truncate(self, max_length: int, stride: int = 0, direction: str = "right") -> None:
        """What is cut off becomes `overflowing`, in windows that overlap by `stride` tokens."""
        Encoding.__init__(self, self._stored().truncated(natural(max_length), natural(stride), is_left(direction)))

    def set_sequence_id(self, sequence_id: int) -> None:
        Encoding.__init__(self, self._stored().as_sequence(natural(sequence_id)))

    @staticmethod
    def merge(encodings: Iterable[Encoding], growing_offsets: bool = True) -> Encoding:
        """With `growing_offsets`, the offsets of each go on from the end of the one before."""
        return Encoding(merged(map(stored, encodings), growing_offsets))

    def _cell(self, column: str) -> Any:
        if column not in self._cells:
            self._cells[column] = self._source.copy_of(column, self._row)
        return self._cells[column]

    def _tokens_of(self, sequence_index: int) -> range:
        if sequence_index < 0:
            raise _negative(sequence_index)
        if "ranges" not in self._cells:
            self._cells["ranges"] = self._source.ranges_of(self._row)
        span = self._cells["ranges"].get(sequence_index)
        return range(*span) if span else range(len(self))  # as in tokenizers, a sequence that is not there means all

    def _own_cells(self) -> dict[str, Any]:
        finest_first = sorted(COLUMNS, key=lambda column: -DETAIL_OF[column])  # so the text is encoded again only once
        return {column: self._cell(column) for column in finest_first}

    def _stored(self) -> StoredRow:
        if type(self._source) is StoredRow:
            return self._source
        return StoredRow(self._own_cells(), self._source.ranges_of(self._row), tuple(map(stored, self.overflowing)))

    def __len__(self) -> int:
        return len(self._cell("input_ids"))

    def __repr__(self) -> str:
        attributes = "ids, type_ids, tokens, offsets, attention_mask, special_tokens_mask, overflowing"
        return f"Encoding(num_tokens={len(self)}, attributes=[{attributes}])"

    def __getstate__(self) -> bytes:
        """In the format of tokenizers, so that its `__setstate__` makes one of its own encodings from this one."""
        return json.dumps(self._stored().to_json(), ensure_ascii=False, separators=(",", ":")).encode()

    def __setstate__(self, state: bytes) -> None:
        Encoding.__init__(self, StoredRow.from_json(json.loads(state)))

    def __reduce__(self) -> tuple[Any, ...]:
        cells = self._own_cells() | {"ranges": self._source.ranges_of(self._row)}
        # A BatchEncoding is pickled without its overflow, which would need all of each long text to be encoded.
        if type(self._source) is not EncodedCall and self._stored().overflow is not None:
            cells["overflowing"] = self.overflowing
        return restore_encoding, (cells,)

    def __copy__(self) -> Encoding:
        return Encoding(self._source, self._row)

    def __deepcopy__(self, _: object) -> Encoding:
        return self.__copy__()


def ignore_options(options: Iterable[str]) -> None:
    """tokenizers does not refuse a keyword that it does not know."""
    for name in options:
        warn(f"the unknown option {name!r} is ignored")


def _negative(position: int) -> OverflowError:
    return OverflowError(f"a position cannot be negative, and is {position}")
