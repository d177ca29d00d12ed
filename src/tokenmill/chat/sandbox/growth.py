"""Estimates the result's size for the operations that could fill the memory in one step, as `'x' * 10 ** 10` would.

Any other operation at most multiplies a size by a small number, so its result is checked afterwards.
"""

from __future__ import annotations

import re
from typing import Any

from jinja2.exceptions import SecurityError

from tokenmill.chat.sandbox.budget import ITEM_SIZE, current

_MAX_INTEGER_BITS = 100_000
_PERCENT_FIELD = re.compile(r"%(?:\([^)]{0,1000}\))?([-#+_^ .*\d]*)")


def _size(*values: Any, **options: Any) -> int:
    """The size of the largest argument."""
    return max(map(current.get().size_of, (*values, *options.values())), default=0)


def _number(*values: Any, **options: Any) -> int:
    """The largest integer among the arguments."""
    return max((abs(value) for value in (*values, *options.values()) if isinstance(value, int)), default=0)


def _integer(bits: int) -> int:
    if bits > _MAX_INTEGER_BITS:
        raise SecurityError(f"the chat template builds a number of over {_MAX_INTEGER_BITS:,} bits")
    return 0


def _product(a: Any, b: Any) -> int:
    if isinstance(a, int) and isinstance(b, int):
        return _integer(a.bit_length() + b.bit_length())
    return _size(a) * b if isinstance(b, int) else _size(b) * a if isinstance(a, int) else 0


def _padding(_: Any, *rest: Any, **options: Any) -> int:
    return _number(*rest, **options)


def _round(_: Any, precision: Any = 0, method: Any = None) -> int:
    return 100 * _number(precision)  # it computes 10 ** precision


def _items(value: Any, /, *rest: Any, **options: Any) -> int:
    """A text may become an item for each character, and a number may ask for that many items."""
    return ITEM_SIZE * max(len(value) if isinstance(value, str) else 0, _number(*rest, **options))


def _join(items: Any, d: Any = "", *_: Any, **__: Any) -> int:
    return len(items) * _size(d) + _size(items) + _items(items)


def _replace(text: Any, old: Any = "", new: Any = "", *_: Any, **__: Any) -> int:
    return (text.count(old) if isinstance(text, bytes) else str(text).count(str(old))) * _size(new)


def _translate(text: Any, table: Any, *_: Any, **__: Any) -> int:
    return len(text) * _size(*(table.values() if isinstance(table, dict) else table or ()))


def _insertions(text: Any, *rest: Any, **options: Any) -> int:
    """Each character may get a copy of an argument."""
    return _size(text) * max(ITEM_SIZE, _size(*rest, **options))


def _indent(text: Any, width: Any = 4, *_: Any, **__: Any) -> int:
    return (len(str(text).splitlines()) + 1) * (_number(width) or _size(width))


def _json_line(_: Any, *rest: Any, **options: Any) -> int:
    """One line's indentation, as JSON nests less than a thousand deep. The filter adds up its lines by itself."""
    return 1000 * max(_number(*rest, **options), _size(*rest, **options))


def _percent(pattern: Any, /, *given: Any, **named: Any) -> int:
    """Each field may take the largest value, padded to its own width (`%9d`) or to a given one (`%*d`)."""
    values = [value for each in (*given, named) for value in (each.values() if isinstance(each, dict) else [each])]
    fields = _PERCENT_FIELD.findall(pattern.decode("latin-1") if isinstance(pattern, bytes) else str(pattern))
    specs = " ".join(fields)
    return widths_in(specs) + specs.count("*") * _number(*values) + len(fields) * _size(*values)


def widths_in(spec: str) -> int:
    """The sum of the numbers in a format spec: 13 for `>10.3`."""
    return sum(int(digits.lstrip("0")[:20] or 0) for digits in re.findall(r"\d+", spec))


# By the operation's name, as `Sandbox.apply` gets it. Each takes the operation's arguments and returns a size.
ESTIMATES: dict[str, Any] = {
    "*": _product,
    "**": lambda a, b: _integer((a.bit_length() - 1) * b) if isinstance(a, int) and isinstance(b, int) else 0,
    "%": lambda a, b: _percent(a, *(b if isinstance(b, tuple) else [b])) if isinstance(a, (str, bytes)) else 0,
    "format": _percent,
    "strftime_now": lambda format: _percent(format),
    "join": _join,
    ".join": lambda separator, items: _join(items, separator),
    "indent": _indent,
    "round": _round,
    "tojson": _json_line,
    ".expandtabs": lambda text, tabsize=8: len(text) * _number(tabsize),
    ".translate": _translate,
}
ESTIMATES |= dict.fromkeys(("center", ".center", ".ljust", ".rjust", ".to_bytes", ".zfill"), _padding)
ESTIMATES |= dict.fromkeys(("replace", ".replace"), _replace)
ESTIMATES |= dict.fromkeys(("batch", "groupby", "list", "slice", "sort", "title", "pprint", "striptags"), _items)
ESTIMATES |= dict.fromkeys(("urlize", "wordwrap"), _insertions)
