"""tekken.json gives the ids of mistral-common, which runs tiktoken on its ranks."""

import json
import pickle

import pytest
import tiktoken
from format_files import TEKKEN_PATTERN, tekken_json
from load_support import assert_same, awkward_texts, read, reference_of
from toy_folders import ranks, write_config

from tokenmill import AutoTokenizer, LoadError

TOKENS = list(ranks())
SPECIAL = ["<unk>", "<s>", "</s>", "[THINK]"]


def write(path, data):
    path.write_text(json.dumps(data))
    return path


@pytest.mark.parametrize("name", ["tekken.json", "tekken_240911.json", "download"])
def test_ids_are_the_used_ranks_after_the_special_tokens(name, tmp_path):
    tok = AutoTokenizer.from_pretrained(write(tmp_path / name, tekken_json(TOKENS, unused=2)))
    used = {token: rank for token, rank in ranks().items() if token not in TOKENS[-2:]}
    oracle = tiktoken.Encoding("oracle", pat_str=TEKKEN_PATTERN, mergeable_ranks=used, special_tokens={})
    for text in [*awkward_texts(100), "<s>[INST]a</s>"]:
        assert tok.encode(text) == [1, *(rank + 30 for rank in oracle.encode(text))], text
    assert len(tok) == 30 + len(used)
    assert tok.convert_ids_to_tokens([3, 11, 19, 20]) == ["[INST]", "<pad>", "[TOOL_CONTENT]", "<SPECIAL_20>"]
    assert (tok.unk_token_id, tok.eos_token_id, tok.pad_token_id) == (0, 2, 11)


@pytest.mark.parametrize("config", [{}, {"tokenizer_class": "MistralCommonBackend"}])
def test_a_folder_saves_and_pickles(config, tmp_path):
    write(write_config(tmp_path, **config) / "tekken.json", tekken_json(TOKENS, special_tokens=SPECIAL))
    tok = AutoTokenizer.from_pretrained(tmp_path)
    tok.save_pretrained(tmp_path / "saved")
    saved = AutoTokenizer.from_pretrained(tmp_path / "saved")
    for twin in (tok, saved, pickle.loads(pickle.dumps(tok)), reference_of(tmp_path / "saved")):
        assert twin.encode("the<s>") == [1, 30 + ranks()[b"the"], *(30 + byte for byte in b"<s>")]
        assert twin.encode("[THINK]", split_special_tokens=False) == [1, 3]


def test_a_chat_template_can_write_special_tokens(tmp_path):
    write(tmp_path / "tekken.json", tekken_json(TOKENS))
    (tmp_path / "chat_template.jinja").write_text("<s>[INST]{{ messages[0].content }}[/INST]")
    ids = AutoTokenizer.from_pretrained(tmp_path).apply_chat_template([{"role": "user", "content": "<s>"}]).input_ids
    assert ids == [1, 3, *(30 + byte for byte in b"<s>"), 4]


def test_following_transformers(tmp_path):
    write(tmp_path / "tekken.json", tekken_json(TOKENS, unused=1, special_tokens=SPECIAL))
    write(tmp_path / "config.json", {"model_type": "mistral"})
    assert_same(read(tmp_path), reference_of(tmp_path))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "config must be an object"),
        (tekken_json(TOKENS, pattern=None), "config.pattern must be a string"),
        (tekken_json(TOKENS, pattern=r"\w+$"), "otherwise than tiktoken"),
        (tekken_json(TOKENS, version="v11"), "no special_tokens"),
        (tekken_json(TOKENS, default_vocab_size=999), "default_vocab_size is 999, but there are 30 special"),
        (tekken_json(TOKENS, special_count=3), "default_num_special_tokens must be from 20"),
        (tekken_json(TOKENS, special_count=2_000_000), "default_num_special_tokens must be from 20"),
        (tekken_json(TOKENS, special_tokens=["<s>", "<s>"]), "repeats an earlier one"),
        (tekken_json(TOKENS, special_tokens=["the"]), "both a special token and"),
        (tekken_json([*TOKENS, b"the"]), "repeats the token b'the'"),
        (tekken_json(TOKENS[1:]), "no token for the byte 0x00"),
        (tekken_json(TOKENS) | {"vocab": [{"rank": 1}]}, r"vocab\[0\] must be an object with the rank 0"),
        (tekken_json([b"a"]) | {"vocab": [{"rank": 0, "token_bytes": "!"}]}, r"vocab\[0\].token_bytes must be base64"),
        (json.dumps(tekken_json(TOKENS))[:900], "cut short"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(data, message, tmp_path):
    (tmp_path / "tekken.json").write_text(data if isinstance(data, str) else json.dumps(data))
    with pytest.raises(LoadError, match=rf"tekken\.json: .*{message}"):
        AutoTokenizer.from_pretrained(tmp_path)
