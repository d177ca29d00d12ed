"""The part of a tokenizer that turns ids back into text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from tokenmill.api.stream import DecodeStream
from tokenmill.api.vocabulary import Vocabulary

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.api.snapshot import Snapshot

# Each loses its spaces, in this order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class Decoder(Vocabulary):
    clean_up_tokenization_spaces: bool
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output: bool
    _stream_class = DecodeStream

    def decode(
        self, token_ids: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> Any:
        """The text of an id or of a sequence of ids. A batch of sequences gives a list of texts."""
        if type(token_ids) is not list:
            token_ids = _as_sequence(token_ids)
        if len(token_ids) and type(token_ids[0]) is not int and _is_batch(token_ids):
            return self._decode_rows(_as_rows(token_ids), skip_special_tokens, clean_up_tokenization_spaces)
        return self._decode_rows([token_ids], skip_special_tokens, clean_up_tokenization_spaces)[0]

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> list[str]:
        """The text of each sequence. Bare ids count as one sequence."""
        rows = _as_sequence(sequences)
        rows = [rows] if len(rows) and not _is_batch(rows) else _as_rows(rows)
        return self._decode_rows(rows, skip_special_tokens, clean_up_tokenization_spaces)

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        "".join(tokens).encode()  # refuses what is no text, which some decoders would hand on
        return self._snapshot.engine.decode_tokens(tokens)

    def decode_stream(self, prompt_ids: Iterable[int] = (), *, skip_special_tokens: bool = False) -> DecodeStream:
        """A decoder that takes one id at a time, and continues after `prompt_ids` without repeating them."""
        snapshot = self._snapshot
        skipped = {*self._left_out_of_streams(snapshot), *(snapshot.skipped_ids if skip_special_tokens else ())}
        return self._stream_class(snapshot.engine, skipped, self._loaded["errors"], prompt_ids)

    def clean_up_tokenization(self, text: str) -> str:
        """Remove the spaces before English punctuation and contractions."""
        for spaced in _SPACED:
            text = text.replace(spaced, spaced.strip())
        return text

    def _decode_rows(self, rows: Any, skip_special_tokens: bool, clean_up: bool | None) -> list[str]:
        texts = self._snapshot.engine.decode_rows(rows, bool(skip_special_tokens), self._loaded["errors"])
        return self._cleaned(texts, clean_up)

    def _cleaned(self, texts: list[str], clean_up: bool | None) -> list[str]:
        if (self.clean_up_tokenization_spaces if clean_up is None else clean_up) and (
            self._loaded["clean_up_applies"]
            or self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        ):
            return list(map(self.clean_up_tokenization, texts))
        return texts

    def _left_out_of_streams(self, snapshot: Snapshot) -> Iterable[int | None]:
        return ()


def _as_rows(batch: Any) -> list[Any]:
    return batch if type(batch) is list and set(map(type, batch)) <= {list} else [_as_sequence(row) for row in batch]


def _as_sequence(ids: Any) -> Any:
    """A list, a tuple or a NumPy array of integers, which the engine reads as they are."""
    if isinstance(ids, (list, tuple)):
        return ids
    if isinstance(ids, Mapping):
        return _as_sequence(ids["input_ids"])
    if hasattr(ids, "tolist"):
        is_integer_array = getattr(getattr(ids, "dtype", None), "kind", "") in ("i", "u") and ids.ndim > 0
        return ids if is_integer_array and hasattr(ids, "strides") else _as_sequence(ids.tolist())
    if isinstance(ids, int):
        return [ids]
    if isinstance(ids, (str, bytes)) or not isinstance(ids, Iterable):
        raise TypeError(f"ids must be an integer or a sequence of integers, not {type(ids).__name__}")
    return list(ids)


def _is_batch(ids: Any) -> bool:
    return isinstance(ids[0], (list, tuple)) or getattr(ids[0], "ndim", 0) > 0
