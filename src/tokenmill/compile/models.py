"""The tables of the vocabulary and of the four models."""

from __future__ import annotations

from itertools import chain

import numpy as np
from numpy.typing import NDArray

from tokenmill import _core
from tokenmill.compile.groups import group, ungroup
from tokenmill.compile.tables import NO_ID, Tables, array, code_points, code_table, scalars, selected, string_list
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.spec.byte_alphabet import ALPHABET, LETTERS_OF_UTF8
from tokenmill.spec.models import BPE, Lookup, Model, Unigram, WordLevel, WordPiece, ids_by_token
from tokenmill.spec.packed_merges import PackedMerges
from tokenmill.unicode.partition import Partition

# What the slots of core/model/merge_table.h and core/base/trie.h hold, less their sentinels.
MAX_ID = (1 << 21) - 2
MAX_MERGES = (1 << 22) - 2
MAX_SAMPLING_CANDIDATES = 1024
_UNKNOWN_PENALTY = 10.0
_UNITS = ("words", "bytes", "characters")  # as in core/model/lookup.h


def tokens_and_ids(model: Model) -> tuple[list[str], list[int]]:
    if isinstance(model, Unigram):
        return [token for token, _ in model.vocab], list(range(len(model.vocab)))
    return list(model.vocab), list(model.vocab.values())


def compile_model(
    model: Model, without: frozenset[str], *, reads_bytes: bool = False, corrects_offsets: bool = False
) -> Tables:
    tokens, ids = tokens_and_ids(model)
    largest = max(ids, default=-1)
    if largest > MAX_ID or min(ids, default=0) < 0:
        raise UnsupportedError(f"the ids of a vocabulary must lie between 0 and {MAX_ID:,}")
    keys, values = string_list(tokens), array(ids, np.uint32)
    index_by_id = np.full(largest + 1, NO_ID, np.uint32)
    index_by_id[np.frombuffer(values, np.uint32)] = np.arange(len(ids))
    lexicon = keys | {"slots": _core.build_lexicon(keys, values)}

    tables = scalars(kind=type(model).__name__, corrects_offsets=corrects_offsets)
    match model:
        case BPE():
            tables = compile_merges(tables | _bpe(model, lexicon, values, reads_bytes, without))
        case Unigram():
            tables |= _unigram(model, keys)
        case WordPiece():
            tables["trie"] = _core.build_trie(keys, values)
            tables |= scalars(prefix=model.continuing_subword_prefix, unknown=model.vocab.get(model.unk_token))
            tables |= scalars(max_chars=min(model.max_input_chars_per_word, 1 << 62))
        case Lookup():
            tables |= group("words", lexicon) | _lookup(model, without, corrects_offsets)
        case WordLevel():
            tables |= group("words", lexicon) | scalars(unknown=model.vocab.get(model.unk_token))
    return group("model", tables) | group("vocabulary", lexicon | {"index_by_id": index_by_id.tobytes()})


def lexicon_of(ids: dict[str, int]) -> Tables:
    keys = string_list(ids)
    return keys | {"slots": _core.build_lexicon(keys, array(list(ids.values()), np.uint32))}


def _lookup(model: Lookup, without: frozenset[str], corrects_offsets: bool) -> Tables:
    """But for the tables that depend on the added tokens or the normalizers."""
    tables = group("undivided", lexicon_of(dict.fromkeys(model.undivided, 0)))
    tables |= scalars(suffix=model.continuing_suffix, blank=model.blank_id, fuses_unknown=model.fuse_unk)
    tables |= scalars(unit=_UNITS.index(model.divider) if isinstance(model.divider, str) else 0)
    if isinstance(model.divider, str):
        return tables | {"byte_ids": b""}
    unknown = model.vocab.get(model.unk_token, NO_ID)
    own = {each: model.vocab.get(f"<0x{byte:02X}>", unknown) for byte, each in enumerate(fallback_ids(model.divider))}
    own.pop(NO_ID, None)
    tables["byte_ids"] = array([own.get(each, NO_ID) for each in range(max(own, default=-1) + 1)], np.uint32)
    divider = compile_model(model.divider, without, corrects_offsets=corrects_offsets)
    return tables | group("divider", ungroup("model", divider))


def is_random(model: Model) -> bool:
    return bool(model.dropout) if isinstance(model, BPE) else isinstance(model, Unigram) and _candidates(model) != 1


def seed_of(model: Model) -> int | None:
    if isinstance(model, Unigram):
        return model.sampling.seed if model.sampling else None
    return model.seed if isinstance(model, BPE) else None


def fallback_ids(model: BPE | Unigram) -> list[int]:
    """For each byte, the id of its fallback token, or NO_ID."""
    vocab = ids_by_token(model) if model.byte_fallback else {}
    return [vocab.get(f"<0x{byte:02X}>", NO_ID) for byte in range(256)]


def _candidates(model: Unigram) -> int:
    return min(model.sampling.nbest_size, MAX_SAMPLING_CANDIDATES) or 1 if model.sampling else 1


def _unigram(model: Unigram, keys: Tables) -> Tables:
    if model.unk_id is not None and not 0 <= model.unk_id < len(model.vocab):
        raise LoadError(f"the unknown token's id {model.unk_id} is not in the vocabulary")
    scores = np.array([score for _, score in model.vocab], np.float64)
    ids = np.arange(len(scores), dtype=np.uint32)
    ids[list(model.unmatched_ids)] = NO_ID
    alphabet = _alphabet(bytes(keys["bytes"]).decode())
    return {
        "scores": scores.tobytes(),
        "trie": _core.build_trie(keys | alphabet, ids.tobytes()),
        **alphabet,
        "byte_tokens": array(fallback_ids(model), np.uint32),
        **scalars(
            unknown=model.unk_id, unknown_score=float(scores[ids != NO_ID].min(initial=np.inf)) - _UNKNOWN_PENALTY
        ),
        **scalars(candidates=_candidates(model), alpha=float(model.sampling.alpha) if model.sampling else 0.0),
        **scalars(single_precision=model.single_precision),
    }


def _alphabet(text: str) -> Tables:
    """Numbers the characters from 1, the frequent ones first, which keeps a trie node's children close together."""
    counts = np.bincount(code_points(text))
    codes = np.flatnonzero(counts)
    codes = codes[np.argsort(-counts[codes], kind="stable")]
    labels = Partition.of_values({code: label for label, code in enumerate(codes.tolist(), start=1)})
    return group("alphabet", code_table(labels, np.uint32)) | scalars(label_count=len(codes) + 1)


def _bpe(model: BPE, lexicon: Tables, ids: bytes, reads_bytes: bool, without: frozenset[str]) -> Tables:
    prefix, suffix = model.continuing_subword_prefix or "", model.end_of_word_suffix or ""
    tables = {
        "merges.list": _merge_list(lexicon, model, reads_bytes),
        **scalars(prefix=prefix, suffix=suffix, reads_bytes=reads_bytes, dropout=float(model.dropout or 0)),
        **scalars(wants_unknown=model.unk_token is not None, fuses_unknown=model.fuse_unk),
        **scalars(unknown=None if model.unk_token is None else model.vocab.get(model.unk_token)),
        **scalars(ignore_merges=model.ignore_merges and not model.dropout, uses_windows="windows" not in without),
        **scalars(merges_in_rounds=model.merges_in_rounds),
        "byte_tokens": array(fallback_ids(model), np.uint32),
    }
    affixes = {"only": ("", suffix), "first": ("", ""), "inner": (prefix, ""), "last": (prefix, suffix)}
    symbols = {pair: _symbol_ids(model.vocab, *pair, reads_bytes) for pair in set(affixes.values())}
    for place, pair in affixes.items():
        tables |= group(place, symbols[pair])
    if _is_plain_bytes(model, reads_bytes) and "char_tokens" not in without:
        tables["byte_ids"] = array([model.vocab.get(letter, MAX_ID + 1) for letter in ALPHABET], np.uint32)
    # By id, the word that would encode to just that token.
    stripped = "" if model.ignore_merges else suffix
    tables |= group("token_texts", _core.token_texts_by_id(lexicon, ids, stripped, reads_bytes))
    return tables | scalars(finds_whole_words="whole_words" not in without and not model.dropout)


def compile_merges(model: Tables) -> Tables:
    """A BPE model's tables, with all those that follow from its list of merges."""
    model = {name: table for name, table in model.items() if not name.startswith("words.")}
    ignores_merges, is_plain = any(model["ignore_merges"]), "byte_ids" in model
    model |= _core.build_byte_level(model) if is_plain else _core.build_merge_table(model)
    if not (is_plain or ignores_merges or any(model["finds_whole_words"])):
        return model
    # BPE on a token's own text does not always give that token, so try each. A missing unk_token is no error here.
    made = model.pop("is_made") if is_plain else _core.find_made_tokens(model | scalars(wants_unknown=False))
    is_made, token_texts = np.frombuffer(made, bool), ungroup("token_texts", model)
    unreachable = np.flatnonzero(~is_made & ignores_merges)
    model |= group("unreachable", selected(token_texts, unreachable)) | {
        "is_whole": (is_made | ignores_merges).tobytes()
    }
    if is_plain:  # The word table has the common whole words, so the model looks up only what merging would not find.
        words, ids = ungroup("unreachable", model), unreachable
    else:
        words, ids = token_texts, np.where(is_made | ignores_merges, np.arange(len(is_made)), NO_ID)
    return model | {"words.bytes": words["bytes"], "words.slots": _core.build_lexicon(words, array(ids, np.uint32))}


def _symbol_ids(vocab: dict[str, int], prefix: str, suffix: str, reads_bytes: bool) -> Tables:
    if reads_bytes:
        ids = {byte: vocab.get(prefix + letter + suffix, NO_ID) for byte, letter in enumerate(ALPHABET)}
    else:
        length = len(prefix) + 1 + len(suffix)
        ids = {
            ord(token[len(prefix)]): token_id
            for token, token_id in vocab.items()
            if len(token) == length and token.startswith(prefix) and token.endswith(suffix)
        }
    return code_table(Partition.of_values(ids, NO_ID), np.uint32)


def _is_plain_bytes(model: BPE, reads_bytes: bool) -> bool:
    """Whether each byte of a text is a token, wherever in a word it stands, and merging is not left to chance."""
    has_affix = model.continuing_subword_prefix or model.end_of_word_suffix
    has_all = all(map(model.vocab.__contains__, LETTERS_OF_UTF8))
    return reads_bytes and has_all and not has_affix and not model.dropout


def _merge_list(lexicon: Tables, model: BPE, reads_bytes: bool) -> bytes:
    """The Merges of core/model/merge_table.h."""
    merges, prefix = model.merges, model.continuing_subword_prefix or ""
    if len(merges) > MAX_MERGES:
        raise UnsupportedError(f"the model has more than {MAX_MERGES:,} merges")
    skipped = len(prefix.encode())
    parts = merges.parts if isinstance(merges, PackedMerges) else string_list(chain.from_iterable(merges))
    ids = np.frombuffer(_core.find_merge_ids(lexicon, parts, skipped), np.uint32)
    if len(missing := np.flatnonzero(ids == NO_ID)):
        left, right = merges[missing[0] // 3]
        token = (left, right, left + right.encode()[skipped:].decode(errors="replace"))[missing[0] % 3]
        raise LoadError(f"a merge needs the token {token!r}, which is not in the vocabulary")
    lefts, rights, merged = ids.reshape(-1, 3).T
    return array(np.column_stack([lefts, rights, merged, _ranks(model, merged, reads_bytes)]), np.uint32)


def _ranks(model: BPE, merged: NDArray[np.uint32], reads_bytes: bool) -> NDArray[np.integer]:
    """A merge's position in the list or, with `tied_tokens`, that of the first merge that it ties with.

    Where the ids rise in the same order, they serve as the ranks, and the core needs no table of what merges make.
    """
    if model.tied_tokens is None:
        # Of the merges that make one token from plain bytes, only one ever applies, so they may share a rank.
        rises = np.greater_equal if _is_plain_bytes(model, reads_bytes) else np.greater
        return merged if rises(merged[1:], merged[:-1]).all() else np.arange(len(merged))
    group_of = np.arange(merged.max(initial=0) + 1)
    for tokens in model.tied_tokens:
        ids = [token_id for token in tokens if (token_id := model.vocab.get(token, NO_ID)) < len(group_of)]
        group_of[ids] = ids[:1]
    _, first, inverse = np.unique(group_of[merged], return_index=True, return_inverse=True)
    return first[inverse]
