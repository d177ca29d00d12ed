"""`tokenmill.tokenizers` gives the results and the errors of tokenizers."""

import copy
import inspect
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
import tokenizers
from differential import FULL, oracle_for
from hypothesis import given, settings
from pipeline_strategies import any_stages, cases
from support import shared, source
from tokenizers_support import (
    ADDITIONS,
    EDITS,
    KINDS,
    RealStream,
    assert_same,
    compare,
    compare_streams,
    described,
    edited,
    outcome,
    small_json,
)

import tokenmill
from tokenmill.tokenizers import AddedToken, DecodeStream, Encoding, Tokenizer

STEPS = 300 if FULL else 20


def load_both(kind, **parts):
    text = json.dumps(json.loads(small_json(kind)) | parts)
    return Tokenizer.from_str(text), tokenizers.Tokenizer.from_str(text)


@pytest.mark.parametrize("kind", KINDS)
def test_random_steps_give_the_same_results(kind):
    ours, theirs = load_both(kind)
    compare(ours, theirs, ADDITIONS, STEPS, seed=kind)
    assert json.loads(ours.to_str()) == json.loads(theirs.to_str())
    assert ours._pipeline.backend is None  # nothing above needs the real library
    compare(ours, theirs, EDITS, STEPS // 5, seed=kind)
    assert ours.to_str() == theirs.to_str()


def test_a_real_file_is_run_and_written_alike(tmp_path):
    path = str(shared("zoo/albert/tokenizer.json"))
    ours, theirs = Tokenizer.from_file(path), tokenizers.Tokenizer.from_file(path)
    compare(ours, theirs, [], 20)
    ours.save(tmp_path / "ours.json"), theirs.save(str(tmp_path / "theirs.json"))
    assert (tmp_path / "ours.json").read_bytes() == (tmp_path / "theirs.json").read_bytes()


def test_it_loads_by_name():
    name = source("google-bert/bert-base-uncased")
    assert Tokenizer.from_pretrained(name).encode("Hello world").ids == [101, 7592, 2088, 102]


def test_the_padding_and_truncation_of_a_file_apply_and_stay_in_copies():
    theirs = load_both("bert")[1]
    theirs.enable_padding(length=9, direction="left", pad_to_multiple_of=2)
    theirs.enable_truncation(6, stride=1, direction="left")
    first, cached = (Tokenizer.from_buffer(theirs.to_str().encode()) for _ in range(2))
    for tok in (first, cached, theirs):
        tok.add_tokens(["Zebra"])
    for ours in (first, cached, copy.deepcopy(first), pickle.loads(pickle.dumps(first))):
        assert assert_same(lambda tok: tok.encode_batch(["a", "the quick brown fox zebra , !"]), ours, theirs)
        assert assert_same(lambda tok: (tok.to_str(True), tok.padding, tok.truncation), ours, theirs)
        ours.no_padding()


def test_a_stride_that_a_file_states_too_long_spoils_only_long_texts():
    ours, theirs = load_both("bert", truncation={"max_length": 6, "stride": 5, "strategy": "LongestFirst"})
    assert assert_same(lambda tok: tok.encode("a"), ours, theirs)
    assert outcome(ours.encode, "a , " * 9) is Exception


def test_a_copy_keeps_edited_components():
    ours, theirs = load_both("bert")
    ours.normalizer.lowercase = theirs.normalizer.lowercase = False
    assert assert_same(lambda tok: copy.copy(tok).encode("The fox"), ours, theirs)


@pytest.mark.parametrize(
    "step",
    [
        *(lambda tok, text=text: tok.encode(text) for text in (None, 1, b"a", ["a"], "\ud800")),
        *(lambda tok, text=text: tok.encode(text, is_pretokenized=True) for text in ("a", [1], {"a"}, None)),
        *(lambda tok, x=x: tok.encode_batch(x) for x in ("ab", [None], [("a",)], [["a", None]], iter("a"), {"a": 1})),
        *(lambda tok, ids=ids: tok.decode(ids) for ids in (1, [-1], [2**32], [1.0], [[1]], {1}, "a", None)),
        lambda tok: tok.encode("a", add_special_tokens=None),
        lambda tok: tok.encode("a").pad(-1),
        lambda tok: tok.encode("a").pad(5, direction="up"),
        lambda tok: tok.encode("a").truncate(1, direction="up"),
        lambda tok: tok.encode("a").token_to_word(-1),
        lambda tok: tok.decode_batch([1]),
        lambda tok: tok.id_to_token(-1),
        lambda tok: tok.token_to_id(None),
        lambda tok: tok.add_tokens("a"),
        lambda tok: tok.add_tokens([1]),
        lambda tok: tok.post_process([1]),
        lambda tok: tok.enable_truncation(-1),
        lambda tok: tok.enable_truncation(10**30),
        lambda tok: tok.enable_truncation(5, stride=4),
        lambda tok: tok.enable_truncation(5, strategy="shortest"),
        lambda tok: tok.enable_padding(direction="up"),
        lambda tok: tok.enable_padding(pad_id=None),
        lambda tok: tok.enable_padding(pad_token=None),
        lambda tok: tok.async_encode("a"),
        lambda tok: setattr(tok, "normalizer", "NFC"),
        lambda tok: tok.from_file("no such file"),
        lambda tok: tok.from_str("{"),
        lambda tok: tok.from_str(b"{}"),
        lambda tok: tok.from_buffer(b"\xff"),
        lambda tok: tok.from_buffer("{}"),
        lambda tok: tok.from_str(json.dumps(json.loads(tok.to_str()) | {"padding": {"strategy": 1}})),
        lambda tok: tok.from_str(json.dumps(json.loads(tok.to_str()) | {"truncation": []})),
        lambda tok: tok.save("/no such folder/tokenizer.json"),
    ],
)
def test_bad_input_raises_the_same_class(step):
    ours, theirs = load_both("bert")
    assert isinstance(expected := outcome(step, theirs), type)
    assert outcome(step, ours) is expected


def test_an_unknown_option_is_ignored_with_a_warning():
    ours = load_both("bert")[0]
    with pytest.warns(match="'colour' is ignored") as caught:
        ours.enable_padding(max_length=5, colour="red")
        encoding = edited(ours.encode("a"), "pad", 7, colour="red")
    assert (len(caught), ours.padding["length"], len(encoding)) == (2, 5, 7)


def test_arrays_of_texts_are_read():
    ours, theirs = load_both("roberta")
    texts = np.array([["the fox", "a"], ["quick", "東京"]])
    assert assert_same(lambda tok: [tok.encode_batch(texts), tok.encode_batch(texts[0])], ours, theirs)
    assert assert_same(lambda tok: tok.encode_batch(texts.astype(object), is_pretokenized=True), ours, theirs)


@pytest.mark.parametrize("name", ["Tokenizer", "Encoding", "AddedToken", "DecodeStream"])
def test_the_names_and_signatures_are_the_same(name):
    ours, theirs = globals()[name], RealStream if name == "DecodeStream" else getattr(tokenizers, name)
    names = {member for member in dir(theirs) if not member.startswith("_")}
    assert {member for member in dir(AddedToken("a") if ours is AddedToken else ours) if member[0] != "_"} == names

    def parameters(function):
        found = inspect.signature(function).parameters.values()
        return [(one.name, one.default) for one in found if one.name != "self" and one.kind is not one.VAR_KEYWORD]

    for member in names:
        if callable(method := getattr(theirs, member)):
            assert parameters(getattr(ours, member)) == parameters(method), member


def test_it_runs_without_the_real_library(tmp_path):
    (tmp_path / "tokenizer.json").write_text("\ufeff" + small_json("llama"), encoding="utf-8")
    program = """
import pickle, sys
sys.modules["tokenizers"] = None
from tokenmill.tokenizers import AddedToken, DecodeStream, Tokenizer
tok = Tokenizer.from_file(sys.argv[1])
tok.add_special_tokens([AddedToken("<new>")])
tok.enable_truncation(3)
tok = Tokenizer.from_str(pickle.loads(pickle.dumps(tok)).to_str())
encoding, stream = tok.encode("<new>the quick fox"), DecodeStream()
assert encoding.overflowing and stream.step(tok, encoding.ids[:2]) == "<s><new>"
try:
    tok.normalizer
except ImportError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path / "tokenizer.json"], text=True)
    assert "objects of the tokenizers library" in printed


def test_what_tokenmill_cannot_run_is_refused():
    ours = load_both("bert")[0]
    with pytest.raises(NotImplementedError, match="train"):
        ours.train_from_iterator(["a"])
    ours.decoder = tokenizers.decoders.Decoder.custom(object())
    with pytest.raises(tokenmill.UnsupportedError, match="written in Python"):
        ours.decode([1])


def test_a_row_of_a_batch_encoding_can_be_edited(toy, toy_reference):
    def step(tok):
        batch = tok(["a b c , a b", "c"], truncation=True, max_length=5, padding=True)
        before = copy.deepcopy(batch[0])
        rows = [edited(batch[0], "pad", 8, direction="left"), edited(batch[1], "truncate", 2)]
        return [described([before, *rows, type(before).merge(rows)]), batch.word_ids(0), batch["input_ids"]]

    assert step(toy) == step(toy_reference)
    with pytest.deprecated_call():
        assert toy("a")[0].words == [None, 0, None]
    assert Encoding().ids == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_stream_gives_the_same_steps(kind):
    ours, theirs = load_both(kind)
    assert compare_streams(DecodeStream, ours, theirs, STEPS * 5) > 200


@settings(max_examples=100 if FULL else 10)
@given(cases(any_stages))
def test_a_stream_gives_the_same_steps_with_any_decoder(case):
    theirs = oracle_for(case.description)
    texts = [text for text in case.texts[:12] if isinstance(outcome(theirs.encode, text), dict)]
    if texts and not any(isinstance(outcome(theirs.decode, ids), type) for ids in case.id_rows):
        compare_streams(DecodeStream, Tokenizer.from_str(json.dumps(case.description)), theirs, 40, texts=texts)


def test_a_stream_follows_edits_and_can_be_copied():
    def steps(stream_class, tok):
        ids = tok.encode("the quick 東京 fox " * 3).ids
        stream, texts = stream_class(), []
        for at, token_id in enumerate(ids):
            if at == len(ids) // 2:
                tok.decoder = tokenizers.decoders.Fuse()
            twin = copy.deepcopy(stream) if at % 2 else copy.copy(stream)
            texts += [outcome(each.step, tok, token_id) for each in (stream, twin)]
        return texts, outcome(pickle.dumps, stream), outcome(stream_class, [-1]), outcome(stream.step, None, 1)

    ours, theirs = load_both("gpt2")
    assert steps(DecodeStream, ours) == steps(RealStream, theirs)
