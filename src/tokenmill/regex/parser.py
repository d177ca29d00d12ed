"""Reads a pattern in Oniguruma's default syntax. docs/patterns.md lists what is supported."""

from __future__ import annotations

from itertools import groupby

from tokenmill.regex import anchors, case_folding, syntax
from tokenmill.regex.character_classes import Options, read_brackets, read_escape, word_characters
from tokenmill.regex.references import References
from tokenmill.regex.rewrites import NoAutomatonError, regular
from tokenmill.regex.scanner import Scanner
from tokenmill.regex.search_faults import search_skips_matches
from tokenmill.regex.syntax import Ahead, Atomic, Chars, Choice, Concat, LookBehind, Node, Repeat
from tokenmill.unicode.charset import CharSet

MAX_LENGTH = 200_000
MAX_REPEAT = 100_000  # as in Oniguruma
MAX_BEHIND = 65_535  # likewise

_RANGES_FOR_FOLDING = 400
_FIXED_ESCAPES: dict[str, Node] = {
    "A": anchors.TEXT_START,
    "z": anchors.TEXT_END,
    "Z": anchors.LAST_LINE_END,
    "G": syntax.SearchStart(),
    "K": syntax.Keep(),
    "N": anchors.DOT,
    "O": anchors.ANY,
    "R": anchors.LINE_BREAK,
}
_UNSUPPORTED = {
    r"\(\?~\|": "an absent operator with a bar",
    r"\(\?\{|\(\*": "a callout",
    r"\(\?[imxWDSP-]*[yCIL]": "one of the options y, C, I and L",
}
_COUNTS = r"\{(?:([0-9]+)(,([0-9]*))?|,([0-9]+))\}"
_SIGNS = {"?": (0, 1), "*": (0, None), "+": (1, None)}
_BEHIND = frozenset(("<=", "<!"))  # A look-around's sign joins the options of what it holds.

# A literal character stays a str until its neighbours are known, since case folding looks at runs of them.
Atom = Node | str


def parse_any(pattern: str) -> Node:
    """Raises LoadError for a malformed pattern and UnsupportedError for one that has no exact tree."""
    return _Parser(pattern).whole()


def parse(pattern: str) -> Node:
    """As `parse_any`, but only into the nodes of an automaton, which mean the same to every regex engine."""
    try:
        return regular(parse_any(pattern))
    except NoAutomatonError:
        raise Scanner(pattern).unsupported("a construct that needs backtracking") from None


def _offers_anchor(node: Node) -> bool:
    """Oniguruma refuses to repeat these. Every group but (?:...) hides what it holds in another node."""
    if isinstance(node, Choice):
        return any(map(_offers_anchor, node.options))
    return isinstance(node, syntax.Assertion)


def _concat(atoms: list[Atom], options: Options) -> Node:
    items: list[Node] = []
    fold = case_folding.one_for_one if options & _BEHIND else case_folding.fold_text
    for _, group in groupby(atoms, lambda atom: isinstance(atom, str)):
        run = list(group)
        text = "".join(atom for atom in run if isinstance(atom, str))
        items += fold(text) if "i" in options else [Chars(CharSet.of(part)) for part in text]
        items += [atom for atom in run if not isinstance(atom, str)]
    return items[0] if len(items) == 1 else Concat(tuple(items))


def _repeat(item: Node, least: int, most: int | None, greedy: bool) -> Node:
    """As Oniguruma does, reads (?:a*)+ and the like as a*, which cannot backtrack for ever."""
    match item:
        case Repeat(inner, 0, 1 | None, True) if greedy and least <= 1 and most is None:
            return Repeat(inner, 0, None)
        case Repeat(inner, 1, None, True) if greedy and least <= 1 and most is None:
            return Repeat(inner, least, None)
    return Repeat(item, least, most, greedy)


class _Parser:
    def __init__(self, pattern: str) -> None:
        self.scanner = Scanner(pattern)
        self.references = References(self.scanner)
        # The latest caseless literals, if nothing but parentheses has come since, and how many followed the last one.
        self.caseless_tail = ""
        self.since_parenthesis = 0

    def whole(self) -> Node:
        if len(self.scanner.pattern) > MAX_LENGTH:
            raise self.scanner.unsupported(f"more than {MAX_LENGTH:,} characters")
        node = self._alternatives(frozenset(), 0)
        if not self.scanner.at_end():
            raise self.scanner.malformed("a closing parenthesis has no opening one")
        self.references.check(node)
        if search_skips_matches(node):
            raise self.scanner.unsupported("an assertion before an opening .* or .+")
        return node

    def _alternatives(self, options: Options, depth: int) -> Node:
        branches = self._branches(options, depth)
        return branches[0] if len(branches) == 1 else Choice(branches)

    def _branches(self, options: Options, depth: int) -> tuple[Node, ...]:
        self.scanner.check_depth(depth)
        branches = [self._sequence(options, depth)]
        while self.scanner.take("|"):
            self.caseless_tail = ""
            branches.append(self._sequence(options, depth))
        return tuple(branches)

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
        found = self.scanner.take_match(rf"\(\?(?=[imxWDSP-])([imxWDSP]*)((?:-[imxWDSP]*)*)[{ending}]")
        return None if found is None else options.union(found[1]).difference(found[2])

    def _atom(self, options: Options, depth: int) -> Atom:
        scanner = self.scanner
        if scanner.sees("("):
            for expression, construct in _UNSUPPORTED.items():
                if scanner.take_match(expression):
                    raise scanner.unsupported(construct)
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
                return anchors.ANY if "m" in options else anchors.DOT
            case "^":
                return anchors.LINE_START
            case "$":
                return anchors.LINE_END
            case "[":
                listed, negated = read_brackets(scanner, depth + 1, options)
                if "i" in options:
                    scanner.count_ranges(_RANGES_FOR_FOLDING)
                    return case_folding.fold_class(listed, negated)
                return Chars(~listed if negated else listed)
            case "\\":
                return self._escape(options)
        return character

    def _escape(self, options: Options) -> Atom:
        scanner = self.scanner
        if options & _BEHIND and scanner.sees("z", "Z"):
            raise scanner.malformed("a look-behind cannot hold the end of the text")
        if options & _BEHIND and scanner.sees("R", "g<", "g'"):  # Oniguruma takes \R there for \r\n alone.
            raise scanner.unsupported("\\R or a call in a look-behind")
        if options & {"=", "!", *_BEHIND} and scanner.sees("K"):
            raise scanner.unsupported("\\K in a look-around")
        if found := scanner.take_match(f"[{''.join(_FIXED_ESCAPES)}]"):
            return _FIXED_ESCAPES[found[0]]
        if found := scanner.take_match("[bB]"):
            return Ahead(anchors.word_boundary(word_characters(options), found[0] == "B"))
        if found := scanner.take_match("[XyY]"):
            return anchors.grapheme() if found[0] == "X" else Ahead(anchors.inside_grapheme(), found[0] == "y")
        if reference := self.references.read_escape("i" in options):
            return reference
        value = read_escape(scanner, options, in_brackets=False)
        return Chars(value) if isinstance(value, CharSet) else chr(value)

    def _group(self, options: Options, depth: int) -> Node:
        scanner = self.scanner
        if (changed := self._changed_options(options, ":")) is not None:
            return Concat((self._inside(changed, depth),))
        if scanner.take("(?~"):
            if options & {"~", *_BEHIND}:
                raise scanner.unsupported("an absent operator in another, or in a look-behind")
            absent = Ahead(self._inside(options | {"!", "~"}, depth), negated=True)
            return Concat((Repeat(Concat((absent, anchors.ANY)), 0, None),))
        if scanner.take("(?("):
            return self._conditional(options, depth)
        if found := scanner.take_match(r"\((?:\?(?:<(?!\d)(\w+)>|'(?!\d)(\w+)')|(?!\?))"):
            if "<!" in options:
                raise scanner.malformed("a negative look-behind cannot capture")
            name = found[1] or found[2]
            number = self.references.add_group(name)
            return syntax.Capture(self._inside(options, depth), number, name)
        if not (found := scanner.take_match(r"\(\?([:=!>]|<[=!])")):
            raise scanner.malformed("no group starts this way")
        if (kind := found[1]) in (":", ">"):
            inside = self._inside(options, depth)
            return inside if kind == ":" else Atomic(inside)
        if (kind not in _BEHIND and options & _BEHIND) or (kind == "<!" and "<=" in options):
            raise scanner.malformed("this look-around cannot stand in a look-behind")
        inside = self._inside(options | {kind}, depth)
        if kind not in _BEHIND:
            return Ahead(inside, negated=kind == "!")
        self._check_behind(inside, self.scanner.pattern[found.end() : self.scanner.position])
        return LookBehind(inside, negated=kind == "<!")

    def _check_behind(self, inside: Node, source: str) -> None:
        bounds = list(map(syntax.lengths, inside.options if isinstance(inside, Choice) else [inside]))
        if any(max(least, most or 0) > MAX_BEHIND for least, most in bounds):
            raise self.scanner.malformed(f"a look-behind is longer than {MAX_BEHIND:,} characters")
        # At the start of a text, Oniguruma hides the first character from such a boundary.
        varies, may_be_empty = any(least != most for least, most in bounds), any(least == 0 for least, _ in bounds)
        if varies and may_be_empty and any(anchor in source for anchor in (r"\b", r"\B")):
            raise self.scanner.unsupported("a word boundary in a look-behind that can match no text or more")

    def _inside(self, options: Options, depth: int) -> Node:
        inside = self._alternatives(options, depth)
        self._close()
        return inside

    def _close(self) -> None:
        if not self.scanner.take(")"):
            raise self.scanner.malformed("an opening parenthesis has no closing one")

    def _conditional(self, options: Options, depth: int) -> Node:
        if options & _BEHIND:
            raise self.scanner.unsupported("a conditional in a look-behind")
        condition = self.references.read_condition() or self._inside(options, depth)
        if self.scanner.take(")"):
            if not isinstance(condition, syntax.HasMatched):
                raise self.scanner.malformed("a conditional has no branch")
            return condition
        then, *others = self._branches(options, depth)
        self._close()
        if not others:  # Oniguruma takes it for empty when it works out where a match can start.
            raise self.scanner.unsupported("a conditional with one branch")
        return syntax.Conditional(condition, then, Choice(tuple(others)))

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
            atom = _repeat(_concat([atom], options), least, most, greedy=manner != "?")
            if manner == "+":
                atom = Atomic(atom)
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
            raise self.scanner.malformed(f"a repeat count is over {MAX_REPEAT:,}")
        return int(digits)
