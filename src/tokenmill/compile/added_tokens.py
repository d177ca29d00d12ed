"""The tables that find added tokens: one pass on the raw text, and one on the normalized text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from tokenmill import _core
from tokenmill.added import AddedEntry
from tokenmill.compile.groups import group
from tokenmill.compile.tables import ID_LIMIT, Tables, array, byte_list, scalars
from tokenmill.errors import UnsupportedError

MAX_TOKEN_BYTES = 65_535
_FILTER_BITS = 8


def compile_passes(entries: Sequence[AddedEntry], added_texts: Mapping[int, str]) -> Tables:
    raw = {entry: entry.content for entry in entries if not entry.normalized}
    normalized = normalized_texts(entries, added_texts)
    return group("raw_tokens", _compile_pass(raw)) | group("normalized_tokens", _compile_pass(normalized))


def normalized_texts(entries: Sequence[AddedEntry], added_texts: Mapping[int, str]) -> dict[AddedEntry, str]:
    return {entry: added_texts[entry.id] for entry in entries if entry.normalized and added_texts[entry.id]}


def _compile_pass(texts: Mapping[AddedEntry, str]) -> Tables:
    """`texts` holds what the pass searches for: each entry's content, normalized if the pass is."""
    # Of two entries with one text the trie keeps the later, which is to be the lower id.
    entries = sorted(texts, reverse=True)
    keys = [texts[entry].encode() for entry in entries]
    longest = max(map(len, keys), default=0)
    if longest > MAX_TOKEN_BYTES or (entries and entries[0].id >= ID_LIMIT):
        raise UnsupportedError(
            f"an added token may have at most {MAX_TOKEN_BYTES:,} bytes and an id below {ID_LIMIT:,}"
        )
    rules = [(e.id, e.single_word | e.lstrip << 1 | e.rstrip << 2 | e.special << 3) for e in entries]
    return {
        "rules": array(rules, np.uint32),
        "trie": _core.build_trie(byte_list(keys), array(range(len(keys)), np.uint32)),
        "filter": _pair_filter({key[:2] for key in keys if key}),
        **scalars(longest=longest),
    }


def _pair_filter(prefixes: set[bytes]) -> bytes:
    """The PairFilter of core/simd/kernel.h. Tokens share a bit only where they have more than eight first bytes."""
    low, high = nibbles = np.zeros((2, 2, 16), np.uint8)
    first_bytes = sorted({prefix[0] for prefix in prefixes})
    for prefix in prefixes:
        bit = 1 << first_bytes.index(prefix[0]) * _FILTER_BITS // len(first_bytes)
        for place, byte in enumerate(prefix):
            low[place, byte % 16] |= bit
            high[place, byte // 16] |= bit
        if len(prefix) == 1:
            nibbles[:, 1] |= bit
    return nibbles.tobytes()
