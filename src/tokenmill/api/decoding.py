"""Reads the many shapes that ids come in, and finishes the text that the engine decodes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import filterfalse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.state import State

# CLIP's decoder leaves this suffix in the text, and its class turns it into a space afterwards.
END_OF_WORD = "</w>"
# Each loses its spaces, in this order.
_SPACED_MARKS = {".": " .", "?": " ?", "!": " !", ",": " ,"}.items()
_SPACED_APOSTROPHES = {spaced.strip(): spaced for spaced in (" ' ", " n't", " 'm", " 's", " 've", " 're")}.items()


def read_rows(ids: Any) -> tuple[list[Any], bool]:
    """The sequences in an id, a sequence or a batch, and whether it was a batch."""
    if type(ids) is int:
        return [[ids]], False
    if type(ids) is not list:
        ids = _as_sequence(ids)
    if len(ids) and type(ids[0]) is not int and _is_batch(ids):
        return _as_rows(ids), True
    return [ids], False


def decode_rows(state: State, rows: list[Any], skip_special_tokens: bool) -> list[str]:
    texts = state.engine.decode_rows(rows, skip_special_tokens, state.errors)
    return [text.replace(END_OF_WORD, " ").strip() for text in texts] if state.decode_rule == "end_of_word" else texts


def token_bytes(state: State, token_id: int) -> bytes:
    data = state.engine.token_bytes(token_id)
    if data is None:
        raise IndexError(f"no token has the id {token_id}")
    return data.replace(END_OF_WORD.encode(), b" ") if state.decode_rule == "end_of_word" else data


def tokens_of(state: State, ids: Any, skip_special_tokens: bool) -> Any:
    ids = ids.tolist() if hasattr(ids, "tolist") else ids
    if skip_special_tokens and not isinstance(ids, int):
        ids = filterfalse(state.all_special_id_set.__contains__, map(int, ids))
    return state.engine.tokens_of(ids)


def cleans_up(state: State, asked: bool | None) -> bool:
    applies = state.clean_up_applies or state.clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output
    return (state.clean_up_tokenization_spaces if asked is None else asked) and applies


def clean_up(text: str) -> str:
    """Searching for one character is several times quicker than `replace`, so that comes first."""
    for mark, spaced in _SPACED_MARKS:
        if mark in text:
            text = text.replace(spaced, mark)
    if "'" in text and (" '" in text or " n't" in text):
        for joined, spaced in _SPACED_APOSTROPHES:
            text = text.replace(spaced, joined)
    return text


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
