"""A `pat_str` finds the words that it finds in tiktoken, or is refused."""

from random import Random

import pytest
import random_patterns
import random_texts
import tiktoken
from differential import FULL
from tiktoken_support import BYTES, outcome, pair

from tokenmill import LoadError, UnsupportedError
from tokenmill.compat.tiktoken.pattern import to_oniguruma
from tokenmill.tiktoken import Encoding


def assert_same_words(pattern, texts):
    """Every slice of the texts is a token, so each word shows as one id."""
    slices = {text[start:end].encode() for text in texts for end in range(len(text) + 1) for start in range(end)}
    ranks = {token: rank for rank, token in enumerate(sorted(slices | BYTES.keys()))}
    ours, theirs = pair(ranks, pattern)
    for text in texts:
        if (ids := outcome(theirs.encode, text)) is not ValueError:  # tiktoken panics at an empty match
            assert ours.decode_tokens_bytes(ours.encode(text)) == theirs.decode_tokens_bytes(ids), (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{1,2}+\d|\s+$|^a+|b{2}?|\S",
        r"\d+\.?\d*|a*b?a+|\p{L}+(?:-\p{L}+)*|[!-[a]]",
        r" ?\w+| ?\W+",
        r"\S*|\s",
        r"(?m)^\w+|\S+$",
        r"(?s)a.|(?-s:b.)",
        r"(?i)ss|ß|[k]+|\p{Lu}\P{Ll}|[^\p{Lu}a]",
        r"a(?i)b|k",
        "(?x) a + \\  # comment\n | \\d {2}",
        r"[\p{Han}]+|[\p{L}&&[^\p{Han}]]+|[\w--\p{L}]+",
        r"[[:alpha:]]+|[[:^alnum:]]{2}",
        r"\b\w|\B.|\W+",
        r"\xe9+|\u4e2d|\U0001F600|\x{df}|(?P<n>\pN+)|[]\-]+",
    ],
)
def test_syntax_that_oniguruma_reads_otherwise(pattern):
    random = Random(0)
    texts = [random_patterns.text(random, 6) for _ in range(60)]
    assert_same_words(pattern, [*texts, "12 123\na \n", "a\nb\nbb\n", "ssßẞSſKK", "aB K", "a\u200d²é", "aa 12"])


@pytest.mark.parametrize("seed", range(20 if FULL else 1))
def test_random_patterns(seed):
    random, compared = Random(seed), 0
    while compared < 25:
        pattern = random_patterns.pattern(random)
        if outcome(tiktoken.Encoding, "a", pat_str=pattern, mergeable_ranks=BYTES, special_tokens={}) is ValueError:
            continue
        try:
            assert_same_words(pattern, [random_patterns.text(random, 5) for _ in range(25)])
            compared += 1
        except LoadError:
            pass


@pytest.mark.parametrize("members", [r"\p{L}", r"\p{N}", r"\s", r"\w", r"(?i)\p{Lu}", r"[\p{Lt}\p{Lm}\p{M}\p{P}]"])
def test_every_character(members):
    ours, theirs = pair(pattern=members)
    text = "".join(random_texts.code_point_blocks(unused_planes=FULL))
    assert ours.decode(ours.encode(text)) == theirs.decode(theirs.encode(text))


@pytest.mark.parametrize(
    "pattern",
    [
        *(r"(a)\1", r"\<a", r"(?U)a+", r"a{", r"\p{Word}", r"(?<=ab)c"),
        *(r".*a|.*b", r"a+b?a+", r"a+b??a*", r"\w*a?\w+", r"(?:a+(?:ba+)?)+"),
    ],
)
def test_a_pattern_with_no_exact_automaton_is_refused(pattern):
    with pytest.raises(UnsupportedError, match="not supported"):
        Encoding("a", pat_str=pattern, mergeable_ranks=BYTES, special_tokens={})


def test_an_empty_token_is_refused_only_if_it_can_match():
    ours, theirs = pair(BYTES | {b"": 256}, "a+")
    assert ours.encode("ba") == theirs.encode("ba")
    assert ours.encode_single_token("") == 256
    with pytest.raises(UnsupportedError, match="empty token"):
        pair(BYTES | {b"": 256}, "a*")


@pytest.mark.parametrize("pattern", ["(a", "a)", "[a", "a\\", "[b-a]", r"\x{110000}", "(" * 5000, "[" * 5000])
def test_a_malformed_pattern_is_a_value_error(pattern):
    with pytest.raises(ValueError, match="pat"):
        to_oniguruma(pattern)
