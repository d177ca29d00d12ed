"""The decoders in Python, and the table of each token's bytes that replaces them where tokens decode one by one."""

from __future__ import annotations

import codecs
import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import groupby, takewhile
from typing import Literal, cast

import numpy as np
from numpy.typing import NDArray

from tokenmill import _core
from tokenmill.compile import byte_level
from tokenmill.compile.groups import group
from tokenmill.compile.lowering import lower_normalizers
from tokenmill.compile.models import tokens_and_ids
from tokenmill.compile.tables import Tables, byte_list, numbered, packed_list, scalars, string_list
from tokenmill.spec import Spec, decoders as d
from tokenmill.spec.byte_alphabet import ALPHABET, LETTERS_OF_UTF8, to_alphabet
from tokenmill.spec.models import BPE, Model, ids_by_token
from tokenmill.spec.patterns import Pattern

Position = Literal["first", "middle", "last", "only"]
_TokenWise = d.Replace | d.Strip | d.Metaspace | d.WordPiece | d.BPEDecoder

# As in core/run/decoder.h.
_ABSENT, _SPECIAL, _FALLBACK_BYTE = 1, 2, 4
_SPARE_BYTES = bytes(16)

_BYTES = {ord(letter): byte for byte, letter in enumerate(ALPHABET)}
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f+][0-9A-Fa-f])>")
_CLEANUPS = (
    *((" .", "."), (" ?", "?"), (" !", "!"), (" ,", ","), (" ' ", "'"), (" n't", "n't"), (" 'm", "'m")),
    *((" do not", " don't"), (" 's", "'s"), (" 've", "'ve"), (" 're", "'re")),
)
_NEEDS_CLEANUP = re.compile("|".join(re.escape(spaced) for spaced, _ in _CLEANUPS))


class Verbatim(str):
    """An added token's text, which no decoder may rewrite."""


def texts_for_decoders(spec: Spec, normalized: Mapping[int, str]) -> dict[int, str]:
    """What to decode in place of each added token, so that it comes back as its own text.

    `normalized` holds the texts that the tokens are searched by.
    """
    decoders, vocab = spec.decoders, ids_by_token(spec.model)
    is_byte_level = any(isinstance(step, d.ByteLevel) for step in decoders or ())
    texts = {}
    for entry in spec.added_tokens:
        content, searched = entry.content, normalized[entry.id]
        # A token that is searched for as "▁word" has taken the space before it, and gives that back.
        lead = searched[:1] if searched[:1] in ("▁", " ") and content[:1] not in ("▁", " ") else ""
        texts[entry.id] = lead + content
        if content in decode_tokens(decoders, ["a", lead + content, "a"]):
            continue
        if is_byte_level:  # "é" means the byte 0xE9 only in a token that the model itself can produce.
            is_rewritten = content not in vocab or not _is_made(spec.model, content)
        else:  # ▁ means a space in the model's own tokens, and in those that spaces are normalized to.
            is_rewritten = content not in vocab and not (entry.normalized and _marks_spaces(spec))
        if is_rewritten:
            texts[entry.id] = Verbatim(" " * len(lead) + content)
    return texts


def _is_made(model: Model, token: str) -> bool:
    if not isinstance(model, BPE):
        return True
    if len(token) == 1:
        return token in LETTERS_OF_UTF8
    return not {(token[:at], token[at:]) for at in range(1, len(token))}.isdisjoint(model.merges)


def _marks_spaces(spec: Spec) -> bool:
    return d.Replace(Pattern(" "), "▁") in spec.normalizers


def decode_tokens(decoders: Sequence[d.Decoder] | None, tokens: Sequence[str], errors: str = "replace") -> str:
    """Runs each decoder on the list of tokens, as tokenizers does."""
    if decoders is None:
        return " ".join(tokens)
    for decoder in decoders:
        tokens = _apply(decoder, tokens, errors)
    return "".join(tokens)


def for_joined_text(decoders: Sequence[d.Decoder]) -> Callable[[str, str], str]:
    """`decode_tokens` for one token, as a function of that token and `errors`."""
    match decoders:
        case [d.Strip(content, 1, 0)]:  # the usual end of a SentencePiece BPE's chain
            return lambda text, _: text.removeprefix(content)
    return lambda text, errors: decode_tokens(decoders, [text], errors)


def tokens_by_id(model: Model, added: Mapping[int, str]) -> tuple[list[str], NDArray[np.int64]]:
    """The model's tokens and the added ones in order of id, and those ids."""
    tokens, ids = tokens_and_ids(model)
    all_tokens, all_ids = np.array([*added.values(), *tokens], object), np.array([*added, *ids], np.int64)
    distinct_ids, firsts = np.unique(all_ids, return_index=True)
    return all_tokens[firsts].tolist(), distinct_ids


def compile_decoder(
    decoders: Sequence[d.Decoder] | None, tokens: list[str], ids: NDArray[np.int64], special_ids: Collection[int]
) -> tuple[Tables, int | None]:
    """Returns the tables, and how many decoders at the chain's end are left to run, on one joined token.

    That number is None where the tables cannot stand for the chain. They then still give each token's usual bytes.
    `ids` must rise.
    """
    flags = np.isin(ids, list(special_ids)) * np.uint8(_SPECIAL)
    if decoders is None:
        spaced = string_list([" " + token for token in tokens])
        return _tables({"first": string_list(tokens), "middle": spaced}, flags, ids), 0

    token_wise = cast(list[_TokenWise], list(takewhile(lambda step: isinstance(step, _TokenWise), decoders)))
    rest = decoders[len(token_wise) :]
    positions: list[Position] = ["middle"]
    if any(isinstance(step, d.Metaspace | d.WordPiece) for step in token_wise):
        positions.append("first")
    if any(isinstance(step, d.BPEDecoder) for step in token_wise):
        positions.append("last")
    forms = dict.fromkeys(positions, tokens)
    for step in token_wise:
        forms = {position: _rewrite(step, form, position) for position, form in forms.items()}

    is_exact = len(positions) < 3
    pack = _byte_level_list if rest and isinstance(rest[0], d.ByteLevel) else string_list
    encoded: dict[str, Tables] = {name: pack(form) for name, form in forms.items()}
    if rest and isinstance(rest[0], d.ByteFallback):
        middle = list(map(str.encode, forms["middle"]))
        for index, token in enumerate(forms["middle"]):
            if len(token) == 6 and (byte := _fallback_byte(token)) is not None:
                middle[index] = bytes([byte])
                flags[index] |= _FALLBACK_BYTE
        encoded["middle"] = byte_list(middle)
        is_exact, rest = len(positions) == 1, rest[1:]
        is_exact &= not rest or isinstance(rest[0], d.Fuse)
    elif rest:
        is_exact &= isinstance(rest[0], d.Fuse | d.ByteLevel)
    return _tables(encoded, flags, ids), len(rest[1:]) if is_exact else None


def _tables(forms: dict[str, Tables], flags: NDArray[np.uint8], ids: NDArray[np.int64]) -> Tables:
    """The core looks entries up by id, and the ids may have gaps."""
    flags_by_id = np.full(ids.max(initial=-1) + 1, _ABSENT, np.uint8)
    flags_by_id[ids] = flags
    tables = {"flags": flags_by_id.tobytes(), **scalars(has_fallback_bytes=bool((flags & _FALLBACK_BYTE).any()))}
    for name, form in forms.items():
        lengths = np.zeros(len(flags_by_id), np.int64)
        lengths[ids] = _lengths(form)
        spare = [_SPARE_BYTES] if name == "middle" else []
        tables |= group(name, packed_list(b"".join([form["bytes"], *spare]), np.append(lengths, list(map(len, spare)))))
    return tables


def _lengths(strings: Tables) -> NDArray[np.uint32]:
    starts = np.frombuffer(strings["starts"], np.uint32)
    return starts[1:] - starts[:-1]


def _byte_level_list(tokens: Sequence[str]) -> Tables:
    """What the ByteLevel decoder makes of each token. One that is not in its alphabet stands for its own UTF-8."""
    decoded = byte_level.packed_bytes(tokens)
    literal = set(np.flatnonzero(_lengths(decoded) == 0).tolist())
    if Verbatim in set(map(type, tokens)):
        literal.update(index for index, token in enumerate(tokens) if type(token) is Verbatim)
    if not literal:
        return decoded
    in_alphabet = list(tokens)
    for index in literal:
        in_alphabet[index] = to_alphabet(tokens[index].encode())
    return byte_level.packed_bytes(in_alphabet)


def _byte_level_bytes(token: str) -> bytes:
    """As `_byte_level_list`, for one token."""
    try:
        return token.encode() if type(token) is Verbatim else codecs.charmap_encode(token, "strict", _BYTES)[0]
    except UnicodeEncodeError:
        return token.encode()


def _fallback_byte(token: str) -> int | None:
    return int(found[1], 16) if (found := _BYTE_TOKEN.fullmatch(token)) and type(token) is not Verbatim else None


def _apply(decoder: d.Decoder, tokens: Sequence[str], errors: str) -> list[str]:
    match decoder:
        case d.Fuse():
            return ["".join(tokens)]
        case d.ByteLevel():
            return [b"".join(map(_byte_level_bytes, tokens)).decode(errors=errors)]
        case d.ByteFallback():
            runs = groupby(tokens, key=lambda token: _fallback_byte(token) is not None)
            return [token for are_bytes, run in runs for token in (_join_bytes(list(run)) if are_bytes else run)]
        case d.CTC(pad, delimiter, cleanup):
            once = [token for token, _ in groupby(tokens)]
            kept = [token.replace(pad, "") for token in once]
            kept = [_clean_up(token).replace(delimiter, " ") if cleanup else token for token in kept]
            return list(filter(None, _keeping_verbatim(once, kept)))
    if len(tokens) <= 1:
        return _rewrite(decoder, tokens, "only")
    first, middle, last = tokens[:1], tokens[1:-1], tokens[-1:]
    return _rewrite(decoder, first, "first") + _rewrite(decoder, middle, "middle") + _rewrite(decoder, last, "last")


def _join_bytes(run: list[str]) -> list[str]:
    try:
        return [bytes(_fallback_byte(token) or 0 for token in run).decode()]
    except UnicodeDecodeError:
        return ["\ufffd"] * len(run)


def _rewrite(decoder: _TokenWise, tokens: Sequence[str], position: Position) -> list[str]:
    """What each token becomes at that position of a text."""
    is_spaced = isinstance(decoder, d.WordPiece) and position in ("middle", "last")
    return _keeping_verbatim(tokens, _rewrite_plain(decoder, tokens, position), " " if is_spaced else "")


def _keeping_verbatim(tokens: Sequence[str], rewritten: list[str], space: str = "") -> list[str]:
    if Verbatim not in set(map(type, tokens)):
        return rewritten
    return [Verbatim(space + old) if type(old) is Verbatim else new for old, new in zip(tokens, rewritten, strict=True)]


def _rewrite_plain(decoder: _TokenWise, tokens: Sequence[str], position: Position) -> list[str]:
    is_first, is_last = position in ("first", "only"), position in ("last", "only")
    match decoder:
        case d.Replace(pattern, content) if pattern.text and not pattern.is_regex:
            return [token.replace(pattern.text, content) for token in tokens]
        case d.Replace():
            return list(map(_replacer(decoder), tokens))
        case d.Strip():
            return [_strip(token, decoder) for token in tokens]
        case d.Metaspace(replacement, scheme):
            space = "" if is_first and scheme != "never" else " "
            return [token.replace(replacement, space) for token in tokens]
        case d.BPEDecoder(suffix):
            return [token.replace(suffix, "" if is_last else " ") for token in tokens]
        case d.WordPiece(prefix, cleanup):
            if not is_first:
                tokens = [token[len(prefix) :] if token.startswith(prefix) else " " + token for token in tokens]
            return list(map(_clean_up, tokens) if cleanup else tokens)


@functools.lru_cache(maxsize=16)
def _replacer(decoder: d.Replace) -> Callable[[str], str]:
    return _core.Rewriter(numbered([stage.tables() for stage in lower_normalizers((decoder,))])).apply


def _strip(token: str, decoder: d.Strip) -> str:
    head, tail = token[: decoder.start], token[max(len(token) - decoder.stop, 0) :]
    leading, trailing = len(head) - len(head.lstrip(decoder.content)), len(tail) - len(tail.rstrip(decoder.content))
    return token[leading : len(token) - trailing]


def _clean_up(token: str) -> str:
    if not _NEEDS_CLEANUP.search(token):
        return token
    for spaced, cleaned in _CLEANUPS:
        token = token.replace(spaced, cleaned)
    return token
