"""Proves in which windows a text can be cut without changing what an automaton does.

A window is the classes (a, b, c, d) around the cut, which lies between b and c. The last index in the first and the
fourth place stands for the edge of the text. A window is proved by searching all contexts for one that goes wrong:

- on the left, the whole text and the left part alone are run side by side, and must act alike;
- on the right, the state in which the whole text arrives must act like the start state from there on.

A "future" is a state of the backward automaton, which sums up the text from its position to the end.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenmill.regex.automaton import BREAK, DROP, END_OF_TEXT, START, Automaton
from tokenmill.unicode.partition import Bools, Ints

MAX_CLASSES = 40
MAX_STATE_TRIPLES = 4_000_000
MAX_FUTURE_PAIRS = 20_000
_MOST_DIVERGENCE_WORK = 20_000_000  # triples times rounds
_MERGING_ROUNDS = 4

_Pair = tuple[int, int]  # a state of the whole text's run, and one of the left part's
_DIFFERED = (-1, -1)  # the two runs have acted differently


class TooLargeError(Exception):
    """The proof would take too long, so there are no cuts."""


class Proof(NamedTuple):
    unchanged: Bools  # [a, b, c, d]: every character gets the same action, bar a break at the cut itself
    breaks: Bools  # [a, b, c, d]: moreover, there always is a break at the cut
    may_break: Bools  # [c, d]: in some context there is a break between the two
    dropped: Bools  # [c]: in every context the character is left out


def any_product(left: NDArray[np.generic], right: NDArray[np.generic]) -> Bools:
    """The matrix product with "and" and "or"."""
    return left.astype(np.float32) @ right.astype(np.float32) > 0


@functools.lru_cache(maxsize=32)
def prove(automaton: Automaton, *, is_replacement: bool) -> Proof:
    forward, actions, backward = automaton.forward, automaton.actions, automaton.backward
    futures, classes = backward.shape
    if automaton.matches_empty or classes > MAX_CLASSES or len(forward) * forward.size > MAX_STATE_TRIPLES:
        raise TooLargeError
    left = _LeftRuns(automaton)
    whole, part = np.array(left.pairs).T
    members = left.members()
    diverges = _diverging_states(automaton)

    # Indexed by the backward state behind c, then c, then (a, b).
    changes = np.zeros((2, futures, classes, (classes + 1) * classes), bool)
    for future in range(END_OF_TEXT + 1, futures):
        behind, char_class = np.nonzero(backward == future)
        action = actions[whole, future]
        wrong = (whole == _DIFFERED[0]) | ((action ^ actions[START, future]) & ~BREAK != 0)
        if is_replacement:
            wrong |= (action ^ actions[part, END_OF_TEXT]) & BREAK != 0
        wrong = wrong | diverges[forward[whole, future], forward[START, future]][:, behind].T
        wrong_or_joined = np.stack([wrong, wrong | (action & BREAK == 0)])
        changes[:, behind, char_class] = any_product(wrong_or_joined, members.take(left.arrivals[future], 0).T)

    starts_with = np.zeros((classes + 1, futures), bool)
    starts_with[np.arange(classes), backward] = starts_with[classes, END_OF_TEXT] = True
    by_d = np.stack([changes[:, behind].any(axis=1) for behind in starts_with], axis=1)
    unchanged, breaks = ~by_d.reshape(2, classes + 1, classes, classes + 1, classes).transpose(0, 3, 4, 2, 1).copy()
    # Indexed by a forward state before c, the backward state behind c, and c.
    breaks_after = actions[forward[:, backward], np.arange(futures)[:, None]] & BREAK != 0
    may_break = any_product((breaks_after & automaton.possible[:, backward]).any(axis=0).T, starts_with.T)
    dropped = ((actions & DROP != 0) | ~automaton.possible)[:, backward].all(axis=(0, 1))
    return Proof(unchanged, breaks, may_break, np.asarray(dropped))


def _diverging_states(automaton: Automaton) -> Bools:
    """[state, state, backward state]: whether some text from here on makes the two forward states act differently."""
    forward, actions, backward = automaton.forward, automaton.actions, automaton.backward
    futures = np.arange(len(backward))
    may_precede = np.zeros((len(futures), len(futures)), bool)
    may_precede[futures[:, None], backward] = True
    differs: Bools = actions[:, None] != actions[None]
    then = np.ravel_multi_index((forward[:, None], forward[None], futures), differs.shape)

    def one_earlier(diverges: Bools) -> Bools:
        return differs | any_product(diverges.reshape(-1, len(futures)), may_precede).take(then)

    diverges = differs
    for _ in range(_MOST_DIVERGENCE_WORK // differs.size):
        if ((grown := one_earlier(diverges)) == diverges).all():
            return diverges
        diverges = grown
    # A count such as {1,510} takes a round for each step. To be safe, all states diverge but those that soon merge.
    diverges = np.broadcast_to(~np.eye(len(forward), dtype=bool)[..., None], differs.shape)
    for _ in range(_MERGING_ROUNDS):
        diverges = one_earlier(diverges)
    return diverges


class _LeftRuns:
    """The pairs of forward states that the two runs can be in, for each pair of backward states left of a cut.

    Sets of pairs are bit masks over `pairs`.
    """

    def __init__(self, automaton: Automaton) -> None:
        self._forward: list[list[int]] = automaton.forward.tolist()
        self._actions: list[list[int]] = automaton.actions.tolist()
        self._backward: list[list[int]] = automaton.backward.tolist()
        self.pairs: list[_Pair] = [(START, START), _DIFFERED]
        self._bits = {pair: 1 << index for index, pair in enumerate(self.pairs)}
        self._read = functools.cache(self._read_uncached)

        at_cut = [(future, END_OF_TEXT) for future in range(END_OF_TEXT + 1, len(self._backward))]
        followers: dict[_Pair, set[_Pair]] = defaultdict(set)
        pending = list(at_cut)
        for futures in pending:
            for earlier in set(self._earlier(futures)):
                if earlier not in followers:
                    pending.append(earlier)
                followers[earlier].add(futures)
            if len(pending) > MAX_FUTURE_PAIRS:
                raise TooLargeError

        # The text may start anywhere.
        self._before = dict.fromkeys(pending, self._bits[START, START])
        news = {futures: self._before[futures] for futures in followers}
        while news:
            futures = next(iter(news))
            after = self._read(news.pop(futures), futures)
            for follower in followers.get(futures, ()):
                if fresh := after & ~self._before[follower]:
                    self._before[follower] |= fresh
                    if follower in followers:
                        news[follower] = news.get(follower, 0) | fresh

        self._after = {futures: self._read(self._before[futures], futures) for futures in followers}
        self._numbers: dict[int, int] = {}  # of the sets of pairs that reach the cut, which are few
        at_b = {futures: self._earlier(futures) for futures in at_cut}
        by_a = {futures: self._arrivals_by_a(futures) for futures in set().union(*at_b.values())}
        # [backward state at the cut, (a, b)]: the number of the set in which the runs can reach the cut.
        self.arrivals = {cut[0]: np.array([by_a[futures] for futures in at_b[cut]]).T.ravel() for cut in at_cut}

    def members(self) -> Bools:
        """[number of a set, pair]: whether the set holds the pair."""
        size = (len(self.pairs) + 7) // 8
        packed = np.frombuffer(b"".join(mask.to_bytes(size, "little") for mask in self._numbers), np.uint8)
        return np.unpackbits(packed.reshape(-1, size), axis=1, count=len(self.pairs), bitorder="little").astype(bool)

    def _arrivals_by_a(self, at_b: _Pair) -> Ints:
        before_b = [*map(self._after.__getitem__, self._earlier(at_b)), self._bits[START, START]]
        numbers = {mask: self._numbers.setdefault(self._read(mask, at_b), len(self._numbers)) for mask in set(before_b)}
        return np.array([numbers[mask] for mask in before_b])

    def _earlier(self, futures: _Pair) -> list[_Pair]:
        return list(zip(self._backward[futures[0]], self._backward[futures[1]], strict=True))

    def _read_uncached(self, mask: int, futures: _Pair) -> int:
        """The pairs that follow those of the mask over one character."""
        after = 0
        while mask:
            whole, part = pair = self.pairs[mask.bit_length() - 1]
            mask ^= self._bits[pair]
            if pair == _DIFFERED or self._actions[whole][futures[0]] != self._actions[part][futures[1]]:
                pair = _DIFFERED
            else:
                pair = (self._forward[whole][futures[0]], self._forward[part][futures[1]])
            if pair not in self._bits:
                self._bits[pair] = 1 << len(self.pairs)
                self.pairs.append(pair)
            after |= self._bits[pair]
        return after
