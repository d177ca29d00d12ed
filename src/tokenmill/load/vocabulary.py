"""Check vocabularies and merges.

Each check first tests the whole collection with built-ins, which is fast, and loops in Python only to find the error.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Container, Iterator, Sequence
from itertools import chain
from typing import Any

from tokenmill.load.checks import BadFile, checked_id, checked_token, short_repr, wrong_type
from tokenmill.load.limits import MAX_ID, MAX_MERGES, MAX_SQUARED_LENGTHS, MAX_TOKEN_LENGTH, MAX_VOCABULARY
from tokenmill.spec.models import BPE
from tokenmill.spec.packed_merges import PackedMerges

ScoredTokens = list[tuple[str, float]]  # a Unigram vocabulary, in the order of its ids
Merges = Sequence[tuple[str, str]]


def unscored(*tokens: object) -> ScoredTokens:
    return [(str(token), 0.0) for token in tokens]


def check_size(tokens: Collection[Any], place: str) -> None:
    if len(tokens) > MAX_VOCABULARY:
        raise BadFile(f"{place} has {len(tokens):,} tokens; the limit is {MAX_VOCABULARY:,}")


def check_tokens(tokens: Collection[Any], place: str) -> None:
    check_size(tokens, place)
    try:
        "".join(tokens).encode()
        if max(map(len, tokens), default=0) <= MAX_TOKEN_LENGTH:
            return
    except (TypeError, UnicodeEncodeError):
        pass
    for index, token in enumerate(tokens):
        checked_token(token, f"entry {index} of {place}")


def checked_ids(vocab: object, place: str) -> dict[str, int]:
    if not isinstance(vocab, dict):
        raise wrong_type(place, "an object of tokens and ids", vocab)
    check_tokens(vocab, place)
    ids = vocab.values()
    if set(map(type, ids)) == {int} and min(ids) >= 0 and max(ids) <= MAX_ID and len(set(ids)) == len(ids):
        return vocab
    owners: dict[int, str] = {}
    for token, token_id in vocab.items():
        if type(token_id) is not int or not 0 <= token_id <= MAX_ID:
            checked_id(token_id, f"the id of {short_repr(token)} in {place}")
        if owners.setdefault(token_id, token) != token:
            raise BadFile(
                f"{place} gives the id {token_id} to both {short_repr(owners[token_id])} and {short_repr(token)}"
            )
    return vocab


def checked_scored_tokens(vocab: object, place: str) -> ScoredTokens:
    if not isinstance(vocab, list):
        raise wrong_type(place, "a list of tokens and scores", vocab)
    check_size(vocab, place)
    entries: ScoredTokens = []
    for entry in vocab:
        try:
            token, score = entry
            if type(score) not in (float, int) or not math.isfinite(score):
                raise ValueError
        except (TypeError, ValueError, OverflowError):
            raise wrong_type(f"{place}[{len(entries)}]", "a token and a finite score", entry) from None
        entries.append((token, float(score)))
    check_tokens([token for token, _ in entries], place)
    return entries


def merge_pairs(merges: Sequence[Any], place: Callable[[int], str]) -> Merges:
    """Merges written as "a b" or as ["a", "b"]. `place` names an index."""
    _check_merge_count(len(merges))
    if isinstance(merges, PackedMerges):
        return merges
    pairs: list[Any]
    if set(map(type, merges)) <= {list, tuple}:
        pairs = list(map(tuple, merges))
    else:
        pairs = [
            tuple(merge.split(" ")) if type(merge) is str else tuple(merge) if type(merge) is list else ()
            for merge in merges
        ]
    if set(map(len, pairs)) <= {2}:
        return pairs
    index = next(index for index, pair in enumerate(pairs) if len(pair) != 2)
    raise wrong_type(place(index), "two tokens", merges[index])


def _check_merge_count(count: int) -> None:
    if count > MAX_MERGES:
        raise BadFile(f"there are too many merges; the limit is {MAX_MERGES:,}")


def check_merges(model: BPE, place: Callable[[int], str]) -> None:
    known = model.vocab.__contains__
    prefix_bytes = len((model.continuing_subword_prefix or "").encode())
    try:
        parts_known = all(map(known, chain.from_iterable(model.merges)))
    except TypeError:
        parts_known = False
    if parts_known and not prefix_bytes and all(map(known, map("".join, model.merges))):
        return
    for index, (left, right) in enumerate(model.merges):
        for part in (left, right):
            if not isinstance(part, str) or not known(part):
                raise BadFile(f"{place(index)} names {short_repr(part)}, which is not in the vocabulary")
        merged = left + right.encode()[prefix_bytes:].decode(errors="replace")
        if not known(merged):
            raise BadFile(f"{place(index)} makes {short_repr(merged)}, which is not in the vocabulary")


def token_pairs(tokens: Collection[str], known: Container[str]) -> Iterator[Merges]:
    """For each token, the pairs of known tokens that make it: for "abc", ("a", "bc") and then ("ab", "c")."""
    if sum(length * length for length in map(len, tokens)) > MAX_SQUARED_LENGTHS:
        raise BadFile(
            f"the tokens are too long; the limit on the sum of their squared lengths is {MAX_SQUARED_LENGTHS:,}"
        )
    count = 0
    for token in tokens:
        inside = range(1, len(token))
        pairs = [(left, right) for at in inside if (left := token[:at]) in known and (right := token[at:]) in known]
        _check_merge_count(count := count + len(pairs))
        yield pairs
