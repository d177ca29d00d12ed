"""`tokenmill.tiktoken` as a module: the published encodings, the models, files, plugins and pickles."""

import functools
import hashlib
import os
import pickle
import subprocess
import sys
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler
from random import Random
from unittest import mock

import pytest
import random_texts
import tiktoken
import tiktoken.load
from tiktoken_ext import openai_public
from tiktoken_support import BYTES, cached_as, gpt2_cache, outcome, pair  # noqa: F401

import tokenmill.tiktoken as ours
from tokenmill.compat.tiktoken import files
from tokenmill.tiktoken import load


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def random_text(random):
    letters = random_texts.alphabet(random)
    return random_texts.text(random, letters, ["<|endoftext|>", *random_texts.words(random, letters)], 200)


@pytest.mark.parametrize("name", openai_public.ENCODING_CONSTRUCTORS)
def test_the_definition_of_a_published_encoding(name):
    """The files, their hashes, the pattern and the special tokens, with no download."""
    with (
        mock.patch("tiktoken.load.read_file_cached", return_value=b"") as their_reads,
        mock.patch.object(files, "read_file_cached", return_value=b"") as our_reads,
        mock.patch.object(files, "parse_merges", return_value={}),
        mock.patch.object(openai_public, "data_gym_to_mergeable_bpe_ranks", return_value={}) as their_pair,
    ):
        expected, found = openai_public.ENCODING_CONSTRUCTORS[name](), ours.registry.ENCODING_CONSTRUCTORS[name]()
    expected.pop("explicit_n_vocab", None)
    assert found == expected
    assert list(found["special_tokens"]) == list(expected["special_tokens"])
    stated = their_pair.call_args.kwargs.values() if their_pair.called else their_reads.call_args.args
    assert {value for call in our_reads.call_args_list for value in call.args} == set(stated)


@pytest.mark.parametrize("name", ["cl100k_base", "o200k_harmony"])
def test_a_published_pattern_and_special_tokens(name):
    with mock.patch.object(files, "read_file_cached", return_value=b""):
        arguments = ours.registry.ENCODING_CONSTRUCTORS[name]()
    random = Random(0)
    texts = [random_text(random) for _ in range(200)]
    pairs = {data[at : at + 2] for data in map(str.encode, texts) for at in range(len(data))}
    ranks = {token: rank for rank, token in enumerate(sorted(pairs | BYTES.keys()))}
    mine, theirs = pair(ranks, arguments["pat_str"], arguments["special_tokens"])
    assert mine.encode_batch(texts, allowed_special="all") == theirs.encode_batch(texts, allowed_special="all")
    ids = list(arguments["special_tokens"].values())
    assert mine.decode_tokens_bytes(ids) == theirs.decode_tokens_bytes(ids)


@pytest.mark.usefixtures("gpt2_cache")
def test_gpt2_here_and_in_a_process_without_tiktoken():
    mine, theirs = ours.encoding_for_model("gpt-2"), tiktoken.get_encoding("gpt2")
    assert mine is ours.get_encoding("gpt2") is pickle.loads(pickle.dumps(mine))
    assert (mine.n_vocab, mine._mergeable_ranks) == (theirs.n_vocab, theirs._mergeable_ranks)
    random = Random(0)
    for text in (random_text(random) for _ in range(300)):
        assert mine.encode(text, allowed_special="all") == theirs.encode(text, allowed_special="all")
    program = """
import pickle, sys
sys.modules["tiktoken"] = None
before = set(sys.modules)
assert pickle.load(sys.stdin.buffer).encode("hello world") == [31373, 995]
assert not {"numpy", "dataclasses", "typing", "tokenmill.spec"} & (set(sys.modules) - before)
"""
    subprocess.run([sys.executable, "-c", program], input=pickle.dumps(mine), check=True)


def test_names_and_models():
    assert ours.list_encoding_names() == list(openai_public.ENCODING_CONSTRUCTORS)
    assert ours.model.MODEL_TO_ENCODING == tiktoken.model.MODEL_TO_ENCODING
    assert ours.model.MODEL_PREFIX_TO_ENCODING == tiktoken.model.MODEL_PREFIX_TO_ENCODING
    for name in [*tiktoken.model.MODEL_TO_ENCODING, *tiktoken.model.MODEL_PREFIX_TO_ENCODING, "", "llama"]:
        for model in (name, f"{name}x", f"{name}-x"):
            assert outcome(ours.encoding_name_for_model, model) == outcome(tiktoken.encoding_name_for_model, model)
    assert [outcome(ours.get_encoding, name) for name in ("gpt-4", None, [])] == [ValueError] * 3


def test_a_plugin(tmp_path):
    (tmp_path / "tiktoken_ext").mkdir()
    arguments = {"name": "mine", "pat_str": ".", "mergeable_ranks": {b"a": 5}, "special_tokens": {}}
    (tmp_path / "tiktoken_ext/mine.py").write_text(f"ENCODING_CONSTRUCTORS = {{'mine': lambda: {arguments}}}")
    program = (
        "import sys, tokenmill.tiktoken as t; print(t.get_encoding('mine').encode('aa'), 'tiktoken' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = functools.partial(subprocess.run, env=environment, capture_output=True, text=True)
    assert run([sys.executable, "-c", program]).stdout == "[5, 5] False\n"
    (tmp_path / "tiktoken_ext/other.py").write_text("ENCODING_CONSTRUCTORS = {'gpt2': dict}")
    assert "Duplicate encoding name gpt2" in run([sys.executable, "-c", program]).stderr


@pytest.fixture
def server(tmp_path):
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        with mock.patch.dict(os.environ, no_proxy="127.0.0.1"):
            yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_a_download_is_checked_and_cached_where_tiktoken_finds_it(server, tmp_path, cache):
    path, url = tmp_path / "ranks", f"{server}/ranks"
    load.dump_tiktoken_bpe(BYTES, str(path))
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    with pytest.raises(ValueError, match="Hash mismatch"):
        load.load_tiktoken_bpe(url, "0" * 64)
    with pytest.raises(OSError, match="404"):
        load.load_tiktoken_bpe(f"{server}/absent")
    assert not cache.exists()
    assert load.load_tiktoken_bpe(url, sha256) == BYTES
    cached_as(cache, url).write_bytes(b"damaged")
    assert load.load_tiktoken_bpe(url, sha256) == BYTES
    path.unlink()
    assert load.load_tiktoken_bpe(url, sha256) == tiktoken.load.load_tiktoken_bpe(url, sha256) == BYTES
    assert list(cache.iterdir()) == [cached_as(cache, url)]


def test_the_choice_of_cache_folder(tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_bytes(b"data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("DATA_GYM_CACHE_DIR", str(tmp_path / "gym"))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    assert load.read_file_cached(str(path)) == b"data"
    assert list(tmp_path.iterdir()) == [path]
    for variable, folder in [("TIKTOKEN_CACHE_DIR", "gym"), ("DATA_GYM_CACHE_DIR", "data-gym-cache")]:
        monkeypatch.delenv(variable)
        load.read_file_cached(str(path))
        assert cached_as(tmp_path / folder, str(path)).read_bytes() == b"data"


@pytest.mark.parametrize(
    "content", [b"", b"\xef\xbb\xbfYQ== 0\r\n\r\nYg==\t1", b"YQ== 0\nYQ== 1\n= 2\n", b"YQ==\n", b"YQ 0\n", b"YQ== x\n"]
)
def test_a_rank_file_reads_as_in_tiktoken(tmp_path, content):
    (tmp_path / "ranks").write_bytes(content)
    path = str(tmp_path / "ranks")
    assert outcome(load.load_tiktoken_bpe, path) == outcome(tiktoken.load.load_tiktoken_bpe, path)


def test_a_blank_line_is_skipped(tmp_path):
    (tmp_path / "ranks").write_bytes(b"YQ== 0\n  \nYg== 1\n")
    assert load.load_tiktoken_bpe(tmp_path / "ranks") == {b"a": 0, b"b": 1}
