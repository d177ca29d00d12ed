"""Every code point through each component that depends on a version of Unicode."""

import json
from importlib.resources import files

import pytest
from differential import FULL, added_token, assert_same, engine_for, oracle_for, precompiled, replace, tokenizer_json
from random_texts import code_point_blocks

from tokenmill.unicode import tables

BERT_STEPS = ["clean_text", "handle_chinese_chars", "strip_accents", "lowercase"]
NORMALIZERS = {kind: {"type": kind} for kind in ["NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt"]}
NORMALIZERS |= {step: {"type": "BertNormalizer"} | {name: name == step for name in BERT_STEPS} for step in BERT_STEPS}
PRE_TOKENIZERS = [
    {"type": "Whitespace"},
    {"type": "WhitespaceSplit"},
    {"type": "BertPreTokenizer"},
    {"type": "Punctuation", "behavior": "Isolated"},
    {"type": "Digits", "individual_digits": False},
    {"type": "UnicodeScripts"},
]
CLASSES = [r"\p{L}", r"\p{N}", r"\p{M}", r"\p{P}", r"\p{S}", r"\p{Lu}", r"\s", r"\w", r"[\w]", r"\d", r"(?i)[^\p{Lu}]"]
if FULL:
    PROPERTIES = json.loads(files("tokenmill.unicode").joinpath("data/regex_properties.json").read_bytes())
    CLASSES += [rf"\p{{{name}}}" for name in PROPERTIES]

# A short grapheme that starts with a key is replaced whole, and so loses its mark. In a long one the mark stays.
GRAPHEME_RULES = [(key, "#") for key in "a©\u0600क\u1100\u1161\u11a8\r"]
GRAPHEME_PROBES = {
    "extends": "a{} ",
    "prepends": "{}a\u0301 ",
    "control": "\u0600{} ",
    "pictographic": "{}\u200d©\u0301 ",
    "inside an emoji": "©{}\u200d©\u0301 ",
    "consonant": "{}\u094dक\u0301 ",
    "linker": "क{}क\u0301 ",
    "inside a conjunct": "क\u094d{}क\u0301 ",
    "before a lead": "{}\u1100\u0301 ",
    "before a vowel": "{}\u1161\u0301 ",
    "before a tail": "{}\u11a8\u0301 ",
}


def probes(shape, *, unused_planes=True):
    before, after = shape.split("{}")
    return (before + (after + before).join(block) + after for block in code_point_blocks(unused_planes))


def assert_normalizes_alike(normalizer, texts):
    description = tokenizer_json(normalizer=normalizer)
    assert_same(engine_for(description).normalize, oracle_for(description).normalizer.normalize_str, texts)


@pytest.mark.parametrize("name", NORMALIZERS)
def test_normalizer(name):
    assert_normalizes_alike(NORMALIZERS[name], probes("{} "))


def test_sentencepiece_rules():
    assert_normalizes_alike(precompiled(), probes("{} "))


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_composing_what_was_decomposed(form):
    assert_normalizes_alike({"type": form}, [" ".join(tables.decompositions(True).values())])


def test_marks_are_ordered_and_block_composition():
    assert_normalizes_alike({"type": "NFC"}, probes("a\u0345{}\u0323\u0334 ", unused_planes=FULL))
    marks = list(map(chr, tables.combining_classes()))
    one_of_each_class = {value: chr(code) for code, value in tables.combining_classes().items()}.values()
    assert_normalizes_alike(
        {"type": "NFD"}, ["".join(f"a{mark}{other}" for mark in marks) for other in one_of_each_class]
    )


@pytest.mark.parametrize("name", GRAPHEME_PROBES)
def test_graphemes(name):
    assert_normalizes_alike(precompiled(*GRAPHEME_RULES), probes(GRAPHEME_PROBES[name], unused_planes=FULL))


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=lambda component: component["type"])
def test_pre_tokenizer(pre_tokenizer):
    description = tokenizer_json(pre_tokenizer=pre_tokenizer)
    ours, theirs = engine_for(description).pre_tokenize, oracle_for(description).pre_tokenizer.pre_tokenize_str
    assert_same(ours, theirs, code_point_blocks())
    assert_same(ours, theirs, probes("a{}", unused_planes=FULL))


@pytest.mark.parametrize("members", CLASSES)
def test_regex_class(members):
    assert_normalizes_alike(replace(members + "+", ""), code_point_blocks())


def test_case_folding_of_literals():
    cased = "".join(map(chr, sorted({*tables.case_variants(), *tables.long_case_folds(), *tables.lowercase()})))
    text = " ".join([*cased, *tables.long_case_folds().values()])
    # One pattern for each bit of a character's place in the list tells all of them apart.
    for bit in range(len(cased).bit_length() if FULL else 1):
        chosen = "".join(character for place, character in enumerate(cased) if place >> bit & 1)
        for start in range(0, len(chosen), 200):
            assert_normalizes_alike(replace("(?i)" + "|".join(chosen[start : start + 200]), ""), [text])


@pytest.mark.parametrize(("flags", "shape"), [(["single_word"], "{}<x>-"), (["lstrip", "rstrip"], "{}<x>")])
def test_neighbours_of_an_added_token(flags, shape):
    description = tokenizer_json(added_tokens=[added_token(1, "<x>", **dict.fromkeys(flags, True))])
    oracle = oracle_for(description)
    texts = probes(shape, unused_planes=FULL)
    assert_same(engine_for(description).plan().encode, lambda text: oracle.encode(text).ids, texts)
