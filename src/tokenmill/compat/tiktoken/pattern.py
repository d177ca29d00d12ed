"""Rewrites a pattern from tiktoken's syntax, that of Rust's fancy-regex, to Oniguruma's, which the engine reads.

The two look alike and differ quietly: in tiktoken `{1,3}+` is possessive, `$` is the end of the text, and (?i) never
matches ß with ss. So each construct is rewritten to a form with one meaning, with no flags, and any other is refused.
"""

from __future__ import annotations

import re

from tokenmill.compat.tiktoken.pattern_quirks import find_quirk
from tokenmill.errors import LoadError
from tokenmill.regex.character_classes import read_brackets
from tokenmill.regex.parser import MAX_LENGTH, parse
from tokenmill.regex.scanner import Scanner
from tokenmill.unicode import tables
from tokenmill.unicode.charset import CharSet

_WORD = r"\w\x{200c}\x{200d}"
_SHORTHANDS = {"w": f"[{_WORD}]", "W": f"[^{_WORD}]"} | {letter: f"\\{letter}" for letter in "dDsS"}
_ASSERTIONS = {
    "A": r"\A",
    "z": r"\z",
    "b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    "B": f"(?:(?<=[{_WORD}])(?=[{_WORD}])|(?<![{_WORD}])(?![{_WORD}]))",
}
_CONTROLS = {"a": "\a", "e": "\x1b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_POSIX_NAMES = "alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit"
# Both libraries have these properties, with different members.
_UNLIKE_PROPERTIES = {"alnum", "blank", "cntrl", "graph", "print", "word", "xdigit", "posixpunct", "newline"}

# Letters of the flags in force: i ignores case, m makes ^ and $ match at lines, s lets a dot match a newline, and x
# skips spaces and comments.
Flags = frozenset[str]


def to_oniguruma(pattern: str) -> str:
    """Raises LoadError for a malformed pattern, and UnsupportedError for one that might match otherwise."""
    scanner = Scanner(pattern)
    if len(pattern) > MAX_LENGTH:
        raise scanner.unsupported(f"more than {MAX_LENGTH:,} characters")
    rewritten = _alternatives(scanner, frozenset(), 0)
    if not scanner.at_end():
        raise scanner.malformed("a closing parenthesis has no opening one")
    try:
        tree = parse(rewritten)
    except LoadError as error:
        raise type(error)(f"pat_str {pattern[:200]!r} cannot be compiled: {error}") from None
    if quirk := find_quirk(tree):
        raise scanner.unsupported(quirk)
    return rewritten


def _alternatives(scanner: Scanner, flags: Flags, depth: int) -> str:
    scanner.check_depth(depth)
    parts = []
    while _skip_comments(scanner, flags) and not scanner.sees(")"):
        if scanner.take("|"):
            parts.append("|")
        elif (changed := _changed_flags(scanner, flags, ")")) is not None:
            if depth:
                raise scanner.unsupported("flags such as (?i) inside a group, in place of (?i:...)")
            flags = changed
        else:
            parts.append(_repeated(scanner, _atom(scanner, flags, depth), flags))
    return "".join(parts)


def _skip_comments(scanner: Scanner, flags: Flags) -> bool:
    """Whether anything follows."""
    if "x" in flags:
        scanner.take_match(r"(?:[ \t\r\n]|#[^\n]*)*")
    return not scanner.at_end()


def _changed_flags(scanner: Scanner, flags: Flags, ending: str) -> Flags | None:
    found = scanner.take_match(rf"\(\?(?=[imsxu-])([imsxu]*)(?:-([imsx]+))?[{ending}]")
    return None if found is None else flags.union(found[1]).difference(found[2] or "")


def _repeated(scanner: Scanner, atom: str, flags: Flags) -> str:
    _skip_comments(scanner, flags)
    if not (found := scanner.take_match(r"[?*+]|\{(?=,?[0-9])([0-9]{0,9})(?:,([0-9]{0,9}))?\}")):
        return atom
    if found[2] and int(found[1] or 0) > int(found[2]):
        raise scanner.unsupported("a repeat whose counts fall")
    _skip_comments(scanner, flags)
    if scanner.take("+"):
        return f"(?>{atom}{found[0]})"
    is_fixed = found[1] is not None and found[2] is None
    return atom + found[0] + ("?" if scanner.take("?") and not is_fixed else "")


def _atom(scanner: Scanner, flags: Flags, depth: int) -> str:
    if scanner.sees("("):
        return _group(scanner, flags, depth + 1)
    if found := scanner.take_match(r"\\([AzbB])(?!\{)"):
        return _ASSERTIONS[found[1]]
    if scanner.take_match(r"[?*+{]"):
        raise scanner.unsupported("a repeat that follows no character or group, or a { with no backslash")
    if scanner.take("."):
        return r"[\s\S]" if "s" in flags else r"[^\n]"
    if scanner.take("^"):
        return r"(?<![^\n])" if "m" in flags else r"\A"
    if scanner.take("$"):
        return r"(?![^\n])" if "m" in flags else r"\z"
    if members := _set(scanner, flags, depth):
        return members
    literal = _escaped(_character(scanner))
    return _class(literal, flags) if "i" in flags else literal


def _group(scanner: Scanner, flags: Flags, depth: int) -> str:
    opening = "(?:"
    if (changed := _changed_flags(scanner, flags, ":")) is not None:
        flags = changed
    elif found := scanner.take_match(r"\(\?(?:[:=!>]|<[=!])"):
        opening = found[0]
    elif not scanner.take_match(r"\((?:\?P?<[A-Za-z_]\w*>|(?![?*]))"):
        raise scanner.unsupported(f"a group that opens with {scanner.pattern[scanner.position :][:4]!r}")
    inside = _alternatives(scanner, flags, depth)
    if not scanner.take(")"):
        raise scanner.malformed("an opening parenthesis has no closing one")
    return f"{opening}{inside})"


def _set(scanner: Scanner, flags: Flags, depth: int) -> str | None:
    """A class, a property or a shorthand such as \\d, if one comes next."""
    if scanner.take("["):
        return _brackets(scanner, flags, depth + 1)
    if found := scanner.take_match(r"\\([dDsSwW])"):
        return _SHORTHANDS[found[1]]
    if not (found := scanner.take_match(r"\\([pP])(?:([A-Z])|\{(?i:(?:gc|sc|script)=)?([A-Za-z_]+)\})")):
        return None
    name = found[2] or found[3]
    if (plain := name.replace("_", "").lower()) in _UNLIKE_PROPERTIES or tables.regex_property(plain) is None:
        raise scanner.unsupported(f"the property {name[:50]!r}")
    return _class(rf"\p{{{name}}}", flags, found[1] == "P") if "i" in flags else rf"\{found[1]}{{{name}}}"


def _brackets(scanner: Scanner, flags: Flags, depth: int) -> str:
    scanner.check_depth(depth)
    negated = scanner.take("^")
    operands = [_union(scanner, flags, depth, _escaped("]") if scanner.take("]") else "")]
    while not scanner.take("]"):
        if not (found := scanner.take_match("&&|--")):
            raise scanner.unsupported("the operator ~~")
        operands.append(_class(_union(scanner, flags, depth), flags, negated=found[0] == "--"))
    if len(operands) > 1:
        operands[0] = _class(operands[0], flags)
    return _class("&&".join(operands), flags, negated)


def _union(scanner: Scanner, flags: Flags, depth: int, listed: str = "") -> str:
    """The items of a class, up to its end or an operator."""
    start = scanner.position
    while not scanner.sees("]", "&&", "--", "~~"):
        if found := scanner.take_match(rf"\[:(\^?)({_POSIX_NAMES}):\]"):
            listed += _class(f"[[:{found[2]}:]&&[:ascii:]]", flags, bool(found[1]))
        elif members := _set(scanner, flags, depth):
            listed += members
        else:
            listed += _escaped(_character(scanner))
            if scanner.take_match(r"-(?![]-])"):
                listed += "-" + _escaped(_character(scanner))
    if not listed or scanner.sees("---", "&&&"):
        raise scanner.unsupported("an operator with nothing on one side, in a class")
    if "x" in flags and re.search(r"[\s#]", scanner.pattern[start : scanner.position]):
        raise scanner.unsupported("a space or a # in a class, under (?x)")
    return listed


def _class(listed: str, flags: Flags, negated: bool = False) -> str:
    """Under (?i), the other cases of the listed characters join them before the class is negated."""
    if "i" in flags:
        members, _ = read_brackets(Scanner(f"{listed}]"), 0)
        cases = "".join(others for code, others in tables.case_variants().items() if code in members)
        if missing := "".join(map(_escaped, map(chr, CharSet.of(cases) - members))):
            listed = f"[{listed}]{missing}"
    return f"[{'^' * negated}{listed}]"


def _character(scanner: Scanner) -> str:
    if not scanner.take("\\"):
        return scanner.take_character("a class")
    if found := scanner.take_match(
        r"(?a)[xuU]\{([\da-fA-F]{1,8})\}|x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})"
    ):
        code = int("".join(found.groups("")), 16)
        if code > 0x10FFFF or 0xD800 <= code < 0xE000:
            raise scanner.malformed(f"\\{found[0]} is no character")
        return chr(code)
    character = scanner.take_character("an escape")
    if character not in _CONTROLS and character.isascii() and (character.isalnum() or character in "<>"):
        raise scanner.unsupported(f"the escape \\{character}")
    return _CONTROLS.get(character, character)


def _escaped(character: str) -> str:
    return f"\\{character}" if character.isascii() and not character.isalnum() else character
