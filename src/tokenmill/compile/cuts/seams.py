"""Seams: places inside a word that no token spans, so that no BPE merge and no Unigram token crosses them.

Unigram's seams hold only while its sums are exact. WordPiece and WordLevel have none: they look at the whole word.
"""

from __future__ import annotations

import string

import numpy as np
from numpy.typing import NDArray

from tokenmill.compile.cuts.windows import Windows
from tokenmill.compile.models import fallback_ids, tokens_and_ids
from tokenmill.compile.tables import NO_ID, Tables, code_points, strings_of
from tokenmill.lazy import cached_property
from tokenmill.spec.byte_alphabet import LETTERS_OF_UTF8
from tokenmill.spec.models import BPE, Model, Unigram
from tokenmill.unicode.charset import EVERYTHING, CharSet
from tokenmill.unicode.partition import distinct

# In scripts below this, words are short and nearly every pair is spanned.
UNSPACED_SCRIPTS = ~CharSet((0, 0x0E00))
# Seams before these are worked out ahead of time, for the ASCII kernel. They give a model with no splitter its cuts.
_LIKELY_OPENERS = ("▁", " ", ".,", "\n")
# So are the seams between these and ASCII letters.
_MARKS = CharSet.of(string.punctuation + string.digits + "\t\n‘’“”–—")

_SEPARATOR = "\ud800"
_FIRST_FRAGMENT, _FIRST_LEAD_FRAGMENT = 0xDC80, 0xDCC0  # a stray byte decodes to a surrogate from here on
_HASH_FACTOR = 0x9E3779B1  # as in core/simd/kernel.h


class Seams:
    def __init__(self, model: Model | None, reads_bytes: bool, base: Tables) -> None:
        self._reads_bytes = reads_bytes
        self._known = _known_characters(model, reads_bytes)
        codes, unreachable = (
            _token_code_points(model, reads_bytes, base) if model is not None and self._known else (code_points(""), [])
        )
        inside = (codes[:-1] != ord(_SEPARATOR)) & (codes[1:] != ord(_SEPARATOR))
        pairs = distinct(codes[:-1][inside].astype(np.uint64) << np.uint64(21) | codes[1:][inside])
        self._lefts, self._rights = (pairs >> np.uint64(21)).astype(np.int64), pairs.astype(np.int64) & 0x1FFFFF
        self._whole_left, self._whole_right = _is_whole(self._lefts), _is_whole(self._rights)

        # ignore_merges looks a word up whole. One side of a seam must not match an entry that merging would miss.
        unreachable = [text for text in unreachable if text and _is_whole(code_points(text)).all()]
        # Nor is there a seam on the side where a token joins a character to a part of its neighbour.
        self._closing = self._known - CharSet.of(text[-1] for text in unreachable)
        self._closing -= CharSet.from_codes(self._lefts[self._whole_left & ~self._whole_right].tolist())
        self._opening = self._known - CharSet.of(text[0] for text in unreachable)
        self._opening -= CharSet.from_codes(self._rights[~self._whole_left & self._whole_right].tolist())

    def certain(self) -> Windows:
        """The seams that need no lookup."""
        if self._reads_bytes:
            return Windows.between([])
        pairs = [(self._unspanned_before(openers), CharSet.of(openers)) for openers in _LIKELY_OPENERS]
        letters = CharSet.of(string.ascii_letters)
        pairs.append((self._unspanned_before(string.ascii_letters) & _MARKS, letters))
        pairs.append((letters, self._unspanned_after(string.ascii_letters) & _MARKS))
        return Windows.between([(left & self._closing, right & self._opening) for left, right in pairs])

    def _unspanned_before(self, characters: str) -> CharSet:
        return ~CharSet.from_codes(self._lefts[np.isin(self._rights, code_points(characters))].tolist())

    def _unspanned_after(self, characters: str) -> CharSet:
        return ~CharSet.from_codes(self._rights[np.isin(self._lefts, code_points(characters))].tolist())

    @cached_property
    def possible(self) -> Windows | None:
        """The windows that are seams unless their pair is in `spanned_tables`."""
        closing, opening = self._closing & UNSPACED_SCRIPTS, self._opening & UNSPACED_SCRIPTS
        return Windows.between([(closing, opening)]) if closing and opening else None

    def spanned_tables(self) -> Tables:
        lowest = UNSPACED_SCRIPTS.bounds[0]
        chosen = self._whole_left & self._whole_right & (self._lefts >= lowest) & (self._rights >= lowest)
        pairs = (self._lefts[chosen] << 16 ^ self._rights[chosen]).astype(np.uint32)
        bits = max(5, (16 * len(pairs)).bit_length())
        whole = np.zeros(1 << bits, bool)
        whole[pairs * np.uint32(_HASH_FACTOR) >> np.uint32(32 - bits)] = True
        return {"whole": np.packbits(whole, bitorder="little").tobytes(), "fragments": self._fragments.tobytes()}

    def fragment_bits(self) -> NDArray[np.int64]:
        """For each character below U+10000, a bit for each first byte from 0xE0 that a token joins to its last byte."""
        return np.tile(self._fragments[:, 0xE0 % 64 : 0xF0 % 64] @ (1 << np.arange(16)), 0x10000 // 64)

    @cached_property
    def _fragments(self) -> NDArray[np.uint8]:
        """By the two bytes that meet, modulo 64: whether a token holds only a part of both characters."""
        meets = ~self._whole_left & (self._lefts < _FIRST_LEAD_FRAGMENT) & ~self._whole_right
        meets &= self._rights >= _FIRST_LEAD_FRAGMENT
        fragments = np.zeros((64, 64), np.uint8)
        fragments[self._lefts[meets] % 64, self._rights[meets] % 64] = 1
        return fragments


def _is_whole(codes: NDArray[np.integer]) -> NDArray[np.bool_]:
    return (codes < _FIRST_FRAGMENT) | (codes >= _FIRST_FRAGMENT + 0x80)


def _token_code_points(model: Model, reads_bytes: bool, base: Tables) -> tuple[NDArray[np.uint32], list[str]]:
    """The code points of the tokens, with a separator between them, and the entries that merging does not reach."""
    unreachable = strings_of("model.unreachable", base) if "model.unreachable.starts" in base else []
    names = [token.decode(errors="surrogateescape") for token in unreachable]
    if not reads_bytes:
        return code_points(_SEPARATOR.join(tokens_and_ids(model)[0])), names
    # Bytes have seams only between characters from U+0E00 on, so only tokens with a byte from 0xE0 on matter.
    data = np.frombuffer(base["model.token_texts.bytes"], np.uint8)
    starts = np.frombuffer(base["model.token_texts.starts"], np.uint32)
    matters = np.zeros(len(starts) - 1, bool)
    matters[np.searchsorted(starts, np.flatnonzero(data >= 0xE0), side="right") - 1] = True
    lengths = np.diff(starts)
    # The byte 0xFF is in no text, so it can stand between them.
    joined = np.insert(data[np.repeat(matters, lengths)], np.cumsum(lengths[matters], dtype=np.int64)[:-1], 0xFF)
    codes = code_points(joined.tobytes().decode(errors="surrogateescape"))
    return np.where(codes == 0xDCFF, np.uint32(ord(_SEPARATOR)), codes), names


def _known_characters(model: Model | None, reads_bytes: bool) -> CharSet:
    """The characters that may stand at a seam: their symbols are their own text, or merge with nothing."""
    if isinstance(model, Unigram):
        # Neighbouring unknowns fuse, and text that spells the unknown token is one of them.
        unknown = "" if model.unk_id is None else model.vocab[model.unk_id][0]
        tokens = (token for token_id, (token, _) in enumerate(model.vocab) if token_id not in model.unmatched_ids)
        return CharSet.of(token for token in tokens if len(token) == 1) - CharSet.of(unknown[:1] + unknown[-1:])
    if not isinstance(model, BPE) or model.continuing_subword_prefix or model.end_of_word_suffix:
        return CharSet()
    if reads_bytes:
        return EVERYTHING if model.vocab.keys() >= set(LETTERS_OF_UTF8) else CharSet()
    byte_ids = set(fallback_ids(model))
    if NO_ID not in byte_ids:
        byte_tokens = {token for token, token_id in model.vocab.items() if token_id in byte_ids}
        if not any(left in byte_tokens or right in byte_tokens for left, right in model.merges):
            return EVERYTHING
    elif model.unk_token is None:
        # An unknown character then vanishes, and moves the offsets of the whole rest of its word.
        return CharSet()
    return CharSet.of(token for token in model.vocab if len(token) == 1)
