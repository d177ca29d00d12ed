"""The few kinds of stage that the core runs. Every normalizer and pre-tokenizer comes down to these."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from itertools import accumulate, product

import numpy as np

from tokenmill import _core
from tokenmill.compile.groups import group
from tokenmill.compile.tables import Tables, array, code_table, scalars, string_list
from tokenmill.errors import LoadError
from tokenmill.lazy import cached_property
from tokenmill.regex.automaton import Automaton, Event, Rule
from tokenmill.regex.program import Program
from tokenmill.spec.byte_alphabet import ALPHABET
from tokenmill.unicode import interpreter, tables as unicode
from tokenmill.unicode.charset import CharSet
from tokenmill.unicode.partition import Partition

# In the order of core/exact/graphemes.h, after "Other".
GRAPHEME_CLASSES = (
    *("CR", "LF", "Control", "Extend", "ConjunctExtend", "Linker", "ZWJ", "SpacingMark", "Prepend"),
    *("Regional_Indicator", "L", "V", "T", "LV", "LVT", "Pictographic", "Consonant"),
)
_HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
_HANGUL_VOWELS_AND_TRAILS = (*range(0x1161, 0x1176), *range(0x11A8, 0x11C3))


@functools.cache
def char_kinds(of_python: bool = False) -> Tables:
    """The table of core/exact/char_kinds.h."""
    spaces = CharSet.of(interpreter.WHITE_SPACE) if of_python else unicode.char_set("white_space")
    kinds = Partition.of_disjoint([spaces, unicode.char_set("word")])
    return code_table(kinds, np.uint8)


def _automaton_tables(automaton: Automaton) -> Tables:
    backward_count, classes = automaton.backward.shape
    return {
        **scalars(class_count=classes, backward_count=backward_count),
        **group("classes", code_table(automaton.classes, np.uint8)),
        "backward": array(automaton.backward.T, np.uint16),
        "forward": array(automaton.forward * backward_count << 3 | automaton.actions, np.uint32),
    }


def _summed(*parts: Partition) -> Partition:
    joint, labels = Partition.refine(parts)
    return joint.relabel(labels.sum(axis=1))


@dataclass(frozen=True, eq=False)
class CharMap:
    images: dict[int, str]  # what each code point is replaced with

    def then(self, other: CharMap) -> CharMap:
        translated = {code: image and image.translate(other.images) for code, image in self.images.items()}
        return CharMap(other.images | translated)

    def tables(self) -> Tables:
        distinct = {image: number for number, image in enumerate(dict.fromkeys(self.images.values()), start=1)}
        numbers = Partition.of_values({code: distinct[image] for code, image in self.images.items()})
        return {
            **scalars(kind="CharMap"),
            **group("images", string_list(["", *distinct])),
            **group("image_of", code_table(numbers, np.uint32)),
        }


@dataclass(frozen=True)
class ByteLevelMap:
    """Writes each byte as its character of the byte-level alphabet."""

    def tables(self) -> Tables:
        return scalars(kind="ByteLevelMap") | group("alphabet", string_list(ALPHABET))


@dataclass(frozen=True)
class UnicodeForm:
    compatibility: bool
    composes: bool
    spans_marks: bool = False  # whether a composed character's offsets take in its marks
    of_python: bool = False

    @property
    def decompositions(self) -> dict[int, str]:
        return (interpreter.decompositions if self.of_python else unicode.decompositions)(self.compatibility)

    @property
    def compositions(self) -> dict[tuple[int, int], int]:
        return interpreter.compositions() if self.of_python else unicode.compositions()

    @property
    def combining_classes(self) -> dict[int, int]:
        return interpreter.combining_classes() if self.of_python else unicode.combining_classes()

    def second_halves(self) -> set[int]:
        """The characters that may compose with the one before them."""
        if not self.composes:
            return set()
        return {second for _, second in self.compositions}.union(_HANGUL_VOWELS_AND_TRAILS)

    @cached_property
    def changed(self) -> set[int]:
        """The characters that the form changes when they stand alone."""
        if not self.composes:
            return set(self.decompositions)
        changed = self.decompositions.keys() - self.compositions.values()
        changed.difference_update(_HANGUL_SYLLABLES)
        source = interpreter if self.of_python else unicode
        return changed.union(source.compatibility_decompositions()) if self.compatibility else changed

    def tables(self) -> Tables:
        return _form_tables(self)


@functools.cache
def _form_tables(form: UnicodeForm) -> Tables:
    decomposing = np.fromiter(form.decompositions, np.int64)
    properties = _summed(
        Partition.of_values(form.combining_classes),
        Partition.of_values(dict.fromkeys(form.changed | form.second_halves(), 0x100)),
        Partition.of_codes(decomposing, np.arange(1, len(decomposing) + 1) << 9),
    )
    pairs = form.compositions if form.composes else {}
    compositions = sorted((first << 21 | second) << 21 | code for (first, second), code in pairs.items())
    return {
        **scalars(kind="UnicodeForm", spans_marks=form.spans_marks),
        **group("decompositions", string_list(["", *form.decompositions.values()])),
        **group("properties", code_table(properties, np.uint32)),
        "compositions": array(compositions, np.uint64),
    }


@functools.cache
def grapheme_partition() -> Partition:
    return Partition.of_disjoint([unicode.grapheme_classes()[name] for name in GRAPHEME_CLASSES])


@functools.lru_cache(maxsize=4)
def _summarize(charsmap: bytes) -> tuple[dict[int, str], list[int]]:
    try:
        return _core.summarize_charsmap(charsmap)
    except ValueError as error:
        raise LoadError(str(error)) from None


@dataclass(frozen=True)
class Charsmap:
    blob: bytes
    longest_match: bool
    protected: tuple[str, ...]
    keeps_text_start: bool = False  # whether what follows deleted characters at the start of a text still starts it

    @property
    def images(self) -> dict[int, str]:
        """What the keys of one character become."""
        return _summarize(self.blob)[0]

    @property
    def continuing(self) -> list[int]:
        """The characters that stand in a key after its first."""
        return _summarize(self.blob)[1]

    def tables(self) -> Tables:
        in_key = Partition.of_values(dict.fromkeys([*self.images, *self.continuing], 0x20))
        return {
            **scalars(kind="LongestMatchMap" if self.longest_match else "GraphemeMap"),
            **scalars(keeps_text_start=self.keeps_text_start),
            **group("properties", code_table(_summed(in_key, grapheme_partition()), np.uint8)),
            "charsmap": self.blob,
            "protected": _core.build_trie(string_list(self.protected), array([0] * len(self.protected), np.uint32)),
        }


@dataclass(frozen=True)
class Replace:
    automaton: Automaton
    content: str
    spans_match: bool = False  # whether the content's offsets are those of the whole match, or of its last character

    def tables(self) -> Tables:
        return {
            **scalars(kind="Replace", content=self.content, spans_match=self.spans_match),
            **group("kinds", char_kinds()),
            **_automaton_tables(self.automaton),
        }


@dataclass(frozen=True)
class Prefix:
    prefix: str
    unless_present: bool = False
    only_if_present: bool = False
    only_at_offset_zero: bool = False

    def tables(self) -> Tables:
        return scalars(kind="Prefix", **vars(self))


@dataclass(frozen=True)
class Strip:
    left: bool
    right: bool

    def tables(self) -> Tables:
        return scalars(kind="Strip", left=self.left, right=self.right) | group("kinds", char_kinds())


@dataclass(frozen=True)
class Split:
    automaton: Automaton

    def tables(self) -> Tables:
        return scalars(kind="Split") | _automaton_tables(self.automaton)


@dataclass(frozen=True)
class Backtracking:
    """A Split or, with `content`, a Replace, whose pattern has no automaton. Nothing is proved about it."""

    program: Program
    rule: Rule
    content: str | None = None
    spans_match: bool = False

    def tables(self) -> Tables:
        program, sets = self.program, [members.bounds for members in self.program.sets]
        variants = unicode.case_variants() if program.ignores_case else {}
        case_groups = Partition.of_values({code: min(code, *map(ord, others)) for code, others in variants.items()})
        actions = [self.rule(Event(*event), was_in_match) for was_in_match, *event in product((False, True), repeat=5)]
        tables = {
            **scalars(shared_count=program.shared_count, register_count=program.register_count),
            **group("case_groups", code_table(case_groups, np.uint32)),
            "program": array(program.instructions, np.uint32),
            "bounds": array([bound for bounds in sets for bound in bounds], np.uint32),
            "set_starts": array([0, *accumulate(map(len, sets))], np.uint32),
            "actions": bytes(actions),
        }
        if self.content is None:
            return tables | scalars(kind="BacktrackingSplit")
        tables |= scalars(kind="BacktrackingReplace", content=self.content, spans_match=self.spans_match)
        return tables | group("kinds", char_kinds())


Stage = CharMap | ByteLevelMap | UnicodeForm | Charsmap | Replace | Prefix | Strip | Split | Backtracking
