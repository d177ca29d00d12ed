"""Writes any text so that every character can be seen, and none is obeyed by a terminal or reorders its line."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

_SHORT_ESCAPES = {"\n": r"\n", "\t": r"\t", "\r": r"\r"}
_STRAY_BYTES = range(0xDC80, 0xDD00)  # what "surrogateescape" makes of bytes that are not UTF-8
_LONG_RUN = 8


def escaped(text: str) -> str:
    return text if text.isprintable() else "".join(map(_escape, text))


def _escape(character: str) -> str:
    code = ord(character)
    if character.isprintable():
        return character
    if code < 0x80 or code in _STRAY_BYTES:
        return _SHORT_ESCAPES.get(character, rf"\x{code & 0xFF:02x}")
    return rf"\u{code:04x}" if code <= 0xFFFF else rf"\U{code:08x}"


def quoted(text: str, limit: int = 80) -> str:
    """Like a Python literal, so that spaces at its ends show. Nobody can count a long run, so it is `" " * 24`."""
    if len(text) >= _LONG_RUN and text == text[0] * len(text):
        return f"{quoted(text[0])} * {len(text)}"
    inner = escaped(text[:limit].replace("\\", "\\\\").replace('"', '\\"'))
    if not unicodedata.is_normalized("NFC", inner):  # or "e" with a combining accent would look the same as "é"
        inner = "".join(rf"\u{ord(char):04x}" if unicodedata.combining(char) else char for char in inner)
    return f'"{inner}"' + ("…" if len(text) > limit else "")


def literal(value: object, limit: int = 80) -> str:
    """A JSON value on one line."""
    if isinstance(value, str):
        return quoted(value, limit)
    if isinstance(value, list | tuple):
        return f"[{some([literal(item, limit) for item in value], limit // 4)}]"
    if isinstance(value, dict):
        fields = [f"{escaped(key)}: {literal(item, limit)}" for key, item in value.items()]
        return f"{{{some(fields, limit // 4)}}}"
    return "null" if value is None else str(value).lower()


def some(items: Sequence[str], limit: int = 3) -> str:
    """Such as "a, b, c and 7 more"."""
    rest = len(items) - limit
    return ", ".join(items) if rest <= 1 else f"{', '.join(items[:limit])} and {rest:,} more"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
