"""Reads a pattern in Oniguruma's default syntax. docs/patterns.md lists what is supported."""

from __future__ import annotations

from functools import cache
from itertools import groupby, takewhile

from tokenmill.regex import case_folding, rewrites
from tokenmill.regex.character_classes import read_brackets, read_escape, word_characters
from tokenmill.regex.scanner import Scanner
from tokenmill.regex.syntax import Ahead, Behind, Chars, Choice, Concat, Node, Repeat
from tokenmill.unicode.charset import EVERYTHING, CharSet

MAX_LENGTH = 20_000
MAX_REPEAT = 1_000
MAX_NODES = 50_000

_RANGES_FOR_FOLDING = 400
_NEWLINE = CharSet.of("\n")
_DOT, _DOT_OR_NEWLINE = Chars(~_NEWLINE), Chars(EVERYTHING)
_TEXT_START = Behind(EVERYTHING, negated=True)
_TEXT_END = Ahead(Chars(EVERYTHING), negated=True)
# A final newline starts no line.
_LINE_START = Choice((_TEXT_START, Concat((Behind(_NEWLINE), Ahead(Chars(EVERYTHING))))))
_LINE_END = Ahead(Chars(~_NEWLINE), negated=True)
_CRLF = Concat((Chars(CharSet.of("\r")), Chars(_NEWLINE)))
_FIXED_ESCAPES: dict[str, Node] = {
    "A": _TEXT_START,
    "z": _TEXT_END,
    "Z": Choice((_TEXT_END, Ahead(Concat((Chars(_NEWLINE), _TEXT_END))))),
    "N": _DOT,
    "O": _DOT_OR_NEWLINE,
    "R": Choice((_CRLF, Concat((Ahead(_CRLF, negated=True), Chars(CharSet.of("\n\v\f\r\x85\u2028\u2029")))))),
}
_UNSUPPORTED = {
    r"\\(?:[1-9]|k[<'])": "a back-reference",
    r"\\g[<']": "a call of a group",
    r"\\G": "the anchor \\G",
    r"\\K": "the operator \\K",
    r"\\[XyY]": "text segments (\\X, \\y or \\Y)",
    r"\(\?\(": "a conditional",
    r"\(\?~": "an absent operator",
    r"\(\?\{|\(\*": "a callout",
    r"\(\?[imx-]*[WDSPyCIL](?![<=>])": "an option other than i, m and x",
}
_COUNTS = r"\{(?:([0-9]+)(,([0-9]*))?|,([0-9]+))\}"
_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}

# Letters of the options in force: i ignores case, m lets a dot match a newline, x skips spaces and comments.
Options = frozenset[str]
# A literal character stays a str until its neighbours are known, since case folding looks at runs of them.
Atom = Node | str


def parse(pattern: str) -> Node:
    """Raises LoadError for a malformed pattern and UnsupportedError for one that has no exact tree."""
    return _Parser(pattern).whole()


@cache
def _word_boundary(negated: bool) -> Node:
    word = word_characters()
    after_word = Concat((Behind(word), Ahead(Chars(word), negated=not negated)))
    elsewhere = Concat((Behind(word, negated=True), Ahead(Chars(word), negated=negated)))
    return Choice((after_word, elsewhere))


def _offers_anchor(node: Node) -> bool:
    """Oniguruma refuses to repeat these. Every group but (?:...) hides what it holds in a Concat."""
    if isinstance(node, Choice):
        return node in (_word_boundary(False), _word_boundary(True)) or any(map(_offers_anchor, node.options))
    return isinstance(node, Ahead | Behind)


def _opening_dots(node: Node) -> list[Node]:
    """If every match opens with an endless run of dots: those dots and the assertions before them. Otherwise empty."""
    match node:
        case Repeat(item, _, most, greedy) if item is _DOT or item is _DOT_OR_NEWLINE:
            return [item] if most is None and greedy else []
        case Repeat(Repeat(item, _, None)) if item is _DOT or item is _DOT_OR_NEWLINE:
            return [item]
        case Repeat(item):
            return _opening_dots(item)
        case Choice(options):
            openings = list(map(_opening_dots, options))
            return [part for opening in openings for part in opening] if all(openings) else []
        case Concat(items):
            assertions = list(takewhile(rewrites.is_always_empty, items))
            opening = _opening_dots(items[len(assertions)]) if len(assertions) < len(items) else []
            return opening and assertions + opening
    return []


def _search_skips_matches(node: Node) -> bool:
    """Where an opening .* fails, Oniguruma may skip the line, even if an assertion would pass later in it."""
    opening = _opening_dots(node)
    harmless = (_DOT_OR_NEWLINE if _DOT_OR_NEWLINE in opening else _LINE_START, _DOT, _TEXT_START)
    return any(part not in harmless for part in opening)


def _concat(atoms: list[Atom], options: Options) -> Node:
    items: list[Node] = []
    for _, group in groupby(atoms, lambda atom: isinstance(atom, str)):
        run = list(group)
        text = "".join(atom for atom in run if isinstance(atom, str))
        items += case_folding.fold_text(text) if "i" in options else [Chars(CharSet.of(part)) for part in text]
        items += [atom for atom in run if not isinstance(atom, str)]
    return items[0] if len(items) == 1 else Concat(tuple(items))


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.scanner = Scanner(pattern)
        # The latest caseless literals, if nothing but parentheses has come since, and how many followed the last one.
        self.caseless_tail = ""
        self.since_parenthesis = 0

    def whole(self) -> Node:
        if len(self.scanner.pattern) > MAX_LENGTH:
            raise self.scanner.unsupported(f"more than {MAX_LENGTH:,} characters")
        node = self._alternatives(frozenset(), 0)
        if not self.scanner.at_end():
            raise self.scanner.malformed("a closing parenthesis has no opening one")
        if _search_skips_matches(self._within_limit(node)):
            raise self.scanner.unsupported("an assertion before an opening .* or .+")
        return node

    def _within_limit(self, node: Node) -> Node:
        if rewrites.is_larger(node, MAX_NODES):
            raise self.scanner.unsupported(f"more than {MAX_NODES:,} parts once its repeats are written out")
        return node

    def _alternatives(self, options: Options, depth: int) -> Node:
        self.scanner.check_depth(depth)
        branches = [self._sequence(options, depth)]
        while self.scanner.take("|"):
            self.caseless_tail = ""
            branches.append(self._sequence(options, depth))
        return branches[0] if len(branches) == 1 else Choice(tuple(branches))

    def _sequence(self, options: Options, depth: int) -> Node:
        atoms: list[Atom] = []
        self.since_parenthesis = 0
        self._skip_comments(options)
        while not self.scanner.at_end() and not self.scanner.sees("|", ")"):
            if (changed := self._changed_options(options, ")")) is not None:
                # It takes in the later alternatives too: a(?i)b|c is a(?i:b|c).
                atoms.append(Concat((self._alternatives(changed, depth + 1),)))
            else:
                atoms.append(self._repeats(self._atom(options, depth), options, depth))
        self.since_parenthesis = 0
        return _concat(atoms, options)

    def _skip_comments(self, options: Options) -> None:
        comment = r"\(\?#(?:[^\\)]|\\.)*\)"
        self.scanner.take_match(rf"(?:{comment}|[ \t\n\r\f]|#[^\n]*)*" if "x" in options else f"(?:{comment})*")

    def _changed_options(self, options: Options, ending: str) -> Options | None:
        found = self.scanner.take_match(rf"\(\?(?=[imx-])([imx]*)((?:-[imx]*)*)[{ending}]")
        return None if found is None else options.union(found[1]).difference(found[2])

    def _atom(self, options: Options, depth: int) -> Atom:
        scanner = self.scanner
        if scanner.sees("\\", "("):
            for expression, construct in _UNSUPPORTED.items():
                if scanner.take_match(expression):
                    raise scanner.unsupported(construct)
        if scanner.sees("("):
            return self._group(options, depth + 1)
        atom = self._leaf(options, depth)
        if isinstance(atom, str) and "i" in options:
            self._note_caseless(atom)
        else:
            self.caseless_tail = ""
        return atom

    def _note_caseless(self, character: str) -> None:
        """Oniguruma joins literals across some parentheses and not others before it looks for long folds."""
        self.caseless_tail = self.caseless_tail[-2:] + character
        self.since_parenthesis += 1
        for length in range(self.since_parenthesis + 1, len(self.caseless_tail) + 1):
            if case_folding.is_long_fold(text := self.caseless_tail[-length:]):
                raise self.scanner.unsupported(f"a case fold of several characters ({text!r}) across a parenthesis")

    def _leaf(self, options: Options, depth: int) -> Atom:
        scanner = self.scanner
        if scanner.sees(*_SIGNS) or scanner.take_match(_COUNTS):
            raise scanner.malformed("a repeat has nothing before it")
        match character := scanner.take_character("an expression"):
            case ".":
                return _DOT_OR_NEWLINE if "m" in options else _DOT
            case "^":
                return _LINE_START
            case "$":
                return _LINE_END
            case "[":
                listed, negated = read_brackets(scanner, depth + 1)
                if "i" in options:
                    scanner.count_ranges(_RANGES_FOR_FOLDING)
                    return case_folding.fold_class(listed, negated)
                return Chars(~listed if negated else listed)
            case "\\":
                return self._escape()
        return character

    def _escape(self) -> Atom:
        if found := self.scanner.take_match(f"[{''.join(_FIXED_ESCAPES)}]"):
            return _FIXED_ESCAPES[found[0]]
        if found := self.scanner.take_match("[bB]"):
            return _word_boundary(found[0] == "B")
        value = read_escape(self.scanner, in_brackets=False)
        return Chars(value) if isinstance(value, CharSet) else chr(value)

    def _group(self, options: Options, depth: int) -> Node:
        scanner = self.scanner
        kind = None
        if (changed := self._changed_options(options, ":")) is not None:
            options = changed
        elif found := scanner.take_match(r"\((?:\?(?:([:=!>]|<[=!])|<(?!\d)\w+>|'(?!\d)\w+')|(?!\?))"):
            kind = found[1]
        else:
            raise scanner.malformed("no group starts this way")
        inside = self._alternatives(options, depth)
        if not scanner.take(")"):
            raise scanner.malformed("an opening parenthesis has no closing one")
        match kind:
            case ":":
                return inside
            case "=" | "!":
                return Ahead(inside, negated=kind == "!")
            case "<=" | "<!":
                return self._look_behind(inside, negated=kind == "<!")
            case ">":
                return self._atomic(inside)
        return Concat((inside,))

    def _look_behind(self, inside: Node, negated: bool) -> Node:
        tests: list[Node] = []
        for option in inside.options if isinstance(inside, Choice) and inside != _LINE_START else (inside,):
            if option in (_LINE_START, _TEXT_START):
                tests.append(option)
            elif (members := rewrites.single_characters(option)) is not None:
                tests.append(Behind(members))
            else:
                raise self.scanner.unsupported("a look-behind for something other than one character")
        if (members := rewrites.single_characters(inside)) is not None:
            return Behind(members, negated)
        return Ahead(Choice(tuple(tests)), negated)

    def _atomic(self, node: Node) -> Node:
        rewritten = rewrites.atomic(node)
        if rewritten is None:
            raise self.scanner.unsupported("an atomic group or possessive repeat whose parts can backtrack")
        return self._within_limit(Concat((rewritten,)))

    def _repeats(self, atom: Atom, options: Options, depth: int) -> Atom:
        scanner = self.scanner
        after_once = False
        while True:
            self._skip_comments(options)
            if (repeat := self._read_repeat()) is None:
                return atom
            least, most, manner = repeat
            depth += 1
            scanner.check_depth(depth)
            if not isinstance(atom, str) and _offers_anchor(atom):
                raise scanner.malformed("an anchor cannot be repeated")
            if least == most == 1:
                after_once = True
                continue
            if after_once and not isinstance(atom, str | Chars):
                # Oniguruma reads (?:ab){1}+ as ab+.
                raise scanner.unsupported("a repeat of a group's {1}")
            item = _concat([atom], options)
            if (most is None or most > 1) and rewrites.can_be_empty(item):
                raise scanner.unsupported("a repeat of something that can match no text")
            atom = self._within_limit(Repeat(item, least, most, greedy=manner != "?"))
            if manner == "+":
                atom = self._atomic(atom)
            self.caseless_tail = ""

    def _read_repeat(self) -> tuple[int, int | None, str] | None:
        """The counts, then "?" if lazy, "+" if possessive, or nothing."""
        if found := self.scanner.take_match(r"([?*+])([?+]?)"):
            return (*_SIGNS[found[1]], found[2])
        if not (found := self.scanner.take_match(_COUNTS)):
            return None
        least = self._count(found[1] or "0")
        if found[1] and not found[2]:
            return least, least, ""
        most = self._count(found[3] or found[4]) if found[3] or found[4] else None
        if most is not None and most < least:
            return most, least, "+"
        return least, most, "?" if self.scanner.take("?") else ""

    def _count(self, digits: str) -> int:
        digits = digits.lstrip("0") or "0"
        if len(digits) > len(str(MAX_REPEAT)) or int(digits) > MAX_REPEAT:
            raise self.scanner.unsupported(f"a repeat count over {MAX_REPEAT:,}")
        return int(digits)
