"""Added and special tokens as configs write them."""

from __future__ import annotations

from typing import Any, NamedTuple

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.load.checks import checked_token, wrong_type

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


class Token(NamedTuple):
    """A token with flags but no id yet."""

    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool | None = None  # None means "unless special", and a token may become special later
    special: bool = False

    def __str__(self) -> str:
        return self.content

    def entry(self, token_id: int = NO_ID) -> AddedEntry:
        normalized = not self.special if self.normalized is None else self.normalized
        return AddedEntry(token_id, self.content, self.single_word, self.lstrip, self.rstrip, normalized, self.special)


def read_token(value: Any, place: str) -> Token:
    if not isinstance(value, dict):
        raise wrong_type(place, "a string or an object with a content", value)
    flags = {flag: value[flag] for flag in _FLAGS if value.get(flag) is not None}
    for flag, setting in flags.items():
        if not isinstance(setting, bool):
            raise wrong_type(f"{place}.{flag}", "true or false", setting)
    return Token(checked_token(value.get("content"), f"{place}.content"), **flags)


def read_text_or_token(value: Any, place: str) -> str | Token:
    """A string stays a string, because a class gives its default flags, such as `lstrip`, only to strings."""
    return checked_token(value, place) if isinstance(value, str) else read_token(value, place)


def as_special(token: str | Token) -> Token:
    return Token(token, special=True) if isinstance(token, str) else token._replace(special=True)
