"""Reads arguments as strictly as tokenizers does."""

from __future__ import annotations

from array import array
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.api.added_token import entry_from

# The first sequences, and the second ones if there are any, with None at a sample that is no pair.
Samples = tuple[list[Any], list[Any] | None]


def flag(value: Any) -> bool:
    if type(value).__name__ not in ("bool", "bool_"):  # NumPy's count too
        raise TypeError(f"expected True or False, not {type(value).__name__}")
    return bool(value)


def is_sequence(value: object) -> bool:
    return hasattr(value, "__getitem__") and hasattr(value, "__len__") and not isinstance(value, (str, dict))


def as_list(values: Any) -> list[Any]:
    if type(values) is list:
        return values
    if not is_sequence(values):
        raise TypeError(f"expected a sequence, such as a list, not {type(values).__name__}")
    return list(values)


def id_rows(rows: Any) -> list[Any]:
    """The core checks the ids themselves, and reads an array faster than a list of its items."""
    rows = as_list(rows)
    return rows if set(map(type, rows)) <= {list} else [row if is_sequence(row) else as_list(row) for row in rows]


def checked_ids(ids: Any) -> tuple[int, ...]:
    """Raises OverflowError for an id that does not fit in 32 bits."""
    return tuple(array("I", as_list(ids)))


def read_entries(tokens: list[Any], special: bool) -> tuple[AddedEntry, ...]:
    if not isinstance(tokens, list):
        raise TypeError(f"tokens must be a list of str or AddedToken, not {type(tokens).__name__}")
    return tuple(entry_from(token, special) for token in tokens)


def read_sample(sequence: Any, pair: Any, is_pretokenized: bool) -> Samples:
    read = _words if is_pretokenized else _text
    return [read(sequence)], None if pair is None else [read(pair)]


def read_batch(batch: Any, is_pretokenized: bool) -> Samples:
    batch = as_list(batch)
    if not is_pretokenized and set(map(type, batch)) <= {str}:
        return batch[:], None
    read = _words if is_pretokenized else _text
    firsts, seconds = [], []
    for sample in batch:
        is_pair = is_sequence(sample) and len(sample) == 2 and not (is_pretokenized and isinstance(sample[0], str))
        firsts.append(read(sample[0] if is_pair else sample))
        seconds.append(read(sample[1]) if is_pair else None)
    return firsts, seconds


def _text(text: Any) -> str:
    if not isinstance(text, str):
        raise TypeError(f"a text must be a str, not {type(text).__name__}")
    return text


def _words(words: Any) -> list[str]:
    """The core checks that each word is a str."""
    if isinstance(words, (list, tuple)):
        return list(words)
    if getattr(words, "ndim", 0) != 1 or getattr(words.dtype, "kind", "") not in ("U", "O"):
        raise TypeError(f"with is_pretokenized=True a text is a list of str, not {type(words).__name__}")
    return list(words.tolist())
