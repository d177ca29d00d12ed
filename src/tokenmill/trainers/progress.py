"""How training reports to its caller."""

import warnings
from collections.abc import Callable

# Called with the name of a stage and the share of it that is done: progress("Merging", 0.5).
Progress = Callable[[str, float], None]


def no_progress(stage: str, done: float) -> None:
    pass


def notice(message: str) -> None:
    warnings.warn(message, stacklevel=2)
