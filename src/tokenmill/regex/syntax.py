"""The tree that a pattern parses to. Groups, flags, case folding and anchors are already expanded in it."""

from __future__ import annotations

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


Node = Chars | Concat | Choice | Repeat | Ahead | Behind


def literal(text: str) -> Node:
    return Concat(tuple(Chars(CharSet.of(character)) for character in text))
