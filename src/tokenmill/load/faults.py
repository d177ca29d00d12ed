"""How a reader says what is wrong, and the limits on what it reads."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager

from tokenmill.errors import LoadError, UnsupportedError

MAX_NESTING = 64
MAX_JSON_PARTS = 16_000_000  # commas and opening brackets
MAX_LINES = 4_000_000
MAX_VOCABULARY = 2_000_000
MAX_MERGES = 4_000_000
MAX_ID = 2_097_150  # what the core takes for BPE; every id up to the largest costs memory, used or not
MAX_TOKEN_LENGTH = 16_000  # at four bytes a character, still within the core's limit
MAX_SQUARED_LENGTHS = 250_000_000  # of tokens whose merges have to be worked out
MAX_SENTENCEPIECE_BYTES = 32_000_000  # two bytes can become fifty in memory
MAX_COMPONENTS = 128  # in one stage
MAX_NUMBERED_TOKENS = 1_000_000  # tokens that a number in a config calls into being, such as `extra_ids`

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
