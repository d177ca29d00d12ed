"""How long a text may be before the sums of a Unigram model's scores can round.

Without rounding, the best path after a seam is the same whatever score it starts from. SentencePiece's scores have 24
significant bits and are summed in 53, which leaves room for words of millions of characters.
"""

from __future__ import annotations

import math

import numpy as np

from tokenmill.compile import stages
from tokenmill.compile.lowering import Lowered
from tokenmill.compile.tables import Tables

_SIGNIFICANT_BITS = 53
_LARGEST_SCORE = 1 << 24  # keeps infinities out, and the scaling below from overflowing


def longest_exact_text(lowered: Lowered, base: Tables) -> int:
    """In characters of raw text; 0 where even a short word's sums may round."""
    scores = np.frombuffer(bytes(base["model.scores"]) + bytes(base["model.unknown_score"]), np.float64)
    largest = float(np.abs(scores).max())
    if not largest < _LARGEST_SCORE:
        return 0
    # A sum of multiples of one power of two is exact while it is under 2**53 times that power.
    for fraction_bits in range(_SIGNIFICANT_BITS):
        if not np.modf(np.ldexp(scores, fraction_bits))[0].any():
            longest_word = (1 << _SIGNIFICANT_BITS - fraction_bits) // (int(largest) + 1)
            return longest_word // math.prod(map(_most_growth, (*lowered.normalizers, *lowered.pre_tokenizers)))
    return 0


def _most_growth(stage: stages.Stage) -> int:
    """The most characters that the stage can put out for each one that it takes in."""
    match stage:
        case stages.CharMap(images):
            return max([1, *map(len, images.values())])
        case stages.UnicodeForm():
            return max(map(len, stage.decompositions.values()))
        case stages.Charsmap(blob):
            replacements = blob[4 + int.from_bytes(blob[:4], "little") :].decode(errors="replace").split("\0")
            return max([1, *map(len, replacements)])
        case stages.Replace(automaton, content):
            return 1 + 2 * len(content) if automaton.matches_empty else max(1, len(content))
        case stages.Backtracking(content=content):
            return 1 + 2 * len(content or "")
        case stages.Prefix(prefix):
            return 1 + len(prefix)
        case stages.ByteLevelMap():
            return 4
        case stages.Strip() | stages.Split():
            return 1
