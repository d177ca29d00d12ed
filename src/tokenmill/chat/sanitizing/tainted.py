"""Strings that know which of their characters are untrusted. A plain `str` is trusted."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

TRUSTED, UNTRUSTED = b"\0", b"\1"


class Tainted(str):
    """A template cannot tell it from a `str`, since the sandbox hides attributes that start with an underscore."""

    _mask: bytes | None = None  # TRUSTED or UNTRUSTED for each character; None if all are untrusted

    def __str__(self) -> str:
        return self

    def __getitem__(self, index: Any) -> str:
        text = super().__getitem__(index)
        if self._mask is None:
            return untrusted(text)
        return with_mask(text, self._mask[index] if isinstance(index, slice) else bytes([self._mask[index]]))

    def __sizeof__(self) -> int:
        """The sandbox's memory limit goes by this."""
        return super().__sizeof__() + len(self._mask or b"")

    def __iter__(self) -> Iterator[str]:
        return (self[at] for at in range(len(self)))


class TaintedMarkup(Tainted, Markup):  # type: ignore[misc]
    """The same for text that is marked safe."""

    def __str__(self) -> str:
        return with_mask(str.__str__(self), mask_of(self))

    def __repr__(self) -> str:
        return repr(Markup(str.__str__(self)))


_TAINTED_TYPES = frozenset((Tainted, TaintedMarkup))


def mask_of(text: str) -> bytes:
    if isinstance(text, Tainted):
        return text._mask or UNTRUSTED * len(text)
    return TRUSTED * len(text)


def untrusted(text: str) -> Tainted:
    return TaintedMarkup(text) if isinstance(text, Markup) else Tainted(text)


def with_mask(text: str, mask: bytes) -> str:
    if UNTRUSTED in mask:
        tainted = untrusted(text)
        tainted._mask = mask
        return tainted
    if not isinstance(text, Tainted):
        return text
    return Markup(str.__str__(text)) if isinstance(text, Markup) else str.__str__(text)


def join_tainted(texts: Sequence[str]) -> str:
    """As `"".join`, but keeps the masks."""
    if _TAINTED_TYPES.isdisjoint(map(type, texts)):
        return "".join(texts)
    return with_mask("".join(texts), b"".join(map(mask_of, texts)))


def split_by_trust(text: str) -> list[str]:
    """Plain strings that are trusted and untrusted in turn. The first is trusted, and may be empty."""
    plain, mask = str.__str__(text), mask_of(text)
    runs: list[str] = []
    start = 0
    while (end := mask.find(TRUSTED if len(runs) % 2 else UNTRUSTED, start)) >= 0:
        runs.append(plain[start:end])
        start = end
    return [*runs, plain[start:]]


def trusting_only(tokens: re.Pattern[str], text: str) -> str:
    """The text with everything untrusted but the matches of `tokens`."""
    mask = bytearray(UNTRUSTED * len(text))
    for token in tokens.finditer(text):
        mask[token.start() : token.end()] = TRUSTED * len(token[0])
    return with_mask(text, bytes(mask))
