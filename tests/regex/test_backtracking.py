"""Patterns that have no automaton give Oniguruma's results too, and damaged programs crash nothing."""

import contextlib
from random import Random

import numpy as np
import pytest
import random_patterns
from differential import (
    BEHAVIORS,
    FULL,
    RAISED,
    assert_same,
    assert_same_encodings,
    engine_for,
    oracle_for,
    outcome,
    replace,
    split,
    tokenizer_json,
)
from tokenizers import Regex

from tokenmill import UnsupportedError, _core
from tokenmill.compile import stages
from tokenmill.compile.lowering import lower_normalizers
from tokenmill.compile.tables import numbered
from tokenmill.spec.normalizers import Replace
from tokenmill.spec.patterns import Pattern

LEAVES = [*"aaabbcAé ", ".", "[ab]", r"\w", r"\W", r"\n", r"\R", r"\X", "[^a]"]
ANCHORS = [r"\G", r"\G", r"\K", r"\b", r"\B", "^", "$", r"\A", r"\z", r"\y"]
REFERENCES = [r"\1", r"\1", r"\2", r"\k<-1>", r"\g<1>", r"\g<2>"]
OPENINGS = [
    "(",
    "(",
    "(",
    "(?:",
    "(?:",
    "(?>",
    "(?=",
    "(?!",
    "(?<=",
    "(?<=",
    "(?<!",
    "(?i:",
    "(?W:",
    "(?(1)a|",
    "(?(a)b*|",
]
OPENINGS += ["(?~"]
REPEATS = [*random_patterns.REPEATS, "{0}", "{2,6}", "{2,3}?"]
FROM_THE_RIGHT = [r"\p{Nd}{1,510}(?=(?>\p{Nd}{3})*(?:\P{Nd}|$))", r"\A\p{Nd}{1,2}(?=\p{Nd}{3}+\z)", r"\G\p{Nd}{3}"]


def random_pattern(random, depth=2):
    def term():
        draw = random.random()
        if draw < 0.12:
            return random.choice(ANCHORS)
        if draw < 0.45 and depth:
            atom = f"{random.choice(OPENINGS)}{random_pattern(random, depth - 1)})"
        else:
            atom = random.choice(REFERENCES if draw > 0.92 else LEAVES)
        return atom + random.choice(REPEATS) * (random.random() < 0.4)

    lengths = random.choices([0, 1, 2, 3], [1, 8, 12, 8], k=random.choice([1, 1, 2]))
    return "|".join("".join(term() for _ in range(length)) for length in lengths)


def random_text(random):
    return "".join(random.choices("aaaabbbcAé \n\r\u0301", k=random.randint(0, 12)))


def sequence(*splits):
    return {"type": "Sequence", "pretokenizers": list(splits)}


def characters(alphabet):
    """A model that shows where each word starts."""
    tokens = ["?", *alphabet, *(f"##{character}" for character in alphabet)]
    fields = {"unk_token": "?", "continuing_subword_prefix": "##", "max_input_chars_per_word": 10_000}
    return {"type": "WordPiece", "vocab": {token: at for at, token in enumerate(tokens)}, **fields}


def check_random_pattern(random):
    """Whether the pattern could be compared."""
    pattern = random_pattern(random)
    if outcome(Regex, pattern) == RAISED:
        return False
    splitter = split(pattern, random.choice(BEHAVIORS), random.random() < 0.3)
    description = tokenizer_json(normalizer=replace(pattern, "<>"), pre_tokenizer=splitter)
    try:
        engine, oracle = engine_for(description, without=["cuts"]), oracle_for(description)
    except UnsupportedError:
        return False
    texts = [random_text(random) for _ in range(30)]
    assert_same(engine.normalize, oracle.normalizer.normalize_str, texts, pattern)
    assert_same(engine.pre_tokenize, oracle.pre_tokenizer.pre_tokenize_str, texts, splitter)
    return True


def test_random_patterns_split_and_replace_alike():
    random = Random(0)
    compared = [check_random_pattern(random) for _ in range(20_000 if FULL else 400)]
    assert sum(compared) > len(compared) * 0.35


@pytest.mark.parametrize("pattern", [r"(\w)\1+", r"(?<=\Aa+)b", r"\G[ab]", r"\Ga|b\b", r"a\Kb?", r"\G\s*\w"])
def test_ids_offsets_and_decodes_with_every_shortcut(pattern):
    random = Random(pattern)
    texts = [random_text(random) + random_text(random) for _ in range(200)]
    for parts in (
        {"normalizer": replace(pattern, "c"), "pre_tokenizer": {"type": "Whitespace"}},
        {"pre_tokenizer": split(pattern, "MergedWithNext")},
        {"pre_tokenizer": sequence(split(" ", "MergedWithNext"), split(pattern), split("c", "Removed"))},
    ):
        description = tokenizer_json(model=characters("abcAé \n"), decoder=replace(pattern, "-"), **parts)
        description["model"]["vocab"] |= {"aab": 17, "ab b": 18, "aaab": 15, "abab": 16}
        engine, oracle = engine_for(description), oracle_for(description)
        assert_same_encodings(engine, oracle, texts, parts)
    assert engine.decode(list(range(19)), False) == oracle.decode(list(range(19)))


def test_digits_grouped_from_the_right():
    random = Random(0)
    splits = sequence(*map(split, FROM_THE_RIGHT), split(r" ?\p{L}+"))
    description = tokenizer_json(model=characters("12٣a ."), pre_tokenizer=splits)
    texts = ["".join(random.choices("1112٣a .", k=random.randrange(40))) for _ in range(300)]
    assert_same_encodings(engine_for(description), oracle_for(description), [*texts, "a " + "1" * 1301])


@pytest.mark.parametrize(
    "splitter",
    [
        {"type": "FixedLength", "length": 5000},
        split("") | {"pattern": {"String": "".join(map(chr, range(0x4E00, 0x5000)))}},
    ],
    ids=["length", "string"],
)
def test_other_splits_that_are_too_large_for_an_automaton(splitter):
    description = tokenizer_json(pre_tokenizer=splitter)
    text = "".join(map(chr, range(0x4D00, 0x5100))) * 11
    assert engine_for(description).pre_tokenize(text) == oracle_for(description).pre_tokenizer.pre_tokenize_str(text)


def test_endless_backtracking_raises_and_a_long_match_does_not():
    engine = engine_for(tokenizer_json(pre_tokenizer=split(r"(a|a)+\1b")))
    assert len(engine.pre_tokenize("a" * 1_000_000 + "b")) == 1
    with pytest.raises(ValueError, match="backtracks too much"):
        engine.pre_tokenize("a" * 60)


def test_a_damaged_program_is_refused_or_runs_safely():
    [stage] = lower_normalizers((Replace(Pattern(r"(?i)(?<=é+)(\w{2,3})(?>\1|\g<1>)\K(?!b)", True), "-"),))
    assert isinstance(stage, stages.Backtracking)
    tables, random, ran = stage.tables(), Random(0), 0
    for _ in range(3000 if FULL else 100):
        name = random.choice(["program"] * 6 + ["bounds", "set_starts", "shared_count", "register_count"])
        values = np.frombuffer(tables[name], np.uint32).copy()
        values[random.randrange(len(values))] = random.choice([random.randrange(20), random.getrandbits(32)])
        with contextlib.suppress(ValueError):
            _core.Rewriter(numbered([tables | {name: values.tobytes()}])).apply("ééabAB é中中中中b").encode()
            ran += 1
    assert ran > 20


def test_cuts_hold_around_random_patterns():
    """Half of them ask for the start of the search, which any cut moves."""
    random, compared = Random(1), 0
    for _ in range(1500 if FULL else 40):
        pattern = random.choice(["", r"\G"]) + random_pattern(random, 1)
        splits = [split(pattern, random.choice(BEHAVIORS)), split(" ", random.choice(BEHAVIORS))]
        description = tokenizer_json(model=characters("abcAé \n"), pre_tokenizer=sequence(*random.sample(splits, 2)))
        if outcome(Regex, pattern) != RAISED:
            with contextlib.suppress(UnsupportedError):
                texts = [random_text(random) + random_text(random) for _ in range(30)]
                assert_same_encodings(engine_for(description), oracle_for(description), texts, description)
                compared += 1
    assert compared > 20
