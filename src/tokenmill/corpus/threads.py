"""Spreads a corpus over this machine's threads. Arrow and the core do their work without the GIL."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from typing import TypeVar

from tokenmill.engine import get_num_threads

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[int, int], object]  # called with the bytes of input that are done, and their total
Advance = Callable[[int], None]  # called with how many more bytes of input are done

# A lane works through one item at a time. Its one thread reads, decompresses and writes, and keeps about this many
# threads busy with encoding. So 16 threads make four lanes.
_THREADS_A_LANE = 4
_SECONDS_BETWEEN_REPORTS = 0.1


class _Stopped(Exception):
    pass


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Generator[Result]:
    """Like `map`, in order, with a bounded number of items under way on other threads."""
    if threads == 1:
        yield from map(function, items)
        return
    pool, under_way = ThreadPoolExecutor(threads), deque[Future[Result]]()
    try:
        for item in items:
            under_way.append(pool.submit(function, item))
            if len(under_way) > 2 * threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def run_in_lanes(work: Callable[[Item, int, Advance], Result], items: Sequence[Item], advance: Advance) -> list[Result]:
    """Calls `work(item, threads, advance)` for several items at once. An error or Ctrl-C stops them all."""
    lanes = max(min(get_num_threads() // _THREADS_A_LANE, len(items)), 1)
    stopping, steps = threading.Event(), deque[int]()
    waiting, results = deque(enumerate(items)), dict[int, Result]()

    def note(size: int) -> None:
        if stopping.is_set():
            raise _Stopped
        steps.append(size)

    def lane() -> None:
        while not stopping.is_set():
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            results[index] = work(item, get_num_threads() // lanes, note)

    with ThreadPoolExecutor(lanes) as pool:
        try:
            running = {pool.submit(lane) for _ in range(lanes)}
            while running:
                ended, running = wait(running, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
                for future in ended:
                    future.result()
                advance(sum(steps.popleft() for _ in range(len(steps))))
        finally:
            stopping.set()
    return [results[index] for index in range(len(items))]


def reporter(progress: Progress | None, done: int, total: int) -> Advance:
    def advance(size: int) -> None:
        nonlocal done
        done += size
        if progress is not None:
            progress(done, total)

    advance(0)
    return advance
