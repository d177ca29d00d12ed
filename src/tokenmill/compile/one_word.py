"""The automaton of core/fast/one_word.h, which accepts the pieces that no stage changes or divides."""

from __future__ import annotations

import functools

import numpy as np

from tokenmill.compile import stages
from tokenmill.compile.groups import group
from tokenmill.compile.lowering import Lowered
from tokenmill.compile.tables import Tables, array, code_table, scalars
from tokenmill.regex.automaton import DROP, END_OF_TEXT, START, Automaton
from tokenmill.unicode.partition import Partition

_MOST_ENTRIES = 1 << 16
_MOST_CLASSES = 256

# What is known of the text behind a position, for one splitter: its backward state; the forward states from which the
# splitter reads all of it without acting; and whether it does so where the text begins at that position.
_Suffix = tuple[int, frozenset[int], bool]
_State = tuple[_Suffix, ...] | None  # None once the piece is known to fail


def compile_one_word(lowered: Lowered) -> Tables:
    """Empty if a stage is not handled here, or if not even " a" would reach the model unchanged."""
    splitters, rewritten = [], set[int]()
    for stage in (*lowered.normalizers, *lowered.pre_tokenizers):
        match stage:
            case stages.Split(automaton):
                splitters.append(automaton)
            case stages.CharMap(images):
                rewritten.update(images)
            case stages.UnicodeForm():
                rewritten.update(stage.changed, stage.second_halves(), stage.combining_classes)
            case stages.Prefix() | stages.Strip():
                pass  # these act only on pieces that have flags
            case _:
                return {}
    parts = [Partition.of_codes(np.fromiter(rewritten, np.int64), 1), *(splitter.classes for splitter in splitters)]
    classes, labels = Partition.refine(parts)
    is_rewritten, *own_classes = labels.T.tolist()
    readers = list(map(_Reader, splitters, own_classes))

    def followers(state: _State) -> list[_State]:
        """For each class, the state once a character of it stands in front."""
        if state is None:
            return [None] * len(labels)
        by_class = zip(*map(_Reader.followers, readers, state), strict=True)
        return [
            None if fails or None in suffixes else suffixes
            for fails, suffixes in zip(is_rewritten, by_class, strict=True)
        ]

    def is_accepting(state: _State) -> bool:
        return state is not None and all(accepts for _, _, accepts in state)

    start: _State = tuple(reader.at_end for reader in readers)
    letter, space = classes.at([ord("a"), ord(" ")]).tolist()
    if not splitters or len(labels) > _MOST_CLASSES or not is_accepting(followers(followers(start)[letter])[space]):
        return {}
    rows: dict[_State, list[_State]] = {}
    pending: list[_State] = [start]
    for state in pending:
        if state not in rows:
            rows[state] = followers(state)
            pending += dict.fromkeys(rows[state])
        if len(rows) * len(labels) > _MOST_ENTRIES:
            return {}
    ordered = sorted(rows, key=is_accepting)
    offsets = {state: number * len(labels) for number, state in enumerate(ordered)}
    return {
        **scalars(class_count=len(labels), first_accepting=offsets[next(filter(is_accepting, ordered))]),
        **group("classes", code_table(classes, np.uint8)),
        "next": array([offsets[follower] for state in ordered for follower in rows[state]], np.uint16),
    }


class _Reader:
    """Reads a text backwards for one splitter."""

    def __init__(self, automaton: Automaton, classes: list[int]) -> None:
        self._forward: list[list[int]] = automaton.forward.T.tolist()
        self._actions: list[list[int]] = automaton.actions.T.tolist()
        self._backward: list[list[int]] = automaton.backward[:, classes].tolist()
        self.at_end: _Suffix = (END_OF_TEXT, frozenset(range(len(automaton.forward))), False)
        self._enter = functools.cache(self._enter_uncached)

    def followers(self, suffix: _Suffix) -> list[_Suffix | None]:
        """None where the splitter is sure to act."""
        future, quiet_behind, _ = suffix
        return [self._enter(earlier, quiet_behind) for earlier in self._backward[future]]

    def _enter_uncached(self, future: int, quiet_behind: frozenset[int]) -> _Suffix | None:
        forward, actions = self._forward[future], self._actions[future]
        quiet = frozenset(state for state, after in enumerate(forward) if after in quiet_behind and not actions[state])
        # A break before the first character divides nothing.
        accepts = forward[START] in quiet_behind and not actions[START] & DROP
        return (future, quiet, accepts) if quiet or accepts else None
