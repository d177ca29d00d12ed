"""The trees of the dot, the anchors and the other escapes that take no argument."""

from __future__ import annotations

from functools import cache

from tokenmill.regex.syntax import Ahead, Atomic, Behind, Chars, Choice, Concat, LookBehind, Node, Repeat
from tokenmill.unicode import tables
from tokenmill.unicode.charset import EVERYTHING, CharSet

_NEWLINE = CharSet.of("\n")
_CRLF = Concat((Chars(CharSet.of("\r")), Chars(_NEWLINE)))

DOT, ANY = Chars(~_NEWLINE), Chars(EVERYTHING)
TEXT_START = Behind(EVERYTHING, negated=True)
TEXT_END = Ahead(ANY, negated=True)
LAST_LINE_END = Choice((TEXT_END, Ahead(Concat((Chars(_NEWLINE), TEXT_END)))))
# A final newline starts no line.
LINE_START = Choice((TEXT_START, Concat((Behind(_NEWLINE), Ahead(ANY)))))
LINE_END = Ahead(DOT, negated=True)
LINE_BREAK = Choice((_CRLF, Concat((Ahead(_CRLF, negated=True), Chars(CharSet.of("\n\v\f\r\x85\u2028\u2029"))))))


@cache
def word_boundary(word: CharSet, negated: bool) -> Node:
    after_word = Concat((Behind(word), Ahead(Chars(word), negated=not negated)))
    elsewhere = Concat((Behind(word, negated=True), Ahead(Chars(word), negated=negated)))
    return Choice((after_word, elsewhere))


@cache
def inside_grapheme() -> Node:
    """Between two characters of one extended grapheme cluster, by the rules of Unicode Standard Annex 29."""
    sets = tables.regex_graphemes()

    def between(before: Node, after: CharSet) -> Node:
        return Concat((Ahead(Chars(after)), before))

    extenders, flag = Repeat(Chars(sets["extend"]), 0, None), Chars(sets["regional"])
    emoji = Concat((Chars(sets["pictographic"]), extenders, Chars(CharSet.of("\u200d"))))
    odd_flags = Concat((Behind(flag.members, negated=True), Repeat(Repeat(flag, 2, 2), 0, None), flag))
    return Choice(
        (
            between(Behind(CharSet.of("\r")), _NEWLINE),
            between(Behind(~sets["control"]), sets["mark"]),
            between(Behind(sets["prepend"]), ~sets["control"]),
            *(between(Behind(sets[f"before_{jamo}"]), sets[jamo]) for jamo in ("lead", "vowel", "tail")),
            between(Concat((Behind(CharSet.of("\u200d")), LookBehind(emoji))), sets["pictographic"]),
            between(LookBehind(odd_flags), flag.members),
        )
    )


def grapheme() -> Node:
    return Atomic(Concat((ANY, Repeat(Concat((Ahead(inside_grapheme()), ANY)), 0, None))))
