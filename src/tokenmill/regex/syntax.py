"""The tree that a pattern parses to. Options, case folding and anchors are already expanded in it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tokenmill.unicode.charset import CharSet


@dataclass(frozen=True)
class Chars:
    """One character of a set."""

    members: CharSet


@dataclass(frozen=True)
class Concat:
    """Each item in turn; with none, the empty string."""

    items: tuple[Node, ...]


@dataclass(frozen=True)
class Choice:
    """The first option that lets the whole pattern match."""

    options: tuple[Node, ...]


@dataclass(frozen=True)
class Repeat:
    item: Node
    least: int
    most: int | None
    greedy: bool = True


@dataclass(frozen=True)
class Ahead:
    """Matches no text, where `item` matches next (or, if negated, does not)."""

    item: Node
    negated: bool = False


@dataclass(frozen=True)
class Behind:
    """Matches no text, where there is a previous character and it is a member (or, if negated, everywhere else)."""

    members: CharSet
    negated: bool = False


@dataclass(frozen=True)
class SearchStart:
    """Matches no text, where the search began: at the start of the text, or behind the previous match."""


# An automaton can be built only from the nodes above. `rewrites.regular` turns some of those below into them.


@dataclass(frozen=True)
class LookBehind:
    """Matches no text, where a match of `item` ends (or, if negated, none does)."""

    item: Node
    negated: bool = False


@dataclass(frozen=True)
class Atomic:
    """Only the first match of `item`."""

    item: Node


@dataclass(frozen=True)
class Capture:
    item: Node
    number: int
    name: str | None = None


@dataclass(frozen=True)
class Backreference:
    """The text that a group last matched."""

    group: int | str
    ignores_case: bool


@dataclass(frozen=True)
class HasMatched:
    """Matches no text, once a group has matched."""

    group: int | str


@dataclass(frozen=True)
class Call:
    """What a group would match here. Group 0 is the whole pattern."""

    group: int | str


@dataclass(frozen=True)
class Conditional:
    condition: Node
    then: Node
    otherwise: Node


@dataclass(frozen=True)
class Keep:
    """Leaves the text so far out of the match."""


Reference = Backreference | HasMatched | Call
Assertion = Ahead | Behind | LookBehind | SearchStart | Keep
Node = Chars | Concat | Choice | Repeat | Atomic | Capture | Conditional | Assertion | Reference


def literal(text: str) -> Node:
    return Concat(tuple(Chars(CharSet.of(character)) for character in text))


def parts(node: Node) -> tuple[Node, ...]:
    match node:
        case Concat(items) | Choice(items):
            return items
        case Repeat(item) | Ahead(item) | LookBehind(item) | Atomic(item) | Capture(item):
            return (item,)
        case Conditional(condition, then, otherwise):
            return condition, then, otherwise
    return ()


def descendants(node: Node) -> Iterator[Node]:
    """The node too."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += parts(node)


def lengths(node: Node, can_be_empty: Callable[[Reference], bool] = lambda _: True) -> tuple[int, int | None]:
    """Bounds on the number of characters that the node matches. None stands for no bound."""
    match node:
        case Chars():
            return 1, 1
        case Backreference() | Call():
            return int(not can_be_empty(node)), None
        case Conditional(condition, then, otherwise):
            return lengths(Choice((Concat((condition, then)), otherwise)), can_be_empty)
        case Repeat(item, least, most):
            shortest, longest = lengths(item, can_be_empty)
            if 0 in (most, longest):
                return 0, 0
            return least * shortest, None if most is None or longest is None else most * longest
        case Concat() | Choice() | Atomic() | Capture():
            bounds = [lengths(part, can_be_empty) for part in parts(node)]
            lows, highs = [low for low, _ in bounds], [high for _, high in bounds if high is not None]
            shortest, longest = (
                (min(lows), max(highs, default=0)) if isinstance(node, Choice) else (sum(lows), sum(highs))
            )
            return shortest, longest if len(highs) == len(bounds) else None
    return 0, 0
