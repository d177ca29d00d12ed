"""Sets of code points."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

CODE_POINTS = 0x110000


@dataclass(frozen=True)
class CharSet:
    """`bounds` rises strictly, and membership flips at each: (48, 58) holds the ASCII digits."""

    bounds: tuple[int, ...] = ()

    @classmethod
    def from_ranges(cls, ranges: Iterable[tuple[int, int]]) -> CharSet:
        """From (first, last) pairs, both included, in any order."""
        bounds: list[int] = []
        for first, last in sorted(ranges):
            if not bounds or first > bounds[-1]:
                bounds += (first, last + 1)
            elif last >= bounds[-1]:
                bounds[-1] = last + 1
        return cls(tuple(bounds))

    @classmethod
    def from_codes(cls, codes: Iterable[int]) -> CharSet:
        return cls.from_ranges((code, code) for code in set(codes))

    @classmethod
    def of(cls, characters: Iterable[str]) -> CharSet:
        return cls.from_codes(map(ord, characters))

    def ranges(self) -> Iterator[tuple[int, int]]:
        return zip(self.bounds[::2], [end - 1 for end in self.bounds[1::2]], strict=True)

    def __iter__(self) -> Iterator[int]:
        return (code for first, last in self.ranges() for code in range(first, last + 1))

    def __contains__(self, code: int) -> bool:
        return bisect_right(self.bounds, code) % 2 == 1

    def __bool__(self) -> bool:
        return bool(self.bounds)

    def __invert__(self) -> CharSet:
        bounds = self.bounds[1:] if self.bounds[:1] == (0,) else (0, *self.bounds)
        return CharSet(bounds[:-1] if bounds[-1:] == (CODE_POINTS,) else (*bounds, CODE_POINTS))

    def __or__(self, other: CharSet) -> CharSet:
        return CharSet.from_ranges([*self.ranges(), *other.ranges()])

    def __and__(self, other: CharSet) -> CharSet:
        return ~(~self | ~other)

    def __sub__(self, other: CharSet) -> CharSet:
        return ~(~self | other)


EVERYTHING = ~CharSet()
