"""GGUF files give llama.cpp's ids. Those that are written down here came from its `llama-tokenize`, build 9222."""

import json
import lzma
import os
import pickle
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import pytest
from format_files import (
    CONTROL,
    NORMAL,
    UNUSED,
    USER_DEFINED,
    byte_level_keys,
    digest,
    gguf_bytes,
    scored_keys,
    split_probe,
    word_piece_keys,
    write_gguf,
)
from load_support import assert_same, in_tokenizers, read, reference_of
from support import shared
from toy_folders import TEXTS

import tokenmill
from tokenmill import AutoTokenizer, UnsupportedError
from tokenmill.engine import Engine
from tokenmill.load.formats.gguf.splits import RULES

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
VOCABULARIES = "bert-bge deepseek-coder gemma-4 gpt-2 llama-bpe llama-spm qwen2 qwen35 refact starcoder"
# Written by `tools/compare_formats.py --pre --record`.
RECORDED = json.loads(Path(__file__).with_name("llama_cpp_splits.json").read_text())

BYTES = byte_level_keys(control=["<bos>", "<eos>"], user_defined=["<think>"])
BYTES |= {"bos_token_id": 259, "eos_token_id": 260}
BYTES["token_type"][0xF6] = USER_DEFINED  # "ö", the letter of a byte that UTF-8 never has
PIECES = {"▁": -1.0, "a": -2.0, "b": -2.0, "ab": -3.0, "▁a": -2.5, "ba": -3.0}
LLAMA = scored_keys("llama", {piece: (score, NORMAL) for piece, score in PIECES.items()})
T5 = scored_keys(
    "t5",
    {piece: (score, NORMAL) for piece, score in PIECES.items()}
    | {"bb": (-2.0, UNUSED), "[PAD10]": (-1000.0, UNUSED), "<x>": (0.0, USER_DEFINED)},
) | {"add_space_prefix": True, "remove_extra_whitespaces": True}
BERT = word_piece_keys("▁a", "b", "▁b", "▁.", "▁ᄀ", "▁中", "▁B", "[MASK]") | {"mask_token_id": 11}
GEMMA = scored_keys("llama", dict.fromkeys(["▁", "a", "\n", "▁a", "\n\n", "a\n"], (0.0, NORMAL)))
GEMMA |= {"model": "gemma4", "merges": ["a \n", "▁ a", "\n \n"], "add_bos_token": False}
MODELS = {"gpt2": BYTES, "llama": LLAMA, "t5": T5, "bert": BERT, "gemma4": GEMMA}
WITHOUT_X = byte_level_keys()
WITHOUT_X["tokens"][ord("x")] = "<no x>"


@pytest.fixture
def load(tmp_path):
    return lambda keys, **options: AutoTokenizer.from_pretrained(write_gguf(tmp_path / "model.gguf", keys), **options)


@pytest.mark.parametrize("name", VOCABULARIES.split())
def test_llama_cpps_vectors(name, tmp_path):
    stem = f"gguf/ggml-vocab-{name}.gguf"
    (tmp_path / "model.gguf").write_bytes(lzma.decompress(shared(f"{stem}.xz").read_bytes()))
    texts = shared(f"{stem}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    rows = [list(map(int, line.split())) for line in shared(f"{stem}.out").read_text().splitlines()]
    tok = AutoTokenizer.from_pretrained(tmp_path, gguf_file="model.gguf")
    assert len(rows) >= 46
    assert tok(texts[: len(rows)], add_special_tokens=False).input_ids == rows


@pytest.mark.parametrize("name", {(RULES[name], ids): name for name, ids in RECORDED.items()}.values())
def test_each_pre_tokenizer_splits_as_in_llama_cpp(name, tmp_path):
    """Run by tokenizers, which is quicker than compiling, and shows that a saved folder works there too."""
    rule = RULES[name]
    text, keys = split_probe(rule.marks_spaces, rule.is_byte_level)
    spec, _ = read(write_gguf(tmp_path / "probe.gguf", keys | {"pre": name}), "auto")
    assert digest(in_tokenizers(spec).encode_batch_fast([text])[0].ids) == RECORDED[name]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("jais-2", ["a", "    ", "  ", " ", "123", "4", " ~'", "s"]),
        ("minicpm5", ["a", "       ", "123", "4", " ~'", "s"]),
        ("ufakzeka", ["a", "      ", " ", "1", "2", "3", "4", " ~'", "s"]),
        ("spark2_5", ["a", "       ", "1", "2", "3", "4", " ~'", "s"]),
    ],
)
def test_the_largest_pre_tokenizer_and_the_newest_compile(name, words, tmp_path):
    spec, _ = read(write_gguf(tmp_path / "model.gguf", BYTES | {"pre": name}), "auto")
    found = Engine.from_spec(spec, without={"cuts"}).pre_tokenize("a       1234 ~'s")
    assert [word.replace("Ġ", " ") for word, _ in found] == words


CASES = [
    (BYTES, "the the<think><eos>", "the Ġthe <think> <eos>"),
    (BYTES | {"add_bos_token": True, "add_eos_token": True}, "", "<bos> <eos>"),
    (BYTES | {"pre": "llama-bpe"}, "a", "<bos> a"),
    (BYTES | {"pre": "llama-bpe", "add_bos_token": False}, "a", "a"),
    (BYTES | {"padding_token_id": 256}, "the", "the"),  # The pad token, "th", is a normal one.
    (byte_level_keys(["t h", "h e"]) | {"merges": ["t h", "h e", "t h"]}, "the", "th e"),
    (WITHOUT_X, "txh", "t h"),
    (byte_level_keys(normal=["<|im_end|>", "<PRE>", "<other>"]), "<|im_end|><PRE><o", "<|im_end|> <PRE> < o"),
    (byte_level_keys(normal=["<PRE>"]) | {"fim_pre_token_id": 0}, "<PRE>", "< P R E >"),
    (byte_level_keys(normal=["</s>", "<|tool_response>"]), "</s>", "< / s >"),
    (LLAMA, "a bab</s>aé", "<s> ▁a ▁ ba b </s> ▁a <0xC3> <0xA9>"),
    (LLAMA | {"add_space_prefix": False, "add_bos_token": False}, "aba", "ab a"),
    (GEMMA, " a\n\n\na\né", "<s> ▁a \n\n \n a \n <0xC3> <0xA9>"),
    (T5, "  a  bb<x>cc ", "▁a ▁ bb <x> ▁ <unk> </s>"),
    (T5 | {"remove_extra_whitespaces": False}, " a<x> ", "▁ ▁a <x> ▁ </s>"),
    (BERT, "Áb\u200b.B中각 a▁b ▁a a\u0301", "[CLS] ▁a b ▁. ▁b ▁中 ▁ᄀ ▁a ▁b [UNK] [UNK] [SEP]"),
]
NEWER_CASES = [
    (BERT | {"tokenizer.ggml.normalizer.lowercase": True}, "A\u0301", "[CLS] ▁a [SEP]"),
    (BERT | {"tokenizer.ggml.normalizer.lowercase": False}, "B á", "[CLS] ▁B [UNK] [SEP]"),
    ({"model": "whitespace", "pre": "whitespace", "tokens": ["a", "b", "ab"], "merges": ["a b"]}, "ab aAb", "ab a b"),
]


@pytest.mark.parametrize(("keys", "text", "tokens"), CASES + NEWER_CASES)
def test_tokens(load, keys, text, tokens):
    tok = load(keys)
    assert tok.convert_ids_to_tokens(tok.encode(text)) == tokens.split(" ")


def test_a_model_called_phi3_strips_the_space_after_a_token(load):
    keys = scored_keys("llama", {"▁": (0.0, NORMAL), "<|user|>": (0.0, CONTROL), "<|endoftext|>": (0.0, CONTROL)})
    assert load(keys).encode("<|user|> \n") == [1, 4, 3, 3, 6 + ord("\n")]
    phi = load(keys | {"general.name": "Phi-3 Mini"})
    assert phi.encode("<|user|> \n<|endoftext|> ") == [1, 4, 5, 3, 3]


def test_user_defined_tokens_are_not_special_and_decode_as_written(load):
    tok = load(BYTES)
    assert tok.encode("<think>ö<eos>", split_special_tokens=True) == [261, 0xF6, *b"<eos>"]
    assert tok.decode([259, 261, 0xF6, 260], skip_special_tokens=True) == "<think>ö"


def test_the_settings_come_along_and_arguments_beat_them(load):
    keys = BYTES | {"llama.context_length": 99, "tokenizer.chat_template": "{{ bos_token }}{{ messages[0].content }}"}
    tok = load(keys | {"padding_token_id": 256})
    assert tok.special_tokens_map == {"bos_token": "<bos>", "eos_token": "<eos>", "pad_token": "th"}
    assert (tok.model_max_length, tok.pad_token_id) == (99, 256)
    assert tok.apply_chat_template([{"role": "user", "content": "the"}]).input_ids == [259, 257]
    tok = load(keys | {"tokenizer.chat_template.tool_use": "tools"}, pad_token="<new>", add_eos_token=True)
    assert tok.encode("<new>") == [262, 260]
    assert tok.chat_template == {"default": keys["tokenizer.chat_template"], "tool_use": "tools"}
    assert load(BYTES, config=SimpleNamespace(model_type="t5")).encode("the") == [257]
    assert load(byte_level_keys()).special_tokens_map == {}  # llama.cpp's default id, 11, is no special token here


def test_a_missing_pre_is_llama_cpps_default_and_an_unknown_one_is_refused(load):
    with pytest.warns(UserWarning, match="no tokenizer.ggml.pre"):
        assert load(byte_level_keys(["' s"]) | {"pre": None}).tokenize("a's") == ["a", "'", "s"]
    with pytest.raises(UnsupportedError, match=r"model\.gguf: .*unknown pre-tokenizer 'novel'.*split_pattern="):
        load(BYTES | {"pre": "novel"})
    assert load(BYTES | {"pre": "novel"}, split_pattern="e").tokenize("the") == ["th", "e"]


@pytest.mark.parametrize("model", MODELS)
def test_saving_pickling_and_the_cache_keep_the_ids(model, load, tmp_path):
    tok, texts = load(MODELS[model]), [*TEXTS, "Ab  ab<s> a<x>▁a<think>\n\n"]
    tok.save_pretrained(tmp_path / "saved")
    for twin in (
        AutoTokenizer.from_pretrained(tmp_path / "model.gguf"),
        AutoTokenizer.from_pretrained(tmp_path / "saved"),
        pickle.loads(pickle.dumps(tok)),
        reference_of(tmp_path / "saved"),
    ):
        assert twin(texts).input_ids == tok(texts).input_ids
        assert twin.special_tokens_map == tok.special_tokens_map


@pytest.mark.parametrize(
    ("name", "order", "version"), [("sha256-0a1b", "<", 3), ("a.gguf", ">", 3), ("a.gguf", "<", 2)]
)
def test_any_name_byte_order_and_version(name, order, version, tmp_path):
    (tmp_path / name).write_bytes(gguf_bytes(LLAMA, order, version))
    assert AutoTokenizer.from_pretrained(tmp_path / name).tokenize("a bab") == ["▁a", "▁", "ba", "b"]


def test_the_weights_are_never_read_and_an_edit_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "cache"))
    long = {"general.description": "x" * (2 << 20)}  # puts the edit past the part that the cache's key hashes
    path = write_gguf(tmp_path / "model.gguf", long | LLAMA | {"add_bos_token": True})
    os.truncate(path, 1 << 40 if os.name == "posix" else 1 << 29)  # sparse; reading it would take many minutes
    assert AutoTokenizer.from_pretrained(path).encode("") == [1]
    with path.open("r+b") as file:
        file.write(gguf_bytes(long | LLAMA | {"add_bos_token": False}))
    tracemalloc.start()
    try:
        assert AutoTokenizer.from_pretrained(path).encode("") == []
        assert tracemalloc.get_traced_memory()[1] < 100 << 20
    finally:
        tracemalloc.stop()
    assert len(os.listdir(tmp_path / "cache")) == 2
    path.unlink()


@pytest.mark.parametrize(
    ("architecture", "keys"),
    [
        ("llama", BYTES | {"pre": "llama-bpe", "tokenizer.chat_template": "a"}),
        ("llama", byte_level_keys(control=["<a b>"], user_defined=["  "]) | {"pre": "tekken", "eos_token_id": 259}),
        ("gpt2", BYTES | {"pre": "falcon", "add_bos_token": True}),
        ("qwen2", BYTES | {"pre": "qwen2", "eos_token_id": 261}),
        ("starcoder2", BYTES | {"pre": "gpt-4o"}),
        ("llama", LLAMA | {"add_space_prefix": False}),
        ("phi3", LLAMA | {"add_bos_token": False}),
        ("gemma2", scored_keys("llama", {"▁": (0.0, NORMAL), "  ": (1.0, USER_DEFINED), "   ": (2.0, NORMAL)})),
        ("gemma4", GEMMA | {"add_bos_token": True}),
        (
            "t5",
            T5 | {"tokens": ["<pad>", "</s>", "<unk>", *T5["tokens"][3:]], "unknown_token_id": 2, "eos_token_id": 1},
        ),
    ],
)
def test_following_transformers(architecture, keys, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    # This reads only the model's configuration, and needs the gguf package for that.
    config = {"config": {"model_type": "gemma4_text" if architecture == "gemma4" else architecture}}
    monkeypatch.setattr("transformers.modeling_gguf_pytorch_utils.load_gguf_checkpoint", lambda *_, **__: config)
    path = write_gguf(tmp_path / "model.gguf", keys | {"general.architecture": architecture})
    assert_same(read(path), reference_of(tmp_path, gguf_file="model.gguf"))


def converted_example(pre):
    """examples/tiny, as llama.cpp's converter would write it."""
    data = json.loads((EXAMPLES / "tiny" / "tokenizer.json").read_bytes())
    tokens, special = sorted(data["model"]["vocab"], key=data["model"]["vocab"].get), len(data["added_tokens"])
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": tokens,
        "merges": list(map(" ".join, data["model"]["merges"])),
        "token_type": [CONTROL] * special + [NORMAL] * (len(tokens) - special),
        "eos_token_id": 0,
        "padding_token_id": 1,
        "llama.context_length": 2048,
        "tokenizer.chat_template": (EXAMPLES / "tiny" / "chat_template.jinja").read_text(encoding="utf-8"),
    }


def test_diff_tells_a_sound_conversion_from_a_faulty_one(tmp_path):
    def compared(keys):
        return tokenmill.diff(EXAMPLES / "tiny", write_gguf(tmp_path / "model.gguf", keys))

    sound = converted_example("gpt-2")
    assert not compared(sound | {"llama.context_length": 9, "padding_token_id": None}).differs
    assert compared(sound | {"eos_token_id": 1}).differs
    faulty = compared(converted_example("default"))
    assert (tmp_path / "model.gguf").read_bytes() == (EXAMPLES / "tiny.gguf").read_bytes()
    assert [len(example.input) for example in faulty.examples] == [2, 2, 2]


def test_check_and_train_take_one(tmp_path):
    path = write_gguf(tmp_path / "model.gguf", BERT)
    assert tokenmill.check(path).warnings == []
    trained = tokenmill.train(EXAMPLES / "corpus.jsonl", like=path, vocab_size=300, out=tmp_path / "out")
    assert trained.decode(trained.encode("The Tokenizer"), skip_special_tokens=True) == "the tokenizer"
