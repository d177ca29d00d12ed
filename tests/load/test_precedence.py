"""Where a folder's files and the arguments disagree, the same one wins as in transformers."""

import json
import random

import pytest
from differential import FULL
from load_support import assert_same, read, reference_of
from toy_folders import write_class_folder, write_config, write_json

from tokenmill import AutoTokenizer
from tokenmill.load.recipes import RECIPES

WORDS = ["<a>", "<b>", "<c>", "the", "[SEP]", "<pad>", "NewWord"]
TOKEN_KEYS = ["pad_token", "mask_token", "bos_token", "eos_token"]
VALUES = {
    "model_max_length": [5, 1e30],
    "max_len": [7],
    "padding_side": ["left", "right"],
    "truncation_side": ["left", "right"],
    "model_input_names": [["input_ids"]],
    "clean_up_tokenization_spaces": [True, False],
    "split_special_tokens": [True],
    "add_bos_token": [True, False],
    "add_prefix_space": [True, False],
    "do_lower_case": [True, False],
    "chat_template": ["{{ 1 }}"],
    "image_token": ["<image>"],
    "additional_special_tokens": [[], ["<a>", "<listed>"]],
    "extra_special_tokens": [{}, ["<b>", "<extra>"], {"video_token": "<video>"}],
}


def flagged(draw, word, *more):
    flags = ("lstrip", "rstrip", "single_word", "normalized", *more)
    return {"content": word} | {flag: draw.random() < 0.3 for flag in flags}


def some_keys(draw, share):
    keys = {key: draw.choice(values) for key, values in VALUES.items() if draw.random() < share}
    return keys | {key: draw.choice(WORDS) for key in TOKEN_KEYS if draw.random() < share}


def write_conflicting_folder(folder, draw):
    """Every file that can name a token may be there, as transformers 4 or 5 writes it."""
    name = draw.choice(["BertTokenizer", "RobertaTokenizer", "T5Tokenizer", "LlamaTokenizer", "Qwen2Tokenizer"])
    write_class_folder(folder, RECIPES[name])
    if draw.random() < 0.6:
        backend = reference_of(folder).backend_tokenizer
        backend.add_tokens(draw.sample(WORDS, 2))
        if draw.random() < 0.3:
            backend.enable_padding(direction="left", pad_token="<c>")
            backend.enable_truncation(9, direction="left")
        backend.save(str(folder / "tokenizer.json"))
        name = draw.choice([name, "PreTrainedTokenizerFast"])
    config = some_keys(draw, 0.25)
    if draw.random() < 0.3:
        config["mask_token"] = flagged(draw, draw.choice(WORDS)) | {"__type": "AddedToken"}
    if draw.random() < 0.5:
        ids = draw.sample(range(600, 620), 3)
        config["added_tokens_decoder"] = {i: flagged(draw, draw.choice(WORDS), "special") for i in ids}
    write_config(folder, tokenizer_class=name, **config)
    if draw.random() < 0.6:
        named = {
            key: draw.choice([word := draw.choice(WORDS), flagged(draw, word)]) for key in draw.sample(TOKEN_KEYS, 2)
        }
        listed = {draw.choice(["additional_special_tokens", "extra_special_tokens", "unused"]): ["<c>", "<mapped>"]}
        write_json(folder / "special_tokens_map.json", named | listed)
    if draw.random() < 0.5:
        write_json(folder / "added_tokens.json", dict(zip(draw.sample(WORDS, 2), (701, 700), strict=True)))
    if draw.random() < 0.2:
        (folder / "chat_template.jinja").write_text("{{ 2 }}")


@pytest.mark.parametrize("seed", range(600 if FULL else 60))
def test_random_folders_load_as_in_the_reference(seed, tmp_path):
    draw = random.Random(seed)
    write_conflicting_folder(tmp_path, draw)
    arguments = some_keys(draw, 0.1)
    assert_same(read(tmp_path, **arguments), reference_of(tmp_path, **json.loads(json.dumps(arguments))))


@pytest.fixture
def bert(tmp_path):
    return write_class_folder(tmp_path, RECIPES["BertTokenizer"], pad_token="<a>", own_key=1)


def test_the_token_files_count_only_without_added_tokens_decoder(bert):
    write_json(bert / "special_tokens_map.json", {"pad_token": "<b>"})
    write_json(bert / "added_tokens.json", {"older": 500})
    tok = AutoTokenizer.from_pretrained(bert)
    assert (tok.pad_token, "older" in tok.get_vocab()) == ("<b>", True)
    assert AutoTokenizer.from_pretrained(bert, pad_token="<c>").pad_token == "<c>"

    write_config(bert, tokenizer_class="BertTokenizer", pad_token="<a>", added_tokens_decoder={})
    tok = AutoTokenizer.from_pretrained(bert)
    assert (tok.pad_token, "older" in tok.get_vocab()) == ("<a>", False)


def test_an_argument_is_an_option_or_replaces_a_key(bert):
    assert read(bert, own_key=2)[1]["config"]["own_key"] == 2
    for key in ("other_key", "pading_side", "vocab_file", "seed", "split_pattern"):
        with pytest.raises(TypeError, match=f"'{key}', which means nothing to BertTokenizer"):
            read(bert, **{key: "x"})


def test_subfolder_of_a_local_folder(bert):
    assert AutoTokenizer.from_pretrained(bert.parent, subfolder=bert.name).pad_token == "<a>"
