"""What one rendering of a chat template may spend: the size of a value, memory in all, and processor time.

The process's own limits and timers cannot do this job, since they would count other threads' work too.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import Any, TypeVar

from jinja2.exceptions import SecurityError

from tokenmill.lazy import cached_property

# Sizes are in characters. Each limit grows with the template's input, so a long conversation never meets one.
BASE_SIZE = 10_000_000
SIZE_PER_INPUT = 10
ITEM_SIZE = 16  # what each item of a list or dict counts for, beside its own size
BYTES_PER_SIZE = 20
BASE_SECONDS = 3.0
SECONDS_PER_INPUT = 2e-5
SECONDS_PER_MESSAGE_PAIR = 5e-5  # some real templates look through all the messages for each one
SHORT = 256  # strings and numbers up to this length are too many to keep track of

_BYTES_PER_ITEM = 64
_UNMEASURED = -1
_FIRST_CHECK = 0.05  # seconds. The thread's clock is a system call, and most renderings are over by then.
_CONTAINERS = frozenset(map(type, ([], (), {}, set(), {}.keys(), {}.values(), {}.items())))

Value = TypeVar("Value")

current: ContextVar[Budget] = ContextVar("budget")


class Budget:
    _started: float | None  # on the thread's clock

    def __init__(self, variables: dict[str, Any]) -> None:
        self.variables = variables
        self._held: dict[int, tuple[Any, int, int]] = {}  # by id, each container or long value, its size and bytes
        self._bytes, self._next_memory_check = 0, 1 << 20
        self._made_at, self._started = monotonic(), None
        self.next_time_check = self._made_at + _FIRST_CHECK

    @cached_property
    def _input_size(self) -> int:
        """Few renderings come near a base limit, so the input is measured only then."""
        return self.size_of(self.variables)

    def check_time(self) -> None:
        if monotonic() > self.next_time_check:  # cheaper to read than the thread's clock, and never slower
            if self._started is None:  # the time so far may have gone to other threads, so little of it counts
                self._started = thread_time() - min(monotonic() - self._made_at, BASE_SECONDS / 3)
            pairs = len(self.variables["messages"]) ** 2
            seconds = BASE_SECONDS + SECONDS_PER_INPUT * self._input_size + SECONDS_PER_MESSAGE_PAIR * pairs
            if (left := self._started + seconds - thread_time()) <= 0:
                raise SecurityError(f"the chat template ran past its limit of {seconds:.1f} seconds")
            self.next_time_check = monotonic() + left

    def timed(self, items: Iterable[Value]) -> Iterator[Value]:
        for item in items:
            self.check_time()
            yield item

    def check_size(self, size: int) -> None:
        if size > BASE_SIZE and size > (most := BASE_SIZE + SIZE_PER_INPUT * self._input_size):
            raise SecurityError(f"the chat template builds a value past its limit of {most:,} characters")

    def collect(self, texts: Iterable[str]) -> list[str]:
        """The texts, provided that they are short enough to join."""
        collected, length = [], 0
        for text in texts:
            length += len(text)
            self.check_size(length)
            collected.append(text)
        return collected

    def charge(self, value: Value) -> Value:
        """Checks every limit, now that the template has made this value."""
        if monotonic() > self.next_time_check:  # saves a call on the busiest path
            self.check_time()
        if isinstance(value, str):
            if len(value) <= SHORT:
                return value
            self.check_size(len(value) if id(value) in self._held else self._hold(value, len(value), 0))
        elif not isinstance(value, int) or value.bit_length() > SHORT:
            self.check_size(self.size_of(value))
        if self._bytes > self._next_memory_check:
            self._check_memory()
        return value

    def charge_slice(self, part: Any) -> Any:
        """A slice is no larger than its list, which was checked, so its size can wait until it is needed."""
        if type(part) is not list:
            return self.charge(part)
        self._hold(part, _UNMEASURED, len(part))
        self.check_time()
        if self._bytes > self._next_memory_check:
            self._check_memory()
        return part

    def size_of(self, value: Any) -> int:
        """About the length of the value in print, so `[x, x]` counts `x` twice. Notes the memory of a new value."""
        if known := self._held.get(id(value)):
            if known[1] != _UNMEASURED:  # nothing in the sandbox changes a container
                return known[1]
            self._bytes -= self._held.pop(id(value))[2]
        if isinstance(value, (str, bytes, int)):
            size = value.bit_length() // 3 if isinstance(value, int) else len(value)
            return size if size <= SHORT else self._hold(value, size, 0)
        if type(value) not in _CONTAINERS:
            return 0
        size = ITEM_SIZE * len(value)
        for item in (*value, *value.values()) if type(value) is dict else value:
            size += len(item) if type(item) is str and len(item) <= SHORT else self.size_of(item)
        return self._hold(value, size, len(value))

    def _hold(self, value: Any, size: int, items: int) -> int:
        cost = sys.getsizeof(value) + _BYTES_PER_ITEM * (items + 2)
        self._held[id(value)] = (value, size, cost)
        self._bytes += cost
        return size

    def _check_memory(self) -> None:
        """Drops the values that only `_held` still refers to, containers before their items, and adds up the rest."""
        most = BYTES_PER_SIZE * (BASE_SIZE + SIZE_PER_INPUT * self._input_size)
        unused = (object(), 0, 0)
        for key in reversed(list(self._held)):
            if sys.getrefcount(self._held[key][0]) <= sys.getrefcount(unused[0]):
                self._bytes -= self._held.pop(key)[2]
        if self._bytes > most:
            raise SecurityError(f"the chat template holds values past its limit of {most:,} bytes")
        self._next_memory_check = min(2 * self._bytes + (1 << 20), self._bytes + most // 4)
