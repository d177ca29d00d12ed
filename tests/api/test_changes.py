"""Adding tokens, saving, pickling and copying."""

import copy
import json
import pickle
import random
import subprocess
import sys
from itertools import product
from pathlib import Path

import pytest
import tokenizers
import transformers
from comparing import WORDS, random_text
from differential import FULL
from support import TARGETS, new_reference, source

from tokenmill import AddedToken, AutoTokenizer, Tokenizer

FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")


def results(tokenizer):
    rng = random.Random(6)
    texts = [random_text(rng, tokenizer) for _ in range(30)] + ["a <new> b-------"]
    encoded = tokenizer(texts, texts[::-1], return_offsets_mapping=True, return_token_type_ids=True)
    return dict(encoded), tokenizer.batch_decode(encoded["input_ids"]), tokenizer.special_tokens_map, len(tokenizer)


@pytest.mark.parametrize("name", TARGETS if FULL else TARGETS[:3])
def test_random_additions(name):
    ours, theirs = AutoTokenizer.from_pretrained(source(name), follow="transformers"), new_reference(name)
    rng = random.Random(name)
    for content in rng.sample(WORDS[:18], 12) + ["<new>"] * 4:
        flags = {flag: rng.random() < 0.5 for flag in FLAGS if rng.random() < 0.5}
        form, method = rng.randrange(3), rng.randrange(4)
        key, replace = rng.choice(["extra_special_tokens", "additional_special_tokens"]), rng.random() < 0.5

        def add(tokenizer, token, method=method, key=key, replace=replace):
            if method < 2:
                return tokenizer.add_tokens([token, token], special_tokens=bool(method))
            return tokenizer.add_special_tokens({"mask_token": token} if method == 2 else {key: [token]}, replace)

        our_token = [content, AddedToken(content, **flags), tokenizers.AddedToken(content, **flags)][form]
        assert add(ours, our_token) == add(theirs, tokenizers.AddedToken(content, **flags) if form else content)
        assert ours.added_tokens_decoder == theirs.added_tokens_decoder
        assert ours.all_special_tokens == theirs.all_special_tokens
    assert results(ours) == results(theirs)


def test_special_tokens_are_settable(toy):
    toy.pad_token = AddedToken("b")
    assert (toy.pad_token, toy.pad_token_id, toy(["", "a"], padding=True).input_ids[0]) == ("b", 5, [1, 2, 5])
    toy.pad_token_id = 6
    toy.extra_special_tokens_ids = [4]
    assert toy(["", "a"], padding=True).input_ids[0] == [1, 2, 6]
    assert toy.get_special_tokens_mask([4, 5, 6], already_has_special_tokens=True) == [1, 0, 1]
    assert toy.encode("[SEP]", add_special_tokens=False) == [2]
    toy.split_special_tokens = True
    assert toy.encode("[SEP]", add_special_tokens=False) == [11, 0, 12]


def test_a_refused_addition_changes_nothing(toy):
    for refused in ({"pad_token": "<p>", "no_token": "x"}, {"pad_token": "<p>", "bos_token": 3}):
        with pytest.raises(ValueError):
            toy.add_special_tokens(refused)
    with pytest.raises(TypeError, match="surrogate"):
        toy.add_tokens(["<p>", "\ud83d"])
    assert (toy.pad_token, len(toy)) == ("[PAD]", 14)


def test_a_model_can_have_its_own_special_tokens(toy_folder):
    tokenizer = AutoTokenizer.from_pretrained(toy_folder, extra_special_tokens={"image_token": AddedToken("<img>")})
    for twin in (tokenizer, copy.deepcopy(tokenizer), pickle.loads(pickle.dumps(tokenizer))):
        assert (twin.image_token, twin.image_token_id) == ("<img>", 14)
    assert not hasattr(AutoTokenizer.from_pretrained(toy_folder), "image_token")


@pytest.mark.parametrize("name", ["targets/fast-v5", "zoo/llama2", "openai-community/gpt2"])
def test_add_bos_token_rewrites_the_template(name):
    ours, theirs = AutoTokenizer.from_pretrained(source(name), follow="transformers"), new_reference(name)
    for attribute, value in (("add_eos_token", True), ("add_bos_token", True), ("add_eos_token", False)):
        setattr(ours, attribute, value)
        setattr(theirs, attribute, value)
        assert (ours.add_bos_token, ours.add_eos_token) == (theirs.add_bos_token, theirs.add_eos_token)
        assert results(ours) == results(theirs)


@pytest.mark.parametrize(
    ("name", "follow"),
    list(product(TARGETS, ["transformers", "files"]))
    if FULL
    else [("targets/roberta", "transformers"), *(("targets/t5", each) for each in ("auto", "transformers", "files"))],
)
def test_saving_and_pickling_keep_every_result(name, follow, tmp_path, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(source(name), follow=follow)
    tokenizer.add_tokens([AddedToken("<new>", lstrip=True)])
    tokenizer.add_special_tokens({"pad_token": "<padding>"})
    expected = results(tokenizer)
    stored = pickle.dumps(tokenizer)
    assert results(pickle.loads(stored)) == expected
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", "")  # as on another machine
    assert results(pickle.loads(stored)) == expected
    assert all(Path(path).is_file() for path in tokenizer.save_pretrained(tmp_path))
    assert results(AutoTokenizer.from_pretrained(tmp_path, follow=follow)) == expected
    if follow != "files":
        assert transformers.AutoTokenizer.from_pretrained(tmp_path).encode("a <new>") == tokenizer.encode("a <new>")


def test_saving_keeps_attributes_and_unknown_keys(toy, tmp_path):
    changes = {"padding_side": "left", "model_max_length": 7, "chat_template": "{{ 1 }}", "chat_control_tokens": ["a"]}
    for name, value in changes.items():
        setattr(toy, name, value)
    toy.save_pretrained(tmp_path / "saved")
    loaded = AutoTokenizer.from_pretrained(tmp_path / "saved")
    assert {name: getattr(loaded, name) for name in changes} == changes
    config = json.loads((tmp_path / "saved/tokenizer_config.json").read_text())
    assert (config["a_key_from_the_future"], config["tokenizer_class"]) == ([1, "two"], "BertTokenizer")


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda toy: pickle.loads(pickle.dumps(toy))])
def test_a_copy_is_whole_and_independent(toy, duplicate):
    toy.truncation_side, toy.note = "left", "mine"
    twin = duplicate(toy)
    assert (twin.truncation_side, twin.note, twin.name_or_path) == ("left", "mine", toy.name_or_path)
    twin.add_tokens("cc")
    twin.model_input_names.remove("token_type_ids")
    assert (len(toy), len(twin), "token_type_ids" in toy("a")) == (14, 15, True)


def test_a_pickle_is_the_same_after_use_and_in_another_process(toy, toy_folder):
    before = pickle.dumps(toy, 4)
    toy(["a " * 20, "b"], padding=True).word_ids()
    assert toy.backend_tokenizer.token_to_id("a") == 4
    assert pickle.dumps(toy, 4) == pickle.dumps(pickle.loads(before), 4) == before
    program = (
        "import pickle, sys, tokenmill\n"
        "sys.stdout.buffer.write(pickle.dumps(tokenmill.AutoTokenizer.from_pretrained(sys.argv[1]), 4))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, toy_folder]) == before


def test_a_setting_acts_although_a_subclass_names_it_too(toy_folder):
    class Mine(Tokenizer):
        padding_side = "right"

    tokenizer = Mine.from_pretrained(toy_folder)
    tokenizer.padding_side = "left"
    assert tokenizer(["a", "a b"], padding=True)["attention_mask"][0] == [0, 1, 1, 1]
