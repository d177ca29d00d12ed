"""Added tokens, and the rule that gives them ids."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

NO_ID = -1


class AddedEntry(NamedTuple):
    """One row of tokenizer.json's `added_tokens`."""

    id: int
    content: str
    single_word: bool = False
    lstrip: bool = False
    rstrip: bool = False
    normalized: bool = True
    special: bool = False


def add_entries(
    present: Iterable[AddedEntry],
    new: Iterable[AddedEntry],
    vocab_size: int,
    id_in_vocab: Callable[[str], int | None],
) -> tuple[tuple[AddedEntry, ...], int]:
    """Return all entries in id order, and how many of `new` changed something.

    The ids in `new` are ignored: a known text keeps its id and takes the new flags, any other takes the next free id.
    """
    by_id = {entry.id: entry for entry in present}
    ids = {entry.content: entry.id for entry in by_id.values()}
    next_id = max(vocab_size, max(by_id, default=NO_ID) + 1)
    changed = 0
    for entry in new:
        if not entry.content:
            continue
        token_id = ids[entry.content] if entry.content in ids else id_in_vocab(entry.content)
        if token_id is None:
            token_id, next_id = next_id, next_id + 1
        numbered = entry._replace(id=token_id)
        changed += by_id.get(token_id) != numbered
        by_id[token_id] = numbered
        ids[entry.content] = token_id
    return tuple(sorted(by_id.values())), changed
