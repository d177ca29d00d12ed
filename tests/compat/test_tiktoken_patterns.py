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
        words = [enc.decode_tokens_bytes(enc.encode(text)) for enc in (ours, theirs)]
        assert words[0] == words[1], (pattern, text)


@pytest.mark.parametrize(
    "pattern",
    [
        r"\d{1,2}+\d|\s+$|^a+|b{2}?|\S",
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


@pytest.mark.parametrize("seed", range(60 if FULL else 2))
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


@pytest.mark.parametrize("pattern", [r"(a)\1", r"\w*", r".*a|.*b", r"\<a", r"(?U)a+", r"a{", r"\p{Word}", r"(?<=ab)c"])
def test_a_pattern_with_no_exact_automaton_is_refused(pattern):
    with pytest.raises(UnsupportedError, match="not supported"):
        Encoding("a", pat_str=pattern, mergeable_ranks=BYTES, special_tokens={})


@pytest.mark.parametrize("pattern", ["(a", "a)", "[a", "a\\", "[b-a]", r"\x{110000}", "(" * 5000, "[" * 5000])
def test_a_malformed_pattern_is_a_value_error(pattern):
    with pytest.raises(ValueError, match="pat"):
        to_oniguruma(pattern)
