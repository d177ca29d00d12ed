"""Finds the patterns for which Oniguruma's search misses matches.

Where an opening .* fails, it may skip the rest of the line, even if an assertion would pass later in it. Whether it
does depends on which literal of the pattern it has chosen to search for.
"""

from __future__ import annotations

from itertools import takewhile

from tokenmill.regex.anchors import ANY, DOT, LINE_START, TEXT_START
from tokenmill.regex.syntax import (
    Atomic,
    Capture,
    Chars,
    Choice,
    Concat,
    Keep,
    LookBehind,
    Node,
    Repeat,
    SearchStart,
    lengths,
)


def search_skips_matches(node: Node) -> bool:
    opening = _opening_dots(node)
    harmless = (ANY if ANY in opening else LINE_START, DOT, TEXT_START, Keep())
    return any(part not in harmless for part in opening)


def _opening_dots(node: Node) -> list[Node]:
    """If every match opens with an endless run of dots: those dots and the assertions before them. Otherwise empty."""
    match node:
        case Repeat(item, _, most, greedy) if item is DOT or item is ANY:
            return [item] if most is None and greedy else []
        case Repeat(Repeat(item, _, None)) if item is DOT or item is ANY:
            return [item]
        case Repeat(item) | Capture(item) | Atomic(Repeat(Chars()) as item):
            return _opening_dots(item)
        case Atomic(item):  # It asserts that no earlier alternative matches.
            opening = _opening_dots(item)
            return opening and [node, *opening]
        case Choice(options):
            openings = list(map(_opening_dots, options))
            return [part for opening in openings for part in opening] if all(openings) else []
        case Concat(items):
            assertions = list(takewhile(lambda item: lengths(item)[1] == 0, items))
            if len(assertions) < len(items) and not any(map(_prevents_skipping, assertions)):
                opening = _opening_dots(items[len(assertions)])
                return opening and assertions + opening
    return []


def _prevents_skipping(assertion: Node) -> bool:
    if isinstance(assertion, LookBehind):
        return not assertion.negated and lengths(assertion.item)[0] > 0
    return isinstance(assertion, SearchStart)
