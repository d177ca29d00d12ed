"""Input far larger than usual gives the right result or a clear refusal."""

import numpy as np
import pytest
import scenarios
from differential import FULL
from monotonous_texts import UNITS, add_their_tokens, text_of
from support import new_reference

from tokenmill import AutoTokenizer

needs_full = pytest.mark.skipif(not FULL, reason="needs TOKENMILL_TEST_FULL=1 and 12 GB of memory")


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_monotonous_texts_give_the_reference_ids(name):
    from tokenizers import AddedToken

    ours = add_their_tokens(AutoTokenizer.from_pretrained(name, follow="transformers"))
    theirs = add_their_tokens(new_reference(name), AddedToken)
    # The reference is quadratic on the stripping token.
    sizes = dict.fromkeys(UNITS, 150_000) | {"spaces": 1_000_000, "a stripping token": 3_000}
    for kind, size in sizes.items():
        text = f"x{text_of(kind, size)}y"
        assert np.array_equal(ours.encode(text), theirs.encode(text, verbose=False)), kind


def test_padding_beyond_all_memory_is_an_error(toy):
    scenarios.run(scenarios.pad_beyond_memory, toy)


@needs_full
def test_a_batch_past_two_billion_bytes_and_tokens(toy):
    tokenizer = AutoTokenizer.from_pretrained(toy)
    text = "x!y?" * 250_000
    row = np.array(tokenizer.encode(text))
    rows = 2**31 // len(row) + 2
    flat = tokenizer.encode_batch([text] * rows)
    assert len(flat.ids) == flat.row_starts[-1] == rows * len(row) > 2**31
    assert all(np.array_equal(each, row) for each in flat)
    assert np.array_equal(flat.to_arrow()[-1].values, row)


@needs_full
def test_one_text_past_two_billion_bytes(toy):
    tokenizer = AutoTokenizer.from_pretrained(toy)
    repeats = 2**31 // len(" quick") + 9
    text = " quick" * repeats
    assert tokenizer.count(text) == repeats * tokenizer.count(" quick")
    tokenizer.truncation_side = "left"
    assert tokenizer.encode_batch([text], max_length=1, return_offsets=True).offsets[-1, 1] == len(text)


@needs_full
@pytest.mark.parametrize(("unit", "size", "message"), [("a", 2**31, "2 GiB"), ("a ", 2**32, "4,294,967,295")])
def test_a_text_past_a_limit_is_refused(toy, unit, size, message):
    with pytest.raises(ValueError, match=message):
        AutoTokenizer.from_pretrained(toy).count(unit * (size // len(unit)))
