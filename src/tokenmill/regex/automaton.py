"""A pattern as two automata that find all its matches in linear time.

The backward one reads the text from its end, and knows at each position which steps of the pattern can still succeed.
The forward one then takes the first branch that can, so it never backtracks. For `a+(?!b)` on "aab", the backward pass
finds that the pattern can end after one "a" but not after two, and the forward pass leaves the loop there.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tokenmill.regex.nfa import SEARCH_START, Kind, Nfa
from tokenmill.regex.rewrites import NoAutomatonError
from tokenmill.regex.syntax import Node
from tokenmill.spec.pre_tokenizers import Behavior
from tokenmill.unicode.partition import Bools, Ints, Partition

# The actions of a step, as in core/exact/automaton.h.
BREAK, DROP, EMPTY_MATCH = 1, 2, 4
END_OF_TEXT = 0  # a backward state
START = 0  # a forward state

MAX_CLASSES = 255
MAX_SETS = 2048
MAX_STATES = 4096
MAX_WORK = 4_000_000  # states times steps, which bounds the time to build to seconds

_SEARCHING = -1
_Item = TypeVar("_Item", bound=Hashable)


class Event(NamedTuple):
    """What happens at one position, before its character."""

    match_ends: bool
    empty_match: bool
    in_match: bool  # the character belongs to a match
    at_end: bool


Rule = Callable[[Event, bool], int]  # the actions for an event, given whether the character before was in a match


@dataclass(frozen=True, eq=False)
class Automaton:
    classes: Partition
    backward: Ints  # [backward state, class]
    forward: Ints  # [forward state, backward state]
    actions: Ints  # likewise
    possible: Bools  # likewise: whether the two states can meet
    matchable: Bools  # [class]: whether its characters can be part of a match
    matches_empty: bool

    @property
    def drops(self) -> bool:
        """Whether it leaves any character out."""
        return bool((self.actions & DROP).any())


def build(pattern: Node, rule: Rule) -> Automaton:
    """Raises NoAutomatonError if the pattern has none, or only one that is too large."""
    return _Builder(pattern).build(rule)


def splitter(pattern: Node, behavior: Behavior, invert: bool = False) -> Automaton:
    return build(pattern, splitting(behavior, invert))


def splitting(behavior: Behavior, invert: bool) -> Rule:
    """BREAK marks the start of a word, and DROP a character that belongs to none."""

    def separates(left_is_delimiter: bool, right_is_delimiter: bool) -> bool:
        match behavior:
            case "Contiguous":
                return left_is_delimiter != right_is_delimiter
            case "MergedWithPrevious":
                return left_is_delimiter or not right_is_delimiter
            case "MergedWithNext":
                return right_is_delimiter or not left_is_delimiter
        return True

    def act(event: Event, was_in_match: bool) -> int:
        if event.at_end:
            return 0
        if behavior == "Removed" and event.in_match != invert:
            return BREAK | DROP
        if not event.match_ends and not event.empty_match and was_in_match == event.in_match:
            return 0
        segments = [was_in_match, *([True] if event.empty_match else []), event.in_match]
        return BREAK * any(separates(left != invert, right != invert) for left, right in pairwise(segments))

    return act


def replacing(event: Event, _: bool) -> int:
    """BREAK marks the end of a match, and DROP each of its characters."""
    return BREAK * event.match_ends | EMPTY_MATCH * event.empty_match | DROP * event.in_match


class _Numbering(Generic[_Item]):
    """Numbers states as they turn up. Iterating over `items` also reaches those that turn up meanwhile."""

    def __init__(self, first: _Item, limit: int) -> None:
        self.items = [first]
        self._numbers = {first: 0}
        self._limit = min(limit, MAX_STATES)

    def number(self, item: _Item) -> int:
        if item not in self._numbers:
            if len(self.items) >= self._limit:
                raise NoAutomatonError
            self._numbers[item] = len(self.items)
            self.items.append(item)
        return self._numbers[item]


class _Builder:
    """A context is what look-behinds can see of the previous character: the sets that hold it."""

    def __init__(self, pattern: Node) -> None:
        self.nfa = nfa = Nfa(pattern)
        if len(nfa.sets) > MAX_SETS:
            raise NoAutomatonError
        self.classes, member = Partition.refine([Partition.of_set(members) for members in nfa.sets])
        if len(member) > MAX_CLASSES:
            raise NoAutomatonError
        behind = {step.operand for step in nfa.steps if step.kind is Kind.BEHIND}
        self.search_start = frozenset(behind & {SEARCH_START})  # joins the context where a search begins
        behind.discard(SEARCH_START)
        char_steps = [(index, step) for index, step in enumerate(nfa.steps) if step.kind is Kind.CHAR]
        self.contexts = [frozenset(index for index in behind if row[index]) for row in member]
        self.readers = [frozenset(i for i, step in char_steps if row[step.operand]) for row in member.tolist()]
        self._after_char = {index: step.targets[0] for index, step in char_steps}
        self._live: dict[tuple[frozenset[int], frozenset[int]], list[bool]] = {}

    def live(self, viable: frozenset[int], context: frozenset[int]) -> list[bool]:
        """For each step, whether the pattern can succeed from it, given the character steps that can."""
        if (viable, context) not in self._live:
            live = self._live[viable, context] = [False] * len(self.nfa.steps)
            for index in self.nfa.order:
                step = self.nfa.steps[index]
                if index in self._after_char:
                    live[index] = index in viable
                elif step.kind is Kind.FORK:
                    live[index] = any(map(live.__getitem__, step.targets))
                elif step.kind is Kind.ACCEPT:
                    live[index] = True
                else:
                    holds = live[step.operand] if step.kind is Kind.AHEAD else step.operand in context
                    live[index] = holds != step.negated and live[step.targets[0]]
        return self._live[viable, context]

    def going_on(self, viable: frozenset[int], context: frozenset[int]) -> set[int]:
        """The character steps behind which the pattern can succeed."""
        live = self.live(viable, context)
        return {index for index, then in self._after_char.items() if live[then]}

    def follow(self, index: int, live: list[bool]) -> int:
        """Take the best live branches from a step. Returns the step after the next character, or _SEARCHING."""
        while index not in self._after_char:
            if index == Nfa.ACCEPT:
                return _SEARCHING
            index = next(filter(live.__getitem__, self.nfa.steps[index].targets))
        return self._after_char[index]

    def build(self, act: Rule) -> Automaton:
        nothing: frozenset[int] = frozenset()
        # A backward state, or "future", is its character's context (None at the end) and the steps that can read it.
        limit = MAX_WORK // (len(self.nfa.steps) * len({nothing, *self.contexts}))
        futures = _Numbering[tuple[frozenset[int] | None, frozenset[int]]]((None, nothing), limit)
        backward = []
        for _, viable in futures.items:
            going_on = {context: self.going_on(viable, context) for context in set(self.contexts)}
            by_class = zip(self.contexts, self.readers, strict=True)
            backward.append([futures.number((context, readers & going_on[context])) for context, readers in by_class])

        states = _Numbering((_SEARCHING, self.search_start), MAX_WORK // 4 // len(backward))
        table: list[int] = []
        act = functools.cache(act)
        matches_empty = False
        for step, context in states.items:
            for next_context, viable in futures.items:
                live = self.live(viable, context)
                if step != _SEARCHING and not live[step]:
                    table += START, 0, False
                    continue
                anew = live if step == _SEARCHING else self.live(viable, context | self.search_start)
                then, event = self.advance(step, live, anew, at_end=next_context is None)
                if self.search_start and (event.empty_match or (event.match_ends and self.is_empty(anew))):
                    raise NoAutomatonError  # an empty match moves the start of the next search
                matches_empty |= event.empty_match
                state = START if next_context is None else states.number((then, next_context))
                table += state, act(event, step != _SEARCHING), True

        forward, actions, possible = np.array(table, np.int64).reshape(-1, 3).T.reshape(3, -1, len(backward))
        matchable = np.array([bool(readers) for readers in self.readers])
        return Automaton(self.classes, np.array(backward), forward, actions, possible != 0, matchable, matches_empty)

    def is_empty(self, live: list[bool]) -> bool:
        """Whether the pattern matches here, with no text."""
        return live[self.nfa.start] and self.follow(self.nfa.start, live) == _SEARCHING

    def advance(self, step: int, live: list[bool], anew: list[bool], at_end: bool) -> tuple[int, Event]:
        """`anew` is `live` for a match that starts here."""
        then = _SEARCHING if step == _SEARCHING else self.follow(step, live)
        match_ends = step != _SEARCHING and then == _SEARCHING
        empty_match = False
        if then == _SEARCHING and anew[self.nfa.start]:
            then = self.follow(self.nfa.start, anew)
            # An empty match directly behind another match is skipped.
            empty_match = then == _SEARCHING and not match_ends
        return then, Event(match_ends, empty_match, then != _SEARCHING, at_end)
