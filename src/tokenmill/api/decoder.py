"""The part of a tokenizer that turns ids back into text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tokenmill.api.vocabulary import Vocabulary

if TYPE_CHECKING:
    from tokenmill.api.stream import DecodeStream

# Each loses its spaces, in this order.
_SPACED = (" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're")


class Decoder(Vocabulary):
    clean_up_tokenization_spaces: bool
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output: bool

    def decode(
        self, token_ids: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> Any:
        """The text of an id or of a sequence of ids. A batch of sequences gives a list of texts."""
        if type(token_ids) is not list:
            token_ids = _as_sequence(token_ids)
        if _is_batch(token_ids):
            return self.batch_decode(token_ids, skip_special_tokens, clean_up_tokenization_spaces)
        text = self._snapshot.engine.decode(token_ids, bool(skip_special_tokens), self._loaded["errors"])
        return self.clean_up_tokenization(text) if self._cleans_up(clean_up_tokenization_spaces) else text

    def batch_decode(
        self, sequences: Any, skip_special_tokens: bool = False, clean_up_tokenization_spaces: bool | None = None
    ) -> list[str]:
        """The text of each sequence. Bare ids count as one sequence."""
        rows = _as_sequence(sequences)
        if len(rows) and not _is_batch(rows):
            rows = [rows]
        if type(rows) is not list or not set(map(type, rows)) <= {list}:
            rows = [_as_sequence(row) for row in rows]
        texts = self._snapshot.engine.decode_rows(rows, bool(skip_special_tokens), self._loaded["errors"])
        return list(map(self.clean_up_tokenization, texts)) if self._cleans_up(clean_up_tokenization_spaces) else texts

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return self._snapshot.engine.decode_tokens(tokens)

    def decode_stream(self, prompt_ids: Iterable[int] = (), *, skip_special_tokens: bool = False) -> DecodeStream:
        """A decoder that takes one id at a time, and continues after `prompt_ids` without repeating them."""
        from tokenmill.api.stream import DecodeStream

        snapshot = self._snapshot
        skipped = snapshot.skipped_ids if skip_special_tokens else frozenset()
        return DecodeStream(snapshot.engine, skipped, self._loaded["errors"], prompt_ids)

    def clean_up_tokenization(self, text: str) -> str:
        """Remove the spaces before English punctuation and contractions."""
        for spaced in _SPACED:
            text = text.replace(spaced, spaced.strip())
        return text

    def _cleans_up(self, asked: bool | None) -> bool:
        return (self.clean_up_tokenization_spaces if asked is None else asked) and (
            self._loaded["clean_up_applies"]
            or self.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
        )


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
    if not len(ids) or type(first := ids[0]) is int:
        return False
    return isinstance(first, (list, tuple)) or getattr(first, "ndim", 0) > 0
