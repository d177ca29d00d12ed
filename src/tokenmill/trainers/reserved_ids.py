"""Chooses a new vocabulary's size, and the ids of the tokens that are not learned."""

from __future__ import annotations

from itertools import count
from typing import NamedTuple

from tokenmill.added import NO_ID
from tokenmill.compile.models import MAX_ID
from tokenmill.trainers.blueprint import Blueprint
from tokenmill.trainers.progress import notice

DEFAULT_SIZE = 32_000
# Fewer free ids than this hold no vocabulary: they are a gap among the first tokens, as in BERT.
_SMALLEST_VOCABULARY = 256


class Layout(NamedTuple):
    size: int
    ids: dict[str, int]  # those from `size` on follow the vocabulary without a gap


def check_count(name: str, value: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not 0 < value <= MAX_ID:
        raise ValueError(f"{name} must be between 1 and {MAX_ID:,}, not {value:,}")
    return int(value)


def lay_out(blueprint: Blueprint, vocab_size: int | None) -> Layout:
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

    needed = (*(entry.content for entry in entries), blueprint.unknown, *blueprint.in_templates.values())
    for text, usual in blueprint.usual_ids.items():
        if text not in ids and usual not in ids.values():
            ids[text] = usual
    taken = set(ids.values())
    free = (token_id for token_id in count() if token_id not in taken)
    ids |= {text: next(free) for text in dict.fromkeys(needed) if text is not None and text not in ids}
    return Layout(size, ids)


def _following_ids(declared: list[int], old_size: int | None) -> range:
    """The last run of neighbouring ids, if a vocabulary lies before it and none behind."""
    if not declared:
        return range(0)
    before = len(declared) - 1
    while before and declared[before - 1] == declared[before] - 1:
        before -= 1
    run = range(declared[before], declared[-1] + 1)
    follows = run.start - before >= _SMALLEST_VOCABULARY if old_size is None else run.start > 0 and run.stop >= old_size
    return run if follows else range(0)
