"""Runs two tokenizers on the same input, and finds the smallest on which they disagree."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection.probes import ids_of, outcome, plainest, round_trip, shrink

_CANDIDATES = 24  # how many of the shortest differing texts are shrunk
_GROUP = 64  # texts that are compared at once, before any is looked at alone

Observer = Callable[[Tokenizer, Any], Any]


@dataclass(frozen=True)
class Example:
    aspect: str  # ids, template, offsets, decode or chat
    input: Any
    a: Any
    b: Any


@dataclass(frozen=True)
class Tally:
    """Totals over the probes or a corpus. `changed` counts the documents whose ids differ."""

    documents: int
    changed: int
    share_changed: float
    bytes: int
    tokens_a: int
    tokens_b: int
    tokens_per_byte_a: float
    tokens_per_byte_b: float
    skipped: int


def _offsets_of(tokenizer: Tokenizer, text: str) -> list[list[int]]:
    offsets = tokenizer.encode_batch([text], add_special_tokens=False, return_offsets=True).offsets
    return [] if offsets is None else offsets.tolist()


def _in_bulk(tokenizer: Tokenizer, texts: list[str], aspect: str) -> tuple[object, ...]:
    """All the texts' offsets, or all their decodings."""
    batch = tokenizer.encode_batch(texts, add_special_tokens=False, return_offsets=aspect == "offsets")
    if batch.offsets is not None:
        return batch.row_starts.tobytes(), batch.offsets.tobytes()
    return tuple(tokenizer.batch_decode(list(batch), skip) for skip in (False, True))


def _may_differ(a: Tokenizer, b: Tokenizer, texts: list[str], aspect: str) -> bool:
    try:
        return _in_bulk(a, texts, aspect) != _in_bulk(b, texts, aspect)
    except ValueError:  # one refused text fails the whole batch, so each must be tried alone
        return True


def _without_special(tokenizer: Tokenizer, text: str) -> str:
    return tokenizer.decode(ids_of(tokenizer, text), skip_special_tokens=True)


def _templated(tokenizer: Tokenizer, texts: list[str]) -> Any:
    encoded = tokenizer(texts[0], texts[1] if texts[1:] else None, return_token_type_ids=True, verbose=False)
    return {name: encoded[name] for name in ("input_ids", "token_type_ids")[: len(texts)]}


# By `Example.aspect`, the function whose results are the example's `a` and `b`.
OBSERVERS: dict[str, Observer] = {
    "ids": ids_of,
    "template": _templated,
    "decode": round_trip,
    "decode_skipping_special": _without_special,
}


class Trial:
    """Runs texts through two tokenizers. It keeps totals, and the shortest texts whose ids differ."""

    def __init__(self, a: Tokenizer, b: Tokenizer) -> None:
        self.a, self.b = a, b
        self._documents = self._changed = self._bytes = self._tokens_a = self._tokens_b = 0
        self._shortest: list[str] = []

    def run(self, texts: Any, size: int) -> None:
        """Takes a list or an Arrow array of texts, which have `size` bytes in all."""
        (lengths_a, ids_a), (lengths_b, ids_b) = _encoded(self.a, texts), _encoded(self.b, texts)
        changed = lengths_a != lengths_b
        counts_a, counts_b = np.maximum(lengths_a, 0), np.maximum(lengths_b, 0)
        # Texts with equally many ids line up, so their ids are compared all at once.
        unequal = ids_a[np.repeat(~changed, counts_a)] != ids_b[np.repeat(~changed, counts_b)]
        changed[np.searchsorted(np.cumsum(counts_a * ~changed), np.flatnonzero(unequal), side="right")] = True

        rows = np.flatnonzero(changed)
        if isinstance(texts, list):
            found = [texts[row] for row in rows]
        else:
            found = texts.take(rows[np.argsort(counts_a[rows], kind="stable")[:_CANDIDATES]]).to_pylist()
        self._shortest = heapq.nsmallest(_CANDIDATES, {*self._shortest, *found}, plainest)
        self._documents += len(texts)
        self._changed += len(rows)
        self._bytes += size
        self._tokens_a += len(ids_a)
        self._tokens_b += len(ids_b)

    def tally(self, skipped: int = 0) -> Tally:
        share, tokens = self._changed / (self._documents or 1), (self._tokens_a, self._tokens_b)
        rate_a, rate_b = (count / (self._bytes or 1) for count in tokens)
        return Tally(self._documents, self._changed, share, self._bytes, *tokens, rate_a, rate_b, skipped)

    def id_examples(self) -> list[Example]:
        return self._smallest("ids", ids_of, self._shortest, lambda text: not self._agree(ids_of, text))

    def template_examples(self, with_pair: bool = True) -> Iterator[Example]:
        """Empty texts leave only the post-processor's tokens. A pair needs a second text that is not empty."""
        for texts in ([""], ["", "a"]) if with_pair else ([""],):
            a, b = (outcome(_templated, tokenizer, texts) for tokenizer in (self.a, self.b))
            if a != b and self._agree(ids_of, texts[-1]):
                yield Example("template", texts, a, b)
                return

    def other_examples(self, aspect: str, texts: list[str]) -> list[Example]:
        """For offsets or decoded text, on the texts whose ids agree. Where the ids differ, these differ anyway."""
        groups = (texts[start : start + _GROUP] for start in range(0, len(texts), _GROUP))
        texts = [text for group in groups if _may_differ(self.a, self.b, group, aspect) for text in group]
        for observe in (_offsets_of,) if aspect == "offsets" else (round_trip, _without_special):

            def shows(text: str, observe: Observer = observe) -> bool:
                return not self._agree(observe, text) and self._agree(ids_of, text)

            if found := heapq.nsmallest(_CANDIDATES, filter(shows, texts), plainest):
                label = "decode_skipping_special" if observe is _without_special else aspect
                return self._smallest(label, observe, found, shows)
        return []

    def _agree(self, observe: Observer, given: Any) -> bool:
        return bool(outcome(observe, self.a, given) == outcome(observe, self.b, given))

    def _smallest(
        self, aspect: str, observe: Observer, texts: list[str], shows: Callable[[str], bool]
    ) -> list[Example]:
        smallest = sorted({shrink(text, shows) for text in texts}, key=plainest)
        return [Example(aspect, t, outcome(observe, self.a, t), outcome(observe, self.b, t)) for t in smallest]


def _encoded(tokenizer: Tokenizer, texts: Any) -> tuple[Any, Any]:
    """Each text's number of ids, or -1 if it is refused, and all the ids."""
    try:
        batch = tokenizer.encode_batch(texts, add_special_tokens=False)
        return np.diff(batch.row_starts), batch.ids
    except ValueError:
        rows = [outcome(ids_of, tokenizer, text) for text in (texts if isinstance(texts, list) else texts.to_pylist())]
        lengths = [len(row) if isinstance(row, list) else -1 for row in rows]
        return np.array(lengths), np.array([i for row in rows if isinstance(row, list) for i in row], np.uint32)


def probe(a: Tokenizer, b: Tokenizer, texts: list[str]) -> Trial:
    trial = Trial(a, b)
    trial.run(texts, len("".join(texts).encode()))
    return trial
