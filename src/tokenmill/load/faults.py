"""How a reader says what is wrong, and the limits on what it reads."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.errors import LoadError, UnsupportedError

MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 64
MAX_VOCABULARY = 1 << 22
ID_LIMIT = 1 << 24
MAX_TOKEN_LENGTH = 1 << 14
MAX_NUMBERED_TOKENS = 1 << 20  # tokens that a number in a config calls into being, such as `extra_ids`

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 60
_short.maxlevel = 2
shown = _short.repr  # a value from a file, short and with its control characters escaped


class Fault(ValueError):
    """The place and cause of a fault, from code that does not know the file's name."""


class Unsupported(Fault):
    """Sound, but not something that tokenmill can run exactly."""


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Turn a `Fault` into the public error, with the file's name in front."""
    try:
        yield
    except Fault as fault:
        raise (UnsupportedError if isinstance(fault, Unsupported) else LoadError)(f"{file}: {fault}") from None


def wrong_type(place: str, expected: str, value: object) -> Fault:
    return Fault(f"{place} must be {expected}, not {shown(value)}")


def checked_id(value: object, place: str) -> int:
    if type(value) is not int or not 0 <= value < ID_LIMIT:
        raise wrong_type(place, f"a whole number from 0 to {ID_LIMIT - 1:,}", value)
    return value


def checked_text(value: object, place: str) -> str:
    if not isinstance(value, str):
        raise wrong_type(place, "a string", value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise Fault(f"{place} holds a lone surrogate: {shown(value)}") from None
    return value


def checked_token(value: object, place: str) -> str:
    text = checked_text(value, place)
    if len(text) > MAX_TOKEN_LENGTH:
        raise Fault(f"{place} has {len(text):,} characters; the limit is {MAX_TOKEN_LENGTH:,}")
    return text
