"""Forms of pattern on which tiktoken departs from a backtracking engine, because its optimizers rewrite them."""

from __future__ import annotations

from collections.abc import Iterator

from tokenmill.regex import rewrites
from tokenmill.regex.syntax import Ahead, Choice, Concat, Node, Repeat


def find_quirk(tree: Node) -> str | None:
    """Names the form, if the pattern has one."""
    for node in _walk(tree):
        if isinstance(node, Choice) and _share_an_opening(_options(node)):
            return "alternatives that all open with the same repeat"
        items = _flattened(node)
        if any(map(_is_regrouped, items, items[1:], items[2:])) or _repeats_a_list(node):
            return "the same repeat on both sides of an optional part"
    return None


def _walk(node: Node) -> Iterator[Node]:
    yield node
    match node:
        case Concat(parts) | Choice(parts):
            for part in parts:
                yield from _walk(part)
        case Repeat(item) | Ahead(item):
            yield from _walk(item)


def _flattened(node: Node) -> list[Node]:
    return [item for part in node.items for item in _flattened(part)] if isinstance(node, Concat) else [node]


def _endlessly_repeated(node: Node) -> list[Node] | None:
    """What a greedy `*` or `+` repeats. `(?:a+)?` counts as `a*`."""
    if not isinstance(node, Repeat) or not node.greedy:
        return None
    first, *others = inside = _flattened(node.item) or [node.item]
    return (not others and _endlessly_repeated(first)) or (inside if node.most is None else None)


def _options(node: Node) -> list[list[Node]]:
    """The items of each alternative, with nested alternatives laid out."""
    match _flattened(node):
        case [Choice(options)]:
            return [items for option in options for items in _options(option)]
        case items:
            return [items]


def _share_an_opening(options: list[list[Node]]) -> bool:
    r"""`.*a|.*b` may be run as `.*(?:a|b)`, which prefers other matches.

    That does no harm to ` ?\w+| ?\W+`, where only the last alternative could use what the repeat gives back.
    """
    if min(map(len, options)) < 2:
        return False
    for place, (shared, *others) in enumerate(zip(*options, strict=False), 1):
        if any(other != shared for other in others):
            break
        has_one_length = rewrites.atomic(shared) is shared
        if not has_one_length and not all(_is_apart(shared, items[place:]) for items in options[:-1]):
            return True
    return False


def _is_apart(node: Node, following: list[Node]) -> bool:
    """Whether the node greedily repeats a class, and what follows must start outside that class."""
    if not (isinstance(node, Repeat) and node.greedy and following):
        return False
    first = following[0]
    return _are_distinct(node.item, first.item if isinstance(first, Repeat) and first.least else first)


def _are_distinct(one: Node, other: Node) -> bool:
    """Whether both match one character, and never the same."""
    first, second = rewrites.single_characters(one), rewrites.single_characters(other)
    return first is not None and second is not None and not first & second


def _is_regrouped(left: Node, middle: Node, right: Node) -> bool:
    r"""`a+b?a+` is run as `a+(?:ba+)?`, which matches "a". The same does no harm to `\d+\.?\d*`."""
    repeated = _endlessly_repeated(left)
    if not (repeated and repeated == _endlessly_repeated(right)):
        return False
    if not isinstance(middle, Repeat) or not rewrites.can_be_empty(middle):
        return False
    are_distinct = _are_distinct(Concat(tuple(repeated)), middle.item)
    return not (are_distinct and middle.greedy and any(map(rewrites.can_be_empty, (left, right))))


def _repeats_a_list(node: Node) -> bool:
    """`(?:a+(?:ba+)?)+` is run as `a+(?:ba+)*`, which takes all of "abaaba"."""
    if not isinstance(node, Repeat) or node.most is not None:
        return False
    first, *rest = _flattened(node.item)
    repeated = _endlessly_repeated(first)
    later = (_endlessly_repeated(each) for item in rest for each in _walk(item))
    return bool(repeated) and any(map(rewrites.can_be_empty, rest)) and repeated in later
