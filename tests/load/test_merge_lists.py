"""The core reads tokenizer.json's merges. Whatever it accepts, it reads as Python's parser does."""

import json
import random

import pytest

from tokenmill import LoadError
from tokenmill.load.files import parse_object
from tokenmill.load.json_reader import parse_tokenizer_json
from tokenmill.load.vocabulary import merge_pairs
from tokenmill.spec.packed_merges import PackedMerges

LETTERS = 'ab"\\/\n\t\0\x7féĠ中😀[],'
DAMAGE = [*'"\\[], u0D\n', "\\ud83d", "\\udc00", "\\u+123", "\\u12", "null", ""]


def random_file(draw):
    pairs = [["".join(draw.choices(LETTERS, k=draw.randrange(4))) for _ in "lr"] for _ in range(draw.randrange(1, 5))]
    merges = [" ".join(pair) for pair in pairs] if draw.random() < 0.5 else pairs
    data = {"model": {"vocab": {"merges": 0}, "merges": merges, "é": "😀"}}
    return json.dumps(data, ensure_ascii=draw.random() < 0.5, indent=draw.choice([None, 1, "\t"])), pairs


def outcome(parse, text):
    try:
        data = parse(text, "tokenizer.json")
        merges = data["model"]["merges"]
        return data | {"model": data["model"] | {"merges": list(merge_pairs(merges, str))}}
    except (LoadError, ValueError, KeyError, TypeError) as error:
        return type(error), str(error)


def test_sound_lists_are_read_by_the_core():
    draw = random.Random(1)
    for _ in range(500):
        text, pairs = random_file(draw)
        merges = parse_tokenizer_json(text, "tokenizer.json")["model"]["merges"]
        assert isinstance(merges, PackedMerges)
        assert (len(merges), merges) == (len(pairs), list(map(tuple, pairs)))


def test_damaged_lists_give_the_same_value_or_message():
    draw = random.Random(2)
    for _ in range(5000):
        text = random_file(draw)[0]
        at = draw.randrange(text.rindex('"merges"'), len(text))
        text = text[:at] + draw.choice(DAMAGE) + text[at + draw.choice([0, 1, len(text)]) :]
        assert outcome(parse_tokenizer_json, text) == outcome(parse_object, text), text


@pytest.mark.parametrize(
    "text",
    [
        '{"other": {"merges": ["x y"]}, "model": {"merges": ["a b"]}}',
        '{"model": {"merges": ["x y"], "merges": ["a b"]}}',
        '{"model": {"\\"merges": ["x y"], "merges": ["a b"]}}',
    ],
)
def test_another_list_of_that_name_is_not_taken_for_the_models(text):
    assert parse_tokenizer_json(text, "tokenizer.json") == json.loads(text)
