"""Divisions of all code points into numbered classes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tokenmill.unicode.charset import CODE_POINTS, CharSet

Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]


def distinct(values: NDArray[Any], *, nearly_sorted: bool = False) -> NDArray[Any]:
    """In order. `np.unique` hashes, which is many times slower, and imports `numpy.ma`."""
    ordered = np.sort(values, kind="stable" if nearly_sorted else None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def _merged(starts: Sequence[Ints]) -> Ints:
    return distinct(np.concatenate([[0], *starts]), nearly_sorted=True)


def number_rows(columns: Sequence[NDArray[Any]]) -> tuple[Ints, Ints]:
    """Numbers the distinct rows in sorted order. Returns each row's number, and the first row with each number."""
    order = np.lexsort(columns[::-1])
    is_first = np.arange(len(order)) == 0
    for column in columns:
        is_first[1:] |= np.diff(column[order]) != 0
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.cumsum(is_first) - 1
    return numbers, order[is_first]


def distinct_rows(table: Ints) -> tuple[Ints, Ints]:
    """The distinct rows in sorted order, and which of them each row is."""
    numbers, firsts = number_rows(list(table.T))
    return table[firsts], numbers


@dataclass(frozen=True, eq=False)
class Partition:
    """The code points from `starts[i]` up to the next start have the label `labels[i]`."""

    starts: Ints
    labels: Ints

    @classmethod
    def of_runs(cls, starts: Ints, labels: Ints) -> Partition:
        keep = (starts < CODE_POINTS) & np.concatenate([[True], labels[1:] != labels[:-1]])
        return cls(starts[keep], labels[keep])

    @classmethod
    def of_values(cls, values: Mapping[int, int], default: int = 0) -> Partition:
        """Each given code point has its value as its label, and all others the default."""
        return cls.of_codes(np.fromiter(values, np.int64), np.fromiter(values.values(), np.int64), default)

    @classmethod
    def of_codes(cls, codes: Ints, values: ArrayLike, default: int = 0) -> Partition:
        """Like `of_values`, from arrays."""
        starts = _merged([codes, codes + 1])
        labels = np.full(len(starts), default, np.int64)
        labels[np.searchsorted(starts, codes)] = values
        return cls.of_runs(starts, labels)

    @classmethod
    def of_set(cls, members: CharSet) -> Partition:
        """Label 1 for members, and 0 for the rest."""
        bounds = np.array(members.bounds, np.int64)
        starts = _merged([bounds])
        return cls.of_runs(starts, np.searchsorted(bounds, starts, side="right") % 2)

    @classmethod
    def of_disjoint(cls, sets: Sequence[CharSet]) -> Partition:
        """Label i + 1 for the members of set i, and 0 for the rest."""
        joint, member = cls.refine([cls.of_set(members) for members in sets])
        return joint.relabel(member @ np.arange(1, len(sets) + 1))

    @classmethod
    def refine(cls, parts: Sequence[Partition]) -> tuple[Partition, Ints]:
        """The coarsest partition that tells apart what any part does, and each class's label in each part."""
        starts = _merged([part.starts for part in parts])
        columns = [part.at(starts) for part in parts]
        labels, firsts = number_rows([np.zeros_like(starts), *columns])
        table = np.array([column[firsts] for column in columns], np.int64).reshape(len(parts), len(firsts)).T
        return cls.of_runs(starts, labels), table

    def at(self, codes: ArrayLike) -> Ints:
        return self.labels[np.searchsorted(self.starts, np.asarray(codes, np.int64), side="right") - 1]

    def relabel(self, new_labels: NDArray[Any]) -> Partition:
        return Partition.of_runs(self.starts, new_labels[self.labels].astype(np.int64))
