"""One row of a result, with the look-ups between its tokens, words and characters."""

from __future__ import annotations

from typing import Any

from tokenmill._core import Rows
from tokenmill.engine import IDS, OFFSETS, TOKENS, WORDS, EncodeOptions
from tokenmill.lazy import cached_property
from tokenmill.state import State

_DETAIL_OF = {
    "input_ids": IDS,
    "token_type_ids": IDS,
    "attention_mask": IDS,
    "special_tokens_mask": IDS,
    "sequence_ids": IDS,
    "offset_mapping": OFFSETS,
    "word_ids": WORDS,
    "tokens": TOKENS,
}


class EncodedCall:
    """The rows of one call. Most callers want ids alone, so finer detail comes from encoding again on demand."""

    def __init__(self, state: State, options: EncodeOptions, detail: int, rows: Rows) -> None:
        self._state, self._options, self.rows, self._finest = state, options, rows, (detail, rows)

    def encodings(self) -> list[Encoding]:
        return [Encoding(self, row) for row in range(len(self.rows))]

    def copy_of(self, column: str, row: int) -> list[Any]:
        detail, rows = self._finest
        if _DETAIL_OF[column] > detail and not (column == "word_ids" and self._options.is_split_into_words):
            rows = rows.again(self._state.plan(self._options), _DETAIL_OF[column])
            self._finest = (_DETAIL_OF[column], rows)
        return self._state.shown_tokens(rows.tokens(row)) if column == "tokens" else rows.row(column, row)

    def n_sequences(self, row: int) -> int:
        return 1 + self.rows.is_pair(row)

    def overflowing(self, row: int) -> list[Encoding]:
        sample = self._samples[row]
        if not self._state.prepare(self._options)[0].truncation or (row > 0 and self._samples[row - 1] == sample):
            return []
        windows = self if self._options.return_overflowing_tokens else self._with_overflow
        return [Encoding(windows, at) for at, owner in enumerate(windows.rows.samples()) if owner == sample][1:]

    @cached_property
    def _with_overflow(self) -> EncodedCall:
        options, detail = self._options._replace(return_overflowing_tokens=True, verbose=False), self._finest[0]
        return EncodedCall(self._state, options, detail, self.rows.again(self._state.plan(options), detail))

    @cached_property
    def _samples(self) -> list[int]:
        return self.rows.samples()


class _StoredRow:
    """A row after pickling, when its tokenizer is out of reach."""

    def __init__(self, cells: dict[str, Any]) -> None:
        self._cells = cells

    def copy_of(self, column: str, _: int) -> list[Any]:
        return list(self._cells[column])

    def n_sequences(self, _: int) -> int:
        return int(self._cells["n_sequences"])

    def overflowing(self, _: int) -> list[Encoding]:
        raise ValueError("a pickled row keeps no overflow: encode with return_overflowing_tokens=True")


def restore_encoding(cells: dict[str, Any]) -> Encoding:
    """Pickles name this function and the keys of `cells`, so both must stay."""
    return Encoding(_StoredRow(cells), 0)


def _column(name: str) -> Any:
    return property(lambda self: self._source.copy_of(name, self._row))


class Encoding:
    """A read-only row of a `BatchEncoding`. A look-up that finds nothing gives None."""

    __slots__ = ("_cells", "_row", "_source")

    def __init__(self, source: EncodedCall | _StoredRow, row: int) -> None:
        self._source, self._row = source, row
        self._cells: dict[str, list[Any]] = {}

    ids = _column("input_ids")
    type_ids = _column("token_type_ids")
    attention_mask = _column("attention_mask")
    special_tokens_mask = _column("special_tokens_mask")
    sequence_ids = _column("sequence_ids")
    offsets = _column("offset_mapping")
    word_ids = _column("word_ids")
    tokens = _column("tokens")

    @property
    def n_sequences(self) -> int:
        return self._source.n_sequences(self._row)

    @property
    def overflowing(self) -> list[Encoding]:
        """The windows that truncation cut off this sample."""
        return self._source.overflowing(self._row)

    def token_to_sequence(self, token_index: int) -> int | None:
        sequences: list[int | None] = self._cell("sequence_ids")
        return sequences[token_index] if _natural(token_index) < len(sequences) else None

    def token_to_word(self, token_index: int) -> int | None:
        return None if self.token_to_sequence(token_index) is None else self._cell("word_ids")[token_index]

    def token_to_chars(self, token_index: int) -> tuple[int, int] | None:
        return None if self.token_to_sequence(token_index) is None else self._cell("offset_mapping")[token_index]

    def word_to_tokens(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        words, word = self._cell("word_ids"), _natural(word_index)
        found = []
        for token in self._tokens_of(sequence_index):
            if words[token] == word:
                found.append(token)
            elif words[token] is not None and words[token] > word:
                break
        return (found[0], found[-1] + 1) if found else None

    def word_to_chars(self, word_index: int, sequence_index: int = 0) -> tuple[int, int] | None:
        tokens = self.word_to_tokens(word_index, sequence_index)
        spans = self._cell("offset_mapping")
        return tokens and (spans[tokens[0]][0], spans[tokens[1] - 1][1])

    def char_to_token(self, char_pos: int, sequence_index: int = 0) -> int | None:
        spans, char = self._cell("offset_mapping"), _natural(char_pos)
        return next((at for at in self._tokens_of(sequence_index) if spans[at][0] <= char < spans[at][1]), None)

    def char_to_word(self, char_pos: int, sequence_index: int = 0) -> int | None:
        token = self.char_to_token(char_pos, sequence_index)
        return None if token is None else self.token_to_word(token)

    def _cell(self, column: str) -> Any:
        """Kept for the look-ups, which read it again and again and never change it."""
        if column not in self._cells:
            self._cells[column] = self._source.copy_of(column, self._row)
        return self._cells[column]

    def _tokens_of(self, sequence_index: int) -> range:
        sequences = self._cell("sequence_ids")
        if _natural(sequence_index) >= self.n_sequences:
            return range(len(sequences))  # as in transformers, a sequence that is not there means the whole row
        start = sequences.index(sequence_index) if sequence_index in sequences else 0
        return range(start, start + sequences.count(sequence_index))

    def __len__(self) -> int:
        return len(self._cell("input_ids"))

    def __repr__(self) -> str:
        return f"Encoding(num_tokens={len(self)})"

    def __reduce__(self) -> tuple[Any, ...]:
        finest_first = reversed(_DETAIL_OF)  # so that the text is encoded again only once
        cells = {column: self._cell(column) for column in finest_first}
        return restore_encoding, (cells | {"n_sequences": self.n_sequences},)

    def __deepcopy__(self, _: object) -> Encoding:
        return self


def _natural(position: int) -> int:
    if position < 0:
        raise OverflowError(f"a position cannot be negative, and is {position}")
    return position
