"""Chooses a new vocabulary's size, and the ids of the tokens that are not learned."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from tokenmill.added import NO_ID
from tokenmill.compile.models import MAX_ID
from tokenmill.trainers.alphabets import byte_symbols, fallback_tokens
from tokenmill.trainers.blueprint import Blueprint
from tokenmill.trainers.progress import notice

DEFAULT_SIZE = 32_000
# Added tokens with fewer free ids than this before them lie inside the vocabulary, as BERT's 100 to 103 do.
_SMALLEST_VOCABULARY = 256


class ReservedIds(NamedTuple):
    size: int  # of the vocabulary, without the added tokens that follow it
    ids: dict[str, int]  # of the added, unknown and template tokens; those from `size` on follow without a gap
    room: int  # the entries that are left for what is learned, once these and the byte tokens are in


def check_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not 0 < value <= MAX_ID:
        raise ValueError(f"{name} must be between 1 and {MAX_ID:,}, not {value:,}")
    return int(value)


def reserve_ids(blueprint: Blueprint, vocab_size: int | None) -> ReservedIds:
    entries = blueprint.spec.added_tokens
    ids = {entry.content: entry.id for entry in sorted(entries) if entry.id != NO_ID}
    last = _following_ids(list(ids.values()), blueprint.size)
    implied = max(last.start, blueprint.size or 0) or DEFAULT_SIZE
    size = check_count("--vocab-size", implied if vocab_size is None else vocab_size)

    if not (last and last.start <= size <= last.stop):
        moved = [text for text, token_id in ids.items() if token_id >= size or token_id in last]
        if moved:
            notice(
                f"the added tokens from id {ids[moved[0]]:,} on ({len(moved):,} of them) now follow the vocabulary, "
                f"from id {size:,} on" + (f"; --vocab-size {last.start} keeps their ids" if last else "")
            )
        ids |= dict(zip(moved, count(size)))

    needed = (*(entry.content for entry in entries), blueprint.unknown, *blueprint.template_ids.values())
    for text, class_id in blueprint.class_ids.items():
        if text not in ids and class_id not in ids.values():
            ids[text] = class_id
    taken = set(ids.values())
    free = (token_id for token_id in count() if token_id not in taken)
    ids |= {text: next(free) for text in dict.fromkeys(needed) if text is not None and text not in ids}

    byte_tokens = byte_symbols(blueprint.spec)
    required = {text for text, token_id in ids.items() if token_id < size}
    required |= {*fallback_tokens(blueprint.spec.model), *byte_tokens} - ids.keys()
    if len(required) >= size + bool(byte_tokens):  # A byte-level model works with nothing learned; no other does.
        raise ValueError(f"--vocab-size {size} is too small: special tokens and bytes alone take {len(required):,}")
    return ReservedIds(size, ids, size - len(required))


def _following_ids(declared: list[int], old_size: int | None) -> range:
    """The added tokens' ids that come after the vocabulary: of 0, 1, 65536 and 65537, the last two."""
    if not declared:
        return range(0)
    before = len(declared) - 1
    while before and declared[before - 1] == declared[before] - 1:
        before -= 1
    run = range(declared[before], declared[-1] + 1)
    follows = run.start - before >= _SMALLEST_VOCABULARY if old_size is None else run.start > 0 and run.stop >= old_size
    return run if follows else range(0)
