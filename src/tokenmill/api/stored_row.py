"""A row that holds its own lists: what an `Encoding` becomes when it is edited or unpickled."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from operator import index
from typing import Any, NamedTuple

# For each sequence's number, its first token and the one after its last. With no entry, all tokens are sequence 0.
Ranges = Mapping[int, tuple[int, int]]

# Each column's key in the JSON that tokenizers pickles an encoding as.
_JSON_KEYS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "tokens": "tokens",
    "word_ids": "words",
    "offset_mapping": "offsets",
    "special_tokens_mask": "special_tokens_mask",
    "attention_mask": "attention_mask",
}
COLUMNS = tuple(_JSON_KEYS)


class StoredRow(NamedTuple):
    """Never changed, so rows may share lists. Its edits give what those of `tokenizers.Encoding` give."""

    cells: Mapping[str, list[Any]]
    ranges: Ranges
    overflow: tuple[StoredRow, ...] | None = ()  # None in a row that was pickled without it

    @property
    def size(self) -> int:
        return len(self.cells["input_ids"])

    def copy_of(self, column: str, _: int) -> list[Any]:
        return sequence_ids(self.ranges, self.size) if column == "sequence_ids" else list(self.cells[column])

    def n_sequences(self, _: int) -> int:
        return len(self.ranges) or 1

    def ranges_of(self, _: int) -> Ranges:
        return self.ranges

    def owners_of(self, _: int) -> list[int | None]:
        return owners(self.ranges, self.size)

    def overflow_of(self, _: int) -> list[tuple[StoredRow, int]]:
        if self.overflow is None:
            raise ValueError("a pickled row keeps no overflow: encode with return_overflowing_tokens=True")
        return [(window, 0) for window in self.overflow]

    def with_cells(self, **cells: list[Any]) -> StoredRow:
        return self._replace(cells={**self.cells, **cells})

    def as_sequence(self, number: int) -> StoredRow:
        return self._replace(ranges={**self.ranges, number: (0, self.size)})

    def padded(self, length: int, fill: Mapping[str, Any], left: bool) -> StoredRow:
        """`fill` holds the padding's value in each column."""
        count = max(length - self.size, 0)
        cells = {column: padded_cell(cell, fill[column], count, left) for column, cell in self.cells.items()}
        overflow = self.overflow and tuple(window.padded(length, fill, left) for window in self.overflow)
        return StoredRow(cells, shifted(self.ranges, count * left), overflow)

    def truncated(self, length: int, stride: int, left: bool) -> StoredRow:
        if length >= self.size:
            return self
        if length == 0:
            return EMPTY._replace(overflow=(self,))
        if stride >= length:
            raise ValueError(f"stride {stride} must be less than the {length} tokens that are kept")
        windows = []
        for skipped in range(0, self.size - stride, length - stride):
            end = self.size - skipped
            part = slice(max(end - length, 0), end) if left else slice(skipped, skipped + length)
            windows.append(StoredRow({column: cell[part] for column, cell in self.cells.items()}, {}))
        return windows[0]._replace(overflow=tuple(windows[1:]))

    def followed_by(self, other: StoredRow, growing_offsets: bool) -> StoredRow:
        """The overflow holds every other pairing of the two rows' windows."""
        cells = {column: cell + other.cells[column] for column, cell in self.cells.items()}
        if growing_offsets and self.size:
            spans = cells["offset_mapping"]
            shift = spans[self.size - 1][1]
            spans[self.size :] = [(start + shift, end + shift) for start, end in spans[self.size :]]
        seconds = other.overflow or ()
        pairings = [(first, second) for first in self.overflow or () for second in (other, *seconds)]
        pairings += [(self, second) for second in seconds]
        overflow = tuple(first.followed_by(second, growing_offsets) for first, second in pairings)
        return StoredRow(cells, {**self.ranges, **shifted(other.ranges, self.size)}, overflow)

    def to_json(self) -> dict[str, Any]:
        return {key: self.cells[column] for column, key in _JSON_KEYS.items()} | {
            "overflowing": [window.to_json() for window in self.overflow or ()],
            "sequence_ranges": {number: {"start": start, "end": end} for number, (start, end) in self.ranges.items()},
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> StoredRow:
        cells = {column: data[key] for column, key in _JSON_KEYS.items()}
        cells["offset_mapping"] = list(map(tuple, cells["offset_mapping"]))
        ranges = {int(number): (span["start"], span["end"]) for number, span in data["sequence_ranges"].items()}
        return cls(cells, ranges, tuple(map(cls.from_json, data["overflowing"])))


EMPTY = StoredRow({column: [] for column in COLUMNS}, {})


def merged(rows: Iterable[StoredRow], growing_offsets: bool) -> StoredRow:
    result = EMPTY
    for row in rows:
        result = result.followed_by(row, growing_offsets)
    return result


def special_values(token_id: int, type_id: int, token: str, attention: int = 0) -> dict[str, Any]:
    """What each column holds at a token that no text gave: padding, or with `attention=1` one of a template."""
    if not isinstance(token, str):
        raise TypeError(f"a token must be a str, not {type(token).__name__}")
    values = (natural(token_id, 32), natural(type_id, 32), token, None, (0, 0), 1, attention)
    return dict(zip(COLUMNS, values, strict=True))


def padded_cell(cell: list[Any], value: Any, count: int, left: bool) -> list[Any]:
    return [value] * count + cell if left else cell + [value] * count


def shifted(ranges: Ranges, count: int) -> Ranges:
    return {number: (start + count, end + count) for number, (start, end) in ranges.items()}


def sequence_ids(ranges: Ranges, size: int) -> list[int | None]:
    numbers: list[int | None] = [None] * size
    for number in range(len(ranges) or 1):
        start, end = ranges.get(number, (0, size))
        numbers[start:end] = [number] * (end - start)
    return numbers


def owners(ranges: Ranges, size: int) -> list[int | None]:
    """What `token_to_sequence` gives. As in tokenizers, a row with no ranges also answers for the index at its end."""
    numbers: list[int | None] = [None] * size if ranges else [0] * (size + 1)
    for number, (start, end) in ranges.items():
        numbers[start:end] = [number] * (end - start)
    return numbers


def ranges_in(numbers: list[int | None], n_sequences: int) -> Ranges:
    """The inverse of `sequence_ids`."""
    ranges = {}
    for number in range(n_sequences):
        count = numbers.count(number)
        start = numbers.index(number) if count else 0
        ranges[number] = start, start + count
    return ranges


def natural(value: Any, bits: int = 64) -> int:
    if (number := index(value)) >> bits:
        raise OverflowError(f"{number} is negative, or has more than {bits} bits")
    return number


def is_left(direction: str) -> bool:
    if not isinstance(direction, str):
        raise TypeError(f"direction must be a str, not {type(direction).__name__}")
    if direction not in ("left", "right"):
        raise ValueError(f"direction must be 'left' or 'right', not {direction!r}")
    return direction == "left"
