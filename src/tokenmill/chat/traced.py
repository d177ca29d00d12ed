"""Strings that know which of their characters are untrusted. A plain `str` is trusted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from markupsafe import Markup

TRUSTED, UNTRUSTED = b"\0", b"\1"


class Traced(str):
    """Equal to its text in every way that a template can see. The sandbox hides names with an underscore."""

    _mask: bytes | None = None  # TRUSTED or UNTRUSTED for each character; None if all are untrusted

    def __str__(self) -> str:
        return self

    def __getitem__(self, place: Any) -> str:
        part = super().__getitem__(place)
        if self._mask is None:
            return untrusted(part)
        return with_mask(part, self._mask[place] if isinstance(place, slice) else bytes([self._mask[place]]))

    def __sizeof__(self) -> int:
        """The sandbox's memory limit goes by this."""
        return super().__sizeof__() + len(self._mask or b"")

    def __iter__(self) -> Iterator[str]:
        return (self[at] for at in range(len(self)))


class TracedMarkup(Traced, Markup):  # type: ignore[misc]
    """The same for text that is marked safe."""

    def __str__(self) -> str:
        return with_mask(str.__str__(self), mask_of(self))

    def __repr__(self) -> str:
        return repr(Markup(str.__str__(self)))


_TRACED_TYPES = frozenset((Traced, TracedMarkup))


def mask_of(text: str) -> bytes:
    if isinstance(text, Traced):
        return text._mask or UNTRUSTED * len(text)
    return TRUSTED * len(text)


def untrusted(text: str) -> Traced:
    return TracedMarkup(text) if isinstance(text, Markup) else Traced(text)


def with_mask(text: str, mask: bytes) -> str:
    if UNTRUSTED in mask:
        traced = untrusted(text)
        traced._mask = mask
        return traced
    if not isinstance(text, Traced):
        return text
    return Markup(str.__str__(text)) if isinstance(text, Markup) else str.__str__(text)


def joined(text: str, pieces: Sequence[str]) -> str:
    """`text`, which is the pieces end to end, with their masks."""
    if _TRACED_TYPES.isdisjoint(map(type, pieces)):
        return text
    return with_mask(text, b"".join(map(mask_of, pieces)))


def runs(text: str) -> list[str]:
    """The text in plain pieces that are trusted and untrusted in turn. The first is trusted, and may be empty."""
    plain, mask = str.__str__(text), mask_of(text)
    pieces: list[str] = []
    start = 0
    while (end := mask.find(TRUSTED if len(pieces) % 2 else UNTRUSTED, start)) >= 0:
        pieces.append(plain[start:end])
        start = end
    return [*pieces, plain[start:]]
