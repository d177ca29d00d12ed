"""Teaches a tokenizer more tokens, and leaves every old one at its id."""

from __future__ import annotations

import os
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.records import InputFormat, ReadOptions, Split
from tokenmill.corpus.sources import Paths
from tokenmill.engine import Engine
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, WordPiece, ids_by_token, without_sampling
from tokenmill.trainers.alphabets import Marks, fallback_tokens, seen_symbols
from tokenmill.trainers.blueprint import unknown_of
from tokenmill.trainers.learner import Learner, with_tokens
from tokenmill.trainers.progress import Progress, no_progress
from tokenmill.trainers.reserved_ids import check_count
from tokenmill.trainers.vocabulary import TooLittleText
from tokenmill.trainers.word_counts import count_words
from tokenmill.training.merge_tree import Ancestry
from tokenmill.training.output import NEW_TOKENS, Made, destination_for, parts_of
from tokenmill.training.words import memory_budget, read_texts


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
    field: str = "text",
    input_format: InputFormat | None = None,
    split: Split = "file",
    separator: str | None = None,
    skip_bad: bool = False,
    progress: Progress | None = None,
) -> Extended:
    """Learn `add` more merges or pieces from the files, and save the tokenizer if `out` is given."""
    add = check_count("--add", add)
    destination, budget = destination_for(out, force), memory_budget(max_memory)
    progress = progress or no_progress
    texts = read_texts(files, ReadOptions(field, input_format, split, separator, skip_bad), progress)
    spec, settings = parts_of(tokenizer)
    old = _with_added_tokens(spec)
    model, old_ids = _grown(old, Learner(count_words(spec, texts, budget), progress), add)
    if len(old_ids) < add:
        raise TooLittleText("--add", add, len(old_ids))

    made = Made(replace(spec, model=model), settings)
    extended = Extended(made.tokenizer(), old_ids)
    made.save(destination, spec, {NEW_TOKENS: {"old_ids": old_ids}})
    return extended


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


def _grown(old: Model, learner: Learner, add: int) -> tuple[Model, dict[int, list[int]]]:
    known = ids_by_token(old)
    seen = [] if isinstance(old, WordLevel) else seen_symbols(learner.words, Marks.of(old), with_rare=False)
    letters = [symbol for symbol in seen if symbol not in known][: (add + 1) // 2]
    wanted = add - len(letters)

    if isinstance(old, Unigram):
        matched = dict(entry for token_id, entry in enumerate(old.vocab) if token_id not in old.unmatched_ids)
        pieces = learner.pieces([*matched.items(), *dict.fromkeys(letters).items()], known.keys() - matched, wanted)
        encode = Engine.from_spec(Spec(without_sampling(old))).plan().encode
        # With no unknown token, a piece with a new character has no old spelling.
        spellings = (
            encode(piece) if old.unk_id is not None or {*piece} <= matched.keys() else [] for piece, _ in pieces
        )
        return replace(old, vocab=old.vocab + pieces), dict(enumerate(spellings, len(old.vocab)))

    vocab = with_tokens(old.vocab, letters)
    old_ids = {letter: _stand_ins(old, letter) for letter in letters}
    model: Model
    if isinstance(old, BPE):
        merges = learner.merges(replace(old, vocab=vocab), wanted)
        for token, halves in merges.items():
            old_ids[token] = [part for half in halves for part in ([known[half]] if half in known else old_ids[half])]
        model = replace(old, merges=[*old.merges, *merges.values()])
    elif isinstance(old, WordPiece):
        model, ancestry = old, Ancestry(old)
        for token in learner.word_pieces(replace(old, vocab=vocab), wanted):
            old_ids[token] = _longest_matches(old, ancestry.symbols(token))
    else:
        model = old
        old_ids = {word: _stand_ins(old, word) for word in learner.whole_words(known, wanted)}
    vocab = with_tokens(vocab, old_ids)
    return replace(model, vocab=vocab), {vocab[token]: ids for token, ids in old_ids.items()}


def _stand_ins(model: BPE | WordPiece | WordLevel, symbol: str) -> list[int]:
    """What the model gives for a symbol that it lacks."""
    by_byte = fallback_tokens(model)
    spelled = [by_byte[byte] for byte in symbol.encode()] if by_byte else []
    tokens = spelled if spelled and all(token in model.vocab for token in spelled) else [unknown_of(model)]
    return [model.vocab[token] for token in tokens if token in model.vocab]


def _longest_matches(model: WordPiece, symbols: list[str]) -> list[int]:
    ids, skipped = [], len(model.continuing_subword_prefix)
    while symbols:
        starts = accumulate(symbols, lambda start, symbol: start + symbol[skipped:])
        matches = [(length, start) for length, start in enumerate(starts, 1) if start in model.vocab]
        ids += [model.vocab[matches[-1][1]]] if matches else _stand_ins(model, symbols[0])
        symbols = symbols[matches[-1][0] if matches else 1 :]
    return ids
