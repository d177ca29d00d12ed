"""Read tiktoken's rank files."""

from __future__ import annotations

import base64
import os

from tokenmill.load.faults import Fault, blaming, checked_id, shown, wrong_type
from tokenmill.load.files import read_text, split_lines
from tokenmill.load.recipes.byte_level import cased_word_pattern, word_pattern
from tokenmill.load.vocabulary import check_size, checked_ids, halves
from tokenmill.spec.models import BPE

_PRINTED_AS_IS = frozenset((*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)))
# Byte-level vocabularies spell the other bytes with the characters from U+0100 on.
_STAND_INS = {byte: 0x100 + index for index, byte in enumerate(sorted(set(range(256)) - _PRINTED_AS_IS))}

_THREE_DIGITS = r"\p{N}{1,3}"
_GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_PATTERN_BY_ENCODING = {
    "r50k_base": _GPT2_WORDS,
    "p50k_base": _GPT2_WORDS,
    "cl100k_base": r"\s+\z|" + word_pattern(digits=_THREE_DIGITS),
    "o200k_base": cased_word_pattern(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?", _THREE_DIGITS),
}


def default_pattern(path: str) -> str:
    """A rank file does not say how to split. OpenAI's are known by name; others get what transformers gives them."""
    encoding = os.path.basename(path).removesuffix(".tiktoken")
    return _PATTERN_BY_ENCODING.get(encoding, word_pattern(digits=_THREE_DIGITS))


def read_ranks(path: str) -> BPE:
    """A rank file as a byte-level model: any two tokens that spell a third merge, at that token's rank."""
    with blaming(path):
        vocab = _parse_ranks(split_lines(read_text(path)))
        merges = []
        for pairs in halves(sorted(vocab, key=vocab.__getitem__), vocab):
            merges += sorted(pairs, key=lambda pair: vocab[pair[0]])
    return BPE(vocab, merges, ignore_merges=True)


def _parse_ranks(lines: list[str]) -> dict[str, int]:
    check_size(lines, "the file")
    vocab: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            encoded, digits = line.split()
            token, rank = base64.b64decode(encoded, validate=True).decode("latin-1"), int(digits)
        except ValueError:
            raise wrong_type(f"line {number}", "a token in base64 and its rank", line) from None
        if vocab.setdefault(token.translate(_STAND_INS), checked_id(rank, f"the rank on line {number}")) != rank:
            raise Fault(f"line {number} gives a second rank to {shown(encoded)}")
    if not checked_ids(vocab, "the file"):
        raise Fault("the file is empty")
    return vocab
