"""Sorts out the many shapes of `text` and `text_pair`."""

from __future__ import annotations

from typing import Any

_SEQUENCES = (list, tuple)

# The texts, their second sequences (None at a sample that is no pair), and whether they came as a batch.
Samples = tuple[list[Any], list[Any] | None, bool]


def read_samples(text: Any, text_pair: Any, is_split_into_words: bool) -> Samples:
    if type(text) is str and text_pair is None and not is_split_into_words:
        return [text], None, False
    _check_nesting("text", text)
    if text_pair is not None:
        _check_nesting("text_pair", text_pair)
    is_batch = (bool(text) and isinstance(text[0], _SEQUENCES)) if is_split_into_words else not isinstance(text, str)

    pairs: list[Any] | None
    if not is_batch:
        texts, pairs = [text], [text_pair] if text_pair else None
    elif text_pair is None:
        texts, pairs = _unzip(text, is_split_into_words)
    elif isinstance(text_pair, str):
        raise TypeError("with a batch of texts, `text_pair` must be a list or tuple of the same length")
    elif len(text) != len(text_pair):
        raise ValueError(f"`text` has {len(text)} samples, but `text_pair` has {len(text_pair)}")
    elif any(pair is None for pair in text_pair):
        raise TypeError("`text_pair` holds None where a text is expected")
    else:
        texts, pairs = list(text), list(text_pair)

    if is_split_into_words and (pairs or not _are_sequences(texts)):
        for words in [*texts, *(pair for pair in pairs or () if pair is not None)]:
            if not isinstance(words, _SEQUENCES):
                raise TypeError(f"with is_split_into_words=True a sample is a list of str, not {type(words).__name__}")
    return texts, pairs, is_batch


def _check_nesting(name: str, value: Any) -> None:
    first = value
    for _ in range(3):
        if isinstance(first, _SEQUENCES):
            first = first[0] if first else ""
    if not isinstance(first, str):
        raise ValueError(
            f"`{name}` must be a str, a list of str or a list of lists of str, but found {type(first).__name__}"
        )


def _unzip(batch: Any, is_split_into_words: bool) -> tuple[list[Any], list[Any] | None]:
    """A batch may hold pairs, in any of its places."""
    if set(map(type, batch)) <= {str}:
        return list(batch), None
    if is_split_into_words and _are_sequences(batch) and {type(row[0]) for row in batch if len(row) == 2} <= {str}:
        return list(batch), None
    samples = [sample if _is_pair(sample, is_split_into_words) else (sample, None) for sample in batch]
    return [first for first, _ in samples], [second for _, second in samples]


def _are_sequences(samples: Any) -> bool:
    return set(map(type, samples)) <= {list, tuple}


def _is_pair(sample: Any, is_split_into_words: bool) -> bool:
    half = _SEQUENCES if is_split_into_words else str
    return isinstance(sample, _SEQUENCES) and len(sample) == 2 and all(isinstance(part, half) for part in sample)
