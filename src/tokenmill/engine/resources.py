"""The threads and the memory that encoding may use, for the whole process."""

import operator
import os
from collections.abc import Callable

from tokenmill import _core

MAX_THREADS = 256
MAX_WORD_CACHE_MB = 16_384


def get_num_threads() -> int:
    """The number of threads that one call may use."""
    return _core.thread_count()


def set_num_threads(count: int) -> None:
    """Let one call use this many threads, its own included. The results do not depend on it."""
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the number of threads must be between 1 and {MAX_THREADS}, not {count}")
    _core.set_thread_count(count)


def set_word_cache_size(megabytes: int) -> None:
    """Bound each word cache, which all threads share. A cache that is already larger does not shrink."""
    if not 1 <= operator.index(megabytes) <= MAX_WORD_CACHE_MB:
        raise ValueError(f"the word cache's size must be between 1 and {MAX_WORD_CACHE_MB:,} MB, not {megabytes}")
    _core.set_word_cache_budget(megabytes << 20)


def _apply_variable(name: str, setter: Callable[[int], None]) -> None:
    if value := os.environ.get(name, "").strip():
        try:
            setter(int(value))
        except ValueError as error:
            raise ValueError(f"{name}={value!r}: {error}") from None


_usable_cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
set_num_threads(min(_usable_cpus, MAX_THREADS))
_apply_variable("TOKENMILL_NUM_THREADS", set_num_threads)
_apply_variable("TOKENMILL_WORD_CACHE_MB", set_word_cache_size)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_core.reset_after_fork)
