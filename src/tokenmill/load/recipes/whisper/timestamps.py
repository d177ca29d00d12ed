"""Whisper's timestamp tokens as times.

The ids from `zero` up are timestamps, `precision` seconds apart. They count from the start of the window of audio that
the model hears, so in a long recording they start again with each window.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import groupby, pairwise

WINDOW_STEPS = 1500


def token(seconds: float) -> str:
    return f"<|{seconds:.2f}|>"


def _follows_two_timestamps(ids: list[int], at: int, zero: int) -> bool:
    return min(ids[max(at - 2, 0) : at]) >= zero


class Clock:
    """Follows the timestamps of one sequence across its windows.

    A window that ends with one timestamp was heard to its end. One that ends with two broke off at the first of them:
    the second opens a segment which the next window has whole.
    """

    def __init__(self, ids: list[int], zero: int, precision: float) -> None:
        self._ids, self._zero, self._precision = ids, zero, precision
        self._before = 0.0  # the reading before `in_window`
        self.window_start = self.in_window = 0.0

    def advance(self, at: int) -> bool:
        """Read the timestamp `ids[at]`. True if it shows that the window before it broke off."""
        previous, self.in_window = self.in_window, float((self._ids[at] - self._zero) * self._precision)
        if self.in_window < previous:
            if _follows_two_timestamps(self._ids, at, self._zero):
                self.window_start += self._before
                return True
            self.window_start += self._precision * WINDOW_STEPS
        self._before = previous
        return False


def timed_text(ids: list[int], zero: int, precision: float, decode: Callable[[list[int]], str]) -> str:
    """The text, with timestamps that count from the start of the recording."""
    clock = Clock(ids, zero, precision)
    parts: list[str] = []
    for is_timestamp, places in groupby(range(len(ids)), lambda at: ids[at] >= zero):
        if not is_timestamp:
            parts.append(decode([ids[at] for at in places]))
            continue
        for at in places:
            if clock.advance(at):
                parts.pop()
            parts.append(token(clock.in_window + clock.window_start))
    return "".join(parts)


def segments(ids: list[int], zero: int, precision: float) -> Iterator[tuple[list[int], tuple[float, float]]]:
    """Each run from a timestamp to a timestamp, with its times. Runs divide where two timestamps meet."""
    places = [at for at, token_id in enumerate(ids) if token_id >= zero]
    if not places:
        return
    edges = [places[0], *(right for left, right in pairwise(places) if right == left + 1), places[-1] + 1]
    window_start = end = 0  # in steps
    for first, stop in pairwise(edges):
        if stop - first == 1:
            continue
        start = ids[first] - zero
        if start < end:
            window_start += end if _follows_two_timestamps(ids, first, zero) else WINDOW_STEPS
        end, shift = ids[stop - 1] - zero, window_start * precision
        yield ids[first:stop], (start * precision + shift, end * precision + shift)
