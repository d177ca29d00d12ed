"""A tokenizer's padding and truncation: from arguments, and from and to tokenizer.json."""

from __future__ import annotations

from typing import Any, NamedTuple

from tokenmill.api.stored_row import is_left, natural, special_values

_STRATEGIES = {"longest_first": "LongestFirst", "only_first": "OnlyFirst", "only_second": "OnlySecond"}
_DIRECTIONS = {"Left": "left", "Right": "right"}


class Truncation(NamedTuple):
    max_length: int
    stride: int
    strategy: str
    direction: str

    def checked(self) -> Truncation:
        is_left(self.direction)
        if self.strategy not in _STRATEGIES:
            kind = ValueError if isinstance(self.strategy, str) else TypeError
            raise kind(f"strategy must be one of {list(_STRATEGIES)}, not {self.strategy!r}")
        return self._replace(max_length=natural(self.max_length), stride=natural(self.stride))

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Truncation:
        strategy = {written: name for name, written in _STRATEGIES.items()}[data["strategy"]]
        return cls(data["max_length"], data["stride"], strategy, _DIRECTIONS[data.get("direction", "Right")]).checked()

    def to_json(self) -> dict[str, Any]:
        return {
            "direction": self.direction.title(),
            "max_length": self.max_length,
            "strategy": _STRATEGIES[self.strategy],
            "stride": self.stride,
        }


class Padding(NamedTuple):
    length: int | None  # None pads to the longest row of a batch
    pad_to_multiple_of: int | None
    pad_id: int
    pad_token: str
    pad_type_id: int
    direction: str

    def checked(self) -> Padding:
        is_left(self.direction)
        length, multiple = (None if number is None else natural(number) for number in self[:2])
        fill = self.fill()
        return Padding(length, multiple, fill["input_ids"], self.pad_token, fill["token_type_ids"], self.direction)

    def fill(self) -> dict[str, Any]:
        return special_values(self.pad_id, self.pad_type_id, self.pad_token)

    def length_for(self, longest: int) -> int:
        length = longest if self.length is None else self.length
        return length + -length % (self.pad_to_multiple_of or 1)

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Padding:
        length = None if data["strategy"] == "BatchLongest" else data["strategy"]["Fixed"]
        tokens = data["pad_id"], data["pad_token"], data["pad_type_id"]
        return cls(length, data.get("pad_to_multiple_of"), *tokens, _DIRECTIONS[data["direction"]]).checked()

    def to_json(self) -> dict[str, Any]:
        return {
            "strategy": "BatchLongest" if self.length is None else {"Fixed": self.length},
            "direction": self.direction.title(),
            "pad_to_multiple_of": self.pad_to_multiple_of,
            "pad_id": self.pad_id,
            "pad_type_id": self.pad_type_id,
            "pad_token": self.pad_token,
        }
