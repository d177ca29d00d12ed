"""Random combinations of a call's options give the reference's whole result."""

import importlib.util
import pickle
import random

import numpy as np
import pytest
from comparing import Failure, comparable, outcome, random_text, random_words
from differential import FULL

pytestmark = pytest.mark.filterwarnings("ignore:`max_length`")

ROUNDS = 1500 if FULL else 100
TENSOR_TYPES = ["np", "pt"] if importlib.util.find_spec("torch") else ["np"]
OPTIONS = {
    "add_special_tokens": [True, False],
    "padding": [True, False, "longest", "max_length", "do_not_pad"],
    "truncation": [True, True, False, "longest_first", "only_first", "only_second", "do_not_truncate"],
    "stride": [0, 1, 3, 6],
    "pad_to_multiple_of": [1, 4, 8],
    "padding_side": ["left", "right"],
    "return_tensors": TENSOR_TYPES,
    "return_token_type_ids": [True, False],
    "return_attention_mask": [True, False],
    "return_overflowing_tokens": [True],
    "return_special_tokens_mask": [True],
    "return_offsets_mapping": [True],
    "return_length": [True],
    "split_special_tokens": [True, False],
}
ROW_FIELDS = "ids type_ids tokens offsets word_ids sequence_ids attention_mask special_tokens_mask n_sequences"


def random_call(rng, tokenizer):
    options = {name: rng.choice(values) for name, values in OPTIONS.items() if rng.random() < 0.4}
    if rng.random() < 0.7 or options.get("padding") == "max_length":
        options["max_length"] = rng.choice([rng.randrange(8), 8, 9, 12, 16, 24, 40])
    sample = random_text
    if rng.random() < 0.25:
        sample, options["is_split_into_words"] = random_words, True
    size = rng.choice([None, None, 1, 2, 3])

    def inputs():
        return sample(rng, tokenizer) if size is None else [sample(rng, tokenizer) for _ in range(size)]

    targets = rng.choice(["text_target", "text text_target", "text text_target text_pair_target"])
    shape = rng.choice(["text", "text", "text text_pair", "text text_pair", targets, targets, "zip"])
    if shape == "zip" and size:
        return {"text": [(first, sample(rng, tokenizer)) for first in inputs()], **options}
    if shape == "text text_target" and rng.random() < 0.5:
        options["max_target_length"] = 16
    return {name: inputs() for name in shape.replace("zip", "text").split()} | options


def look_ups(encoding, rng_seed):
    rng = random.Random(rng_seed)
    found = []
    for _ in range(12):
        position, sequence = rng.randrange(20), rng.randrange(2)
        found += [
            getattr(encoding, name)(position) for name in ("token_to_sequence", "token_to_word", "token_to_chars")
        ]
        for name in ("word_to_tokens", "word_to_chars", "char_to_token", "char_to_word"):
            found.append(getattr(encoding, name)(position, sequence))
    return found


def test_random_calls(both, monkeypatch):
    ours, theirs = both
    rng = random.Random(theirs.vocab_size)
    compared = 0
    for round_ in range(ROUNDS):
        call = random_call(rng, theirs)
        for side in ("padding_side", "truncation_side"):
            value = rng.choice(["left", "right", "right"])
            monkeypatch.setattr(ours, side, value)
            monkeypatch.setattr(theirs, side, value)
        context = f"{call}, truncating {ours.truncation_side}, padding {ours.padding_side}"
        expected = outcome(theirs, **call)
        if isinstance(expected, Failure):
            assert outcome(ours, **call) == expected, context
            continue
        result = ours(**call)
        assert comparable(result) == comparable(expected), context
        assert len(result.encodings) == len(expected.encodings), context
        for row in range(min(len(expected.encodings), 6)):
            for field in ROW_FIELDS.split():
                assert getattr(result[row], field) == getattr(expected[row], field), (field, row, context)
            assert look_ups(result[row], round_) == look_ups(expected[row], round_), (row, context)
        compared += 1
    assert compared > ROUNDS / 2


def test_encode_tokenize_and_decode(both):
    ours, theirs = both
    rng = random.Random(1)
    for _ in range(40):
        text, pair = random_text(rng, theirs), rng.choice([None, random_text(rng, theirs)])
        special = rng.random() < 0.5
        ids = theirs.encode(text, pair, special)
        assert ours.encode(text, pair, special) == ids
        assert ours.encode(text, pair, special, False, True, 9) == theirs.encode(text, pair, special, False, True, 9)
        tokens = theirs.tokenize(text, pair, special)
        assert ours.tokenize(text, pair, special) == tokens
        assert ours.convert_tokens_to_ids(tokens) == theirs.convert_tokens_to_ids(tokens)
        assert ours.convert_tokens_to_string(tokens) == theirs.convert_tokens_to_string(tokens)
        assert ours.convert_ids_to_tokens(ids, special) == theirs.convert_ids_to_tokens(ids, special)
        options = {"skip_special_tokens": special, "clean_up_tokenization_spaces": rng.choice([None, True, False])}
        grid = np.array([ids, ids], np.int32)
        for shaped in (ids, tuple(ids), np.array(ids, int)[::-2], [ids, ids[::-1]], grid, grid.T, list(grid[0]), []):
            assert ours.decode(shaped, **options) == theirs.decode(shaped, **options)
            assert ours.batch_decode(shaped, **options) == theirs.batch_decode(shaped, **options)


def test_attributes(both):
    ours, theirs = both
    names = """vocab_size model_max_length padding_side truncation_side model_input_names clean_up_tokenization_spaces
        split_special_tokens chat_template special_tokens_map all_special_tokens all_special_ids extra_special_tokens
        extra_special_tokens_ids added_tokens_encoder vocab is_fast pad_token_type_id max_len_single_sentence
        max_len_sentences_pair name_or_path add_bos_token add_eos_token"""
    roles = [role + suffix for role in theirs.SPECIAL_TOKENS_ATTRIBUTES for suffix in ("", "_id")]
    for name in names.split() + roles:
        assert getattr(ours, name) == getattr(theirs, name), name
    assert len(ours) == len(theirs)
    assert ours.added_tokens_decoder == theirs.added_tokens_decoder
    assert ours.convert_tokens_to_ids("no such token") == theirs.convert_tokens_to_ids("no such token")


def test_random_padding(both):
    ours, theirs = both
    rng = random.Random(2)
    for _ in range(40):
        asked = {"return_special_tokens_mask": rng.random() < 0.5, "return_attention_mask": rng.random() < 0.5}
        samples = [
            dict(theirs("a" + random_text(rng, theirs), **asked), label=[rng.random()])
            for _ in range(rng.randint(1, 3))
        ]
        options = {
            name: rng.choice(OPTIONS[name])
            for name in ("padding", "pad_to_multiple_of", "padding_side", "return_tensors", "return_attention_mask")
            if rng.random() < 0.5
        }
        options["max_length"] = rng.choice([10, 70])
        shape = rng.choice(["rows", "columns", "one", "arrays"])

        def shaped(samples=samples, shape=shape):
            if shape == "columns":
                return {key: [sample[key] for sample in samples] for key in samples[0]}
            if shape == "arrays":
                return [{key: np.array(value) for key, value in sample.items()} for sample in samples]
            return dict(samples[0]) if shape == "one" else samples

        assert comparable(outcome(ours.pad, shaped(), **options)) == comparable(
            outcome(theirs.pad, shaped(), **options)
        ), (shaped(), options)


@pytest.mark.parametrize(
    "use",
    [
        lambda tok, text: tok(text),
        lambda tok, text: tok.encode(text),
        lambda tok, text: tok.tokenize(text),
        lambda tok, text: tok(["a" * 9000, text]),
        lambda tok, text: tok("a", text),
        lambda tok, text: tok([text], is_split_into_words=True),
        lambda tok, text: tok("a", text_target=text),
        lambda tok, text: tok.apply_chat_template([{"content": text}], chat_template="{{ messages[0].content }}"),
        lambda tok, text: tok.add_tokens(text),
        lambda tok, text: tok.convert_tokens_to_ids([text]),
        lambda tok, text: tok.convert_tokens_to_string([text]),
    ],
)
@pytest.mark.parametrize("text", ["a\ud83db", "\udc80", "\ud83d\ude42"], ids=["high", "low", "both"])
def test_a_lone_surrogate_is_named_in_the_references_error(toy, toy_reference, use, text):
    with pytest.raises((TypeError, UnicodeEncodeError)) as theirs:
        use(toy_reference, text)
    with pytest.raises(theirs.type, match="surrogate"):
        use(toy, text)


def test_a_lone_surrogate_in_the_methods_of_our_own(toy):
    for use in (toy.count, lambda text: toy.chunk(text, 9), lambda text: toy.encode_batch(["a", text])):
        with pytest.raises(TypeError, match="lone surrogate at index 1"):
            use("a\ud83d")


def test_arrays_hold_numpys_own_int64(toy):
    arrays = toy("a", return_tensors="np").input_ids, toy.count(["a"]), toy.encode_batch(["a"]).row_starts
    assert {array.dtype.type for array in arrays} == {np.int64}


def test_a_pointless_max_length_is_blamed_on_the_caller(toy):
    with pytest.warns(UserWarning, match="no effect") as warnings:
        toy.pad(toy(["a"], padding=True, max_length=5), max_length=5)
    assert [warning.filename for warning in warnings] == [__file__] * 2


def test_look_ups_take_a_row_first(toy):
    batch = toy(["a", "b aab c"], ["c", "ab"])
    assert batch.tokens(1) == ["[CLS]", "b", "a", "##a", "##b", "c", "[SEP]", "a", "##b", "[SEP]"]
    assert batch.word_to_tokens(1, 1) == (2, 5)
    assert batch.word_to_chars(1, 0, sequence_index=1).end == 2
    assert batch.char_to_token(1, 3) == 3
    assert batch.char_to_word(1, 6) == 2
    assert batch.token_to_chars(1, 4).start == 4
    assert (batch.token_to_word(1), batch.token_to_sequence(3), batch.token_to_chars(0)) == (0, 1, None)


def test_later_look_ups_see_the_call_as_it_was(toy):
    words = [["a", "abc"]]
    batch = toy(words, is_split_into_words=True)
    words[0].append("b")
    toy.add_tokens(["abc"])
    assert batch.tokens() == ["[CLS]", "a", "[UNK]", "[SEP]"]


def test_a_result_survives_pickling(toy):
    batch = toy(["a ab", "c"], ["b", "b"], padding=True, return_tensors="np")
    twin = pickle.loads(pickle.dumps(batch))
    assert comparable(twin) == comparable(batch)
    assert twin.word_ids(1) == [None, 0, None, 0, None, None, None]
    assert twin.char_to_token(0, 0, sequence_index=1) == 5


def test_overflow_is_there_unasked(toy):
    batch = toy(["c", "a b c a b"], truncation=True, max_length=4)
    assert [[window.tokens[1:-1] for window in row.overflowing] for row in batch.encodings] == [[], [["c", "a"], ["b"]]]


def test_an_empty_batch_has_empty_columns(toy):
    assert toy([], padding=True) == {"input_ids": [], "token_type_ids": [], "attention_mask": []}


def test_tokenizer_kwargs_win(toy):
    assert toy("a", add_special_tokens=True, tokenizer_kwargs={"add_special_tokens": False}).input_ids == [4]


def test_a_long_sequence_is_logged_once(toy, caplog):
    toy("a " * 20, verbose=False)
    toy("a " * 14)
    assert not caplog.records
    toy("a " * 20)
    toy("a " * 20)
    assert [record.args for record in caplog.records] == [(22, 16)]


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (TypeError, lambda toy: toy("a", truncation_strategy="only_first")),
        (TypeError, lambda toy: toy.tokenize("a", padding_strategy="max_length", max_length=9)),
        (TypeError, lambda toy: toy.decode([4], truncate_before_pattern=["a"])),
        (TypeError, lambda toy: toy.batch_encode_plus("a")),
        (TypeError, lambda toy: toy.decode("a")),
        (TypeError, lambda toy: toy.decode([4.5])),
        (TypeError, lambda toy: toy(["a", None])),
        (TypeError, lambda toy: toy(["a"], "b")),
        (TypeError, lambda toy: toy("a", is_split_into_words=True)),
        (ValueError, lambda toy: toy()),
        (ValueError, lambda toy: toy([1, 2])),
        (ValueError, lambda toy: toy.encode(b"a")),
        (ValueError, lambda toy: toy(["a"], ["b", "c"])),
        (ValueError, lambda toy: toy("a", padding="left")),
        (ValueError, lambda toy: toy("a", padding=True, padding_side="up")),
        (ValueError, lambda toy: toy("a", return_tensors="tf")),
        (OverflowError, lambda toy: toy("a", max_length=-1)),
        (NotImplementedError, lambda toy: toy.register_for_auto_class()),
        (NotImplementedError, lambda toy: toy.save_pretrained("unused", save_format="mistral")),
        (NotImplementedError, lambda toy: toy.push_to_hub("me/unused", tags=["a"])),
    ],
)
def test_what_is_not_supported_raises(toy, error, action):
    with pytest.raises(error):
        action(toy)


def test_padding_needs_a_token(toy):
    toy.pad_token = None
    with pytest.raises(ValueError, match="does not have a padding token"):
        toy(["a"], padding=True)
