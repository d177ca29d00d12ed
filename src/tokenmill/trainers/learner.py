"""Learns new tokens on top of a model: one that holds only an alphabet, or a trained one."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tokenmill import _core
from tokenmill.compile.models import compile_model
from tokenmill.compile.tables import Tables
from tokenmill.load.limits import MAX_TOKEN_LENGTH
from tokenmill.spec.models import BPE, Model, WordPiece, without_sampling
from tokenmill.trainers.alphabets import Affixes, fallback_tokens
from tokenmill.trainers.progress import Progress, no_progress

# WordPiece learns 30% more tokens than it needs, and drops the least used in three rounds.
_SURPLUS, _TRIMMING_ROUNDS = 1.3, 3
# Unigram scores are rounded, so that every JSON reader parses them to the same double.
_SCORE_DECIMALS = 6


@dataclass(frozen=True)
class Learner:
    words: _core.Words
    progress: Progress = no_progress
    min_count: int = 1  # of a pair that merges, or of a whole word
    max_chars: int = MAX_TOKEN_LENGTH

    def merges(self, model: BPE | WordPiece, wanted: int) -> dict[str, tuple[str, str]]:
        """Each new token and its halves, in order. Fewer than `wanted` only if every word has become one token."""
        affixes, first_id = Affixes.of(model), max(model.vocab.values(), default=-1) + 1
        found = self.words.learn_merges(
            _tables(model),
            wanted=wanted,
            first_id=first_id,
            frozen=[model.vocab[token] for token in (model.unk_token, *fallback_tokens(model)) if token in model.vocab],
            prefix=affixes.prefix,
            suffix=affixes.suffix,
            min_count=self.min_count,
            max_chars=max(0, min(self.max_chars, MAX_TOKEN_LENGTH - len("".join(affixes)))),
            show=partial(self.progress, "Merging"),
        )
        texts = {token_id: token for token, token_id in model.vocab.items()}
        texts |= {first_id + rank: token for rank, (_, _, token) in enumerate(found)}
        return {token: (texts[left], texts[right]) for left, right, token in found}

    def wordpiece_tokens(self, model: WordPiece, wanted: int) -> list[str]:
        """BPE makes "ow" only to get to "owl". WordPiece needs no such steps, so it learns extra and drops them."""
        tokens = list(self.merges(model, int(wanted * _SURPLUS)))
        first_id = max(model.vocab.values(), default=-1) + 1
        for rounds_left in range(_TRIMMING_ROUNDS, 0, -1):
            if len(tokens) <= wanted:
                break
            self.progress("Trimming", 1 - rounds_left / _TRIMMING_ROUNDS)
            grown = replace(model, vocab=with_tokens(model.vocab, tokens))
            uses = self.words.usage(_tables(grown), first_id + len(tokens))[first_id:].astype(np.int64)
            kept = np.argsort(-uses, kind="stable")[: len(tokens) - (len(tokens) - wanted) // rounds_left]
            tokens = [tokens[index] for index in np.sort(kept)]
        return tokens

    def unigram_entries(
        self, given: Iterable[tuple[str, float | None]], forbidden: Collection[str], wanted: int
    ) -> list[tuple[str, float]]:
        """(token, score) for the new tokens and for the `given` ones whose score is None, the likeliest first."""
        show = partial(self.progress, "Estimating")
        found = self.words.learn_unigram(wanted, list(given), list(forbidden), min(self.max_chars, 255), show)
        scored = [(token, round(score, _SCORE_DECIMALS)) for token, score in found]
        return sorted(scored, key=lambda entry: (-entry[1], entry[0]))

    def whole_words(self, known: Collection[str], wanted: int) -> list[str]:
        ranked = self.words.most_frequent(wanted + len(known))
        eligible = (word for word, count in ranked if count >= self.min_count and len(word) <= self.max_chars)
        return [word for word in eligible if word not in known][:wanted]


def with_tokens(vocab: dict[str, int], tokens: Iterable[str]) -> dict[str, int]:
    """`vocab` plus those of the tokens that it lacks, with the ids after its highest."""
    new = (token for token in dict.fromkeys(tokens) if token not in vocab)
    return vocab | {token: token_id for token_id, token in enumerate(new, max(vocab.values(), default=-1) + 1)}


def _tables(model: Model) -> Tables:
    return compile_model(without_sampling(model), frozenset({"whole_words"}))
