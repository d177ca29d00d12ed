"""The automaton that finds the Σ which Python lowercases to ς: after a cased letter, and before none.

Marks such as an apostrophe may lie between, on either side. Patterns look only one character back, so this is built by
hand.
"""

from __future__ import annotations

import functools

import numpy as np

from tokenmill.regex.automaton import BREAK, DROP, Automaton
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.interpreter import sigma_contexts
from tokenmill.unicode.partition import Partition

# Backward states: what starts at a position. A mark or a Σ is "followed" if a cased letter comes next, marks aside.
_FUTURES = _END, _OTHER, _MARK, _FOLLOWED_MARK, _CASED, _SIGMA, _FOLLOWED_SIGMA = range(7)
# Forward states: what lies before it.
_STATES = _UNCASED, _AFTER_CASED, _AFTER_MATCH = range(3)


def _step(state: int, future: int) -> tuple[int, int]:
    """The next state, and the actions."""
    ending = BREAK if state == _AFTER_MATCH else 0
    if future == _SIGMA and state != _UNCASED:
        return _AFTER_MATCH, ending | DROP
    if future in (_MARK, _FOLLOWED_MARK):
        return min(state, _AFTER_CASED), ending
    return _UNCASED if future in (_END, _OTHER) else _AFTER_CASED, ending


@functools.cache
def final_sigma() -> Automaton:
    (marks, cased), sigma = sigma_contexts(), CharSet.of("Σ")
    classes = Partition.of_disjoint([marks, cased - sigma, sigma])
    alone, followed = (_OTHER, _MARK, _CASED, _SIGMA), (_OTHER, _FOLLOWED_MARK, _CASED, _FOLLOWED_SIGMA)
    backward = np.array([alone if behind in (_END, _OTHER, _MARK) else followed for behind in _FUTURES])
    steps = np.array([[_step(state, future) for future in _FUTURES] for state in _STATES])
    forward, actions = steps[..., 0], steps[..., 1]
    return Automaton(classes, backward, forward, actions, np.ones(forward.shape, bool), np.arange(4) == 3, False)
