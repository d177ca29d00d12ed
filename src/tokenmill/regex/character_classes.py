"""Reads the parts of a pattern that stand for one character: escapes, properties and bracketed classes."""

from __future__ import annotations

import re
from functools import cache

from tokenmill.regex.scanner import Scanner
from tokenmill.unicode import tables
from tokenmill.unicode.charset import CODE_POINTS, CharSet

_CONTROLS = {"a": 7, "b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13, "e": 27}
_BYTE = "x([0-9a-fA-F]{1,2})|([0-7]{1,3})"
_SHORTHANDS = {"d": "digit", "h": "xdigit", "s": "space", "w": "word"}
_POSIX_NAMES = "alnum|alpha|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|word|xdigit"


_ASCII = CharSet((0, 128))
_ASCII_OPTIONS = dict.fromkeys(_POSIX_NAMES.replace("punct", "posixpunct").split("|"), "P")
_ASCII_OPTIONS |= {"word": "PW", "digit": "PD", "space": "PS"}

# Letters of the options in force: i ignores case, m lets a dot match a newline, x skips spaces and comments, and W, D,
# S and P keep words, digits, spaces and all POSIX classes to ASCII.
Options = frozenset[str]


def _listed(name: str) -> CharSet:
    members = tables.regex_property(name)
    assert members is not None
    return members


@cache
def word_characters(options: Options) -> CharSet:
    """\\w and \\b outside brackets, where Oniguruma judges Latin-1 by a table of its own."""
    return _restricted("word", _listed("word") | CharSet.of("²³¹¼½¾"), options)


def _restricted(name: str, members: CharSet, options: Options) -> CharSet:
    return members if options.isdisjoint(_ASCII_OPTIONS.get(name, "")) else members & _ASCII


def read_escape(scanner: Scanner, options: Options, *, in_brackets: bool) -> int | CharSet:
    """What follows a backslash: a code point or a set. Anchors and references are the caller's to read first."""
    if found := scanner.take_match(r"([pP])\{(\^?)([^(){|}]*)\}"):
        name = found[3].replace(" ", "").replace("-", "").replace("_", "")
        negated = (found[1] == "P") != bool(found[2])
        return _property(scanner, name.lower() if name.isascii() else name, negated, options, in_brackets)
    if found := scanner.take_match("[dhswDHSW]"):
        return _property(scanner, _SHORTHANDS[found[0].lower()], found[0].isupper(), options, in_brackets)
    if (code := _read_number(scanner)) is not None:
        return code
    if found := scanner.take_match(r"(?:c|C-)([ -\[\]-~])"):
        return 0x7F if found[1] == "?" else ord(found[1]) & 0x1F
    if found := scanner.take_match(r"[cCMux]|[opP]\{"):
        raise scanner.unsupported(f"an unusual form of the escape \\{found[0][0]}")
    character = scanner.take_character("an escape")
    return _CONTROLS.get(character, ord(character))


def _property(scanner: Scanner, name: str, negated: bool, options: Options, in_brackets: bool) -> CharSet:
    members = word_characters(options) if name == "word" and not in_brackets else tables.regex_property(name)
    if members is None:
        raise scanner.unsupported(f"the property {name[:50]!r}")
    members = _restricted(name, members, options)
    return ~members if negated else members


def _read_number(scanner: Scanner) -> int | None:
    if found := scanner.take_match(r"x\{([0-9a-fA-F]{1,8})\}|u([0-9a-fA-F]{4})|o\{([0-7]{1,11})\}"):
        code = int(found[3], 8) if found[3] else int(found[1] or found[2], 16)
        if code >= CODE_POINTS:
            raise scanner.unsupported(f"a code point past U+10FFFF (\\{found[0]})")
        return code
    if not (found := scanner.take_match(_BYTE)):
        return None
    encoded = [_byte(found)]
    for _ in range(sum(encoded[0] >= lead for lead in (0xC0, 0xE0, 0xF0))):
        if found := scanner.take_match(rf"\\(?:{_BYTE})"):
            encoded.append(_byte(found))
    try:
        return ord(bytes(encoded).decode())
    except ValueError:
        raise scanner.unsupported("an escape for one byte of a longer character") from None


def _byte(found: re.Match[str]) -> int:
    return int(found[1], 16) if found[1] else int(found[2], 8)


def read_brackets(scanner: Scanner, depth: int, options: Options = frozenset()) -> tuple[CharSet, bool]:
    """What follows `[`: the listed characters and whether they are negated, apart because (?i) applies in between."""
    scanner.check_depth(depth)
    negated = scanner.take("^")
    listed = _read_union(scanner, options, depth, opening=True)
    while scanner.take("&&"):
        scanner.count_ranges(len(listed.bounds))
        listed &= _read_union(scanner, options, depth, opening=False)
    scanner.take("]")
    return listed, negated


def _read_union(scanner: Scanner, options: Options, depth: int, *, opening: bool) -> CharSet:
    """Items up to `]` or `&&`. Right after the opening bracket, `]` is an ordinary character."""
    ranges: list[tuple[int, int]] = []
    sets: set[CharSet] = set()
    while not scanner.sees("&&") and (opening or not scanner.sees("]")):
        opening = False
        if scanner.take_match(r"\[(?!:[^\W\d_]+:\]|:\^[^\W\d_]*:\])"):
            members, negated = read_brackets(scanner, depth + 1, options)
            sets.add(~members if negated else members)
            continue
        first = last = _read_item(scanner, options)
        if scanner.take_match(r"-(?!\]|&&)"):
            if scanner.sees("["):
                raise scanner.unsupported("a range that ends in a class")
            last = _read_item(scanner, options)
            if isinstance(first, CharSet) or isinstance(last, CharSet) or first > last:
                raise scanner.malformed("a range must run upwards from one character to another")
        if isinstance(first, CharSet):
            sets.add(first)
        elif isinstance(last, int):
            ranges.append((first, last))
    ranges += [span for members in sets for span in members.ranges()]
    scanner.count_ranges(len(ranges))
    return CharSet.from_ranges(ranges)


def _read_item(scanner: Scanner, options: Options) -> int | CharSet:
    if found := scanner.take_match(rf"\[:(\^?)({_POSIX_NAMES}):\]"):
        name = "posixpunct" if found[2] == "punct" else found[2]
        members = _restricted(name, _listed(name), options)
        return ~members if found[1] else members
    if scanner.sees("["):
        raise scanner.malformed("no POSIX bracket has this name")
    if scanner.take("\\"):
        return read_escape(scanner, options, in_brackets=True)
    return ord(scanner.take_character("a class"))
