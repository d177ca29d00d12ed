"""The operations whose result can be far larger than their arguments, each with an estimate to check before it runs.

An estimate takes the arguments of the filter or method of its name, and the subject first. All others at most multiply
a size by a small number, so their results are checked afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tokenmill.chat.budget import ITEM_SIZE, current

_PERCENT_FIELD = re.compile(r"%(?:\([^)]{0,1000}\))?([-#+_^ .*\d]*)")


def _size(value: Any) -> int:
    return current.get().size_of(value)


def _number(value: Any) -> int:
    return abs(value) if isinstance(value, int) else 0


def _width(value: Any) -> int:
    """Of an indentation, which is a number of spaces or a text."""
    return max(_number(value), _size(value))


def _widened(_subject: Any, *arguments: Any, **options: Any) -> int:
    return max(map(_number, (0, *arguments, *options.values())))


def _taken_apart(subject: Any, *arguments: Any, **options: Any) -> int:
    """A text may become an item for each character, and a number may ask for that many items."""
    return ITEM_SIZE * max(len(subject) if isinstance(subject, str) else 0, _widened(subject, *arguments, **options))


def _replaced(subject: Any, old: Any = "", new: Any = "", *_: Any, **__: Any) -> int:
    places = subject.count(old) if isinstance(subject, bytes) else str(subject).count(str(old))
    return places * _size(new)


def _joined(items: Any, d: Any = "", *_: Any, **__: Any) -> int:
    return len(items) * _size(d) + _size(items) + _taken_apart(items)


def _indented(subject: Any, width: Any = 4, *_: Any, **__: Any) -> int:
    return (len(str(subject).splitlines()) + 1) * _width(width)


def _decorated(subject: Any, *arguments: Any, **options: Any) -> int:
    """Each character may get a copy of an argument."""
    return _size(subject) * max(map(_size, ("-" * ITEM_SIZE, *arguments, *options.values())))


def _translated(subject: Any, table: Any, *_: Any, **__: Any) -> int:
    entries = table.values() if isinstance(table, dict) else table or ()
    return len(subject) * max(map(_size, entries), default=0)


def widths_in(layout: str) -> int:
    """The sum of the numbers in the layout of a field, such as `>10.3`."""
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", layout))


def interpolated(pattern: Any, /, *given: Any, **named: Any) -> int:
    """For `%` and `strftime`: each field may take the largest value, padded to its own width or to a given one."""
    values = [value for part in (*given, named) for value in (part.values() if isinstance(part, dict) else [part])]
    layouts = _PERCENT_FIELD.findall(pattern.decode("latin-1") if isinstance(pattern, bytes) else str(pattern))
    written = " ".join(layouts)
    padding = widths_in(written) + written.count("*") * _widened(None, *values)
    return padding + len(layouts) * max(map(_size, values), default=0)


OF_FILTER: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("batch", "groupby", "list", "slice", "sort", "title", "pprint", "striptags"), _taken_apart),
    **dict.fromkeys(("urlize", "wordwrap"), _decorated),
    "center": _widened,
    "format": interpolated,
    "indent": _indented,
    "join": _joined,
    "replace": _replaced,
    "round": lambda *arguments, **options: 100 * _widened(*arguments, **options),  # it computes 10 ** precision
    # JSON nests less than a thousand deep, and the filter checks its own lines.
    "tojson": lambda _, *rest, **options: 1000 * max(map(_width, (0, *rest, *options.values()))),
}
OF_METHOD: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("center", "ljust", "rjust", "to_bytes", "zfill"), _widened),
    "expandtabs": lambda subject, tabsize=8: len(subject) * _number(tabsize),
    "fromkeys": lambda _, keys, value=None: _taken_apart(keys),
    "join": lambda separator, items: _joined(items, separator),
    "replace": _replaced,
    "translate": _translated,
}
