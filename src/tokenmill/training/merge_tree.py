"""What each token of a vocabulary is made of."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import pairwise

from tokenmill.spec.models import BPE, Model, WordLevel
from tokenmill.trainers.alphabets import Affixes

Pair = tuple[str, str]


class MergeTree:
    """The tokens that each token is merged from: "owl" from "ow" and "l", and "ow" from "o" and "w".

    They are the same in any text, since no merge crosses the edges of a token that ends up in the result.
    """

    def __init__(self, model: Model) -> None:
        self._model, self._affixes = model, Affixes.of(model)
        self._ranks = {pair: rank for rank, pair in enumerate(model.merges)} if isinstance(model, BPE) else {}
        self._merges_of: defaultdict[str, list[Pair]] = defaultdict(list)
        for pair in self._ranks:
            self._merges_of[self._joined(pair)].append(pair)

    def _joined(self, pair: Pair) -> str:
        return pair[0] + pair[1][len(self._affixes.prefix) :]

    def symbols(self, token: str) -> list[str]:
        """The token's characters, as tokens: "owl" is "o", "##w" and "##l" in WordPiece."""
        bare, (prefix, suffix) = self._affixes.bare(token), self._affixes
        if len(bare) < 2:
            return [token]
        first = prefix + bare[0] if token.startswith(prefix + bare) else bare[0]
        symbols = [first, *(prefix + character for character in bare[1:])]
        return [*symbols[:-1], symbols[-1] + suffix] if token.endswith(bare + suffix) else symbols

    def halves(self, token: str) -> list[str]:
        """Runs BPE on the token's characters, up to the last merge. More than two are left if BPE gets stuck."""
        symbols, never = self.symbols(token), sys.maxsize
        while len(symbols) > 2:
            ranks = [self._ranks.get(pair, never) for pair in pairwise(symbols)]
            if (lowest := min(ranks)) == never:
                break
            at = ranks.index(lowest)
            symbols[at : at + 2] = [self._joined((symbols[at], symbols[at + 1]))]
        return symbols

    def parents(self, token: str) -> list[str]:
        """For BPE, the tokens that this one is merged from. For WordPiece and Unigram, its characters."""
        if not isinstance(self._model, BPE):
            return (
                []
                if isinstance(self._model, WordLevel)
                else [parent for parent in self.symbols(token) if parent != token]
            )
        merges = self._merges_of.get(token, [])
        if len(merges) > 1 and tuple(halves := self.halves(token)) in merges:
            return halves
        return [parent for pair in merges for parent in pair]
