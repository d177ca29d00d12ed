"""Truncation at its edges, and how little of a long text it reads."""

from itertools import product

import pytest
from comparing import Failure, comparable, outcome

WORDS = ["a", "b", "c", ".", ",", "[", "]"]


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("strategy", ["longest_first", "only_first", "only_second"])
def test_every_small_case(toy, toy_reference, strategy, side):
    theirs = toy_reference
    toy.truncation_side = theirs.truncation_side = side
    compared = 0
    for first, second, length, stride, special in product(
        (0, 1, 3, 6), (None, 0, 1, 3, 5), range(9), (0, 1, 3), (True, False)
    ):
        call = {
            "text": [" ".join(WORDS[:first])],
            "text_pair": None if second is None else [" ".join(WORDS[::-1][:second])],
            "truncation": strategy,
            "max_length": length,
            "stride": stride,
            "add_special_tokens": special,
            "return_offsets_mapping": True,
        }
        for more in ({"padding": "max_length"}, {"return_overflowing_tokens": True, "padding": stride == 1}):
            expected = outcome(theirs, **call, **more)
            assert comparable(outcome(toy, **call, **more)) == comparable(expected), call | more
            compared += not isinstance(expected, Failure)
    assert compared > 1000


@pytest.mark.parametrize("side", ["right", "left"])
def test_the_far_end_of_a_long_text_is_never_read(both, side, monkeypatch):
    ours, theirs = both
    for tokenizer in both:
        monkeypatch.setattr(tokenizer, "truncation_side", side)
    near = "Owls hunt at night, and 3 kites don't. " * 30
    # Reading a lone surrogate is an error.
    text = near * 20 + "\ud800" if side == "right" else "\ud800" + near * 20
    expected = theirs.encode(near, truncation=True, max_length=64)
    assert ours.encode(text, truncation=True, max_length=64) == expected
    assert ours([text], truncation=True, max_length=64, return_offsets_mapping=side == "right").input_ids == [expected]
    assert ours.encode_batch([text], max_length=64)[0].tolist() == expected
    for strategy in ("only_second", "longest_first"):
        options = {"truncation": strategy, "max_length": 64}
        assert ours.encode("Who?", text, **options) == theirs.encode("Who?", near, **options)
    # Which of two long texts is the longer decides an odd token.
    long, longer = near[:300], near[:400]
    for pair, length in product([(long, longer), (longer, long), (long, long)], (16, 17)):
        assert ours.encode(*pair, truncation=True, max_length=length) == theirs.encode(
            *pair, truncation=True, max_length=length
        )
