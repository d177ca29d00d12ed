"""A pattern as a program for core/exact/backtracker.h, which says what each instruction does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from itertools import count

from tokenmill.errors import UnsupportedError
from tokenmill.regex import syntax
from tokenmill.regex.groups import Groups
from tokenmill.regex.syntax import Capture, Chars, Choice, Concat, Node, Repeat, descendants
from tokenmill.unicode.charset import CharSet


class Op(IntEnum):
    ACCEPT, FAIL, CHAR, IF_NEXT, IF_LAST, BACK, FORK, JUMP, SAVE, RESTORE = range(10)
    IF_AT, COPY, ZERO, COUNT, IF_BELOW, MARK, CUT, SAME, CALL, RETURN = range(10, 20)


_READ_LIMIT, _MATCH_START, _SEARCH_START, _FIRST_CAPTURE = range(4)
_UNSET = 0xFFFFFFFF
_MOST_WRITTEN_OUT = 10  # Oniguruma writes a repeat's rounds out if that takes at most so many of its instructions


@dataclass
class _Label:
    address: int = 0


@dataclass(frozen=True, eq=False)
class Program:
    instructions: list[tuple[int, int, int, int]]  # op, slot, value, target
    sets: list[CharSet]
    shared_count: int
    register_count: int

    @property
    def ignores_case(self) -> bool:
        return any(op == Op.SAME and value for op, _, value, _ in self.instructions)


def compile_program(pattern: Node) -> Program:
    """Raises UnsupportedError where the result would depend on how Oniguruma stores the pattern."""
    return _Compiler(pattern).program()


class _Compiler:
    def __init__(self, pattern: Node) -> None:
        self._groups = Groups(pattern)
        self._code: list[tuple[int, int, int, _Label]] = []
        self._sets: dict[CharSet, int] = {}
        # The register of each start. The end has the next.
        self._captures = dict(zip(self._groups.read, count(_FIRST_CAPTURE, 2)))
        self._shared_count = _FIRST_CAPTURE + 2 * len(self._captures)
        self._registers = count(self._shared_count)
        self._fail = _Label()
        self._entries: dict[int, _Label] = {}  # of the groups that are called, by number
        self._called: list[Capture] = []

    def program(self) -> Program:
        self._node(self._groups.pattern)
        self._emit(Op.ACCEPT)
        for group in self._called:  # grows meanwhile
            self._place(self._entries[group.number])
            self._node(group)
            self._emit(Op.RETURN)
        self._place(self._fail)
        self._emit(Op.FAIL)
        code = [(op, slot, value, label.address) for op, slot, value, label in self._code]
        return Program(code, list(self._sets), self._shared_count, next(self._registers))

    def _emit(self, op: int, slot: int = 0, value: int = 0, to: _Label | None = None) -> None:
        self._code.append((op, slot, value, to or self._fail))

    def _store(self, op: int, value: int = 0) -> int:
        """Emits an instruction that fills a new register."""
        self._emit(op, slot := next(self._registers), value)
        return slot

    def _place(self, label: _Label) -> _Label:
        label.address = len(self._code)
        return label

    @contextmanager
    def _block(self) -> Iterator[_Label]:
        """Gives the label of the block's end."""
        yield (end := _Label())
        self._place(end)

    def _require(self, op: int, slot: int = 0, value: int = 0, negated: bool = False) -> None:
        """Fails unless the branch `op` is taken or, if negated, where it is."""
        with self._block() as passed:
            self._emit(op, slot, value, self._fail if negated else passed)
            if not negated:
                self._emit(Op.FAIL)

    def _set(self, members: CharSet) -> int:
        return self._sets.setdefault(members, len(self._sets))

    def _node(self, node: Node) -> None:
        match node:
            case Chars(members):
                self._emit(Op.CHAR, value=self._set(members))
            case Concat(items):
                for item in items:
                    self._node(item)
            case Choice((*earlier, last)):
                with self._block() as end:
                    for option in earlier:
                        with self._block() as otherwise:
                            self._emit(Op.FORK, to=otherwise)
                            self._node(option)
                            self._emit(Op.JUMP, to=end)
                    self._node(last)
            case Repeat(item):
                self._check_repeat(node)
                with self._rounds(node.least, node.most, node.greedy, self._groups.can_be_empty(item)):
                    self._node(item)
            case syntax.Ahead(Chars(members), negated):
                self._require(Op.IF_NEXT, value=self._set(members), negated=negated)
            case syntax.Behind(members, negated):
                self._require(Op.IF_LAST, value=self._set(members), negated=negated)
            case syntax.Ahead(item, negated):
                with self._assertion(negated):
                    self._node(item)
            case syntax.LookBehind(item, negated):
                with self._assertion(negated) as here:
                    self._ending_at(here, item)
            case syntax.Atomic(item):
                height = self._store(Op.MARK)
                self._node(item)
                self._emit(Op.CUT, height)
            case syntax.SearchStart():
                self._require(Op.IF_AT, _SEARCH_START)
            case syntax.Keep():
                self._emit(Op.SAVE, _MATCH_START)
            case Capture(item, number) if number in self._captures:
                start = self._store(Op.SAVE)
                self._node(item)
                self._emit(Op.COPY, self._captures[number], start)
                self._emit(Op.SAVE, self._captures[number] + 1)
            case Capture(item):
                self._node(item)
            case syntax.Conditional():
                self._conditional(node)
            case syntax.Call():
                [group] = self._groups.of(node)
                if group.number not in self._entries:
                    self._called.append(group)
                self._emit(Op.CALL, to=self._entries.setdefault(group.number, _Label()))
            case syntax.Backreference() | syntax.HasMatched():
                self._read_group(node)

    def _check_repeat(self, repeat: Repeat) -> None:
        """An empty round ends a loop in Oniguruma, unless it has written the rounds out or a capture has changed."""
        if repeat.most in (0, 1) or not self._groups.can_be_empty(repeat.item):
            return
        if any(isinstance(node, Capture) and node.number in self._captures for node in descendants(repeat.item)):
            raise UnsupportedError("a reference to a group in a repeat that can match no text")
        if repeat.most is None:
            may_be_written_out = 1 < repeat.least <= _MOST_WRITTEN_OUT
        else:
            may_be_written_out = repeat.greedy and 2 * repeat.most <= _MOST_WRITTEN_OUT
        if may_be_written_out and not self._groups.is_empty_last(repeat.item):
            raise UnsupportedError("a counted repeat of something that may prefer to match no text")

    @contextmanager
    def _rounds(self, least: int, most: int | None, greedy: bool, can_be_empty: bool = False) -> Iterator[None]:
        """Repeats the block."""
        is_counted = least > 1 or most not in (None, 1)
        rounds = self._store(Op.ZERO) if is_counted else 0
        body = _Label()
        with self._block() as end:
            if least == 1 and not is_counted:
                self._emit(Op.JUMP, to=body)
            top = self._place(_Label())
            if is_counted:
                self._emit(Op.IF_BELOW, rounds, least, body)
            if is_counted and most is not None:
                with self._block() as optional:
                    self._emit(Op.IF_BELOW, rounds, most, optional)
                    self._emit(Op.JUMP, to=end)
            self._emit(Op.FORK, to=end if greedy else body)
            if not greedy:
                self._emit(Op.JUMP, to=end)
            self._place(body)
            start = self._store(Op.SAVE) if can_be_empty else 0
            yield
            if can_be_empty:
                self._emit(Op.IF_AT, start, to=end)
            if is_counted:
                self._emit(Op.COUNT, rounds)
            if most != 1:
                self._emit(Op.JUMP, to=top)

    @contextmanager
    def _assertion(self, negated: bool) -> Iterator[int]:
        """Tries the block once, without moving. Gives the register that holds the position."""
        here, height = self._store(Op.SAVE), self._store(Op.MARK)
        with self._block() as passed:
            if negated:
                self._emit(Op.FORK, to=passed)
            yield here
            self._emit(Op.CUT, height)
            self._emit(Op.FAIL if negated else Op.RESTORE, here)

    def _ending_at(self, here: int, item: Node) -> None:
        """Tries `item` from ever further back. It can read nothing past the position in `here`."""
        limit = self._store(Op.COPY, _READ_LIMIT)
        self._emit(Op.SAVE, _READ_LIMIT)
        item = _shortest_opening(item)
        with self._rounds(*syntax.lengths(item), greedy=False):
            self._emit(Op.BACK)
        self._node(item)
        self._require(Op.IF_AT, here)
        self._emit(Op.COPY, _READ_LIMIT, limit)

    def _conditional(self, node: syntax.Conditional) -> None:
        height = self._store(Op.MARK)
        with self._block() as end:
            with self._block() as otherwise:
                self._emit(Op.FORK, to=otherwise)
                self._node(node.condition)
                self._emit(Op.CUT, height)
                self._node(node.then)
                self._emit(Op.JUMP, to=end)
            self._node(node.otherwise)

    def _read_group(self, node: syntax.Backreference | syntax.HasMatched) -> None:
        """Of the groups with one name, the last that fits is taken for good."""
        height = self._store(Op.MARK)
        with self._block() as found:
            for group in self._groups.of(node):
                start = self._captures[group.number]
                with self._block() as otherwise:
                    self._emit(Op.FORK, to=otherwise)
                    self._require(Op.IF_BELOW, start, _UNSET)
                    if isinstance(node, syntax.Backreference):
                        self._emit(Op.SAME, start, node.ignores_case)
                    self._emit(Op.JUMP, to=found)
            self._emit(Op.FAIL)
        self._emit(Op.CUT, height)


def _shortest_opening(node: Node) -> Node:
    """In a look-behind `a+b` is as good as `ab`, which is not looked for all the way back to the text's start."""
    match node:
        case Repeat(Chars() as item, least):
            return Repeat(item, least, least)
        case Concat((first, *rest)):
            return Concat((_shortest_opening(first), *rest))
        case Choice(options):
            return Choice(tuple(map(_shortest_opening, options)))
    return node
