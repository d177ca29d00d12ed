"""Joins what Whisper made of a recording's chunks into one transcript.

Neighbouring chunks overlap: the *strides* at a chunk's two ends are heard again by its neighbours. A segment does not
end inside a stride. It stays open, collects the tokens of each chunk, and these are stitched together when it closes.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from tokenmill.load.recipes.whisper.languages import LANGUAGES, WITHOUT_SPACES
from tokenmill.load.recipes.whisper.timestamps import Clock
from tokenmill.load.recipes.whisper.words import split_words


class _Token(NamedTuple):
    id: int
    times: tuple[float, ...] = ()  # its start and end, where words are timed


class Transcript:
    def __init__(self, tokenizer: Any, precision: float, timestamps: bool | str | None) -> None:
        """`timestamps` is the pipeline's `return_timestamps`."""
        self._tokenizer, self._precision, self._timestamps = tokenizer, precision, timestamps
        self._zero: int = tokenizer.convert_tokens_to_ids("<|notimestamps|>") + 1
        special = zip(tokenizer.all_special_ids, tokenizer.all_special_tokens, strict=True)
        self._special = {token_id: LANGUAGES.get(text[2:-2]) for token_id, text in special}  # to its language, if any

        self._texts: list[str] = []
        self._entries: list[dict[str, Any]] = []  # segments or words
        self._language: str | None = None
        self._chunk_start = 0.0
        self._is_behind_stride = False  # the last timestamp was in a right stride, so the next is its twin

        # The open segment
        self._start: float | None = None
        self._earlier: list[list[_Token]] = []  # from each earlier chunk that had any
        self._tokens: list[_Token] = []

    def add_chunk(self, ids: list[int], token_ends: list[float] | None, stride: Sequence[float]) -> None:
        """`stride` is the seconds of the chunk, of its left stride and of its right stride."""
        length, left, right = stride
        self._chunk_start -= left
        left_stride_end = left / self._precision + self._zero
        right_stride_start = self._first_in_right_stride(ids, length - right) if right else math.inf
        clock, edges = Clock(ids, self._zero, self._precision), [0.0, *(token_ends or ())]

        for at, token_id in enumerate(ids):
            if token_id in self._special:
                self._set_language(self._special[token_id] or self._language)
            elif token_id < self._zero:
                times = () if token_ends is None else (edges[at], edges[at + 1])
                self._tokens.append(_Token(token_id, tuple(round(time + self._chunk_start, 2) for time in times)))
            else:
                clock.advance(at)
                is_twin, self._is_behind_stride = self._is_behind_stride, token_id >= right_stride_start
                if not (is_twin or self._is_behind_stride or (self._earlier and token_id < left_stride_end)):
                    self._mark(round(clock.in_window + self._chunk_start + clock.window_start, 2))

        self._chunk_start += length - right
        if self._tokens:
            self._earlier.append(self._tokens)
            self._tokens = []
        elif not self._earlier:
            self._start = None

    def finish(self, with_language: bool) -> tuple[str, dict[str, Any]]:
        if self._earlier:
            self._close(None)
        wanted = {"text": True, "timestamp": self._timestamps, "language": with_language}
        entries = [{key: value for key, value in entry.items() if wanted[key]} for entry in self._entries]
        return "".join(self._texts), {"chunks": entries} if self._timestamps or with_language else {}

    def _first_in_right_stride(self, ids: list[int], seconds: float) -> float:
        """The timestamp from which on all count as in the stride. The chunk's last one does, however early it is."""
        stamps = [token_id for token_id in ids if token_id >= self._zero]
        first = stamps.pop() if stamps else math.inf
        while stamps and (stamps[-1] - self._zero) * self._precision >= seconds:
            first = stamps.pop()
        return first

    def _set_language(self, language: str | None) -> None:
        if self._language not in (None, language) and not self._timestamps:
            self._close(None)
        self._language = language

    def _mark(self, time: float) -> None:
        if self._start is None:
            self._start = time
        elif time != self._start:  # the model sometimes repeats a start
            self._close(time)

    def _close(self, end: float | None) -> None:
        tokens = _stitch([*self._earlier, self._tokens])
        ids = [token.id for token in tokens]
        self._texts.append(text := self._tokenizer.decode(ids))
        if self._timestamps == "word":
            has_spaces = (self._language or self._tokenizer.language) not in WITHOUT_SPACES
            decode = partial(self._tokenizer.decode, decode_with_timestamps=True)
            for word in split_words(ids, decode, has_spaces, self._tokenizer.eos_token_id):
                times = tokens[word.first].times[0], tokens[word.last].times[1]
                self._entries.append({"text": word.text, "timestamp": times, "language": self._language})
        else:
            self._entries.append({"language": self._language, "timestamp": (self._start, end), "text": text})
        self._start, self._earlier, self._tokens = None, [], []


def _stitch(runs: list[list[_Token]]) -> list[_Token]:
    """Where two runs overlap, each gives the half that is nearer to its own middle."""
    stitched: list[_Token] = []
    left = runs[0]
    for right in runs[1:]:
        shift = _best_shift(left, right)
        start = len(left) - shift  # of `right`, as an index of `left`
        middle = (max(start, 0) + min(len(left), start + len(right))) // 2
        stitched += left[:middle]
        left = right[middle - start :]
    return stitched + left


def _best_shift(left: list[_Token], right: list[_Token]) -> int:
    """By how many tokens to slide `right` back over the end of `left`, so that the largest share of them agree."""
    places = defaultdict(list)
    for at, token in enumerate(right):
        places[token.id].append(at)
    agreeing = Counter(
        len(left) - at + other
        for at, token in enumerate(left)
        for other in places[token.id]
        if token.times <= right[other].times
    )
    shifts = sorted(shift for shift, count in agreeing.items() if count > 1)  # one token may agree by chance
    return max(shifts, key=lambda shift: agreeing[shift] / shift + shift / 10000, default=0)  # longer is a bit better
