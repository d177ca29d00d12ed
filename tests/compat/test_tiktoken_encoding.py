"""`tokenmill.tiktoken.Encoding` does what tiktoken's does, for any ranks and special tokens."""

import copy
import doctest
import inspect
import pickle
from random import Random

import numpy as np
import pytest
import random_texts
import tiktoken
from differential import FULL
from tiktoken_support import BYTES, WORDS, outcome, pair

from tokenmill import UnsupportedError
from tokenmill.tiktoken import Encoding

SPECIAL = {"<|endoftext|>": 900, "<|é|>": 903, "<|😀|>": 904}


def random_ranks(random, letters):
    """Any slices of any words, in any order: many are reached by no merge, and some outrank their own parts."""
    words = ["".join(random.choices(letters, k=7)).encode() for _ in range(120)]
    slices = [word[random.randrange(len(word)) :][: random.choice([2, 2, 2, 3, 3, 4, 5, 8])] for word in words]
    tokens = [*BYTES, *sorted(set(slices) - BYTES.keys(), key=lambda token: (len(token), token))]
    if random.random() < 0.7:
        random.shuffle(tokens)
    if random.random() < 0.25:
        tokens.remove(random.choice(words)[:1])
    step = random.choice([1, 1, 1, 3, 9_000_000])
    return {token: step * place for place, token in enumerate(tokens)}


def unstable(encoding, text, **options):
    stable, completions = encoding.encode_with_unstable(text, **options)
    return stable, sorted(map(list, completions))


@pytest.mark.parametrize("seed", range(300 if FULL else 16))
def test_random_ranks(seed):
    random = Random(seed)
    letters = random.choice(["ab", "ab ", "aé中 \n", "a1 \t\u3000\x1c", "中丸席 "])
    special = dict(zip(random.choice([["<a>", "<b>"], ["ab", "b a"], ["中", "\n\n"]]), [5000, 7], strict=True))
    pattern = random.choice([WORDS, WORDS, r"\S+", r"\p{L}{1,5}+|\s+$", r"(?s).+"])
    ours, theirs = pair(random_ranks(random, letters), pattern, special)
    known = [*special, *random_texts.words(random, letters)]
    assert (ours.n_vocab, ours.token_byte_values()) == (theirs.n_vocab, theirs.token_byte_values())
    for length in [*range(40), 300, 5000]:
        text = random_texts.text(random, list(letters), known, length)
        options = {
            "allowed_special": random.choice(["all", set(), {known[0]}, {known[1], "other"}]),
            "disallowed_special": random.choice(["all", (), (), [known[0]], {"aa"}]),
        }
        ids = outcome(theirs.encode, text, **options)
        assert outcome(ours.encode, text, **options) == ids
        assert outcome(ours.encode_ordinary, text) == outcome(theirs.encode_ordinary, text)
        texts = [text, "", text[::-1]]
        assert outcome(ours.encode_batch, texts, **options) == outcome(theirs.encode_batch, texts, **options)
        data = text.encode()[: length or None] + random.choice([b"", b"\xff", b"\x80a"])
        assert outcome(ours._encode_bytes, data) == outcome(theirs._encode_bytes, data)
        if ids is ValueError:
            continue
        assert ours.encode_to_numpy(text, **options).tolist() == ids
        if length < 40:
            assert outcome(unstable, ours, text, **options) == outcome(unstable, theirs, text, **options)
        for method in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets"):
            for tokens in (ids, ids[1:], [*ids, 4999]):
                assert outcome(getattr(ours, method), tokens) == outcome(getattr(theirs, method), tokens)


@pytest.fixture(scope="module", params=["plain", "renumbered"])
def both_encodings(request):
    return pair(BYTES | {b"ab": 256, b"abab": 300 if request.param == "plain" else 2**31}, special=SPECIAL)


TEXTS = ["", "abab ab", "a<|endoftext|>b", "\ud83d", "a\ud83d\udc4d\udc4d", "<|\ud83d\ude00|>", None, 5, b"a", ["a"]]
ALLOWED = ["all", set(), frozenset(SPECIAL), {"<|é|>"}, "<|é|>", ["<|é|>"], (), None]
DISALLOWED = ["all", (), None, ["<|endoftext|>"], "b", {"ab", "x"}]


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_texts_and_options(both_encodings, text):
    calls = [
        lambda enc, **options: enc.encode(text, **options),
        lambda enc, **options: enc.encode_to_numpy(text, **options).tolist(),
        lambda enc, **options: unstable(enc, text, **options),
    ]
    for allowed in ALLOWED:
        for disallowed in DISALLOWED:
            options = {"allowed_special": allowed, "disallowed_special": disallowed}
            # With two faults in a call, either may be reported.
            if allowed in ALLOWED[4:] and (disallowed != "all" or text not in TEXTS[:3]):
                continue
            batch = [lambda enc, **options: enc.encode_batch(["a", text], **options)] if disallowed is not None else []
            for call in calls + batch:
                ours, theirs = (outcome(call, enc, **options) for enc in both_encodings)
                assert ours == theirs, options


IDS = [[], [256, 900], (97,), range(97, 99), b"ab", [195], [257], [-1], [2**32], [2**70], [1.0], [None], [[1]], 7, "a"]
IDS += [np.array([97, 903], kind) for kind in (np.uint32, np.int64, np.uint16, float)]


@pytest.mark.parametrize(
    ("method", "values"),
    [
        *((name, IDS) for name in ("decode", "decode_bytes", "decode_tokens_bytes", "decode_with_offsets")),
        *((name, [[row] for row in IDS]) for name in ("decode_batch", "decode_bytes_batch")),
        ("decode_single_token_bytes", [0, 256, 257, 904, 905, -1, 2**32, np.int64(97), 1.0, "a", None]),
        ("encode_single_token", ["ab", b"abab", "<|é|>", "<|é|>".encode(), "aba", "", b"\xff\xff", "\ud800", 5, None]),
        ("_encode_single_piece", ["abab", "ab ababa", b"\xffab"]),
        ("encode_ordinary", TEXTS),
        ("encode_ordinary_batch", [[], "ab", ("a", "b"), *([text] for text in TEXTS)]),
        ("is_special_token", [97, 900, -1, "a"]),
    ],
)
def test_values_and_errors(both_encodings, method, values):
    for value in values:
        ours, theirs = (outcome(getattr(enc, method), value) for enc in both_encodings)
        assert ours == theirs, value


def test_keywords_and_attributes(both_encodings):
    calls = [
        *(lambda enc, errors=errors: enc.decode([195, 97], errors) for errors in ("strict", "ignore", "replace")),
        *(lambda enc, count=count: enc.encode_batch(iter("ab"), num_threads=count) for count in (0, 1, 3, None)),
        lambda enc: enc.decode_batch([[195]], errors="backslashreplace"),
        lambda enc: enc.encode_to_numpy("ab").dtype,
        lambda enc: (repr(enc), enc.name, enc.n_vocab, enc.max_token_value, enc.eot_token, enc.special_tokens_set),
        lambda enc: (enc._pat_str, enc._mergeable_ranks, enc._special_tokens),
    ]
    ours, theirs = ([outcome(call, enc) for call in calls] for enc in both_encodings)
    assert ours == theirs
    with pytest.raises(ValueError, match=r"^Encountered text corresponding to disallowed special token '<\|é\|>'\."):
        both_encodings[0].encode_batch(["a", "<|é|><|endoftext|>", "<|endoftext|>"])


def test_the_same_names_and_parameters(both_encodings):
    def parameters(method):
        return [(each.name, each.kind) for each in inspect.signature(method).parameters.values()]

    assert set(dir(both_encodings[1])) <= set(dir(both_encodings[0]))
    for name, method in inspect.getmembers(tiktoken.Encoding, inspect.isfunction):
        assert parameters(getattr(Encoding, name)) == parameters(method)


def test_copies_and_pickles(both_encodings):
    ours, theirs = both_encodings
    for other in (copy.copy(ours), copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert other.encode("abab<|é|>", allowed_special="all") == theirs.encode("abab<|é|>", allowed_special="all")


@pytest.mark.parametrize(
    "change",
    [
        *({"mergeable_ranks": ranks} for ranks in ({}, {"a": 0}, {b"a": -1}, {b"a": 1.5}, {b"a": 0, b"b": 0})),
        *({"special_tokens": tokens} for tokens in ({b"<a>": 300}, {"<a>": -1}, {"<a>": "1"})),
        *({"explicit_n_vocab": count} for count in (0, 255, 256)),
        *({"pat_str": pattern} for pattern in (None, b"a")),
    ],
    ids=str,
)
def test_wrong_arguments(change):
    arguments = {"pat_str": WORDS, "mergeable_ranks": BYTES, "special_tokens": {}} | change
    ours, theirs = (outcome(lambda cls: cls("a", **arguments).n_vocab, cls) for cls in (Encoding, tiktoken.Encoding))
    assert ours == theirs


def test_changed_ranks_are_not_served_from_the_cache_and_do_not_change_an_encoding():
    ranks = BYTES | {b"ab": 256, b"bc": 257}
    first, _ = pair(ranks)
    ranks.update({b"ab": 257, b"bc": 256})
    second, _ = pair(ranks)
    assert (first.encode("abc"), first.encode_single_token("ab"), second.encode("abc")) == ([256, 99], 256, [97, 256])


def test_a_byte_with_no_rank_is_named():
    ours, _ = pair({b"a": 0, b"ab": 1})
    assert ours.encode("aab") == [0, 1]
    with pytest.raises(ValueError, match="byte 0x62"):
        ours.encode("ba")


def test_a_special_token_that_starts_with_another_is_refused_where_that_matters():
    ours, theirs = pair(special={"<a>": 300, "<a>b": 301})
    assert ours.encode("<a>c", allowed_special="all") == theirs.encode("<a>c", allowed_special="all")
    assert ours.encode("<a>b", disallowed_special=()) == theirs.encode("<a>b", disallowed_special=())
    with pytest.raises(UnsupportedError, match="'<a>b' starts with another"):
        ours.encode("<a>b", allowed_special="all")


def test_the_example():
    test = doctest.DocTestParser().get_doctest(Encoding.__doc__, {"Encoding": Encoding}, "Encoding", None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test) == (0, 2)
