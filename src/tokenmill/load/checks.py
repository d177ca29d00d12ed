"""Checks of single values from a file, and the errors that say where the file is wrong."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.load.limits import MAX_ID, MAX_TOKEN_LENGTH

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 60
_short.maxlevel = 2
short_repr = _short.repr  # a value from a file, with its control characters escaped


class BadFile(ValueError):
    """Says what is wrong and where, such as at `model.merges[3]`, but not in which file. `in_file` adds that."""


class Unsupported(BadFile):
    """The content is valid, but tokenmill cannot run it exactly."""


@contextmanager
def in_file(file: str) -> Iterator[None]:
    """Turn a `BadFile` into LoadError or UnsupportedError, with the file's name in front."""
    try:
        yield
    except BadFile as error:
        raise (UnsupportedError if isinstance(error, Unsupported) else LoadError)(f"{file}: {error}") from None


def wrong_type(place: str, expected: str, value: object) -> BadFile:
    return BadFile(f"{place} must be {expected}, not {short_repr(value)}")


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
        raise BadFile(f"{place} holds a lone surrogate: {short_repr(value)}") from None
    return value


def checked_token(value: object, place: str) -> str:
    text = checked_text(value, place)
    if len(text) > MAX_TOKEN_LENGTH:
        raise BadFile(f"{place} has {len(text):,} characters; the limit is {MAX_TOKEN_LENGTH:,}")
    return text
