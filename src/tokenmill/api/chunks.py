"""Cuts a text into slices that each fit a budget of tokens."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from tokenmill._core import Plan


def chunk_spans(plan: Plan, text: str, budget: int, overlap: int) -> Iterator[tuple[int, int]]:
    if budget < 1:
        raise ValueError("max_tokens leaves no room for text beside the special tokens")
    if not 0 <= overlap < budget:
        raise ValueError(f"overlap must be at least 0 and under the {budget} tokens of text that a chunk holds")
    cutter = _Cutter(plan, text, budget)
    start = covered = 0
    while covered < len(text):
        end = cutter.end_from(start)
        if end > covered:
            yield start, end
            start, covered = max(start + 1, cutter.tokens_before(end, overlap)), end
        elif start < covered:
            start = covered  # the overlap alone fills the budget
        else:
            raise ValueError(f"max_tokens is too small for the single character {text[start]!r} at position {start}")


class _Cutter:
    """The whole text's tokens suggest where to cut. A slice can encode differently, so each is counted again."""

    def __init__(self, plan: Plan, text: str, budget: int) -> None:
        self._plan, self._text, self._budget = plan, text, budget
        spans = plan.flat([text], True)[2]
        assert spans is not None
        # Whitespace between two tokens goes with the second, which is how most vocabularies spell it.
        inner = np.minimum(spans[:-1, 1], spans[1:, 0])
        self._cuts = np.maximum.accumulate(np.concatenate(([0], inner, [len(text)])))

    def end_from(self, start: int) -> int:
        """A far end at which the slice fits, or `start` if there is none."""
        first = int(self._cuts.searchsorted(start))
        last = min(first + self._budget, len(self._cuts) - 1)
        failed = int(self._cuts[min(int(self._cuts.searchsorted(start, "right")), len(self._cuts) - 1)]) + 1
        while last >= first and (end := int(self._cuts[last])) > start:
            excess = self._excess(start, end)
            if excess <= 0:
                return end
            last, failed = last - (excess + 1) // 2, end
        return self._end_inside_token(start, failed)

    def tokens_before(self, end: int, count: int) -> int:
        return int(self._cuts[max(int(self._cuts.searchsorted(end)) - count, 0)]) if count else end

    def _end_inside_token(self, start: int, failed: int) -> int:
        fitting = start
        while failed - fitting > 1:
            middle = (fitting + failed) // 2
            fitting, failed = (middle, failed) if self._excess(start, middle) <= 0 else (fitting, middle)
        return fitting

    def _excess(self, start: int, end: int) -> int:
        return int(self._plan.count([self._text[start:end]])[0]) - self._budget
