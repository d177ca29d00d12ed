"""Parse a SentencePiece model file. Its tokens are called pieces, as in that file's fields."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from enum import IntEnum
from itertools import chain
from typing import Any

from tokenmill.load.checks import BadFile, Unsupported
from tokenmill.load.limits import MAX_SENTENCEPIECE_BYTES
from tokenmill.load.vocabulary import Merges, ScoredTokens, check_size, checked_scored_tokens, token_pairs


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


# The fields that bear on encoding: name, number, type and default.
_MESSAGES: dict[str, list[tuple[str, int, str, str | None]]] = {
    "Piece": [("piece", 1, "bytes", None), ("score", 2, "float", None), ("type", 3, "int32", "1")],
    "Trainer": [
        ("model_type", 3, "int32", "1"),
        ("treat_whitespace_as_suffix", 24, "bool", None),
        ("byte_fallback", 35, "bool", None),
        ("unk_id", 40, "int32", "0"),
        ("bos_id", 41, "int32", "1"),
        ("eos_id", 42, "int32", "2"),
        ("unk_surface", 44, "bytes", r" \342\201\207 "),
        ("unk_piece", 45, "bytes", "<unk>"),
        ("bos_piece", 46, "bytes", "<s>"),
        ("eos_piece", 47, "bytes", "</s>"),
    ],
    "Normalizer": [
        ("precompiled_charsmap", 2, "bytes", None),
        ("add_dummy_prefix", 3, "bool", "true"),
        ("remove_extra_whitespaces", 4, "bool", "true"),
        ("escape_whitespaces", 5, "bool", "true"),
    ],
    "Model": [
        ("pieces", 1, "Piece", None),
        ("trainer", 2, "Trainer", None),
        ("normalizer", 3, "Normalizer", None),
        ("denormalizer", 5, "Normalizer", None),
    ],
}
_UNIGRAM, _BPE, _CHARACTERS = 1, 2, 4


@dataclass(frozen=True)
class SentencePieceModel:
    pieces: ScoredTokens
    types: list[int]
    is_unigram: bool  # else BPE
    byte_fallback: bool
    unk_id: int  # from the trainer's settings, which is where transformers looks
    named_tokens: dict[str, str]  # such as {"bos_token": "<s>"}
    charsmap: bytes
    add_dummy_prefix: bool
    remove_extra_whitespaces: bool
    escape_whitespaces: bool
    whitespace_is_suffix: bool
    has_denormalizer: bool
    is_characters: bool = False  # a BPE with no merges
    unknown_text: str = ""  # what the unknown piece decodes to

    def of_type(self, *types: PieceType) -> ScoredTokens:
        return [piece for piece, kind in zip(self.pieces, self.types, strict=True) if kind in types]

    @property
    def unknown_piece(self) -> str:
        """sentencepiece goes by the piece's type, as `unk_id` can be stale in an edited model."""
        return (self.of_type(PieceType.UNKNOWN) or [self.pieces[self.unk_id]])[0][0]


def merges_by_score(pieces: ScoredTokens) -> Merges:
    """sentencepiece's BPE joins whichever neighbours make the piece with the best score."""
    ranked = [piece for piece, _ in sorted(pieces, key=lambda entry: -entry[1])]
    return list(chain.from_iterable(token_pairs(ranked, set(ranked))))


def tied_tokens(pieces: ScoredTokens) -> tuple[tuple[str, ...], ...]:
    """The groups of pieces that merges make and that share a score."""
    by_score: dict[float, list[str]] = {}
    for piece, score in pieces:
        if len(piece) > 1:
            by_score.setdefault(score, []).append(piece)
    return tuple(tuple(group) for group in by_score.values() if len(group) > 1)


def parse_model(data: bytes, with_characters: bool = False) -> SentencePieceModel:
    from google.protobuf.message import DecodeError

    if len(data) > MAX_SENTENCEPIECE_BYTES:
        raise BadFile(f"the SentencePiece model has {len(data):,} bytes; the limit is {MAX_SENTENCEPIECE_BYTES:,}")
    try:
        message = _model_class().FromString(data)
        check_size(message.pieces, "the model")
        pieces = [(piece.piece.decode(), piece.score) for piece in message.pieces]
        trainer, normalizer = message.trainer, message.normalizer
        named = {
            f"{kind}_token": getattr(trainer, f"{kind}_piece").decode()
            for kind in ("bos", "eos", "unk")
            if kind == "unk" or getattr(trainer, f"{kind}_id") >= 0
        }
    except (DecodeError, UnicodeDecodeError):
        raise BadFile("not a SentencePiece model, or one that is damaged or cut short") from None
    # The pieces come first, so a file that ends between two of them still parses. It then has no settings at all.
    if not pieces or not (message.HasField("trainer") or message.HasField("normalizer")):
        raise BadFile("the SentencePiece model lacks its pieces or its settings; it looks cut short")
    if trainer.model_type not in (_UNIGRAM, _BPE, *([_CHARACTERS] if with_characters else [])):
        raise Unsupported("SentencePiece's word and char models are not supported")
    types = [piece.type for piece in message.pieces]
    is_noted = 0 <= trainer.unk_id < len(pieces)
    if not is_noted and PieceType.UNKNOWN not in types:
        raise BadFile(f"unk_id is {trainer.unk_id}, but there are {len(pieces)} pieces")
    return SentencePieceModel(
        checked_scored_tokens(pieces, "pieces"),
        types,
        is_unigram=trainer.model_type == _UNIGRAM,
        byte_fallback=trainer.byte_fallback,
        unk_id=trainer.unk_id if is_noted else types.index(PieceType.UNKNOWN),
        named_tokens=named,
        charsmap=normalizer.precompiled_charsmap,
        add_dummy_prefix=normalizer.add_dummy_prefix,
        remove_extra_whitespaces=normalizer.remove_extra_whitespaces,
        escape_whitespaces=normalizer.escape_whitespaces,
        whitespace_is_suffix=trainer.treat_whitespace_as_suffix,
        has_denormalizer=bool(message.denormalizer.precompiled_charsmap),
        is_characters=trainer.model_type == _CHARACTERS,
        unknown_text=trainer.unk_surface.decode(errors="replace"),
    )


@functools.cache
def _model_class() -> Any:
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    file = descriptor_pb2.FileDescriptorProto(name="model.proto", syntax="proto2")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, number, kind, default in fields:
            field = message.field.add(name=name, number=number, default_value=default)
            field.label = field.LABEL_REPEATED if name == "pieces" else field.LABEL_OPTIONAL
            field.type = getattr(field, "TYPE_MESSAGE" if kind in _MESSAGES else f"TYPE_{kind.upper()}")
            if kind in _MESSAGES:
                field.type_name = f".{kind}"
    pool = descriptor_pool.DescriptorPool()  # a private one cannot clash with sentencepiece's own definitions
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Model"))
