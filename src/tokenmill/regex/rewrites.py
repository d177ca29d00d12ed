"""Properties of a syntax tree, and the rewrites that turn atomic groups and look-behinds into its few kinds of node."""

from __future__ import annotations

from tokenmill.regex.syntax import Ahead, Behind, Chars, Choice, Concat, Node, Repeat
from tokenmill.unicode.charset import CharSet

# Each alternative of an atomic group repeats all those before it.
MAX_ATOMIC_OPTIONS = 100


def can_be_empty(node: Node) -> bool:
    match node:
        case Chars():
            return False
        case Concat(items):
            return all(map(can_be_empty, items))
        case Choice(options):
            return any(map(can_be_empty, options))
        case Repeat(item, least):
            return least == 0 or can_be_empty(item)
    return True


def is_always_empty(node: Node) -> bool:
    match node:
        case Concat(parts) | Choice(parts):
            return all(map(is_always_empty, parts))
        case Repeat(item, _, most):
            return most == 0 or is_always_empty(item)
    return not isinstance(node, Chars)


def is_larger(node: Node, limit: int) -> bool:
    """Whether there are more than `limit` nodes once counted repeats are written out."""
    pending = [(node, 1)]
    while pending and limit >= 0:
        node, copies = pending.pop()
        limit -= copies
        match node:
            case Concat(parts) | Choice(parts):
                pending += [(part, copies) for part in parts]
            case Repeat(item, least, most):
                pending.append((item, copies * max(least, most or 1)))
            case Ahead(item):
                pending.append((item, copies))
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
    if isinstance(node, Chars | Ahead | Behind) or _has_one_length(node):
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
