"""Reads the parts of a pattern that name a group: back-references, calls and conditions."""

from __future__ import annotations

import re
from collections import Counter

from tokenmill.regex.scanner import Scanner
from tokenmill.regex.syntax import Backreference, Call, HasMatched, Node, Reference, descendants

_KEY = r"([+-]?[0-9]{1,9}|(?!\d)\w+)([+-][0-9]+)?"
_QUOTED_KEY = rf"(?:<{_KEY}>|'{_KEY}')"


class References:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._names: list[str | None] = []  # of the groups so far

    def add_group(self, name: str | None) -> int:
        """Returns its number."""
        self._names.append(name)
        return len(self._names)

    def read_escape(self, ignores_case: bool) -> Reference | None:
        """What follows a backslash, if it is a reference."""
        scanner, start = self._scanner, self._scanner.position
        if found := scanner.take_match("[1-9][0-9]{0,9}"):
            if int(found[0]) <= max(9, len(self._names)):
                return Backreference(int(found[0]), ignores_case)
            scanner.position = start  # an octal escape, or a digit
        elif found := scanner.take_match(f"[gk]{_QUOTED_KEY}"):
            return Call(self._key(found)) if found[0][0] == "g" else Backreference(self._key(found), ignores_case)
        elif scanner.take_match("[gk][<']"):
            raise scanner.malformed("a reference names no group")
        return None

    def read_condition(self) -> HasMatched | None:
        """What follows `(?(`, if it is a group's name or number."""
        if found := self._scanner.take_match(rf"(?:{_QUOTED_KEY}|(?=[0-9+-]){_KEY})\)"):
            return HasMatched(self._key(found))
        if self._scanner.take_match("[0-9<'+-]"):
            raise self._scanner.malformed("a condition names no group")
        return None

    def _key(self, found: re.Match[str]) -> int | str:
        key, *level = filter(None, found.groups())
        if level:
            raise self._scanner.unsupported("a reference with a level of recursion")
        if key[0] not in "+-":
            return int(key) if key.isdecimal() else key
        number = len(self._names) + int(key) + (key[0] == "-")
        return number if number > 0 and int(key) else -1

    def check(self, pattern: Node) -> None:
        """Where any group has a name, the others capture nothing and none has a number."""
        groups = Counter[int | str](filter(None, self._names)) or Counter(range(1, len(self._names) + 1))
        for node in descendants(pattern):
            if isinstance(node, Reference) and node != Call(0):
                if node.group not in groups:
                    raise self._scanner.malformed("a reference names no group")
                if isinstance(node, Call) and groups[node.group] > 1:
                    raise self._scanner.malformed("a call names several groups")
