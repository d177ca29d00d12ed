"""Edits a compiled model so that it no longer makes some tokens. That is far quicker than compiling it again.

Every other token keeps its id, score and rank, and no token spans more than before, so the proved cuts still hold.
"""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from tokenmill.compile.groups import group, ungroup
from tokenmill.compile.models import compile_merges
from tokenmill.compile.tables import Tables

# The bits of Trie::Node in core/base/trie.h and Lexicon::Slot in core/base/lexicon.h.
_ID_MASK = np.uint64((1 << 21) - 1)
_VALUE_SHIFT = np.uint64(20)
_LEXICON_SLOT = np.dtype([("id", np.uint32), ("start", np.uint32), ("length", np.uint16), ("tag", np.uint16)])


def unmatch(base: Tables, token_ids: Collection[int]) -> Tables:
    """`base` with its model changed. The unknown token and byte fallback still stand for unknown text."""
    model, ids = ungroup("model", base), np.array(list(token_ids), np.uint32)
    if "trie" in model:
        nodes = np.frombuffer(model["trie"], np.uint64).copy()
        nodes[np.isin(nodes >> _VALUE_SHIFT & _ID_MASK, ids)] |= _ID_MASK << _VALUE_SHIFT
        model["trie"] = nodes.tobytes()
    if "merges.list" in model:
        merges = np.frombuffer(model["merges.list"], np.uint32).reshape(-1, 4)
        if (dropped := np.isin(merges[:, 2], ids)).any():
            model = compile_merges(model | {"merges.list": merges[~dropped].tobytes()})
    if "words.slots" in model:
        words = np.frombuffer(model["words.slots"], _LEXICON_SLOT).copy()
        # No word has length 0, so these never match. Emptying the slots instead would stop probes for other words.
        words["length"][np.isin(words["id"], ids)] = 0
        model["words.slots"] = words.tobytes()
    if "is_whole" in model:
        is_whole = np.frombuffer(model["is_whole"], bool).copy()
        is_whole[ids] = False
        model["is_whole"] = is_whole.tobytes()
    return base | group("model", model)
