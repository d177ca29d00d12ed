"""The errors that tokenmill raises about tokenizers, and its warnings."""

import sys


class LoadError(OSError, ValueError):
    """A tokenizer's files are missing or broken. The message names the file and the cause.

    transformers raises either base class for such faults, so handlers written for it keep working.
    """


class UnsupportedError(LoadError):
    """The files are sound, but ask for a class, component or pattern that tokenmill cannot run exactly."""


class UnusedArgumentsError(TypeError):
    """Some arguments of a load are neither options of the tokenizer's class nor keys of its config."""

    names: tuple[str, ...]


def warn(message: str) -> None:
    """Points at the user's line: the nearest caller outside this package."""
    import warnings

    level, frame = 2, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tokenmill."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)
