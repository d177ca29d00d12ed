"""A pattern as a graph of steps, in which a fork lists its branches in order of preference."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from graphlib import TopologicalSorter

from tokenmill.regex.rewrites import regular
from tokenmill.regex.syntax import Ahead, Behind, Chars, Choice, Concat, Node, Repeat, SearchStart
from tokenmill.unicode.charset import CharSet

SEARCH_START = -1  # the operand of a BEHIND step that asks whether the search began here


class Kind(Enum):
    ACCEPT = auto()
    CHAR = auto()
    FORK = auto()
    AHEAD = auto()
    BEHIND = auto()


@dataclass
class Step:
    kind: Kind
    targets: tuple[int, ...] = ()
    operand: int = 0  # the index of a set for CHAR and BEHIND, and the first step of the condition for AHEAD
    negated: bool = False


class Nfa:
    ACCEPT = 0

    def __init__(self, pattern: Node) -> None:
        self.steps = [Step(Kind.ACCEPT)]
        self.sets: dict[CharSet, int] = {}
        self.start = self._build(regular(pattern), self.ACCEPT)
        # Whether a step can succeed depends on these steps at the same position, so they are decided first.
        needs = {index: self._needs(step) for index, step in enumerate(self.steps)}
        self.order = list(TopologicalSorter(needs).static_order())

    @staticmethod
    def _needs(step: Step) -> tuple[int, ...]:
        if step.kind is Kind.AHEAD:
            return (*step.targets, step.operand)
        return () if step.kind is Kind.CHAR else step.targets

    def _add(self, step: Step) -> int:
        self.steps.append(step)
        return len(self.steps) - 1

    def _set_index(self, members: CharSet) -> int:
        return self.sets.setdefault(members, len(self.sets))

    def _build(self, node: Node, then: int) -> int:
        """Return the first step of matching `node` and going on at `then`."""
        match node:
            case Chars(members):
                return self._add(Step(Kind.CHAR, (then,), self._set_index(members)))
            case Concat(items):
                for item in reversed(items):
                    then = self._build(item, then)
                return then
            case Choice(options):
                return self._add(Step(Kind.FORK, tuple(self._build(option, then) for option in options)))
            case Ahead(item, negated):
                return self._add(Step(Kind.AHEAD, (then,), self._build(item, self.ACCEPT), negated))
            case Behind(members, negated):
                return self._add(Step(Kind.BEHIND, (then,), self._set_index(members), negated))
            case SearchStart():
                return self._add(Step(Kind.BEHIND, (then,), SEARCH_START))
        assert isinstance(node, Repeat)
        return self._build_repeat(node, then)

    def _build_repeat(self, repeat: Repeat, then: int) -> int:
        def branches(again: int) -> tuple[int, int]:
            return (again, then) if repeat.greedy else (then, again)

        required, first = repeat.least, then
        if repeat.most is None:
            first = self._add(Step(Kind.FORK))
            body = self._build(repeat.item, first)
            self.steps[first].targets = branches(body)
            if required:
                required, first = required - 1, body
        else:
            for _ in range(repeat.most - repeat.least):
                first = self._add(Step(Kind.FORK, branches(self._build(repeat.item, first))))
        for _ in range(required):
            first = self._build(repeat.item, first)
        return first
