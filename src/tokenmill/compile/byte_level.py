"""ByteLevel's alphabet, which spells each byte as one printable character."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tokenmill.compile.tables import code_points

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_STAND_INS = {byte: 0x100 + place for place, byte in enumerate(sorted(set(range(256)) - _PRINTABLE))}
ALPHABET = "".join(chr(_STAND_INS.get(byte, byte)) for byte in range(256))
LETTERS_OF_UTF8 = ALPHABET[:0xC0] + ALPHABET[0xC2:0xF5]  # the other bytes occur in no text


def spell(data: bytes) -> str:
    return data.decode("latin-1").translate(ALPHABET)


def unspell(tokens: Sequence[str]) -> list[bytes | None]:
    """Each token's bytes, or None for one with a character outside the alphabet."""
    outside = ord(max(ALPHABET)) + 1
    byte_of = np.full(outside + 1, -1, np.int16)
    byte_of[code_points(ALPHABET)] = np.arange(256)
    values = byte_of[np.minimum(code_points("".join(tokens)), outside)]
    data = values.astype(np.uint8).tobytes()
    ends = np.cumsum(np.fromiter(map(len, tokens), np.int64, len(tokens)))
    bounds = [0, *ends.tolist()]
    result: list[bytes | None] = [data[bounds[index] : end] for index, end in enumerate(bounds[1:])]
    for index in np.unique(np.searchsorted(ends, np.flatnonzero(values < 0), side="right")):
        result[index] = None
    return result
