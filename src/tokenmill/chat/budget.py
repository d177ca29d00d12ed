"""What one rendering of a chat template may spend: the size of a value, memory in all, and processor time."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import Any, TypeVar

from jinja2.exceptions import SecurityError

# Sizes are in characters. Each limit grows with the template's input, so a long conversation never meets one.
BASE_SIZE = 10_000_000
SIZE_PER_INPUT = 10
ITEM_SIZE = 16  # what each item of a list or dict counts for, beside its own size
BYTES_PER_SIZE = 20
BASE_SECONDS = 3.0
SECONDS_PER_INPUT = 2e-5
SECONDS_PER_MESSAGE_PAIR = 5e-5  # some real templates look through all the messages for each one

_SMALL = 256  # strings up to this length are too many to keep track of
_BYTES_PER_ITEM = 64
_CONTAINERS = frozenset(map(type, ([], (), {}, set(), {}.keys(), {}.values(), {}.items())))

Value = TypeVar("Value")

current: ContextVar[Budget] = ContextVar("budget")


class Budget:
    def __init__(self, variables: dict[str, Any]) -> None:
        # For each container and long string: itself, so that its id stays its own, its size and its bytes.
        self._held: dict[int, tuple[Any, int, int]] = {}
        self._bytes = 0
        self._unmeasured: dict[str, Any] | None = variables
        self._most_size, self._seconds = BASE_SIZE, BASE_SECONDS
        self._next_sweep = 1 << 20
        self._started = thread_time()
        self._next_look = monotonic() + self._seconds

    def _grow_limits(self) -> None:
        """Adds the input's share. Few renderings come near a base limit, so the input is measured only then."""
        if self._unmeasured is not None:
            variables, self._unmeasured = self._unmeasured, None
            given = self.size_of(variables)
            self._most_size += SIZE_PER_INPUT * given
            self._seconds += SECONDS_PER_INPUT * given + SECONDS_PER_MESSAGE_PAIR * len(variables["messages"]) ** 2

    def __enter__(self) -> Budget:
        self._outer = current.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        current.reset(self._outer)

    def tick(self) -> None:
        # The wall clock is the cheaper to read, and never runs slower than a thread's own.
        if monotonic() > self._next_look:
            self._grow_limits()
            left = self._started + self._seconds - thread_time()
            if left <= 0:
                raise SecurityError(f"the chat template ran past its limit of {self._seconds:.1f} seconds")
            self._next_look = monotonic() + left

    def ticking(self, items: Iterable[Value]) -> Iterator[Value]:
        for item in items:
            self.tick()
            yield item

    def allow(self, size: int) -> None:
        if size <= self._most_size:
            return
        self._grow_limits()
        if size > self._most_size:
            raise SecurityError(f"the chat template builds a value past its limit of {self._most_size:,} characters")

    def keep(self, value: Value) -> Value:
        """Account for a value that the template has just made."""
        if monotonic() > self._next_look:
            self.tick()
        if isinstance(value, str):
            if len(value) <= _SMALL:
                return value
            self.allow(len(value))
            if id(value) not in self._held:
                self._hold(value, len(value), 0)
        elif type(value) is not bool:
            self.allow(self.size_of(value))
        if self._bytes > self._next_sweep:
            self._sweep()
        return value

    def size_of(self, value: Any) -> int:
        """About the length of the value in print: a part that it holds twice counts twice."""
        if isinstance(value, (str, bytes)):
            if len(value) > _SMALL and id(value) not in self._held:
                self._hold(value, len(value), 0)
            return len(value)
        if type(value) not in _CONTAINERS:
            return value.bit_length() // 3 if isinstance(value, int) else 0
        if known := self._held.get(id(value)):  # nothing in the sandbox changes a container
            return known[1]
        size = ITEM_SIZE * len(value)
        for part in (*value, *value.values()) if type(value) is dict else value:
            size += len(part) if type(part) is str and len(part) <= _SMALL else self.size_of(part)
        self._hold(value, size, len(value))
        return size

    def _hold(self, value: Any, size: int, items: int) -> None:
        cost = sys.getsizeof(value) + _BYTES_PER_ITEM * (items + 2)
        self._held[id(value)] = (value, size, cost)
        self._bytes += cost

    def _sweep(self) -> None:
        """Let go of what only this ledger still holds, containers before their parts, and check the rest."""
        self._grow_limits()
        probe = (object(), 0, 0)
        unshared = sys.getrefcount(probe[0])
        for key in reversed(list(self._held)):
            if sys.getrefcount(self._held[key][0]) <= unshared:
                self._bytes -= self._held.pop(key)[2]
        most = BYTES_PER_SIZE * self._most_size
        if self._bytes > most:
            raise SecurityError(f"the chat template holds values past its limit of {most:,} bytes")
        self._next_sweep = min(2 * self._bytes + (1 << 20), self._bytes + most // 4)
