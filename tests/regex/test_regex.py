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
from tokenmill.regex.parser import parse_any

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
# Rare constructs, most of which run by backtracking.
HARD = [
    (r"\G\d{3}", "12345678 123"),
    (r"\G\w|b\b", "aab ab aa"),
    (r"\Ga|(?=b)|\Gb", "abbab"),
    (r"(?<=\G..)", "abcdéfg"),
    (r"a\Kb|c\K", "abccab"),
    (r"(.)\1{2,}", "aaab ééé éé"),
    (r"(?i)(\w+) \1", "Ab aB k \u212a \u212a k ß ẞ ẞ ßa ß ss"),
    (r"(?<n>a)?(?<n>b)?c\k<n>", "abca abcb aca c"),
    (r"(a)(b)\k<-1>\g<-2>|\g<+1>(x)|\101\81", "abba xx A81"),
    (r"(?<p>\((?:[^()]|\g<p>){0,3}\))", "(a(b)(()c)) ((a) (abcd)"),
    (r"a\g<0>?b", "aaabb ab"),
    ("(a)?(?(1)b|c)|(?(x)y|z)", "ab c ac xy xz"),
    ("(?:(a)|b)(?(1))c", "ac bc"),
    (r"(?<=ab|\bc+)d|(?<!a\s*)e", "abd ccd acd a  e be"),
    (r"(?<=a++)a", "aaa"),
    ("(?i)(?<=ß|ss)a", "ßa ssa ẞa"),
    (r"(?<=\s).+", "a b\nc"),
    ("(a*)*b|(?:|c)+d|(?:e?f*){2}", "aab ccd effef"),
    ("(?>a*ab)|(?>c+d?)d", "aab cdd cd"),
    (r"(?W)\w+\b|(?D)\D", "aé ٣1"),
    (r"(?P)[[:alpha:]]+|\p{Upper}|\p{Punct}|[[:punct:]]|(?-P)\d", "aéÉ ¿$ ٣"),
    (r"\X", "e\u0301\r\n👩\u200d💻🇩🇪🇫🇷🇦\u1100\u1161\u11a8한\u0600a क\u094dक"),
    (r"\y.\Y", "e\u0301a🇩🇪🇫"),
    (r"\xc3\xa9|[\344\270\255]", "é中"),
    (r"\p{InCyrillic}+|\p{In_CJK_Unified_Ideographs}", "да中ԁ"),
    ("a{1001}|(?:b{1000}){1000}", "a" * 2100),
    ("(?>" * 40 + "a|bc" + "|d)" * 40, "abcd"),
    (r"/\*(?~\*/)\*/", "/* a * b */ c */ /**/"),
    (r"\pL|[\PN]", "a pL PN"),
    ("[ab]{13}a", "ab" * 30),
    ("|".join(chr(code) * 2 for code in range(0x4E00, 0x5000)), "一一丁一丁丁"),
]
REFUSED = [
    (r"(a\1?)", "from inside"),
    (r"(a*)*\1", "in a repeat that can match no text"),
    ("(?:|a){2}", "prefer to match no text"),
    ("(a)?(?(1)b)", "one branch"),
    (r"(?<n>a)\k<n+0>", "level"),
    (r"(?=a\K)", "look-around"),
    (r"(?<=\R)a", "look-behind"),
    (r"(?<!a?+\b|b).", "word boundary"),
    ("(?i)s(?:s)", "case fold"),
    ("(?:ab){1}+", "{1}"),
    (r"\b\O*", "opening .*"),
    ("(?<!^)(?=.*b).++", "opening .*"),
    ("(?~|ab|c)", "absent"),
    ("(?L)a", "option"),
    (r"[\x80]", "one byte"),
    ("a" * 200_001, "200,000 characters"),
    ("(" * 51 + ")" * 51, "nesting"),
    ("[" * 51 + "a" + "]" * 51, "nesting"),
    ("a" + "{0,1}" * 51, "nesting"),
]
MALFORMED = ["(a", "a)", "[a", "[]", "[b-a]", r"[\w-a]", "*a", "a|{2}", "^*", "(?s).", "(?P<n>a)", "a\\", "[[:x:]]"]
MALFORMED += [r"\1", r"(?<n>a)\1", r"\k<n>", r"(?<n>a)(?<n>b)\g<n>", "(?<!(a))", "(?<=(?=a))", r"\G+", "a{100001}"]


def assert_same_matches(pattern, texts, behavior="Isolated", invert=False):
    description = tokenizer_json(normalizer=replace(pattern, "<>"), pre_tokenizer=split(pattern, behavior, invert))
    engine, oracle = engine_for(description), oracle_for(description)
    assert_same(engine.normalize, oracle.normalizer.normalize_str, texts, pattern)
    assert_same(engine.pre_tokenize, oracle.pre_tokenizer.pre_tokenize_str, texts, (pattern, behavior, invert))


@pytest.mark.parametrize(("pattern", "text"), TRAPS + HARD, ids=lambda value: ascii(value[:20]))
def test_what_other_engines_read_differently(pattern, text):
    assert_same_matches(pattern, [text])


@pytest.mark.parametrize(("pattern", "construct"), REFUSED, ids=lambda value: value[:20])
def test_a_sound_pattern_without_an_exact_tree_is_refused_by_name(pattern, construct):
    Regex(pattern)
    with pytest.raises(UnsupportedError) as refusal:
        engine_for(tokenizer_json(pre_tokenizer=split(pattern)))
    assert pattern[:200] in str(refusal.value)
    assert construct in str(refusal.value).rpartition("/ uses")[2]


@pytest.mark.parametrize("pattern", MALFORMED)
def test_a_malformed_pattern_is_an_error(pattern):
    assert outcome(Regex, pattern) == RAISED
    with pytest.raises(LoadError, match="is malformed"):
        parse_any(pattern)


def test_an_error_shows_control_characters_as_escapes():
    with pytest.raises(LoadError, match=r"/\\x1b\\n\(/"):
        parse_any("\x1b\n(")


def test_punctuation_soup_is_malformed_just_where_the_reference_says():
    random = Random(0)
    parts = [*"ab-^[[]]()(){}?*+|\\&:,12 #xi<=s", "(?", "&&", "[:alpha:]"]
    for _ in range(200_000 if FULL else 5000):
        pattern = "".join(random.choices(parts, k=random.randint(1, 8)))
        try:
            parse_any(pattern)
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
