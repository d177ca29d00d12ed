"""A pattern's groups, and what its references need of them."""

from __future__ import annotations

from collections import defaultdict

from tokenmill.errors import UnsupportedError
from tokenmill.regex.syntax import (
    Backreference,
    Call,
    Capture,
    Choice,
    Concat,
    Node,
    Reference,
    Repeat,
    descendants,
    lengths,
    parts,
)


class Groups:
    def __init__(self, pattern: Node) -> None:
        self.pattern = pattern
        nodes = list(descendants(pattern))
        self._by_key: dict[int | str, list[Capture]] = defaultdict(list, {0: [Capture(pattern, 0)]})
        for group in sorted((node for node in nodes if isinstance(node, Capture)), key=lambda group: -group.number):
            self._by_key[group.name or group.number].append(group)
        self.read = sorted(self._read_in(pattern))  # the numbers of the groups whose captures matter

        references = {node for node in nodes if isinstance(node, Reference)}
        referred = {group.number: group.item for node in references for group in self.of(node)}
        if any(number in self._read_in(referred[number]) for number in self.read):
            raise UnsupportedError("a reference to a group from inside it")
        self._empty: set[int] = set()  # grows until it holds all those that can match no text
        while found := {number for number in referred.keys() - self._empty if self.can_be_empty(referred[number])}:
            self._empty |= found

    def _read_in(self, node: Node) -> set[int]:
        readers = {each for each in descendants(node) if isinstance(each, Reference) and not isinstance(each, Call)}
        return {group.number for reader in readers for group in self.of(reader)}

    def of(self, reference: Reference) -> list[Capture]:
        """The last first, where several have one name."""
        return self._by_key[reference.group]

    def can_be_empty(self, node: Node) -> bool:
        return lengths(node, lambda each: any(group.number in self._empty for group in self.of(each)))[0] == 0

    def is_empty_last(self, node: Node) -> bool:
        """Whether the node matches no text either nowhere, or everywhere and as its last resort."""
        if not self.can_be_empty(node):
            return True
        match node:
            case Choice((*earlier, last)):
                return not any(map(self.can_be_empty, earlier)) and self.is_empty_last(last)
            case Concat() | Capture() | Repeat(greedy=True):
                return all(map(self.is_empty_last, parts(node)))
        return isinstance(node, Backreference)
