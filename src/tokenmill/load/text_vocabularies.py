"""Read vocab.json with merges.txt, vocab.txt, and tiktoken's rank files."""

from __future__ import annotations

import base64

from tokenmill.load.faults import Fault, blaming, checked_id, shown, wrong_type
from tokenmill.load.files import parse_object, read_lines, read_text
from tokenmill.load.vocabulary import Merges, check_merges, check_tokens, checked_ids, halves, merge_pairs
from tokenmill.spec.models import BPE

# Unicode's White_Space. Python's own strip would also take U+001C to U+001F, which can be tokens.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_PRINTED_AS_IS = frozenset((*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)))
# Byte-level vocabularies spell the other bytes with the characters from U+0100 on.
_STAND_INS = {byte: 0x100 + index for index, byte in enumerate(sorted(set(range(256)) - _PRINTED_AS_IS))}


def read_vocab_and_merges(vocab_path: str, merges_path: str) -> tuple[dict[str, int], Merges]:
    with blaming(vocab_path):
        vocab = checked_ids(parse_object(read_text(vocab_path), vocab_path), "the vocabulary")
        if not vocab:
            raise Fault("the vocabulary is empty")
    lines = read_lines(merges_path)
    kept = [index for index, line in enumerate(lines) if line and not line.startswith("#version")]

    def place(index: int) -> str:
        return f"line {kept[index] + 1}"

    with blaming(merges_path):
        if not lines:
            raise Fault("the file is empty")
        merges = merge_pairs([lines[index] for index in kept], place)
        check_merges(BPE(vocab, merges), place)
    return vocab, merges


def read_word_list(path: str) -> dict[str, int]:
    """vocab.txt. A line's number is its id, so a blank line counts, and of two equal lines the later wins."""
    tokens = [line.rstrip(_WHITESPACE) for line in read_lines(path)]
    with blaming(path):
        if not any(tokens):
            raise Fault("the file is empty")
        check_tokens(tokens, "the vocabulary")
    return {token: token_id for token_id, token in enumerate(tokens)}


def read_ranks(path: str) -> BPE:
    """A rank file as a byte-level model: any two tokens that spell a third merge, at that token's rank."""
    vocab: dict[str, int] = {}
    with blaming(path):
        for number, line in enumerate(read_lines(path), 1):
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
    merges = [
        pair
        for token in sorted(vocab, key=vocab.__getitem__)
        for pair in sorted(halves(token, vocab), key=lambda pair: vocab[pair[0]])
    ]
    return BPE(vocab, merges, ignore_merges=True)
