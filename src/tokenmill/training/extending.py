"""Teaches a tokenizer more tokens, and leaves every old one at its id."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import accumulate, chain
from typing import TYPE_CHECKING, NamedTuple

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.paths import Paths
from tokenmill.corpus.records import ReadKeywords, ReadOptions
from tokenmill.engine import Engine
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, WordPiece, ids_by_token, without_sampling
from tokenmill.trainers.alphabets import Affixes, fallback_tokens, seen_symbols
from tokenmill.trainers.blueprint import unk_token_of
from tokenmill.trainers.learner import Learner, with_tokens
from tokenmill.trainers.progress import Progress, no_progress
from tokenmill.trainers.reserved_ids import check_count
from tokenmill.trainers.vocabulary import TooLittleText
from tokenmill.trainers.word_counts import count_words
from tokenmill.training.inputs import memory_budget, read_texts
from tokenmill.training.merge_tree import MergeTree
from tokenmill.training.output import NEW_TOKENS, destination_for, make_and_save, spec_and_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Extended(NamedTuple):
    tokenizer: Tokenizer
    old_ids: dict[int, list[int]]  # for each new token's id, the old tokens that spell it


def extend(
    tokenizer: Tokenizer | str | os.PathLike[str],
    files: Paths,
    *,
    add: int,
    out: str | os.PathLike[str] | None = None,
    max_memory: int | str | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Extended:
    """Learn `add` more tokens from the files, and save the tokenizer if `out` is given."""
    add = check_count("--add", add)
    destination, budget = destination_for(out, force), memory_budget(max_memory)
    progress = progress or no_progress
    texts = read_texts(files, ReadOptions(**read_options), progress)
    spec, settings = spec_and_settings(tokenizer)
    old = _with_added_tokens(spec)
    model, old_ids = _extended_model(old, Learner(count_words(spec, texts, budget), progress), add)
    if len(old_ids) < add:
        raise TooLittleText("--add", add, len(old_ids))

    records = {NEW_TOKENS: {"old_ids": old_ids}}
    return Extended(make_and_save(replace(spec, model=model), settings, destination, spec, records), old_ids)


def _with_added_tokens(spec: Spec) -> Model:
    """Added tokens that follow the vocabulary move into it, or they would be numbered behind the new tokens."""
    model = spec.model
    if not isinstance(model, Unigram):
        return replace(model, vocab=model.vocab | {entry.content: entry.id for entry in spec.added_tokens})
    following = [entry for entry in spec.added_tokens if entry.id >= len(model.vocab)]
    if following and following[-1].id != len(model.vocab) + len(following) - 1:
        raise ValueError("the added tokens' ids have a gap, which a Unigram vocabulary cannot grow past")
    lowest = min((score for _, score in model.vocab), default=0.0)
    return replace(model, vocab=model.vocab + [(entry.content, lowest) for entry in following])


def _extended_model(old: Model, learner: Learner, add: int) -> tuple[Model, dict[int, list[int]]]:
    """Also returns `Extended.old_ids`. At most half of the new tokens are characters that the vocabulary lacks."""
    known = ids_by_token(old)
    seen = [] if isinstance(old, WordLevel) else seen_symbols(learner.words, Affixes.of(old), with_rare=False)
    letters = [symbol for symbol in seen if symbol not in known][: (add + 1) // 2]
    wanted = add - len(letters)

    if isinstance(old, Unigram):
        matched = dict(entry for token_id, entry in enumerate(old.vocab) if token_id not in old.unmatched_ids)
        given = [*matched.items(), *dict.fromkeys(letters).items()]
        new = learner.unigram_entries(given, known.keys() - matched, wanted)
        encode = Engine.from_spec(Spec(without_sampling(old))).plan().encode
        # With no unknown token, a token with a new character has no old spelling.
        spellings = (encode(token) if old.unk_id is not None or {*token} <= matched.keys() else [] for token, _ in new)
        return replace(old, vocab=old.vocab + new), dict(enumerate(spellings, len(old.vocab)))

    vocab = with_tokens(old.vocab, letters)
    old_ids = {letter: _fallback_ids(old, letter) for letter in letters}
    model: Model
    if isinstance(old, BPE):
        merges = learner.merges(replace(old, vocab=vocab), wanted)
        for token, halves in merges.items():
            old_ids[token] = list(chain(*([known[half]] if half in known else old_ids[half] for half in halves)))
        model = replace(old, merges=[*old.merges, *merges.values()])
    elif isinstance(old, WordPiece):
        model, tree = old, MergeTree(old)
        for token in learner.wordpiece_tokens(replace(old, vocab=vocab), wanted):
            old_ids[token] = _longest_matches(old, tree.symbols(token))
    else:
        model = old
        old_ids = {word: _fallback_ids(old, word) for word in learner.whole_words(known, wanted)}
    vocab = with_tokens(vocab, old_ids)
    return replace(model, vocab=vocab), {vocab[token]: ids for token, ids in old_ids.items()}


def _fallback_ids(model: BPE | WordPiece | WordLevel, symbol: str) -> list[int]:
    """What the model gives for a symbol that it lacks: byte tokens, the unknown token, or nothing."""
    by_byte = fallback_tokens(model)
    spelled = [by_byte[byte] for byte in symbol.encode()] if by_byte else []
    tokens = spelled if spelled and all(token in model.vocab for token in spelled) else [unk_token_of(model)]
    return [model.vocab[token] for token in tokens if token in model.vocab]


def _longest_matches(model: WordPiece, symbols: list[str]) -> list[int]:
    ids, skipped = [], len(model.continuing_subword_prefix)
    while symbols:
        starts = accumulate(symbols, lambda start, symbol: start + symbol[skipped:])
        matches = [(length, start) for length, start in enumerate(starts, 1) if start in model.vocab]
        ids += [model.vocab[matches[-1][1]]] if matches else _fallback_ids(model, symbols[0])
        symbols = symbols[matches[-1][0] if matches else 1 :]
    return ids
