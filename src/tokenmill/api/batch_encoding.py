"""What calling a tokenizer returns."""

from __future__ import annotations

from collections import UserDict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tokenmill.api.encoding import EncodedCall, Encoding
from tokenmill.api.tensors import tensor_of
from tokenmill.compat.transformers.instance_checks import passes_for
from tokenmill.engine.options import check_tensor_type


class CharSpan(NamedTuple):
    start: int
    end: int


class TokenSpan(NamedTuple):
    start: int
    end: int


class BatchEncoding(UserDict[str, Any]):
    """A dict of columns such as `input_ids`. An integer index gives that row's `Encoding`.

    The look-ups take a position in the first row, or a row and then a position.
    """

    __class__ = passes_for("BatchEncoding")

    def __init__(
        self,
        data: Mapping[str, Any] | None = None,
        encoding: Encoding | Sequence[Encoding] | EncodedCall | None = None,
        tensor_type: str | None = None,
        prepend_batch_axis: bool = False,
        n_sequences: int | None = None,
    ) -> None:
        self._n_sequences = n_sequences
        self.data = {} if data is None else dict(data)
        self._rows: Any = encoding
        if encoding is not None and type(encoding) is not EncodedCall and hasattr(encoding, "ids"):
            self._rows = [encoding]  # one row, which may be an Encoding of the tokenizers library
        if tensor_type is not None:
            self.convert_to_tensors(tensor_type, prepend_batch_axis)

    @property
    def encodings(self) -> Sequence[Encoding] | None:
        if isinstance(self._rows, EncodedCall):
            self._rows = self._rows.encodings()
        rows: Sequence[Encoding] | None = self._rows
        return rows

    @property
    def _encodings(self) -> Sequence[Encoding] | None:
        """transformers' pipelines and processors use this name."""
        return self.encodings

    @_encodings.setter
    def _encodings(self, rows: Sequence[Encoding] | None) -> None:
        self._rows = rows

    @property
    def is_fast(self) -> bool:
        return self._rows is not None

    @property
    def n_sequences(self) -> int | None:
        return self._n_sequences or (self.encodings[0].n_sequences if self.encodings else None)

    def __getitem__(self, item: str | int | slice) -> Any:
        if isinstance(item, str):
            return self.data[item]
        if self.encodings is not None:
            return self.encodings[item]
        if isinstance(item, slice):
            return {key: column[item] for key, column in self.data.items()}
        raise KeyError(f"{item!r} is no column's name, and this batch has no encodings to index")

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["data"][name]
        except KeyError:
            raise AttributeError(f"BatchEncoding has no attribute or column {name!r}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchEncoding, (self.data, self.encodings)

    def tokens(self, batch_index: int = 0) -> list[str]:
        return self._cell("tokens", batch_index)

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._cell("sequence_ids", batch_index)

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        return self._cell("word_ids", batch_index)

    def token_to_sequence(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        return Encoding.token_to_sequence(*self._locate(batch_or_token_index, token_index))

    def token_to_word(self, batch_or_token_index: int, token_index: int | None = None) -> int | None:
        return Encoding.token_to_word(*self._locate(batch_or_token_index, token_index))

    def token_to_chars(self, batch_or_token_index: int, token_index: int | None = None) -> CharSpan | None:
        span = Encoding.token_to_chars(*self._locate(batch_or_token_index, token_index))
        return span and CharSpan(*span)

    def word_to_tokens(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> TokenSpan | None:
        span = Encoding.word_to_tokens(*self._locate(batch_or_word_index, word_index), sequence_index)
        return span and TokenSpan(*span)

    def word_to_chars(
        self, batch_or_word_index: int, word_index: int | None = None, sequence_index: int = 0
    ) -> CharSpan | None:
        span = Encoding.word_to_chars(*self._locate(batch_or_word_index, word_index), sequence_index)
        return span and CharSpan(*span)

    def char_to_token(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        return Encoding.char_to_token(*self._locate(batch_or_char_index, char_index), sequence_index)

    def char_to_word(
        self, batch_or_char_index: int, char_index: int | None = None, sequence_index: int = 0
    ) -> int | None:
        return Encoding.char_to_word(*self._locate(batch_or_char_index, char_index), sequence_index)

    def convert_to_tensors(self, tensor_type: str | None = None, prepend_batch_axis: bool = False) -> BatchEncoding:
        if tensor_type is not None:
            check_tensor_type(tensor_type)
            for key, value in self.data.items():
                self.data[key] = tensor_of([value] if prepend_batch_axis else value, key, tensor_type)
        return self

    def to(self, device: Any, *, non_blocking: bool = False) -> BatchEncoding:
        """Move the tensors to a device, in place."""
        import torch

        if isinstance(device, torch.dtype):
            return self  # models hand their number type to every input, and ids must stay integers
        for key, value in self.data.items():
            if callable(getattr(value, "to", None)):
                self.data[key] = value.to(device=device, non_blocking=non_blocking)
        return self

    def _cell(self, column: str, batch_index: int) -> list[Any]:
        """Token classification asks this of every row, so it makes no `Encoding`."""
        if type(rows := self._rows) is EncodedCall and type(batch_index) is int and batch_index >= 0 and len(rows.rows):
            return rows.copy_of(column, batch_index)
        cell: list[Any] = getattr(self._row(batch_index), column)
        return cell

    def _row(self, batch_index: int) -> Encoding:
        if not self.encodings:
            raise ValueError("this batch has no encodings to look in: only a call of the tokenizer makes them")
        return self.encodings[batch_index]

    def _locate(self, first: int, second: int | None) -> tuple[Encoding, int]:
        return (self._row(0), first) if second is None else (self._row(first), second)
