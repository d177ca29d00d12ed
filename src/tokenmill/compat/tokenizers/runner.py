"""Encodes and decodes with one engine and one set of options."""

from __future__ import annotations

from collections.abc import Callable
from itertools import accumulate
from typing import Any, Literal

from tokenmill._core import Plan, Rows
from tokenmill.api.encoding import DETAIL_OF, Encoding, RowSource, stored
from tokenmill.api.stored_row import COLUMNS, Ranges, StoredRow, owners, padded_cell, ranges_in, sequence_ids, shifted
from tokenmill.compat.tokenizers.arguments import Samples, flag, id_rows, read_batch, read_sample
from tokenmill.compat.tokenizers.lengths import Padding, Truncation
from tokenmill.engine import IDS, TOKENS, EncodeOptions, Engine
from tokenmill.errors import UnsupportedError
from tokenmill.lazy import cached_property
from tokenmill.state import change_lock

# In tokenizers, `async_encode` counts offsets in bytes, and the `_fast` methods leave out offsets, words and tokens.
Offsets = Literal["chars", "bytes", "none"]
_COLUMNS_CHANGED_BY = {"chars": (), "bytes": ("offset_mapping",), "none": ("offset_mapping", "word_ids", "tokens")}
_LONGEST_ROW = 2**31 - 1


class Runner:
    """Never changed, only replaced. Its public methods take what those of `tokenizers.Tokenizer` take."""

    def __init__(
        self, engine: Engine, truncation: Truncation | None, padding: Padding | None, splits_special_tokens: bool
    ) -> None:
        self.engine, self.truncation, self.padding = engine, truncation, padding
        self.fill = padding.fill() if padding else {}
        self.pads_left = bool(padding and padding.direction == "left")
        self.token_to_id = engine.token_to_id
        self.id_to_token: Callable[[int], str | None] = engine.tokens_of
        self._options = EncodeOptions(split_special_tokens=splits_special_tokens)
        self._plans: dict[tuple[bool, bool], Plan] = {}

    def encode(self, sequence: Any, pair: Any, is_pretokenized: bool, add_special_tokens: bool) -> Encoding:
        is_plain = pair is None and is_pretokenized is False
        samples = ([sequence], None) if is_plain else read_sample(sequence, pair, is_pretokenized)
        return Encoding(Call(self, samples, is_pretokenized, add_special_tokens, "chars"), 0)

    def encode_batch(self, batch: Any, is_pretokenized: bool, add_special_tokens: bool) -> list[Encoding]:
        return Call(self, read_batch(batch, is_pretokenized), is_pretokenized, add_special_tokens, "chars").encodings()

    def encode_batch_fast(self, batch: Any, is_pretokenized: bool, add_special_tokens: bool) -> list[Encoding]:
        return Call(self, read_batch(batch, is_pretokenized), is_pretokenized, add_special_tokens, "none").encodings()

    def decode(self, ids: Any, skip_special_tokens: bool) -> str:
        if type(ids) is list and type(skip_special_tokens) is bool:
            return self.engine.decode(ids, skip_special_tokens)
        return self.decode_batch([ids], skip_special_tokens)[0]

    def decode_batch(self, sequences: Any, skip_special_tokens: bool) -> list[str]:
        return self.engine.decode_rows(id_rows(sequences), flag(skip_special_tokens))

    def get_vocab(self, with_added_tokens: bool) -> dict[str, int]:
        return (self.engine if flag(with_added_tokens) else self.engine.with_added_tokens(())).get_vocab()

    def get_vocab_size(self, with_added_tokens: bool) -> int:
        return self._size if flag(with_added_tokens) else self.engine.vocab_size

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return self.engine.num_special_tokens(flag(is_pair))

    def post_process(self, encoding: Encoding, pair: Encoding | None, add_special_tokens: bool) -> Encoding:
        row = self.process([stored(encoding)] + ([] if pair is None else [stored(pair)]), flag(add_special_tokens))
        length = self.padding.length_for(row.size) if self.padding else 0
        return Encoding(row.padded(length, self.fill, self.pads_left) if length else row)

    # For `Call`

    def process(self, rows: list[StoredRow], add_special_tokens: bool) -> StoredRow:
        from tokenmill.compat.tokenizers import processing

        if self.truncation:
            special_tokens = self.engine.num_special_tokens(len(rows) == 2) if add_special_tokens else 0
            try:
                rows = processing.truncate(rows, self.truncation, special_tokens)
            except ValueError as error:
                raise Exception(f"Truncation error: {error}") from None
        return processing.join(rows, self.engine.spec.post_processors, add_special_tokens)

    def plan(self, is_pretokenized: bool, add_special_tokens: bool) -> Plan:
        """It truncates, and does not pad: the core has one length for both, and tokenizers has two."""
        if (plan := self._plans.get((is_pretokenized, add_special_tokens))) is None:
            options = self._options._replace(
                is_split_into_words=flag(is_pretokenized), add_special_tokens=flag(add_special_tokens)
            )
            if self.truncation:
                length, stride, strategy, side = self.truncation
                length = min(length, _LONGEST_ROW)
                # A file may state a stride that is too long. That fails only where a text is truncated.
                if (room := length - self.engine.num_special_tokens(False)) >= 0:
                    stride = min(stride, room)
                options = options._replace(max_length=length, stride=stride, truncation=strategy, truncation_side=side)
            with change_lock():  # the first plan after a change compiles the engine
                plan = self._plans[is_pretokenized, add_special_tokens] = self.engine.plan(options)
        return plan

    def bare_plan(self, is_pretokenized: bool) -> Plan:
        """With no truncation and no post-processor."""
        return self._bare_engine.plan(self._options._replace(is_split_into_words=is_pretokenized))

    @cached_property
    def _bare_engine(self) -> Engine:
        return self.engine.with_post_processors(())

    @cached_property
    def _size(self) -> int:
        engine = self.engine
        return engine.vocab_size + sum(engine.id_in_vocab(entry.content) is None for entry in engine.added_tokens)


class Call:
    """The rows of one call. Most callers want ids alone, so finer detail comes from encoding again on demand."""

    def __init__(
        self, runner: Runner, samples: Samples, is_pretokenized: bool, add_special_tokens: bool, offsets: Offsets
    ) -> None:
        detail = TOKENS if runner.engine.is_random else IDS  # a second run would sample other tokens
        try:
            self._plan = plan = runner.plan(is_pretokenized, add_special_tokens)
            rows = plan.rows(samples[0], samples[1], detail)
        except UnsupportedError:
            raise
        except ValueError as error:
            raise Exception(str(error)) from None  # as tokenizers does
        self._runner, self._samples, self._finest = runner, samples, (detail, rows)
        self._is_pretokenized, self._add_special_tokens, self._offsets = is_pretokenized, add_special_tokens, offsets
        self._length = runner.padding.length_for(rows.longest()) if runner.padding else 0

    def encodings(self) -> list[Encoding]:
        return [Encoding(self, row) for row in range(len(self._samples[0]))]

    def copy_of(self, column: str, row: int) -> list[Any]:
        detail, rows = self._finest
        if column == "sequence_ids":
            return sequence_ids(self.ranges_of(row), max(self._lengths[row], self._length))
        if self._offsets != "chars" and self._is_changed(column, row):
            return self._processed(row).copy_of(column, 0)
        if DETAIL_OF[column] > detail:
            rows = rows.again(self._plan, DETAIL_OF[column])
            self._finest = (DETAIL_OF[column], rows)
        cell = rows.tokens(row) if column == "tokens" else rows.row(column, row)
        if len(cell) >= self._length:
            return cell
        return padded_cell(cell, self._runner.fill[column], self._length - len(cell), self._runner.pads_left)

    def n_sequences(self, row: int) -> int:
        return 1 + self._finest[1].is_pair(row)

    def ranges_of(self, row: int) -> Ranges:
        rows = self._finest[1]
        if not rows.is_pair(row) and not self._runner.engine.spec.post_processors:
            return {}  # only a post-processor numbers a single sequence
        ranges = ranges_in(rows.row("sequence_ids", row), 1 + rows.is_pair(row))
        return shifted(ranges, max(self._length - self._lengths[row], 0)) if self._runner.pads_left else ranges

    def owners_of(self, row: int) -> list[int | None]:
        return owners(self.ranges_of(row), max(self._lengths[row], self._length))

    def overflow_of(self, row: int) -> list[tuple[RowSource, int]]:
        truncation = self._runner.truncation
        if not truncation or self._lengths[row] < truncation.max_length:
            return []
        return [(window, 0) for window in self._processed(row).overflow or ()]

    def _is_changed(self, column: str, row: int) -> bool:
        if column == "token_type_ids" and self._offsets == "none":
            return self._finest[1].is_pair(row) and not self._runner.engine.spec.post_processors
        return column in _COLUMNS_CHANGED_BY[self._offsets]

    @cached_property
    def _lengths(self) -> list[int]:
        return self._finest[1].lengths()

    @cached_property
    def _bare_rows(self) -> Rows:
        plan = self._runner.bare_plan(self._is_pretokenized)
        return self._finest[1].again(plan, IDS if self._offsets == "none" else TOKENS)

    def _processed(self, row: int) -> StoredRow:
        """The row with its overflow, made in Python from its whole sequences."""
        rows, runner = self._bare_rows, self._runner
        blank: dict[str, Any] = {"offset_mapping": (0, 0), "word_ids": None, "tokens": "", "token_type_ids": 0}
        numbers = rows.row("sequence_ids", row)
        cells = {column: [value] * len(numbers) for column, value in blank.items() if self._offsets == "none"}
        for column in set(COLUMNS) - set(cells):
            cells[column] = rows.tokens(row) if column == "tokens" else rows.row(column, row)
        sequences = []
        for number, (start, end) in ranges_in(numbers, 1 + rows.is_pair(row)).items():
            sequence = StoredRow({column: cell[start:end] for column, cell in cells.items()}, {})
            sequences.append(self._in_bytes(sequence, number, row) if self._offsets == "bytes" else sequence)
        processed = runner.process(sequences, self._add_special_tokens)
        return processed.padded(self._length, runner.fill, runner.pads_left) if self._length else processed

    def _in_bytes(self, sequence: StoredRow, number: int, row: int) -> StoredRow:
        given = (self._samples[number] or ())[row]
        texts = given if self._is_pretokenized else [given]
        starts = [list(accumulate(map(len, map(str.encode, text)), initial=0)) for text in texts]
        places = sequence.cells["word_ids"] if self._is_pretokenized else [0] * sequence.size
        spans = zip(places, sequence.cells["offset_mapping"], strict=True)
        return sequence.with_cells(offset_mapping=[(starts[at][start], starts[at][end]) for at, (start, end) in spans])
