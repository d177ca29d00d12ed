"""Compiles tiktoken's ranks to the engine's tables. A load from the compiled cache does not import this."""

from __future__ import annotations

from array import array
from collections.abc import Mapping

import numpy as np

from tokenmill.compat.tiktoken.pattern import to_oniguruma
from tokenmill.compile.decoders import compile_decoder
from tokenmill.compile.groups import group
from tokenmill.compile.tables import Tables
from tokenmill.engine import Engine
from tokenmill.errors import UnsupportedError
from tokenmill.load.checks import in_file
from tokenmill.load.formats.rank_file import model_of_ranks
from tokenmill.load.limits import MAX_ID
from tokenmill.regex.parser import parse
from tokenmill.regex.rewrites import can_be_empty
from tokenmill.spec import Spec
from tokenmill.spec.byte_alphabet import to_alphabet
from tokenmill.spec.models import BPE
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Split

_BYTES = [bytes([byte]) for byte in range(256)]
_NO_RANK = 0xFFFFFFFF


def compile_encoding(ranks: Mapping[bytes, int], special_tokens: Mapping[str, int], pattern: str) -> Tables:
    """An engine for ordinary text, and in the group "bytes" a decoder that knows the special tokens too.

    The engine takes only small ids, and needs one for every byte. Where the ranks are otherwise, the tokens are
    numbered anew in the same order, and the table "real_ids" leads back. Bytes with no rank are numbered past its end.
    """
    if not isinstance(pattern, str) or not all(isinstance(token, bytes) for token in ranks):
        raise TypeError("pat_str must be a str, and the keys of mergeable_ranks must be bytes")
    split = Split(Pattern(to_oniguruma(pattern), is_regex=True), "Removed", invert=True)
    if b"" in ranks and can_be_empty(parse(split.pattern.text)):
        raise UnsupportedError("mergeable_ranks has an empty token, which pat_str can match")
    # An array raises TypeError and OverflowError as tiktoken does.
    tokens = dict(zip(array("I", ranks.values()), ranks, strict=True))
    if len(tokens) < len(ranks):
        raise ValueError("mergeable_ranks gives one rank to several tokens")
    if _NO_RANK in tokens:
        raise UnsupportedError(f"a rank must be below {_NO_RANK:,}")
    # Of several special tokens with one id, the first is decoded.
    names = dict(reversed([*zip(array("I", special_tokens.values()), map(str.encode, special_tokens), strict=True)]))
    ids = sorted(tokens.keys() | names.keys())
    missing = [byte for byte in _BYTES if byte not in ranks]

    tables: Tables = {}
    if missing or ids[-1] > MAX_ID:
        tables["real_ids"] = array("I", ids).tobytes()
    numbers = dict(zip(ids, range(len(ids)) if tables else ids, strict=True))
    vocabulary = {token: numbers[rank] for rank, token in tokens.items()}
    with in_file("mergeable_ranks"):
        model = model_of_ranks(vocabulary | {byte: number for number, byte in enumerate(missing, len(ids))})
    spec = Spec(model, pre_tokenizers=(split, ByteLevel(False, use_regex=False)), decoders=())

    texts = list(map(to_alphabet, map((names | tokens).__getitem__, ids)))
    special_numbers = [numbers[token_id] for token_id in names if token_id not in tokens]
    decoder, _ = compile_decoder((ByteLevel(),), texts, np.array([*numbers.values()]), special_numbers)
    return tables | Engine.from_spec(spec).to_tables() | group("bytes", decoder)


def compile_merging(engine: Engine) -> Tables:
    """An engine that only merges: it takes bytes in the byte-level alphabet, and neither splits nor looks them up."""
    model = engine.spec.model
    assert isinstance(model, BPE)
    return Engine.from_spec(Spec(BPE(model.vocab, model.merges), decoders=())).to_tables()
