"""A GGUF file that is cut short, enormous or at odds with itself is refused, with its name and the cause."""

import random
import struct
import warnings

import pytest
from format_files import NORMAL, byte_level_keys, gguf_bytes, scored_keys, word_piece_keys, write_gguf
from load_support import read

from tokenmill import AutoTokenizer, LoadError

GOOD = byte_level_keys()
UNIGRAM = scored_keys("t5", {"a": (-1.0, NORMAL)})
LINES = scored_keys("llama", {"\n": (0.0, NORMAL), "\n\n": (0.0, NORMAL)}) | {"model": "gemma4", "merges": []}


def one_key(value, count=1):
    return b"GGUF" + struct.pack("<IQQQ", 3, 0, count, 1) + b"k" + value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b"PK\x03\x04", "not a GGUF file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "saved web page"),
        (gguf_bytes(GOOD, version=1), "version 1 is not supported"),
        (gguf_bytes(GOOD)[:500], "ends inside 'tokenizer.ggml.tokens'.*cut short"),
        (one_key(b"", 1 << 60), "keys; the limit is"),
        (one_key(struct.pack("<IQ", 8, 1 << 62)), "'k' ends at byte .*the limit for metadata"),
        (one_key(struct.pack("<IIQ", 9, 6, 1 << 62)), "'k' ends at byte .*the limit for metadata"),
        (one_key(struct.pack("<IIQ", 9, 8, 1 << 62)), "'k' has .* strings; the limit"),
        (one_key(struct.pack("<IIQ", 9, 9, 1)), "array of arrays"),
        (one_key(struct.pack("<I", 77)), "unknown type 77"),
        (one_key(struct.pack("<IBQ", 0, 0, 1) + b"k", 2), "'k' is there twice"),
        ({}, "holds no tokenizer"),
        ({"split.no": 1}, "the tokenizer is in the first"),
        (GOOD | {"model": "rwkv"}, "model is 'rwkv'"),
        (GOOD | {"tokens": [1, 2]}, "tokens must be a list of strings"),
        (GOOD | {"tokens": ["\udcff"]}, "tokens holds text that is not UTF-8"),
        (GOOD | {"tokens": ["a", "a"]}, "'a' more than once"),
        (GOOD | {"tokens": ["a" * 20_000]}, "20,000 characters"),
        (GOOD | {"token_type": [1]}, "token_type has 1 entries, but there are 259 tokens"),
        (GOOD | {"token_type": ["a"]}, "token_type has the wrong type"),
        (GOOD | {"merges": None}, "needs tokenizer.ggml.merges"),
        (GOOD | {"merges": ["t h", "th"]}, r"merges\[1\] must be two tokens"),
        (GOOD | {"merges": ["t h", "x y"]}, r"merges\[1\] makes 'xy'"),
        (GOOD | {"eos_token_id": 259}, "eos_token_id is 259, but there are 259 tokens"),
        (GOOD | {"add_bos_token": "yes"}, "add_bos_token must be true or false"),
        (UNIGRAM | {"scores": [float("nan")] * 4}, "finite score"),
        (UNIGRAM | {"precompiled_charsmap": b"\xff" * 9}, "map"),
        (UNIGRAM | {"add_bos_token": True, "bos_token_id": None}, "there is no tokenizer.ggml.bos_token_id"),
        (word_piece_keys() | {"unknown_token_id": None}, "needs an unknown token"),
        (scored_keys("llama", {"a": (0.0, NORMAL), "ab": (0.0, NORMAL)}), "'ab' is merged from 'b'"),
        (LINES, "2 line ends, but no merges"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(content, message, tmp_path):
    (tmp_path / "bad.gguf").write_bytes(content if isinstance(content, bytes) else gguf_bytes(content))
    with pytest.raises(LoadError, match=rf"bad\.gguf: .*{message}"):
        AutoTokenizer.from_pretrained(tmp_path, gguf_file="bad.gguf")


def test_a_cut_anywhere_in_the_metadata_is_noticed(tmp_path):
    whole = gguf_bytes(UNIGRAM)
    for length in range(4, len(whole)):
        (tmp_path / "cut.gguf").write_bytes(whole[:length])
        with pytest.raises(LoadError, match=r"cut\.gguf: .*cut short"):
            read(tmp_path / "cut.gguf", "auto")


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_changed_bytes_load_or_raise_load_error(follow, tmp_path):
    draw, path, refusals = random.Random(1), tmp_path / "changed.gguf", 0
    for _ in range(300):
        data = bytearray(gguf_bytes(draw.choice([GOOD | {"tokens": ["t", "h", "th"], "merges": ["t h"]}, UNIGRAM])))
        data[draw.randrange(len(data))] = draw.choice([0, 1, 5, 8, 9, 255])
        path.write_bytes(data)
        try:
            with warnings.catch_warnings(action="ignore"):
                read(path, follow)
        except LoadError as error:
            assert str(error).startswith(f"{path}: ")
            refusals += 1
    assert 0 < refusals < 300


def test_the_caller_has_to_choose_a_file_that_is_there(tmp_path):
    path = write_gguf(tmp_path / "model.gguf", GOOD)
    with pytest.raises(LoadError, match=r"only GGUF files are here: 'model\.gguf'.*gguf_file="):
        AutoTokenizer.from_pretrained(tmp_path)
    with pytest.raises(LoadError, match=r"other\.gguf: No such file"):
        AutoTokenizer.from_pretrained(tmp_path, gguf_file="other.gguf")
    with pytest.raises(LoadError, match="gguf_file needs a folder"):
        AutoTokenizer.from_pretrained(path, gguf_file="other.gguf")
