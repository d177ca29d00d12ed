"""Checks of single values from a file, and the errors that say where the file is wrong."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.load.limits import MAX_ID
from tokenmill.load.limits import MAX_TOKEN_LENGTH as MAX_TOKEN_LENGTH

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 60
_short.maxlevel = 2
shown = _short.repr  # a value from a file, short and with its control characters escaped


class Fault(ValueError):
    """Says what is wrong and where, such as at `model.merges[3]`, but not in which file. `blaming` adds that."""


class Unsupported(Fault):
    """The content is valid, but tokenmill cannot run it exactly."""


@contextmanager
def blaming(file: str) -> Iterator[None]:
    """Turn a `Fault` into LoadError or UnsupportedError, with the file's name in front."""
    try:
        yield
    except Fault as fault:
        raise (UnsupportedError if isinstance(fault, Unsupported) else LoadError)(f"{file}: {fault}") from None


def wrong_type(place: str, expected: str, value: object) -> Fault:
    return Fault(f"{place} must be {expected}, not {shown(value)}")


def checked_id(value: object, place: str) -> int:
    if type(value) is not int or not 0 <= value <= MAX_ID:
        raise wrong_type(place, f"a whole number from 0 to {MAX_ID:,}", value)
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
