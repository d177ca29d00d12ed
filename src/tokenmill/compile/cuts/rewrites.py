"""The windows that are safe before a stage that rewrites characters.

A window is safe if the stage rewrites both sides as it would the whole, and every window that it can become is safe.
What a character can become is a set of classes, held as a bit mask; where that is not known, it is all of them.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tokenmill import _core
from tokenmill.compile import stages
from tokenmill.compile.cuts.splits import refined_proof
from tokenmill.compile.cuts.windows import MAX_CLASSES, Windows, at, firsts
from tokenmill.compile.tables import code_points
from tokenmill.regex.proof import TooLargeError, any_product, prove
from tokenmill.spec.byte_alphabet import ALPHABET
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.partition import Bools, Ints, Partition, distinct_rows

Rewrite = stages.CharMap | stages.ByteLevelMap | stages.UnicodeForm | stages.Charsmap | stages.Replace

_ANYTHING = -1
# What becomes of a character that stands alone.
_SAME, _ONE_OTHER, _OTHER_LENGTH = range(3)


class _Effect(NamedTuple):
    ends: Partition  # the classes of the first and last character that it becomes, as a mask
    shape: Partition  # _SAME, _ONE_OTHER or _OTHER_LENGTH
    kinds: Partition  # each character's index in `joins`
    joins: Bools  # [kind, kind]: whether two neighbours may be rewritten together
    joined_head: Partition  # the classes that may come first when it is rewritten with what follows, as a mask


def before_rewrite(after: Windows, stage: Rewrite, *, keep_neighbours: bool) -> Windows:
    match stage:
        case stages.CharMap(images):
            effect = _effect(after, images)
        case stages.ByteLevelMap():
            effect = _byte_level_map(after)
        case stages.UnicodeForm():
            effect = _unicode_form(after, stage)
        case stages.Charsmap():
            effect = _charsmap(after, stage)
        case stages.Replace():
            effect = _replacement(after, stage)
    windows = _substitute(after, effect, keep_neighbours).simplified()

    if isinstance(stage, stages.Replace):
        windows, [labels] = windows.refined(stage.automaton.classes)
        return windows.restricted(refined_proof(prove(stage.automaton, is_replacement=True).unchanged, labels))
    if isinstance(stage, stages.Charsmap) and (stage.keeps_text_start or not stage.longest_match):
        windows, [deleted] = windows.refined_by_sets(
            CharSet.from_codes(c for c, image in stage.images.items() if not image)
        )
        # What follows a deleted character may start the text. By grapheme, its offsets depend on the one before it.
        return windows.restricted(~at(1 if stage.longest_match else 2, deleted))
    return windows


def _constant(label: int) -> Partition:
    return Partition.of_values({}, label)


def _own_class(after: Windows) -> Partition:
    return after.classes.relabel(1 << np.arange(after.size))


def _overlay(base: Partition, top: Partition) -> Partition:
    """The top's label wherever that is not 0."""
    joint, labels = Partition.refine([base, top])
    return joint.relabel(np.where(labels[:, 1] != 0, labels[:, 1], labels[:, 0]))


def _mask(after: Windows, characters: str) -> int:
    return int(np.bitwise_or.reduce(1 << after.classes.at([ord(character) for character in characters])))


def _effect(after: Windows, images: Mapping[int, str]) -> _Effect:
    """The effect of a map that never looks at neighbours. An empty image stands for an unknown one as well."""
    heads, tails = (after.classes.at([ord(image[end]) if image else 0 for image in images.values()]) for end in (0, -1))
    lengths = np.fromiter(map(len, images.values()), np.int64, len(images))
    masks = np.where(lengths == 0, _ANYTHING, 1 << heads | 1 << tails)
    shapes = np.where(lengths == 1, _ONE_OTHER, _OTHER_LENGTH)
    codes = np.fromiter(images, np.int64)
    ends, shape = _overlay(_own_class(after), Partition.of_codes(codes, masks)), Partition.of_codes(codes, shapes)
    return _Effect(ends, shape, _constant(0), np.zeros((1, 1), bool), _constant(_ANYTHING))


def _byte_level_map(after: Windows) -> _Effect:
    effect = _effect(after, dict(enumerate(ALPHABET[:0x80])))
    beyond_ascii = Partition.of_set(~CharSet((0, 0x80)))
    ends = _overlay(effect.ends, beyond_ascii.relabel(np.array([0, _mask(after, ALPHABET[0x80:])])))
    shape = _overlay(effect.shape, beyond_ascii.relabel(np.array([0, _OTHER_LENGTH])))
    return effect._replace(ends=ends, shape=shape)


def _with_joins(effect: _Effect, attaching: CharSet, joined_head: Partition) -> _Effect:
    """Adds that the `attaching` characters may be rewritten together with whatever stands before them."""
    joins = np.array([[False, True], [False, True]])
    return effect._replace(kinds=Partition.of_set(attaching), joins=joins, joined_head=joined_head)


def _unicode_form(after: Windows, form: stages.UnicodeForm) -> _Effect:
    codes, bases = _bases(form.compatibility, form.of_python)
    # With marks behind it, a character starts with its base or with a composite of that base.
    composites, their_bases = _bases(False, form.of_python)
    families = np.zeros(max(bases.max(), their_bases.max()) + 1, np.int64)
    families[bases] = 1 << after.classes.at(bases)
    if form.composes:
        np.bitwise_or.at(families, their_bases, 1 << after.classes.at(composites))
    heads = Partition.of_codes(np.append(bases, codes), np.tile(families[bases], 2))
    return _with_joins(_effect(after, _images(form)), _attaching(form), _overlay(_own_class(after), heads))


@functools.cache
def _bases(compatibility: bool, of_python: bool) -> tuple[Ints, Ints]:
    """The characters that decompose, and the first part of each."""
    decompositions = stages.UnicodeForm(compatibility, composes=False, of_python=of_python).decompositions
    bases = code_points("".join([parts[0] for parts in decompositions.values()]))
    return np.fromiter(decompositions, np.int64), bases.astype(np.int64)


@functools.cache
def _images(form: stages.UnicodeForm) -> dict[int, str]:
    """What each changed character becomes, or "" (unknown) where its decomposition might compose again."""
    decompositions, seconds = form.decompositions, set(map(chr, form.second_halves()))
    return {code: decompositions[code] if seconds.isdisjoint(decompositions[code][1:]) else "" for code in form.changed}


@functools.cache
def _attaching(form: stages.UnicodeForm) -> CharSet:
    marks = [*form.second_halves(), *form.combining_classes]
    codes, bases = _bases(form.compatibility, form.of_python)
    return CharSet.from_codes(marks + codes[np.isin(bases, marks, kind="table")].tolist())


def _charsmap(after: Windows, stage: stages.Charsmap) -> _Effect:
    if not stage.longest_match:
        effect = _effect(after, stage.images)
        kinds = range(len(stages.GRAPHEME_CLASSES) + 1)
        joins = np.array([[_core.graphemes_may_join(first, second) for second in kinds] for first in kinds])
        return effect._replace(kinds=stages.grapheme_partition(), joins=joins)
    attaching = set(stage.continuing)
    # Protecting a string matters only if the map could change it.
    in_keys = attaching.union(stage.images)
    if any(ord(character) in in_keys for text in stage.protected for character in text):
        attaching.update(ord(character) for text in stage.protected for character in text[1:])
    protected = set(stage.protected)
    images = {code: image for code, image in stage.images.items() if chr(code) not in protected}
    return _with_joins(_effect(after, images), CharSet.from_codes(attaching), _constant(_ANYTHING))


def _replacement(after: Windows, stage: stages.Replace) -> _Effect:
    """A character that a match may take stays itself, or gives way to the content."""
    effect = _effect(after, {})
    matchable = stage.automaton.classes.relabel(stage.automaton.matchable)
    content = _mask(after, stage.content[0] + stage.content[-1]) if stage.content else _ANYTHING
    joint, labels = Partition.refine([effect.ends, matchable])
    ends = joint.relabel(labels[:, 0] | labels[:, 1] * content)
    return _Effect(ends, matchable.relabel(np.array([_SAME, _OTHER_LENGTH])), effect.kinds, effect.joins, ends)


def _substitute(after: Windows, effect: _Effect, keep_neighbours: bool) -> Windows:
    shape_labels = np.array([_SAME, _ONE_OTHER if keep_neighbours else _SAME, _OTHER_LENGTH])
    parts = [effect.ends, effect.shape.relabel(shape_labels), effect.kinds, effect.joined_head]
    classes, labels = Partition.refine(parts)
    if len(labels) > MAX_CLASSES:
        classes, labels = _merge_rare_classes(classes, labels)
    edge_bit = 1 << after.size - 1
    ends, shape, kinds, joined_head = np.vstack([labels, [edge_bit, _SAME, len(effect.joins), edge_bit]]).T
    joins = np.pad(effect.joins, (0, 1))[np.ix_(kinds, kinds)]
    is_one = shape != _OTHER_LENGTH

    # For each pair on the left and on the right, what its two places may hold.
    b = np.where(joins, _ANYTHING, ends[None, :])
    a = np.where(joins | ~is_one[None, :] | joins.any(axis=0)[:, None], _ANYTHING, ends[:, None])
    c = np.where(joins, joined_head[:, None], ends[:, None])
    d = np.where(joins | ~is_one[:, None], _ANYTHING, np.where(joins.any(axis=1), ends | joined_head, ends)[None, :])
    unsafe = ~after.safe.reshape(after.size**2, -1)
    left, left_index = _pairs(a, b, after.size)
    right, right_index = _pairs(c, d, after.size)
    safe = ~any_product(any_product(left, unsafe), right.T)
    safe = safe.take(right_index, 1).take(left_index, 0).reshape((len(ends),) * 4)
    safe &= ~at(1, joins)
    if keep_neighbours:
        safe &= at(1, shape == _SAME) & ~at(0, joins)
        safe &= at(2, shape == _SAME) & ~at(2, joins)
    return Windows(classes, safe)


def _merge_rare_classes(classes: Partition, labels: Ints) -> tuple[Partition, Ints]:
    """Gets under MAX_CLASSES: the classes with the highest code points, which are rare, may now become anything."""
    rare = np.argsort(firsts(classes.labels))[MAX_CLASSES - len(set(labels[:, 2])) :]
    labels[np.ix_(rare, np.array([0, 1, 3]))] = _ANYTHING, _OTHER_LENGTH, _ANYTHING
    distinct, merged = distinct_rows(labels)
    if len(distinct) > MAX_CLASSES:
        raise TooLargeError
    return classes.relabel(merged), distinct


def _pairs(first: Ints, second: Ints, size: int) -> tuple[Bools, Ints]:
    """The distinct sets of pairs of classes that two masks span, and which one each pair of masks has."""
    distinct, index = distinct_rows(np.stack([first.ravel(), second.ravel()], axis=1))
    members = distinct[:, :, None] >> np.arange(size) & 1 == 1
    return (members[:, 0, :, None] & members[:, 1, None, :]).reshape(len(distinct), -1), index
