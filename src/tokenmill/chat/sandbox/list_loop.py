"""The variable `loop` for a list. Jinja's own serves any iterator, and takes three times as long for each item."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jinja2.runtime import LoopContext, Undefined


def new_loop(items: Any, *arguments: Any) -> LoopContext:
    """Stands in for the class `LoopContext` in a template's code."""
    return ListLoop(items) if type(items) is list and len(arguments) == 1 else LoopContext(items, *arguments)


class ListLoop(LoopContext):
    depth0, _recurse = 0, None

    def __init__(self, items: list[Any]) -> None:
        self._items, self._length = items, len(items)
        self._steps = self._walk()

    def __iter__(self) -> Iterator[tuple[Any, LoopContext]]:  # type: ignore[override]
        return self._steps

    def _walk(self) -> Iterator[tuple[Any, LoopContext]]:
        for index, item in enumerate(self._items):
            self.index0 = index
            yield item, self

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
