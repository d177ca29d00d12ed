"""Pairs of encodings, ours and tiktoken's, and a cache folder that spares both a download."""

import hashlib
import shutil

import pytest
import tiktoken
from support import source

import tokenmill.tiktoken

BYTES = {bytes([byte]): byte for byte in range(256)}
WORDS = r" ?\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s"
SITE = "https://openaipublic.blob.core.windows.net"


def pair(ranks=BYTES, pattern=WORDS, special=None):
    arguments = {"pat_str": pattern, "mergeable_ranks": ranks, "special_tokens": special or {}}
    return tokenmill.tiktoken.Encoding("toy", **arguments), tiktoken.Encoding("toy", **arguments)


def outcome(function, *arguments, **keywords):
    """The result, or the class of the error. Where tiktoken panics, tokenmill raises ValueError."""
    try:
        return function(*arguments, **keywords)
    except Exception as error:
        return type(error)
    except BaseException as error:
        if type(error).__name__ != "PanicException":
            raise
        return ValueError


def cached_as(folder, url):
    return folder / hashlib.sha1(url.encode()).hexdigest()


@pytest.fixture
def gpt2_cache(tmp_path, monkeypatch):
    """The Hub's GPT-2 has the very files of the encoding `gpt2`."""
    from huggingface_hub import hf_hub_download

    for name, hub_name, sha256 in [("vocab.bpe", "merges.txt", "1ce16647"), ("encoder.json", "vocab.json", "19613966")]:
        cached = cached_as(tmp_path, f"{SITE}/gpt-2/encodings/main/{name}")
        shutil.copyfile(hf_hub_download(source("openai-community/gpt2"), hub_name), cached)
        assert hashlib.sha256(cached.read_bytes()).hexdigest().startswith(sha256)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    return tmp_path
