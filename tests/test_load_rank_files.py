"""tiktoken's rank files give tiktoken's ids."""

import random

import pytest
import random_texts
import tiktoken
from differential import FULL
from load_support import assert_same, read, reference_of
from support import documents, shared
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public
from toy_folders import TEXTS, ranks, write_config, write_ranks

from tokenmill import AutoTokenizer

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
LETTERS = "aA1'sL /\n.é"


@pytest.fixture(autouse=True)
def no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


def assert_same_ids(tok, pattern, mergeable, texts):
    oracle = tiktoken.Encoding("oracle", pat_str=pattern, mergeable_ranks=mergeable, special_tokens={})
    for text in texts:
        assert tok.encode(text) == oracle.encode(text), text
        assert tok.decode(oracle.encode(text)) == text


def ranks_of_all_pairs():
    """Any two neighbours can merge, so a word boundary in the wrong place changes the ids."""
    draw, parts = random.Random(1), sorted({bytes([byte]) for byte in LETTERS.encode()})
    tokens = [left + right for left in parts for right in parts]
    draw.shuffle(tokens)
    tokens += [draw.choice(tokens) + draw.choice(parts) for _ in range(200)]
    return {token: rank for rank, token in enumerate(dict.fromkeys([*ranks(), *tokens]))}


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base", "other", "given"])
def test_a_rank_file_is_split_as_its_name_or_the_argument_says(name, tmp_path, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    pattern = {"other": LLAMA3_PATTERN, "given": r"\S+|\s+"}.get(name) or getattr(openai_public, name)()["pat_str"]
    write_ranks(path := tmp_path / f"{name}.tiktoken", mergeable := ranks_of_all_pairs())
    tok = AutoTokenizer.from_pretrained(path, **{"split_pattern": pattern} if name == "given" else {})
    draw = random.Random(2)
    texts = [random_texts.text(draw, list(LETTERS), ["the", "Hello"], draw.randint(1, 30)) for _ in range(500)]
    assert_same_ids(tok, pattern, mergeable, TEXTS + texts)


@pytest.mark.skipif(not FULL, reason="slow")
def test_llama3s_rank_file():
    path = shared("zoo/llama3/llama3.tiktoken")
    texts = [text for corpus in ("en", "code", "zh", "multi") for text in documents(corpus, 30)]
    assert_same_ids(AutoTokenizer.from_pretrained(path), LLAMA3_PATTERN, load_tiktoken_bpe(str(path)), texts)


@pytest.mark.parametrize("name", ["tiktoken.model", "tokenizer.model"])
def test_a_folder_with_a_rank_file_loads_as_in_the_reference(name, tmp_path):
    write_ranks(tmp_path / name, ranks())
    added = {len(ranks()) + 2: {"content": "<end>", "special": True}}
    write_config(tmp_path, tokenizer_class="PreTrainedTokenizerFast", added_tokens_decoder=added, eos_token="<end>")
    assert_same(read(tmp_path), reference_of(tmp_path))
