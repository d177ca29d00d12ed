"""Patterns mean what they mean to Oniguruma, or are refused by name."""

from random import Random

import pytest
import random_patterns
from differential import (
    BEHAVIORS,
    FULL,
    RAISED,
    assert_same,
    engine_for,
    oracle_for,
    outcome,
    replace,
    split,
    tokenizer_json,
)
from tokenizers import Regex

from tokenmill import LoadError, UnsupportedError
from tokenmill.regex.parser import parse

TRAPS = [
    ("^", "a\n\nb\n"),
    ("$", "a\n\nb\n"),
    ("^.*b", "a\nabc\nb"),
    (r"\b[^\n]+", "  a\n b"),
    (r"\Z", "a\n\n"),
    (r"\p{N}{1,3}+", "1234567 12"),
    (r"\p{N}{3,1}\d", "12 1234 123"),
    (r"a{2}?b", "b ab aab"),
    (r"a{,2}|b{,}", "aaa b{,}"),
    ("(?i:'s)", "'s 'S 'ſ"),
    ("(?i)k", "kK\u212a"),
    ("(?i)sss", "ßs sß SSS"),
    ("(?i)ß|office", "ẞ ss Sſ oﬃce oﬀice"),
    ("(?i)[ﬀﬃ]", "ffi FF ﬃ"),
    ("(?i)[^ß]", "ßẞss"),
    (r"(?i)\p{Lu}|[\p{Lt}]", "aAǆǅǄ"),
    ("a(?i)b|c", "aB C aC"),
    (r"\w", "a²½"),
    (r"[\w]", "a²½"),
    (r"\b", "a² ½"),
    (r"\w+²|[²-½]+\W", "a²² ½½ "),
    (r"\s", "\x85\x1c\u180e\u200b"),
    (r"[[:punct:]]|\p{Punct}a", "$a .a"),
    (r"\R\n|\h", "\r\n\r\n\n\u2028\nfg"),
    ("[]a]|[^]b]b|[a-c-e]", "]-d]b"),
    ("[a-w&&[^c-g]z]", "abchwz"),
    (r"(?x) a + # b" "\n" r"\  [ ]", "aa  a b"),
    (r"\cA|\0|\o{101}|[\b\101]|\q", "\x01\x00A\bq"),
    ("(?>a|ab)c|(?:ab|a)++b", "abc ac abab aab"),
    (r"(?<=^|-)a|(?<!\d|_)b", "a-a aa\na1b_bb"),
    (r"[^\r\n\p{L}\p{N}]?+\p{L}++|\s++$", " ab  \n  c"),
]
REFUSED = [
    (r"(a)\1", "back-reference"),
    (r"(?<n>a)\g<n>", "call of a group"),
    ("(?<=ab)c", "look-behind"),
    ("(a)?(?(1)b|c)", "conditional"),
    ("(a*)*", "can match no text"),
    ("(?:|a){2}", "can match no text"),
    ("(?>a*ab)", "atomic group"),
    ("(?i)s(?:s)", "case fold"),
    ("(?:ab){1}+", "{1}"),
    (r"\b\O*", "opening .*"),
    ("(?<!^)(?=.*b).++", "opening .*"),
    ("(?~ab)", "absent"),
    ("(?W)a", "option"),
    (r"\X", "text segments"),
    (r"a\Kb", r"\K"),
    (r"\Ga", r"\G"),
    (r"\xc3\xa9", "one byte"),
    (r"\p{InCyrillic}", "incyrillic"),
    ("a" * 20_001, "20,000 characters"),
    ("(" * 51 + ")" * 51, "nesting"),
    ("[" * 51 + "a" + "]" * 51, "nesting"),
    ("a" + "{0,1}" * 51, "nesting"),
    ("a{1001}", "repeat count"),
    ("(?:a{1000}){1000}", "50,000 parts"),
    ("(?>" * 40 + "a|bc" + "|d)" * 40, "50,000 parts"),
    (r"[\w]" * 300, "ranges"),
]
MALFORMED = ["(a", "a)", "[a", "[]", "[b-a]", r"[\w-a]", "*a", "a|{2}", "^*", "(?s).", "(?P<n>a)", "a\\", "[[:x:]]"]


def assert_same_matches(pattern, texts, behavior="Isolated", invert=False):
    description = tokenizer_json(normalizer=replace(pattern, "<>"), pre_tokenizer=split(pattern, behavior, invert))
    engine, oracle = engine_for(description), oracle_for(description)
    assert_same(engine.normalize, oracle.normalizer.normalize_str, texts, pattern)
    assert_same(engine.pre_tokenize, oracle.pre_tokenizer.pre_tokenize_str, texts, (pattern, behavior, invert))


@pytest.mark.parametrize(("pattern", "text"), TRAPS)
def test_what_other_engines_read_differently(pattern, text):
    assert_same_matches(pattern, [text])


@pytest.mark.parametrize(("pattern", "construct"), REFUSED, ids=lambda value: value[:20])
def test_a_sound_pattern_without_an_exact_tree_is_refused_by_name(pattern, construct):
    Regex(pattern)
    with pytest.raises(UnsupportedError) as refusal:
        parse(pattern)
    assert pattern[:200] in str(refusal.value)
    assert construct in str(refusal.value).rpartition("/ uses")[2]


@pytest.mark.parametrize("pattern", MALFORMED)
def test_a_malformed_pattern_is_an_error(pattern):
    assert outcome(Regex, pattern) == RAISED
    with pytest.raises(LoadError, match="is malformed"):
        parse(pattern)


def test_an_error_shows_control_characters_as_escapes():
    with pytest.raises(LoadError, match=r"/\\x1b\\n\(/"):
        parse("\x1b\n(")


def test_punctuation_soup_is_malformed_just_where_the_reference_says():
    random = Random(0)
    parts = [*"ab-^[[]]()(){}?*+|\\&:,12 #xi<=s", "(?", "&&", "[:alpha:]"]
    for _ in range(200_000 if FULL else 5000):
        pattern = "".join(random.choices(parts, k=random.randint(1, 8)))
        try:
            parse(pattern)
        except UnsupportedError:
            continue
        except LoadError:
            assert outcome(Regex, pattern) == RAISED, pattern
        else:
            assert outcome(Regex, pattern) != RAISED, pattern


def check_random_pattern(random, behavior, invert):
    """Whether the pattern could be compared."""
    pattern = random_patterns.pattern(random, random.choice([0, 1, 1, 2]))
    if outcome(Regex, pattern) == RAISED:
        return False
    texts = [random_patterns.text(random) for _ in range(20)]
    try:
        assert_same_matches(pattern, texts, behavior, invert)
    except UnsupportedError:
        return False
    return True


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("behavior", BEHAVIORS)
def test_random_patterns_split_and_replace_alike(behavior, invert):
    random = Random(f"{behavior} {invert}")
    compared = [check_random_pattern(random, behavior, invert) for _ in range(2000 if FULL else 40)]
    assert sum(compared) > len(compared) * 0.6
