"""Covers the safe windows with the few products of class sets that the kernel can test.

Leaving a safe window out only costs speed, so the choice is greedy and goes by a rough guess at what text is like.
"""

from __future__ import annotations

import functools
import string
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenmill.compile.cuts.seams import UNSPACED_SCRIPTS
from tokenmill.compile.cuts.windows import Windows, alike_by_place, at, firsts, is_edge
from tokenmill.compile.groups import group
from tokenmill.compile.tables import Tables, array, code_table
from tokenmill.unicode import tables as unicode
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.partition import Bools, Ints, Partition, distinct_rows

_PRODUCTS = 8
_ASCII_PRODUCTS = 16  # the same eight, and more that only ASCII text gets
_LEAST_GAIN = 1e-4  # the share of windows for which another product is worth looking for
_ASCII_CLASSES = 16
_GROWTH_ORDERS = ((0, 3, 1, 2), (0, 3, 2, 1), (3, 0, 1, 2), (3, 0, 2, 1), (1, 2, 0, 3), (2, 1, 3, 0))
_SEEDS = 4

# Each group's share of a typical text.
_SHARES = {
    string.ascii_lowercase: 0.36,
    string.ascii_uppercase: 0.04,
    string.digits: 0.03,
    " ": 0.17,
    "\n": 0.04,
    "\t": 0.01,
    ".,": 0.04,
    string.punctuation: 0.08,
    "éąłöивоеال": 0.05,
    "的一是不了人我在有他这中大来上のにはしันาก이다कर": 0.1,
    "，。、“”’—": 0.03,
    "\r\u093e\u0e31\u0e48😀": 0.01,
}
_EDGE_SHARE, _LEAST_SHARE = 0.01, 0.0005

Weights = NDArray[np.float64]
Product = tuple[int, ...]  # the classes that it takes in each of the four places, as bit masks


def cover_tables(always: Windows, at_seam: Windows | None, fragment_bits: Ints, *, spaces_are_tokens: bool) -> Tables:
    safe = _safe_together(always if spaces_are_tokens else _without_lone_spaces(always))
    ascii_bits = _cover(safe, _ASCII_PRODUCTS)
    layers = [(safe.classes, ascii_bits % (1 << _PRODUCTS))]
    if at_seam is not None:
        windows, [unspaced] = at_seam.also_at_edge().refined_by_sets(UNSPACED_SCRIPTS)
        # Both characters at such a cut are beyond ASCII, so the kernel need not know these products.
        windows = windows.restricted(at(1, unspaced) & at(2, unspaced)).simplified()
        layers.append((windows.classes, _cover(windows, _PRODUCTS)))
    if not any(bits.any() for _, bits in layers):
        return {}

    classes, labels = Partition.refine([classes for classes, _ in layers])
    labels = np.vstack([labels, [-1] * len(layers)])
    bits = sum(bits[labels[:, layer]] << _PRODUCTS * layer for layer, (_, bits) in enumerate(layers))
    assert isinstance(bits, np.ndarray)
    distinct, merged = distinct_rows(bits[:-1])
    if len(distinct) > 256:
        return cover_tables(always, None, fragment_bits, spaces_are_tokens=spaces_are_tokens)
    classes_merged = classes.relabel(merged)
    return {
        "bmp": array(classes_merged.at(np.arange(0x10000)) | fragment_bits << 16, np.uint32),
        **group("classes", code_table(classes_merged, np.uint8)),
        "memberships": array(distinct, np.uint16),
        "edge": array(bits[-1], np.uint16),
        "ascii": _ascii_masks(ascii_bits[safe.classes.at(range(128))]),
    }


def _without_lone_spaces(windows: Windows) -> Windows:
    """Gives up the cuts after a word's leading space and inside runs of white space: " a" is one piece, not two."""
    windows, [blank, space] = windows.refined_by_sets(CharSet.of(" "), unicode.char_set("white_space"))
    return windows.restricted(~(at(1, blank) & ~at(2, space) | at(1, space) & at(2, space) & at(3, space)))


def _safe_together(windows: Windows) -> Windows:
    """In the window a b|c d, a may be cut off too. Where that can happen, the window must be safe without its a."""
    windows, [unspaced] = windows.refined_by_sets(UNSPACED_SCRIPTS)
    may_be_seam = at(0, unspaced) & at(1, unspaced)
    return windows.also_at_edge(at(0, np.asarray(windows.safe.any(axis=0))) | may_be_seam).simplified()


def _shares(classes: Partition, size: int) -> Weights:
    shares = np.full(size, _LEAST_SHARE)
    for characters, share in _SHARES.items():
        np.add.at(shares, classes.at([ord(character) for character in characters]), share / len(characters))
    return shares


def _cover(windows: Windows, count: int) -> NDArray[np.int64]:
    """[class, place]: the products that take the class in that place, one bit each."""
    inner = ~is_edge(windows.size)
    safe = windows.safe & (at(1, inner) & at(2, inner))
    shares = _shares(windows.classes, windows.size)
    shares[-1] = _EDGE_SHARE
    # In the outer places most classes are alike, and count as one.
    alike = alike_by_place(safe)
    alike[1] = alike[2] = np.arange(windows.size)
    for place in (0, 3):
        safe = safe.take(firsts(alike[place]), place)
    by_place = [np.bincount(labels, shares).astype(np.float64) for labels in alike]
    uncovered = functools.reduce(np.multiply.outer, by_place) * safe
    grower = _Grower(safe)
    bits = np.zeros((windows.size, 4), np.int64)
    for bit in range(count):
        if bit == _PRODUCTS:
            ascii_classes = windows.classes.at(range(128))
            for place, labels in enumerate(alike):
                uncovered *= at(place, np.isin(np.arange(safe.shape[place]), labels[ascii_classes]))
        by_pair = uncovered.sum(axis=(0, 3))
        pairs = [divmod(int(pair), windows.size) for pair in np.argsort(-by_pair, axis=None, kind="stable")[:_SEEDS]]
        seeds = [_heaviest(uncovered, b, c) for b, c in pairs if by_pair[b, c] > (bit >= _PRODUCTS) * _LEAST_GAIN]
        if not seeds:
            break
        candidates = dict.fromkeys(grower.grow(seed, order) for seed in seeds for order in _GROWTH_ORDERS)
        best = max(candidates, key=lambda product: _within(uncovered, product).sum())
        uncovered[np.ix_(*map(_members, best))] = 0
        bits |= (np.array(best) >> np.array(alike).T & 1) << bit
    return bits


def _heaviest(uncovered: Weights, b: int, c: int) -> Product:
    a, d = divmod(int(uncovered[:, b, c].argmax()), uncovered.shape[3])
    return 1 << a, 1 << b, 1 << c, 1 << d


class _Grower:
    """Grows products within the safe windows. Different seeds and orders share most of their steps."""

    def __init__(self, safe: Bools) -> None:
        # For each place, by the classes in the other three: the mask of those that are safe there.
        self._masks = [np.moveaxis(safe, place, -1) @ (1 << np.arange(size)) for place, size in enumerate(safe.shape)]
        self._widest = functools.cache(self._widest_uncached)

    def grow(self, product: Product, order: tuple[int, ...]) -> Product:
        """From one window, take in every class that keeps the product safe, one place after another."""
        for place in order:
            before, behind = product[:place], product[place + 1 :]
            product = (*before, self._widest(place, before + behind), *behind)
        return product

    def _widest_uncached(self, place: int, others: Product) -> int:
        return int(np.bitwise_and.reduce(_within(self._masks[place], others), axis=None))


@functools.lru_cache(maxsize=1024)
def _members(mask: int) -> Ints:
    return np.array([member for member in range(mask.bit_length()) if mask >> member & 1])


def _within(windows: NDArray[Any], product: Product) -> NDArray[Any]:
    """The narrowest place goes first, which leaves the least to copy."""
    for _, place in sorted((mask.bit_count() / windows.shape[place], place) for place, mask in enumerate(product)):
        windows = windows.take(_members(product[place]), place)
    return windows


def _ascii_masks(bits: NDArray[np.int64]) -> bytes:
    """The CutMasks of core/simd/kernel.h. Classes past the sixteenth share one that has only their common bits."""
    distinct, class_of = distinct_rows(bits)
    shares = _shares(Partition.of_values(dict(enumerate(class_of.tolist())), len(distinct)), len(distinct) + 1)
    class_of = np.minimum(np.argsort(np.argsort(-shares[:-1])), _ASCII_CLASSES - 1)[class_of]
    by_class = np.full((_ASCII_CLASSES, 4), 0xFFFF)
    np.bitwise_and.at(by_class, class_of, bits)
    return array(class_of, np.uint8) + array([by_class.T & 0xFF, by_class.T >> 8], np.uint8)
