"""Under `patch()`, tokenizers' loaders give objects that run on our engine, and no result changes."""

import copy
import json
import pickle
import warnings
from pathlib import Path

import pytest
import tokenizers
import transformers
from comparing import comparable
from differential import split
from support import on_older_transformers, source
from tokenizers import Tokenizer, decoders
from tokenizers_support import (
    ADDITIONS,
    EDITS,
    RealStream,
    assert_same,
    compare,
    compare_streams,
    described,
    outcome,
    small_json,
)

import tokenmill


@pytest.fixture(autouse=True)
def fresh_notices(monkeypatch):
    monkeypatch.setattr("tokenmill.compat.patching.notices._said", set())


def load_both(kind, follow="transformers"):
    theirs = Tokenizer.from_str(small_json(kind))
    with tokenmill.patch("tokenizers", follow=follow):
        return Tokenizer.from_str(small_json(kind)), theirs


def runs_on_the_engine(tokenizer):
    return tokenmill.is_accelerated(tokenizer.encode("a"))


def test_every_loader_gives_ours_until_unpatched(tmp_path):
    text, path = small_json("bert"), tmp_path / "tokenizer.json"
    path.write_text(text)
    with tokenmill.patch("tokenizers"):
        loaded = [Tokenizer.from_str(json=text), Tokenizer.from_file(str(path)), Tokenizer.from_buffer(text.encode())]
        loaded += [copy.deepcopy(loaded[0]), pickle.loads(pickle.dumps(loaded[0]))]
        for tok in loaded:
            assert tokenmill.is_accelerated(tok) and runs_on_the_engine(tok) and tok._pipeline.backend is None
            assert isinstance(tok, Tokenizer) and isinstance(tok.encode("a"), tokenizers.Encoding)
    assert type(Tokenizer.from_str(text)) is Tokenizer and decoders.DecodeStream is RealStream
    assert b"tokenmill" not in pickle.dumps(loaded[0])


def test_it_loads_by_name():
    name = source("google-bert/bert-base-uncased")
    with tokenmill.patch("tokenizers"):
        assert runs_on_the_engine(Tokenizer.from_pretrained(name))


@pytest.mark.parametrize("kind", ["bert", "llama", "t5"])
def test_no_result_changes(kind):
    ours, theirs = load_both(kind)
    with tokenmill.patch("tokenizers"):
        compare(ours, theirs, ADDITIONS + EDITS, 10)
        assert runs_on_the_engine(copy.copy(ours))
        for step in (repr, str, lambda tok: tok.to_str(True), lambda tok: copy.deepcopy(tok).to_str()):
            assert step(ours) == step(theirs)


def test_no_result_changes_with_version_0_22():
    assert on_older_transformers("4.57.6", Path(__file__).with_name("older_tokenizers.py"), "6").startswith("0.22.")


def test_an_unknown_version_is_left_alone(monkeypatch):
    monkeypatch.setattr(tokenizers, "__version__", "1.0.1")
    with pytest.warns(match="this is 1.0.1") as caught, tokenmill.patch("tokenizers"):
        assert type(Tokenizer.from_str(small_json("bert"))) is Tokenizer and decoders.DecodeStream is RealStream
    assert len(caught) == 1


def test_a_refused_file_is_left_to_the_real_library_with_one_warning():
    text = json.dumps(json.loads(small_json("bert")) | {"pre_tokenizer": split("(?L)a")})
    with tokenmill.patch("tokenizers"), pytest.warns(match="tokenmill leaves a tokenizer to tokenizers") as caught:
        assert [type(Tokenizer.from_str(text)) for _ in range(2)] == [Tokenizer] * 2
    assert len(caught) == 1


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-9], "\ufeff{}".format, lambda text: text.replace("lstrip", "l")]
)
def test_a_broken_file_raises_the_real_error(damage):
    text = damage(small_json("bert"))
    with pytest.raises(Exception, match="line 1") as expected:
        Tokenizer.from_str(text)
    with tokenmill.patch("tokenizers"), warnings.catch_warnings(action="error"), pytest.raises(expected.type) as got:
        Tokenizer.from_str(text)
    assert (got.type, str(got.value)) == (expected.type, str(expected.value))


class Reverser:
    def decode_chain(self, tokens):
        return tokens[::-1]


@pytest.mark.parametrize(
    "change",
    [
        lambda tok: setattr(tok, "decoder", decoders.Decoder.custom(Reverser())),
        lambda tok: tok.add_tokens(["Zebra", tokenizers.AddedToken("Zebra", normalized=False)]),
        lambda tok: (tok.add_tokens(["Zebra"]), setattr(tok.normalizer, "lowercase", False)),
    ],
)
def test_what_the_engine_cannot_follow_goes_on_through_the_real_library(change):
    ours, theirs = load_both("bert")
    change(ours), change(theirs)
    with pytest.warns(match="tokenmill leaves an edited tokenizer"):
        assert not runs_on_the_engine(ours)
    with tokenmill.patch("tokenizers"):
        compare(ours, theirs, [], 30)
        assert compare_streams(decoders.DecodeStream, ours, theirs, 10)


def test_a_loaded_tokenizer_can_be_trained():
    ours, theirs = load_both("bare")
    for tok in (ours, theirs):
        tok.train_from_iterator(["aaab"], tokenizers.trainers.BpeTrainer(vocab_size=3, show_progress=False))
    assert assert_same(lambda tok: tok.encode("aab"), ours, theirs) and runs_on_the_engine(ours)


def test_native_functions_take_our_objects():
    ours, theirs = load_both("roberta")

    def step(tok):
        encoding, stream = tok.encode("the fox", add_special_tokens=False), RealStream()
        merged, processed = tokenizers.Encoding.merge([encoding] * 2), theirs.post_processor.process(encoding)
        return [merged, processed, theirs.post_process(encoding, pair=encoding), stream.step(tok, encoding.ids)]

    with tokenmill.patch("tokenizers"):
        assert assert_same(step, ours, theirs)


def test_transformers_and_tokenmill_take_ours_and_get_the_real_class_themselves(toy, tmp_path):
    ours, theirs = load_both("roberta")

    def step(backend):
        tok = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>")
        batch = tok(["the quick fox", "a"], padding=True, truncation=True, max_length=5, return_overflowing_tokens=True)
        tok.save_pretrained(tmp_path)
        return comparable(batch), described(batch.encodings), (tmp_path / "tokenizer.json").read_text()

    with tokenmill.patch("tokenizers"):
        assert step(ours) == step(theirs)
        assert type(transformers.AutoTokenizer.from_pretrained(tmp_path).backend_tokenizer) is Tokenizer
        assert type(toy.backend_tokenizer) is Tokenizer
    with tokenmill.patch():
        assert step(ours) == step(theirs)
        for tok in (toy, transformers.AutoTokenizer.from_pretrained(tmp_path)):
            ours, theirs = copy.copy(ours), copy.copy(theirs)
            tok._tokenizer = ours
            for change in [lambda _: None, ADDITIONS[2], *EDITS[:2]]:
                change(ours), change(theirs)
                assert tok.encode("the Zebra 12345") == theirs.encode("the Zebra 12345").ids


def test_follow_auto_decodes_an_added_token_to_its_own_text():
    texts = []
    for tok in (load_both("bert", "auto")[0], *load_both("bert")):
        tok.add_tokens(["Zebra"])
        texts.append(tok.decode(tok.encode("Zebra").ids))
    assert texts == ["Zebra", "zebra", "zebra"]


def test_a_stream_takes_every_kind_of_tokenizer(tmp_path):
    ours, theirs = load_both("llama")
    theirs.save(str(tmp_path / "tokenizer.json"))
    mirrored = tokenmill.AutoTokenizer.from_pretrained(tmp_path, follow="files")._tokenizer
    with tokenmill.patch("tokenizers"):
        for tok in (ours, mirrored, theirs):
            assert compare_streams(decoders.DecodeStream, tok, theirs, 30) > 100
            stream = decoders.DecodeStream()
            stream.step(tok, 5)
            assert (stream._real is not None) == (tok is theirs)
        ids = theirs.encode("the 東京 fox").ids
        stream = decoders.DecodeStream(skip_special_tokens=True)
        texts = [outcome(stream.step, (ours, theirs, mirrored)[at % 3], one) for at, one in enumerate(ids)]
        assert "".join(filter(None, texts)) == "the 東京 fox"
