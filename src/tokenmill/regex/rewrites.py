"""Rewrites a tree into the few kinds of node that an automaton is built from, where that is possible."""

from __future__ import annotations

from tokenmill.errors import UnsupportedError
from tokenmill.regex import syntax
from tokenmill.regex.anchors import LINE_START, TEXT_START
from tokenmill.regex.syntax import Ahead, Behind, Chars, Choice, Concat, Node, Repeat, SearchStart
from tokenmill.unicode.charset import CharSet

MAX_NODES = 50_000
# Each alternative of an atomic group repeats all those before it.
MAX_ATOMIC_OPTIONS = 100


class NoAutomatonError(UnsupportedError):
    """The pattern has to be run by backtracking."""


def regular(node: Node) -> Node:
    return _within_limit(_regular(_within_limit(node)))


def _within_limit(node: Node | None) -> Node:
    if node is None or _is_larger(node, MAX_NODES):
        raise NoAutomatonError
    return node


def _regular(node: Node) -> Node:
    match node:
        case Chars() | Behind() | SearchStart():
            return node
        case Concat(parts) | Choice(parts):
            return type(node)(tuple(map(_regular, parts)))
        case Repeat(item, least, most, greedy) if most in (0, 1) or not can_be_empty(item):
            return Repeat(_regular(item), least, most, greedy)
        case Ahead(item, negated):
            return Ahead(_regular(item), negated)
        case syntax.Capture(item):
            return _regular(item)
        case syntax.Atomic(item):
            return _within_limit(atomic(_regular(item)))
        case syntax.LookBehind(item, negated):
            return _look_behind(_regular(item), negated)
    raise NoAutomatonError


def _look_behind(item: Node, negated: bool) -> Node:
    if (members := single_characters(item)) is not None:
        return Behind(members, negated)
    tests: list[Node] = []
    for option in item.options if isinstance(item, Choice) and item != LINE_START else (item,):
        if option in (LINE_START, TEXT_START):
            tests.append(option)
        elif (members := single_characters(option)) is not None:
            tests.append(Behind(members))
        else:
            raise NoAutomatonError
    return Ahead(Choice(tuple(tests)), negated)


def can_be_empty(node: Node) -> bool:
    return syntax.lengths(node)[0] == 0


def _is_larger(node: Node, limit: int) -> bool:
    """Whether there are more than `limit` nodes once counted repeats are written out."""
    pending = [(node, 1)]
    while pending and limit >= 0:
        node, copies = pending.pop()
        limit -= copies
        copies *= max(node.least, node.most or 1) if isinstance(node, Repeat) else 1
        pending += [(part, copies) for part in syntax.parts(node)]
    return limit < 0


def single_characters(node: Node) -> CharSet | None:
    """What the node matches, if that is always exactly one character whatever surrounds it."""
    match node:
        case Chars(members):
            return members
        case Concat((item,)):
            return single_characters(item)
        case Choice(options):
            sets = {single_characters(option) for option in options}
            if None not in sets:
                return CharSet.from_ranges(span for members in sets if members for span in members.ranges())
    return None


def _has_one_length(node: Node) -> bool:
    """Whether backtracking into the node is sure to find no other place to end."""
    match node:
        case Concat(items):
            return all(map(_has_one_length, items))
        case Choice():
            return single_characters(node) is not None
        case Repeat(item, least, most):
            return least == most and _has_one_length(item)
    return True


def atomic(node: Node) -> Node | None:
    """A tree that matches only as `node` first does, or None where no exact one is known."""
    if not isinstance(node, Repeat | Concat | Choice) or _has_one_length(node):
        return node
    if isinstance(node, Repeat):
        return _atomic_repeat(node)
    if isinstance(node, Concat):
        *leading, last = node.items
        ending = atomic(last) if all(map(_has_one_length, leading)) else None
        return ending and Concat((*leading, ending))
    if len(node.options) > MAX_ATOMIC_OPTIONS:
        return None
    options: list[Node] = []
    for index, option in enumerate(node.options):
        if (first_match := atomic(option)) is None:
            return None
        options.append(Concat((*(Ahead(earlier, negated=True) for earlier in node.options[:index]), first_match)))
    return Choice(tuple(options))


def _atomic_repeat(node: Repeat) -> Node | None:
    # Past the first round, a required round that fails would backtrack into the one before it.
    if node.least > 1 and not _has_one_length(node.item):
        return None
    if (item := atomic(node.item)) is None:
        return None
    if not node.greedy or node.least == node.most:
        return Repeat(item, node.least, node.least)
    no_more = Ahead(node.item, negated=True)
    if node.most is None:
        return Concat((Repeat(item, node.least, None), no_more))
    return Choice((Repeat(item, node.most, node.most), Concat((Repeat(item, node.least, node.most - 1), no_more))))
