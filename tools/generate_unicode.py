"""Writes src/tokenmill/unicode/data by asking the reference's components about every code point.

    pip install tokenizers==0.23.3 regex==2026.1.15
    python tools/generate_unicode.py [TABLE ...]

The components were built against four versions of Unicode, so probing them is surer than reading any one database.
Python's `unicodedata` supplies only values that Unicode never changes once assigned. The `regex` package (that release
has Unicode 17) supplies the grapheme classes, which no component shows directly, and the property names to ask about.
"""

import functools
import json
import sys
import unicodedata
from collections import defaultdict
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path

import regex
from regex._regex_core import PROPERTIES
from tokenizers import Regex, normalizers, pre_tokenizers

from tokenmill.unicode.charset import CharSet

DATA = Path(__file__).resolve().parents[1] / "src" / "tokenmill" / "unicode" / "data"
VERSIONS = {"tokenizers": "0.23.3", "regex": "2026.1.15"}
EVERY = "".join(chr(code) for code in range(0x110000) if not 0xD800 <= code < 0xE000)
HANGUL_SYLLABLES = range(0xAC00, 0xD7A4)
POSIX_NAMES = ["alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space"]
POSIX_NAMES += ["upper", "word", "xdigit", "posixpunct", "any", "assigned"]


def stored_set(members):
    return " ".join(f"{after - before:x}" for before, after in pairwise((0, *members.bounds)))


def stored_sets(sets):
    return {name: stored_set(members) for name, members in sets.items()}


def stored_mapping(mapping):
    return {f"{ord(key):x}": "".join(text) for key, text in sorted(mapping.items())}


def changes(normalizer):
    """What the normalizer makes of each character that it changes."""
    others = EVERY.replace("|", "")
    # U+FF5C and a few more decompose to a bar, so the separator is one that nothing turns into.
    results = normalizer.normalize_str("|!|".join(others)).split("|!|")
    return {character: result for character, result in zip(others, results, strict=True) if character != result}


def bert(step):
    steps = dict.fromkeys(["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"], False)
    return normalizers.BertNormalizer(**steps | {step: True})


def deleted_by(normalizer):
    return CharSet.of(character for character, result in changes(normalizer).items() if not result)


def split_from(pre_tokenizer, anchor):
    """The characters that do not stay in one word with `anchor`."""
    found = []
    for start in range(0, len(EVERY), 4096):
        block = EVERY[start : start + 4096]
        spans = [span for _, span in pre_tokenizer.pre_tokenize_str(anchor + anchor.join(block) + anchor)]
        joined = {index for first, end in spans for index in range((first + 1) // 2, end // 2)}
        found += [character for index, character in enumerate(block) if index not in joined]
    return CharSet.of(found)


def matched_by(pattern, text=EVERY):
    keep = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
    runs = [span for _, span in keep.pre_tokenize_str(text)]
    if text is EVERY:
        return CharSet.from_ranges((ord(text[start]), ord(text[end - 1])) for start, end in runs)
    return CharSet.of(character for start, end in runs for character in text[start:end])


@functools.cache
def nfd():
    return changes(normalizers.NFD())


def sets():
    return stored_sets(
        {
            "white_space": split_from(pre_tokenizers.WhitespaceSplit(), "a"),
            "word": CharSet.of(EVERY) - split_from(pre_tokenizers.Whitespace(), "a"),
            "numeric": split_from(pre_tokenizers.Digits(), "a"),
            "punctuation": split_from(pre_tokenizers.Punctuation(), "a"),
            "bert_removed": deleted_by(bert("clean_text")),
            "bert_chinese": CharSet.of(changes(bert("handle_chinese_chars"))),
            # The filter runs after NFD, so what it would do to a character that decomposes cannot matter.
            "nonspacing_mark": deleted_by(bert("strip_accents")),
            "combining_mark": deleted_by(normalizers.StripAccents()),
        }
    )


def lowercase():
    return stored_mapping(changes(normalizers.Lowercase()))


def canonical():
    return stored_mapping({key: text for key, text in nfd().items() if ord(key) not in HANGUL_SYLLABLES})


def compatibility():
    return stored_mapping({key: text for key, text in changes(normalizers.NFKD()).items() if nfd().get(key) != text})


def combining_classes():
    """A mark that the reference knows is reordered against the highest class (U+0345) or the lowest (U+0334)."""
    classes = defaultdict(list)
    for mark in filter(unicodedata.combining, EVERY):
        probe = f"\u0345{mark}\u0334"
        if normalizers.NFD().normalize_str(probe) != probe:
            classes[unicodedata.combining(mark)].append(mark)
    return {str(value): stored_set(CharSet.of(marks)) for value, marks in sorted(classes.items())}


def compositions():
    return stored_mapping(
        {
            composite: [chr(int(code, 16)) for code in unicodedata.decomposition(composite).split()]
            for composite in nfd()
            if ord(composite) not in HANGUL_SYLLABLES and normalizers.NFC().normalize_str(composite) == composite
        }
    )


def graphemes():
    def having(value):
        return CharSet.of(regex.findall(rf"\p{{{value}}}", EVERY))

    names = ["CR", "LF", "Control", "Extend", "ZWJ", "Regional_Indicator", "Prepend", "SpacingMark"]
    classes = {name: having(f"GCB={name}") for name in [*names, "L", "V", "T", "LV", "LVT"]}
    classes["ConjunctExtend"] = classes["Extend"] & having("InCB=Extend")
    classes["Linker"] = having("InCB=Linker")
    classes["Extend"] -= classes["ConjunctExtend"] | classes["Linker"]
    classes["Pictographic"] = having("Extended_Pictographic")
    classes["Consonant"] = having("InCB=Consonant")
    members = [code for codes in classes.values() for code in codes]
    assert len(members) == len(set(members)), "the classes overlap"
    return stored_sets(classes)


def scripts():
    """Each group under its first code point. Only a character of no script joins both Latin and Greek."""
    splitter = pre_tokenizers.UnicodeScripts()
    remaining = "".join(map(chr, split_from(splitter, "a") | split_from(splitter, "α")))
    groups = defaultdict(list)
    for run, _ in splitter.pre_tokenize_str(remaining):
        first = next((first for first in groups if len(splitter.pre_tokenize_str(first + run[0])) == 1), run[0])
        groups[first] += run
    return {f"{ord(first):x}": stored_set(CharSet.of(members)) for first, members in groups.items()}


@functools.cache
def known_properties():
    """Each property's names, the longest first."""
    families = defaultdict(set)
    for family in ("GENERALCATEGORY", "SCRIPT"):
        for name, number in PROPERTIES[family][1].items():
            families[family, number].add(name.lower())
    for name, (number, values) in PROPERTIES.items():
        if "TRUE" in values:
            families["binary", number].add(name.lower())
    # Oniguruma reads these its own way, so they share a set with no other name.
    groups = [names - set(POSIX_NAMES) for names in families.values()] + [{name} for name in POSIX_NAMES]
    known = [sorted(filter(is_property, names), key=lambda name: (-len(name), name)) for names in groups]
    return sorted(filter(None, known))


def is_property(name):
    try:
        Regex(rf"[\p{{{name}}}]")
    except Exception:  # tokenizers raises the base class
        return False
    return True


def regex_properties():
    properties = {names[0]: matched_by(rf"[\p{{{names[0]}}}]+") for names in known_properties()}
    return stored_sets(properties)


def regex_property_names():
    return dict(sorted((name, names[0]) for names in known_properties() for name in names))


def regex_blocks():
    """A block starts and ends at a multiple of 16. No text holds the blocks of surrogates."""
    firsts = EVERY[::16]
    names = filter(is_property, sorted(f"in{name.lower()}" for name in PROPERTIES["BLOCK"][1]))
    blocks = {name: matched_by(rf"[\p{{{name}}}]+", firsts) for name in names}
    return stored_sets({name: CharSet.from_ranges((at, at + 15) for at in codes) for name, codes in blocks.items()})


def regex_graphemes():
    probed = [character for character in EVERY if ord(character) >> 16 in (0, 1) or ord(character) >> 12 == 0xE0]

    def joining(before, after=""):
        """The characters that make one grapheme with these texts."""
        text = "".join(f"{before}{character}{after}\0" for character in probed)
        inside = "\\Y".join(r"\O" for _ in f"{before}.{after}")
        keep = pre_tokenizers.Split(Regex(rf"{inside}(?=\x00)"), "removed", invert=True)
        return CharSet.of(word[len(before)] for word, _ in keep.pre_tokenize_str(text))

    mark, prepend = joining("a"), joining("", "a")
    sets = {
        "mark": mark,
        "prepend": prepend,
        "control": CharSet.of(probed) - joining("", "\u0301"),
        "regional": joining("🇦") - mark,
    }
    sets["pictographic"] = joining("©\u200d") - mark
    sets["extend"] = joining("©", "\u200d©") & mark
    for name, jamo in {"lead": "\u1100", "vowel": "\u1161", "tail": "\u11a8"}.items():
        sets[name], sets[f"before_{name}"] = joining(jamo) - mark, joining("", jamo) - prepend
    sets["vowel"] -= sets["tail"]  # which may follow a vowel too, but no lead
    return stored_sets(sets)


def case_variants():
    cased = "".join(map(chr, matched_by(r"[\p{Cased}\p{CWCF}\p{CWCM}]+")))
    # The separator keeps a fold of several characters from matching across neighbours.
    text = " ".join(cased)
    variants = {key: matched_by(rf"(?i)\x{{{ord(key):x}}}", text) - CharSet.of(key) for key in cased}
    return stored_mapping({key: map(chr, others) for key, others in variants.items() if others})


def long_case_folds():
    return stored_mapping({key: key.casefold() for key in EVERY if len(key.casefold()) > 1})


TABLES = [sets, lowercase, canonical, compatibility, combining_classes, compositions, graphemes, scripts]
TABLES += [regex_properties, regex_property_names, regex_blocks, regex_graphemes, case_variants, long_case_folds]


def main(names):
    for package, wanted in VERSIONS.items():
        if version(package) != wanted:
            sys.exit(f"This needs {package}=={wanted}, not {version(package)}.")
    tables = {table.__name__: table for table in TABLES}
    for name in names or tables:
        (DATA / f"{name}.json").write_text(json.dumps(tables[name](), indent=0, separators=(",", ":")) + "\n")
        print(name, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
