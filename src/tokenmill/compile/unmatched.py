"""Edits a compiled model so that it no longer makes some tokens. That takes milliseconds, and compiling takes seconds.

Every other token keeps its id, score and rank, and no token spans more than before, so the proved cuts still hold.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from tokenmill.compile.tables import Tables

# The layouts of Trie::Node in core/base/trie.h, Lexicon::Slot in core/base/lexicon.h and core/model/merge_table.h.
_ID_MASK = np.uint64((1 << 21) - 1)
_VALUE_SHIFT = np.uint64(20)
_LEXICON_SLOT = np.dtype([("id", np.uint32), ("start", np.uint32), ("length", np.uint16), ("tag", np.uint16)])
_LEFT_SHIFT, _RIGHT_SHIFT = np.uint64(43), np.uint64(22)
_NO_MERGE = ~np.uint64(0)


def unmatch(base: Tables, token_ids: Collection[int]) -> Tables:
    """The tables of `base` that have to change. The unknown token and byte fallback still stand for unknown text."""
    changed: Tables = {}
    ids = np.array(list(token_ids), np.uint64)
    if "model.trie" in base:
        nodes = np.frombuffer(base["model.trie"], np.uint64).copy()
        nodes[np.isin(nodes >> _VALUE_SHIFT & _ID_MASK, ids)] |= _ID_MASK << _VALUE_SHIFT
        changed["model.trie"] = nodes.tobytes()
    if "model.merges.slots" in base:
        slots = np.frombuffer(base["model.merges.slots"], np.uint64).copy()
        used = np.flatnonzero(slots != _NO_MERGE)
        merged = np.frombuffer(base["model.merges.merged"], np.uint32)[used].astype(np.uint64)
        if (dropped := np.isin(merged, ids)).any():
            ids = _with_descendants(ids, slots[used], merged)
            slots[used[dropped]] = _NO_MERGE
            changed["model.merges.slots"] = slots.tobytes()
    if "model.words.slots" in base:
        words = np.frombuffer(base["model.words.slots"], _LEXICON_SLOT).copy()
        # No word is empty, so none finds these. Emptying the slots would end the search for the words behind them.
        words["length"][np.isin(words["id"], ids.astype(np.uint32))] = 0
        changed["model.words.slots"] = words.tobytes()
    return changed


def _with_descendants(
    ids: NDArray[np.uint64], merges: NDArray[np.uint64], merged: NDArray[np.uint64]
) -> NDArray[np.uint64]:
    """Adds the tokens that are merged from `ids`: their own text may no longer merge to them."""
    lefts, rights = merges >> _LEFT_SHIFT, merges >> _RIGHT_SHIFT & _ID_MASK
    while len(more := np.setdiff1d(merged[np.isin(lefts, ids) | np.isin(rights, ids)], ids)):
        ids = np.concatenate([ids, more])
    return ids
