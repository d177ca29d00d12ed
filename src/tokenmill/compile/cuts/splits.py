"""The windows that are safe before a stage that splits text, or that treats its edges specially."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from tokenmill.added import AddedEntry
from tokenmill.compile import stages
from tokenmill.compile.cuts.windows import EDGE, Windows, at, is_edge, reindexed
from tokenmill.regex.automaton import Automaton
from tokenmill.regex.proof import prove
from tokenmill.unicode import tables as unicode
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.partition import Bools, Ints


def refined_proof(proved: Bools, labels: Ints) -> Bools:
    """A proof's windows over finer classes. With one side empty, the automaton sees the same text cut or not."""
    result = reindexed(proved, labels)
    result[:, EDGE] = result[:, :, EDGE] = True
    return result


def before_split(after: Windows, automaton: Automaton) -> Windows:
    """Safe where the pattern always splits, or where the cut changes no split and is safe inside the word."""
    proof = prove(automaton, is_replacement=False)
    windows, [labels] = after.refined(automaton.classes)
    may_break, edge = proof.may_break[np.ix_(labels, labels)], is_edge(windows.size)
    # The word may begin at b, end at c, or both.
    inside_word = windows.also_at_edge(at(0, may_break)).safe
    inside_word &= inside_word[..., EDGE, None] | ~at(2, may_break)
    # In place, since fresh memory for arrays this large costs more than filling it.
    safe = refined_proof(proof.unchanged, labels)
    safe &= inside_word
    safe |= refined_proof(proof.breaks, labels)
    # The core treats a word that begins right at a cut as the rest of an earlier word, and gives it no prefix.
    needs_no_start = inside_word[EDGE, EDGE] | (proof.dropped[labels] | edge)[:, None]
    safe &= at(2, needs_no_start) | ~at(1, may_break | edge[:, None])
    return Windows(windows.classes, safe)


def before_prefix(after: Windows, stage: stages.Prefix) -> Windows:
    windows, [is_last_of_prefix] = after.also_at_edge().refined_by_sets(CharSet.of(stage.prefix[-1:]))
    safe = windows.safe.copy()
    # Where b is the first character, the prefix may come before it.
    safe[EDGE, :EDGE] &= safe[is_last_of_prefix, :EDGE].all(axis=0)
    if stage.only_at_offset_zero:
        return Windows(windows.classes, safe)
    # The right side gets no prefix. Where the left side is empty, the uncut text would give it one.
    edge = is_edge(windows.size)
    has_no_effect = at(2, edge | (is_last_of_prefix & stage.unless_present))
    return Windows(windows.classes, safe & (has_no_effect | ~at(1, edge)))


def before_strip(after: Windows, stage: stages.Strip) -> Windows:
    """Each side must hold a character that stops the stripping."""
    windows, [space] = after.also_at_edge().refined_by_sets(unicode.char_set("white_space"))
    edge = is_edge(windows.size)
    solid = ~space & ~edge
    if stage.left:
        windows = windows.restricted(at(1, solid) | at(1, edge) & ~at(2, space))
    if stage.right:
        stops = at(2, solid) | at(2, space) & at(3, solid) | at(2, edge) & ~at(1, space)
        windows = windows.restricted(stops & (~at(3, space) | windows.safe[..., EDGE, None]))
    return windows


def before_added_tokens(after: Windows, texts: Mapping[AddedEntry, str]) -> Windows:
    """No cut may fall inside a token, hide what a token's flags look at, or rely on a character that a token takes."""
    if not texts:
        return after
    windows = _outside_tokens(after, texts.values())
    spaces = unicode.char_set("white_space")

    def ends_of(flag: str, index: int) -> CharSet:
        return CharSet.of(text[index] for entry, text in texts.items() if not flag or getattr(entry, flag))

    left_strip, right_strip = ends_of("lstrip", 0), ends_of("rstrip", -1)
    may_start = ends_of("", 0) | (spaces if left_strip else CharSet())
    may_end = ends_of("", -1) | (spaces if right_strip else CharSet())
    windows, [starts, ends] = windows.refined_by_sets(may_start, may_end)
    # Behind a token the text starts afresh, and before one it ends. Both may happen in one window.
    windows = windows.restricted(windows.also_at_edge(at(0, ends)).safe & (~at(1, ends) | windows.safe[EDGE, EDGE]))
    windows = windows.restricted(
        (~at(2, starts) | windows.safe[:, :, EDGE, EDGE, None, None]) & (~at(3, starts) | windows.safe[..., EDGE, None])
    ).simplified()

    if first_of_word := ends_of("single_word", 0):
        word = unicode.char_set("word")
        windows = _forbid(_forbid(windows, word, first_of_word), ends_of("single_word", -1), word)
    if left_strip:
        windows, [space, first] = windows.refined_by_sets(spaces, left_strip)
        may_reach_token = at(2, first) | at(2, space) & at(3, space | first)
        windows = windows.restricted(~(at(1, space) & may_reach_token))
    if right_strip:
        windows = _forbid(windows, spaces | right_strip, spaces)
    return windows


def _outside_tokens(windows: Windows, texts: Iterable[str]) -> Windows:
    pairs = sorted({pair for text in texts for pair in pairwise(text)})
    if not pairs:
        return windows
    lefts, rights = (windows.classes.at([ord(character) for character in side]) for side in zip(*pairs, strict=True))
    is_cut = np.asarray(windows.safe.any(axis=(0, 3)))[lefts, rights]
    # All pairs of a group's left and right characters are given up, so spaces, where most cuts lie, stay apart.
    groups: dict[tuple[bool, bool], list[tuple[str, str]]] = {}
    for left, right in (pair for pair, matters in zip(pairs, is_cut, strict=True) if matters):
        groups.setdefault((left.isspace(), right.isspace()), []).append((left, right))
    for members in groups.values():
        windows = _forbid(windows, CharSet.of(left for left, _ in members), CharSet.of(right for _, right in members))
    return windows


def _forbid(windows: Windows, lefts: CharSet, rights: CharSet) -> Windows:
    windows, [left, right] = windows.refined_by_sets(lefts, rights)
    return windows.restricted(~(at(1, left) & at(2, right))).simplified()
