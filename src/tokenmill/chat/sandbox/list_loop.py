"""The variable `loop` for a list. Jinja's own serves any iterator, and takes three times as long for each item."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jinja2.runtime import LoopContext, Undefined


def walk(items: Any, *arguments: Any) -> Iterator[tuple[Any, LoopContext]]:
    """Stands in for the class `LoopContext` in a template's code: yields each item with the variable."""
    if type(items) is not list or len(arguments) > 1:  # a recursive loop has more
        yield from LoopContext(items, *arguments)
        return
    loop = object.__new__(ListLoop)
    loop._items, loop._length, loop._steps = items, len(items), enumerate(items)
    for loop.index0, item in loop._steps:  # noqa: B020
        yield item, loop


class ListLoop(LoopContext):
    depth0, _recurse = 0, None
    _items: list[Any]
    _steps: Iterator[tuple[int, Any]]

    def __next__(self) -> tuple[Any, LoopContext]:
        self.index0, item = next(self._steps)
        return item, self

    @property
    def last(self) -> bool:
        return self.index0 + 1 == self._length

    @property
    def previtem(self) -> Any:
        return self._items[self.index0 - 1] if self.index0 else Undefined("there is no previous item")

    @property
    def nextitem(self) -> Any:
        return Undefined("there is no next item") if self.last else self._items[self.index0 + 1]

    def __repr__(self) -> str:
        return f"<LoopContext {self.index}/{self._length}>"
