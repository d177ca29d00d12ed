"""Which windows of four characters are safe to cut in the middle, for the text that enters some stage."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tokenmill.regex.proof import TooLargeError
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.partition import Bools, Ints, Partition

MAX_CLASSES = 62  # a set of classes, with the edge, fits a signed 64-bit mask
EDGE = -1


@dataclass(frozen=True, eq=False)
class Windows:
    """`safe[a, b, c, d]` says that cutting between b and c changes no token, whatever the rest of the text is.

    The index EDGE stands for no character. In the place of b or c it says that this whole side is empty, as it may be
    after a stage that deletes; the question is then whether it matters that the other side knows it is at an edge.
    """

    classes: Partition
    safe: Bools

    @property
    def size(self) -> int:
        """The number of classes, the edge included."""
        return len(self.safe)

    @classmethod
    def between(cls, pairs: Sequence[tuple[CharSet, CharSet]]) -> Windows:
        """Safe where b is in the first set of a pair and c in its second, and where a side is empty."""
        nothing = cls(Partition.of_set(CharSet()), np.zeros((2, 2, 2, 2), bool))
        windows, member = nothing.refined_by_sets(*(members for pair in pairs for members in pair))
        safe = windows.safe.copy()
        for left, right in zip(member[::2], member[1::2], strict=True):
            safe |= at(1, left) & at(2, right)
        safe[:, EDGE] = safe[:, :, EDGE] = True
        return cls(windows.classes, safe)

    def refined(self, *parts: Partition) -> tuple[Windows, list[Ints]]:
        """The same windows over classes that also respect the parts, and each class's label in each part."""
        classes, labels = Partition.refine([self.classes, *parts])
        if len(labels) > MAX_CLASSES:
            raise TooLargeError
        own, *others = (np.append(column, EDGE) for column in labels.T)
        return Windows(classes, reindexed(self.safe, own)), others

    def refined_by_sets(self, *sets: CharSet) -> tuple[Windows, list[Bools]]:
        """Like `refined`, with whether each class lies in each set. The edge lies in none."""
        windows, labels = self.refined(*map(Partition.of_set, sets))
        return windows, [column == 1 for column in labels]

    def restricted(self, allowed: Bools) -> Windows:
        return Windows(self.classes, self.safe & allowed)

    def also_at_edge(self, where: Bools | bool = True) -> Windows:
        """Keeps a window, `where` its a may turn into the text's edge, only if it is safe with that edge too."""
        return self.restricted(self.safe[EDGE] | np.logical_not(where))

    def simplified(self) -> Windows:
        """Merges the classes that no window tells apart."""
        safe = self.safe.copy()
        safe[:, EDGE] = safe[EDGE, EDGE]
        safe[:, :, EDGE] = safe[:, :, EDGE, EDGE, None]
        merged = numbered_as_met(zip(*(labels[:EDGE] for labels in alike_by_place(safe)), strict=True))
        kept = np.append(firsts(merged), EDGE)
        return Windows(self.classes.relabel(merged), reindexed(safe, kept))


def numbered_as_met(items: Iterable[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(item, len(numbers)) for item in items])


def alike_by_place(safe: Bools) -> list[Ints]:
    """For each place, a number for each class that it shares with those that are safe in the same windows there."""
    by_place = []
    for place in range(4):
        by_class = np.ascontiguousarray(np.moveaxis(safe, place, 0))
        by_place.append(numbered_as_met(np.packbits(windows).tobytes() for windows in by_class))
        # One class can stand for all that are alike, which leaves less to compare in the next place.
        safe = safe.take(firsts(by_place[-1]), place)
    return by_place


def firsts(numbers: Ints) -> Ints:
    """Where each number first occurs."""
    return np.unique(numbers, return_index=True)[1]


def at(place: int, by_class: Bools) -> Bools:
    """Shapes a condition to combine with `safe`: `at(1, space) & at(2, letter)` is any window a " "|letter d."""
    return by_class.reshape((1,) * place + by_class.shape + (1,) * (4 - place - by_class.ndim))


def reindexed(safe: Bools, classes: Ints) -> Bools:
    """`safe[np.ix_(classes, classes, classes, classes)]`, an axis at a time, which is much quicker."""
    # The last axis is the slowest to index, so it gets its turn when the array is smallest.
    for axis in (3, 2, 1, 0) if len(classes) >= len(safe) else (0, 1, 2, 3):
        safe = safe.take(classes, axis)
    return safe


def is_edge(size: int) -> Bools:
    return np.asarray(np.arange(size) == size - 1)
