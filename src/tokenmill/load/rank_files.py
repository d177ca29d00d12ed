"""Read tiktoken's rank files."""

from __future__ import annotations

import base64
import os

from tokenmill.load.config import EXTRA, Config
from tokenmill.load.faults import MAX_NUMBERED_TOKENS, Fault, blaming, checked_id, checked_text, shown, wrong_type
from tokenmill.load.files import read_text, split_lines
from tokenmill.load.recipes.byte_level import cased_word_pattern, word_pattern
from tokenmill.load.tokenizer_json import numbered
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import check_size, checked_ids, halves
from tokenmill.spec import Spec, post_processors
from tokenmill.spec.models import BPE
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Split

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


def spec_from_ranks(path: str, config: Config) -> Spec:
    """The pipeline of a rank file, whose pattern and special tokens come from the config."""
    model, options, added = read_ranks(path), config.options, config.added
    with blaming(config.path):
        pattern = checked_text(options.get("split_pattern", default_pattern(path)), "split_pattern")
        stated_ids = range(len(model.vocab), max(added, default=0) + 1)
        if len(stated_ids) > MAX_NUMBERED_TOKENS:
            raise Fault(f"the added token {stated_ids[-1]} leaves more than {MAX_NUMBERED_TOKENS:,} ids to fill")
    texts = [str(added.get(token_id, f"<|reserved_token_{token_id}|>")) for token_id in stated_ids]
    texts += map(str, options.get(EXTRA) or ())
    return Spec(
        model,
        numbered(tuple(Token(text, special=True).entry() for text in texts), model),
        pre_tokenizers=(Split(Pattern(pattern, is_regex=True)), ByteLevel(False, use_regex=False)),
        post_processors=(post_processors.ByteLevel(trim_offsets=False),),
        decoders=(ByteLevel(),),
    )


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
