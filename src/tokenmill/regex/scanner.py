"""A place in a pattern's text, the errors that point at it, and the limits that hold all through it."""

from __future__ import annotations

import re

from tokenmill.errors import LoadError, UnsupportedError

MAX_NESTING = 50
MAX_RANGES = 2_000_000

_SHOWN_LENGTH = 200


class Scanner:
    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self.position = 0
        self._ranges = 0

    def at_end(self) -> bool:
        return self.position == len(self.pattern)

    def sees(self, *texts: str) -> bool:
        return self.pattern.startswith(texts, self.position)

    def take(self, text: str) -> bool:
        """Steps over `text` if it comes next."""
        found = self.sees(text)
        if found:
            self.position += len(text)
        return found

    def take_match(self, expression: str) -> re.Match[str] | None:
        """Steps over what the Python expression matches next."""
        found = re.compile(expression, re.DOTALL).match(self.pattern, self.position)
        if found:
            self.position = found.end()
        return found

    def take_character(self, inside: str) -> str:
        if self.at_end():
            raise self.malformed(f"it ends inside {inside}")
        self.position += 1
        return self.pattern[self.position - 1]

    def check_depth(self, depth: int) -> None:
        if depth > MAX_NESTING:
            raise self.unsupported(f"more than {MAX_NESTING} levels of nesting")

    def count_ranges(self, count: int) -> None:
        """Bounds the work on classes: the four characters [\\w] stand for 800 ranges."""
        self._ranges += count
        if self._ranges > MAX_RANGES:
            raise self.unsupported(f"more than {MAX_RANGES:,} ranges of characters in its classes")

    def malformed(self, cause: str) -> LoadError:
        return LoadError(f"{self._name()} is malformed: {cause} (near character {self.position})")

    def unsupported(self, construct: str) -> UnsupportedError:
        return UnsupportedError(f"{self._name()} uses {construct}, which is not supported")

    def _name(self) -> str:
        ellipsis = "..." if len(self.pattern) > _SHOWN_LENGTH else ""
        shown = "".join(part if part.isprintable() else ascii(part)[1:-1] for part in self.pattern[:_SHOWN_LENGTH])
        return f"the pattern /{shown}{ellipsis}/"
