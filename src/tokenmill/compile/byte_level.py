"""The byte-level alphabet of GPT-2, which has one printable character for each byte: " é" is written "ĠÃ©"."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tokenmill import _core
from tokenmill.compile.groups import group
from tokenmill.compile.tables import Tables, array, string_list, strings_of

_PRINTABLE = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
_SHIFTED = {byte: 0x100 + index for index, byte in enumerate(sorted(set(range(256)) - _PRINTABLE))}
ALPHABET = "".join(chr(_SHIFTED.get(byte, byte)) for byte in range(256))
LETTERS_OF_UTF8 = ALPHABET[:0xC0] + ALPHABET[0xC2:0xF5]  # the other bytes occur in no text


def to_alphabet(data: bytes) -> str:
    return data.decode("latin-1").translate(ALPHABET)


def packed_bytes(tokens: Sequence[str]) -> Tables:
    """Each token's bytes, as a `byte_list`. They are empty for a token with a character outside the alphabet."""
    return _core.token_texts_by_id(string_list(tokens), array(np.arange(len(tokens)), np.uint32), "", True)


def from_alphabet(tokens: Sequence[str]) -> list[bytes | None]:
    """Each token's bytes, or None for one with a character outside the alphabet."""
    decoded = strings_of("bytes", group("bytes", packed_bytes(tokens)))
    return [data if data or not token else None for token, data in zip(tokens, decoded, strict=True)]
