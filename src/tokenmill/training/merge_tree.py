"""What each token of a vocabulary is made of."""

from __future__ import annotations

import sys
from collections import defaultdict
from itertools import pairwise

from tokenmill.spec.models import BPE, Model, WordLevel
from tokenmill.trainers.alphabets import Marks

Pair = tuple[str, str]


class Ancestry:
    """Where a BPE token stands in an encoding, no merge crossed its edges: so it was made as it is made alone."""

    def __init__(self, model: Model) -> None:
        self._model, self._marks = model, Marks.of(model)
        self._ranks = {pair: rank for rank, pair in enumerate(model.merges)} if isinstance(model, BPE) else {}
        self._makers: defaultdict[str, list[Pair]] = defaultdict(list)
        for pair in self._ranks:
            self._makers[self._joined(pair)].append(pair)

    def _joined(self, pair: Pair) -> str:
        return pair[0] + pair[1][len(self._marks.prefix) :]

    def symbols(self, token: str) -> list[str]:
        """Its characters, each with the marks that it has in this place."""
        bare, (prefix, suffix) = self._marks.bare(token), self._marks
        if len(bare) < 2:
            return [token]
        first = prefix + bare[0] if token.startswith(prefix + bare) else bare[0]
        symbols = [first, *(prefix + character for character in bare[1:])]
        return [*symbols[:-1], symbols[-1] + suffix] if token.endswith(bare + suffix) else symbols

    def halves(self, token: str) -> list[str]:
        """What merging leaves of its characters: two parts, or more if it gets no further."""
        parts, never = self.symbols(token), sys.maxsize
        while len(parts) > 2:
            ranks = [self._ranks.get(pair, never) for pair in pairwise(parts)]
            if (lowest := min(ranks)) == never:
                break
            at = ranks.index(lowest)
            parts[at : at + 2] = [self._joined((parts[at], parts[at + 1]))]
        return parts

    def parents(self, token: str) -> list[str]:
        """The tokens that must stay for this one to be found as before, or to be spelled without it."""
        if not isinstance(self._model, BPE):
            return [] if isinstance(self._model, WordLevel) else [part for part in self.symbols(token) if part != token]
        makers = self._makers.get(token, [])
        if len(makers) > 1 and tuple(halves := self.halves(token)) in makers:
            return halves
        return [part for pair in makers for part in pair]
