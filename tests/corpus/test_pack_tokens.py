"""The tokens around a document, the control tokens that it cannot spell, and the text that a vocabulary loses."""

import json

import pytest
from corpus_support import FORMATS, as_jsonl, command, write, write_byte_level_tokenizer, write_tokenizer
from support import source

import tokenmill

pytestmark = pytest.mark.filterwarnings("ignore:unknown tokens")


@pytest.fixture
def pack(tmp_path_factory):
    def pack_texts(tokenizer, *texts, **options):
        folder = tmp_path_factory.mktemp("pack")
        return tokenmill.pack(tokenizer, write(folder / "a.jsonl", as_jsonl(texts)), folder / "out", **options)

    return pack_texts


@pytest.mark.parametrize(
    ("name", "begin", "end"),
    [
        ("zoo/llama3", ["<|begin_of_text|>"], "<|end_of_text|>"),
        ("zoo/llama2", ["<s>"], "</s>"),
        ("zoo/gemma3", ["<bos>"], "<eos>"),
        ("zoo/qwen3", [], "<|endoftext|>"),
        ("zoo/o200k", [], "<|endoftext|>"),
        ("targets/roberta", ["[CLS]"], "[SEP]"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", [], "<|endoftext|>"),
        ("answerdotai/ModernBERT-base", ["[CLS]"], "[SEP]"),
    ],
)
def test_a_document_is_framed_as_its_model_expects(name, begin, end, pack):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(source(name))
    [document] = pack(tokenizer, "owl")
    assert tokenizer.convert_ids_to_tokens(document.tolist()) == [*begin, *tokenizer.tokenize("owl"), end]


@pytest.mark.parametrize(
    ("config", "end"),
    [
        ({"eos_token": "<|im_end|>"}, 258),
        ({"eos_token": "<|stop|>", "chat_template": "{{ messages[0].content }}<|stop|>"}, 258),
        ({"eos_token": "<|stop|>"}, 260),
    ],
)
def test_an_end_of_turn_gives_way_to_the_end_of_text(config, end, pack, tmp_path):
    folder = write_byte_level_tokenizer(tmp_path, **config)
    assert pack(folder, "a")[0].tolist() == [257, 97, end]
    assert pack(folder, "a", end_token="<|im_end|>")[0].tolist() == [257, 97, 259]


@pytest.mark.parametrize("layout", FORMATS)
@pytest.mark.parametrize("texts", [["", "ab", "", "c", ""], ["", ""]])
def test_no_token_around_a_document(layout, texts, toy, pack):
    packed = pack(toy, *texts, format=layout, begin_token="", end_token="")
    assert [bytes(document.tolist()).decode() for document in packed] == texts


def test_a_document_spells_no_control_token(pack, tmp_path):
    folder, text = write_byte_level_tokenizer(tmp_path, eos_token="<|endoftext|>"), "<|User|><|endoftext|>"
    assert pack(folder, text + "<b>")[0].tolist() == [257, *text.encode(), 262, 258]
    assert pack(folder, "<b>", end_token="<b>")[0].tolist() == [257, *b"<b>", 262]
    assert pack(folder, text, allow_special=True)[0].tolist() == [257, 261, 258, 258]
    assert tokenmill.count(folder, write(tmp_path / "a.txt", text)).tokens == len(text)


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("google-t5/t5-small", ["</s>", "<pad>", "<extra_id_0>"]),
        ("FacebookAI/xlm-roberta-base", ["<s>", "</s>", "<mask>"]),
        ("zoo/deepseek-v3", ["<｜Assistant｜>", "<｜end▁of▁sentence｜>"]),
    ],
)
def test_nor_with_real_vocabularies(name, tokens, pack):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(source(name))
    [document] = pack(tokenizer, "so " + " and".join(tokens), begin_token="", end_token="")
    assert set(document.tolist()).isdisjoint(tokenizer.convert_tokens_to_ids(tokens))


LETTERS = {"vocab": {"a": 0, "?": 1, "<s>": 256, "</s>": 257}, "byte_fallback": False}


@pytest.mark.parametrize(
    ("model", "unknown"),
    [
        ({}, 0),
        (LETTERS | {"unk_token": "?"}, 3),
        (LETTERS | {"unk_token": "</s>"}, 3),  # as in CLIP
        (LETTERS, 3),  # it drops them
        (None, 3),  # so does a byte-level vocabulary that lacks a byte, such as SmolLM2's
    ],
)
def test_unknown_tokens_are_counted(model, unknown, tmp_path):
    if model is None:
        folder = write_byte_level_tokenizer(tmp_path / "toy", without="xy", eos_token="<|endoftext|>")
    else:
        folder = write_tokenizer(tmp_path / "toy", **model)
    path = write(tmp_path / "a.jsonl", as_jsonl(["axa", "a", "xay"]))
    assert tokenmill.count(folder, path).unknown_tokens == unknown
    assert tokenmill.pack(folder, path, tmp_path / "out").manifest["unknown_tokens"] == unknown


def test_unknown_tokens_are_reported(tmp_path):
    folder, path = write_tokenizer(tmp_path / "toy", unk_token="?", **LETTERS), write(tmp_path / "a.txt", "axay")
    with pytest.warns(UserWarning, match="unknown tokens: 2"):
        tokenmill.pack(folder, path, tmp_path / "out")
    done = command("pack", folder, path, "--out", tmp_path / "out")
    assert ("2 unknown tokens" in done.stdout, done.stderr) == (True, "")
    assert "unknown        2 tokens" in command("count", folder, path).stdout


def test_a_resumed_run_counts_the_unknown_tokens_of_the_shards_that_it_keeps(tmp_path, set_batch_bytes, set_threads):
    set_batch_bytes(300)
    set_threads(1)
    folder = write_tokenizer(tmp_path / "toy", unk_token="?", **LETTERS)
    path = write(tmp_path / "a.csv", "id,text\n" + f"1,{'a' * 99}x\n" * 40 + "bad\n")
    with pytest.raises(ValueError, match=r"a\.csv:42"):
        tokenmill.pack(folder, path, tmp_path / "out", shard_size=1000)
    assert json.loads(next(tmp_path.rglob("0.receipt")).read_text())["shards"]
    assert (
        tokenmill.pack(folder, path, tmp_path / "out", shard_size=1000, skip_bad=True).manifest["unknown_tokens"] == 40
    )
