"""Write a SentencePiece character map, the one normalizer that can map any character to any other."""

from __future__ import annotations

import struct
from collections.abc import Mapping

_BLOCK = 256
_IS_LEAF, _IS_VALUE, _OFFSET_SHIFT = 1 << 8, 1 << 31, 10


def build_charsmap(images: Mapping[int, str]) -> bytes:
    """`images` holds the text for each code point that changes.

    The map is a double-array trie of UTF-8, then the texts. A node's child for a byte is at the node's index XOR its
    offset XOR that byte. To keep it simple, each node with children gets a block of 256 units to itself.
    """
    texts, value_index, units = bytearray(), {}, [0] * _BLOCK
    for image in dict.fromkeys(images.values()):
        value_index[image] = len(units)
        units.append(_IS_VALUE | len(texts))
        texts += image.encode() + b"\0"
    units += [0] * (-len(units) % _BLOCK)

    blocks: dict[bytes, int] = {}  # by the bytes that lead to a node, where its children are
    for code, image in images.items():
        key, node = chr(code).encode(), 0
        for length, byte in enumerate(key):
            if (start := key[:length]) not in blocks:
                blocks[start] = len(units)
                units[node] |= (node ^ len(units)) << _OFFSET_SHIFT
                units += [0] * _BLOCK
            node = blocks[start] ^ byte
            units[node] |= byte
        units[node] |= _IS_LEAF | (node ^ value_index[image]) << _OFFSET_SHIFT
    return struct.pack(f"<{len(units) + 1}I", 4 * len(units), *units) + texts
