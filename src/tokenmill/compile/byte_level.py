"""Turns tokens that are written in the byte-level alphabet back into bytes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tokenmill import _core
from tokenmill.compile.groups import group
from tokenmill.compile.tables import Tables, array, string_list, strings_of


def packed_bytes(tokens: Sequence[str]) -> Tables:
    """Each token's bytes, as a `byte_list`. They are empty for a token with a character outside the alphabet."""
    return _core.token_texts_by_id(string_list(tokens), array(np.arange(len(tokens)), np.uint32), "", True)


def from_alphabet(tokens: Sequence[str]) -> list[bytes | None]:
    """Each token's bytes, or None for one with a character outside the alphabet."""
    decoded = strings_of("bytes", group("bytes", packed_bytes(tokens)))
    return [data if data or not token else None for token, data in zip(tokens, decoded, strict=True)]
