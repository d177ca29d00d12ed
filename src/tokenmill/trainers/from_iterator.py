"""`Tokenizer.train_new_from_iterator`, with the arguments and the ids that it has in transformers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.engine import Engine
from tokenmill.load.checks import checked_token
from tokenmill.load.limits import MAX_TOKEN_LENGTH
from tokenmill.plain_data import fields_of, is_added_token
from tokenmill.settings import Settings
from tokenmill.spec.models import BPE, Unigram, WordLevel, WordPiece
from tokenmill.state import State
from tokenmill.trainers.blueprint import Blueprint, refuse_python_class
from tokenmill.trainers.learner import Learner
from tokenmill.trainers.reserved_ids import reserve_ids
from tokenmill.trainers.vocabulary import build_spec
from tokenmill.trainers.word_counts import count_words

_MERGING_OPTIONS = ("min_frequency", "limit_alphabet", "initial_alphabet")
_OPTIONS = {
    BPE: (*_MERGING_OPTIONS, "max_token_length"),
    WordPiece: _MERGING_OPTIONS,
    Unigram: ("initial_alphabet", "max_piece_length"),
    WordLevel: ("min_frequency",),
}
_MAX_UNIGRAM_CHARS = 16  # as in core/train/substrings.h
_BATCH_CHARACTERS = 1 << 20


def train_new_from_iterator(
    state: State,
    text_iterator: Iterable[Any],
    vocab_size: int,
    new_special_tokens: Sequence[Any] | None,
    special_tokens_map: Mapping[str, str] | None,
    kwargs: Mapping[str, Any],
) -> tuple[Engine, Settings]:
    """`show_progress` is accepted, and no progress bar is drawn."""
    spec, settings = state.engine.spec, state.settings()
    refuse_python_class(spec)
    for name in kwargs.keys() - {"show_progress", *_OPTIONS[type(spec.model)]}:
        raise TypeError(f"train_new_from_iterator() does not take {name!r} for a {type(spec.model).__name__} model")
    if not 0 < kwargs.get("max_piece_length", 1) <= _MAX_UNIGRAM_CHARS:
        raise ValueError(f"max_piece_length must be between 1 and {_MAX_UNIGRAM_CHARS}")
    for name in ("min_frequency", "limit_alphabet", "max_token_length"):
        if (kwargs.get(name) or 0) < 0:
            raise ValueError(f"{name} must not be negative")

    keeps_all = isinstance(spec.model, Unigram)
    entries = tuple(entry._replace(id=NO_ID) for entry in spec.added_tokens if entry.special or keeps_all)
    blueprint = replace(Blueprint.of(spec, settings), spec=replace(spec, added_tokens=entries))
    blueprint = blueprint.renamed(special_tokens_map or {})
    for token in new_special_tokens or ():
        fields: dict[str, Any] = fields_of(token) if is_added_token(token) else {"content": token, "normalized": False}
        checked_token(fields["content"], "a new special token")
        blueprint = blueprint.with_special(AddedEntry(NO_ID, **fields)._replace(special=True))
    reserved = reserve_ids(blueprint, vocab_size)

    # In tokenizers, a merged token is shorter than max_token_length, except that two characters may always merge.
    max_chars = max((kwargs.get("max_token_length") or MAX_TOKEN_LENGTH) - 1, 2)
    learner = Learner(
        count_words(blueprint.spec, _batches(text_iterator)),
        min_count=kwargs.get("min_frequency") or 1,
        max_chars=kwargs.get("max_piece_length", max_chars),
    )
    limit = kwargs.get("limit_alphabet")
    letters = [text[0] for text in kwargs.get("initial_alphabet", ()) if text]
    spec = build_spec(blueprint, reserved, learner, allow_smaller=True, initial_alphabet=letters, limit_alphabet=limit)
    return Engine.from_spec(spec, lazy=True), blueprint.settings


def _batches(items: Iterable[Any]) -> Iterator[list[str]]:
    """Each item is a text or a batch of them."""
    if isinstance(items, str):
        raise TypeError("text_iterator must give texts or batches of texts, and is one str")
    batch, size = [], 0
    for item in items:
        if isinstance(item, Mapping):
            raise TypeError("text_iterator must give texts or batches of texts, not records: pick their text field")
        for text in [item] if isinstance(item, str) or not isinstance(item, Iterable) else item:
            if not isinstance(text, str):
                raise TypeError(f"a text must be a str, not {type(text).__name__}")
            batch.append(text)
            if (size := size + len(text) + 64) >= _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    yield batch
