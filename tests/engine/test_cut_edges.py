"""A cut that is safe with an edge on either side need not be with edges on both."""

import pytest
from differential import added_token, assert_same_encodings, engine_for, oracle_for, split, tokenizer_json

TOKENS = ["?", *"xab ", *(f"##{character}" for character in "xab ")]
MODEL = {"type": "WordPiece", "vocab": {token: at for at, token in enumerate(TOKENS)}, "unk_token": "?"}
MODEL |= {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100}


@pytest.mark.parametrize(
    "parts",
    [
        {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split(" ", "MergedWithPrevious"), split("[^a]b")]}},
        {"pre_tokenizer": split("(?<=x).|.(?=x)"), "added_tokens": [added_token(1, "x", normalized=True)]},
    ],
    ids=["split", "added token"],
)
def test_a_word_of_two_characters_that_an_earlier_stage_sets_apart(parts):
    description = tokenizer_json(model=MODEL, **parts)
    assert_same_encodings(engine_for(description), oracle_for(description), [" b b", "a b b", "xaax", "xabx"])
