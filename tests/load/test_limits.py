"""A file past a limit is refused, in a process that has little memory and little processor time."""

import base64
import json
import subprocess
import sys
from pathlib import Path

import pytest
from differential import added_token, split, tokenizer_json

from tokenmill import AutoTokenizer
from tokenmill.load import limits
from tokenmill.load.folder import MAX_FILE_BYTES

CAPPED_LOAD = """
import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (3 << 29, 3 << 29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import tokenmill
try:
    tokenmill.AutoTokenizer.from_pretrained(sys.argv[1])
except tokenmill.LoadError as error:
    print(error)
"""
CONFIG, WHOLE = "tokenizer_config.json", "tokenizer.json"


def whole(**parts):
    return {WHOLE: json.dumps(tokenizer_json(**parts))}


def with_class(name, files, **config):
    return files | {CONFIG: json.dumps({"tokenizer_class": name, **config})}


def bpe(vocab):
    return {"type": "BPE", "vocab": vocab, "merges": []}


def runs_of_one_letter(lengths):
    return {"a.tiktoken": "".join(f"{base64.b64encode(b'a' * length).decode()} {length}\n" for length in lengths)}


# Each makes the folder's files; a number is the size of a file of zeros.
CASES = {
    "file size": (lambda: {WHOLE: 1 << 36}, "the limit is 268,435,456"),
    "nesting": (lambda: whole() | {CONFIG: '{"a":' * 65 + "0" + "}" * 65}, "nested more than 64 levels"),
    "bottomless nesting": (lambda: {WHOLE: "[" * 1_000_000}, "nested more than 64 levels"),
    "parts": (lambda: {WHOLE: '{"a": [' + "[]," * 20_000_000 + "0]}"}, "the limit is 16,000,000"),
    "digits": (lambda: {WHOLE: '{"a": 1.' + "1" * 10_000_000 + "}"}, "too many digits"),
    "lines": (lambda: with_class("BertTokenizer", {"vocab.txt": "ab\n" * 20_000_000}), "the limit is 4,000,000"),
    "words": (lambda: with_class("BertTokenizer", {"vocab.txt": "ab\n" * 2_000_001}), "the limit is 2,000,000"),
    "model size": (lambda: {"tokenizer.model": "\n\x00" * 30_000_000}, "the limit is 32,000,000"),
    "pieces": (lambda: {"tokenizer.model": "\n\x00" * 16_000_000}, "the limit is 2,000,000"),
    "id": (lambda: whole(model=bpe({"a": 4_000_000_000})), "from 0 to 2,097,150"),
    "token": (lambda: whole(model=bpe({"a" * 16_001: 0})), "the limit is 16,000"),
    "added token": (lambda: whole(added_tokens=[added_token(1, "a" * 10_000_000)]), "the limit is 16,000"),
    "merges to work out": (lambda: runs_of_one_letter(range(1, 3000)), "squared lengths is 250,000,000"),
    "numbered tokens": (
        lambda: with_class("T5Tokenizer", whole(model={"type": "Unigram", "vocab": [["a", 0]]}), extra_ids=10**9),
        "from 0 to 1,000,000",
    ),
    "components": (
        lambda: whole(normalizer={"type": "Sequence", "normalizers": [{"type": "NFC"}] * 100_000}),
        "the limit is 128",
    ),
    "pattern": (lambda: whole(pre_tokenizer=split("a|" * 1_000_000 + "a")), "200,000"),
    "repeats": (lambda: whole(pre_tokenizer=split("a{100001}")), "100,000"),
    "literal": (lambda: whole(pre_tokenizer=split("a") | {"pattern": {"String": "ab" * 5_000_000}}), "16,000"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_the_refusal_is_quick(case, tmp_path):
    make, message = CASES[case]
    for name, content in make().items():
        with open(tmp_path / name, "w") as file:
            file.truncate(content) if isinstance(content, int) else file.write(content)
    run = subprocess.run([sys.executable, "-c", CAPPED_LOAD, tmp_path], capture_output=True, text=True)
    for path in tmp_path.iterdir():
        path.unlink()
    assert run.returncode == 0, run.stderr[-500:]
    assert run.stdout.startswith(f"{tmp_path}/")
    assert message in run.stdout
    assert len(run.stdout) < 500


def test_at_the_limits_a_file_loads(tmp_path):
    token, largest = "😀" * limits.MAX_TOKEN_LENGTH, limits.MAX_ID
    model = {"type": "WordLevel", "vocab": {"?": 0, token: largest}, "unk_token": "?"}
    (tmp_path / WHOLE).write_text(whole(model=model, added_tokens=[added_token(largest, token)])[WHOLE])
    (tmp_path / CONFIG).write_text('{"a":' * limits.MAX_NESTING + "0" + "}" * limits.MAX_NESTING)
    assert AutoTokenizer.from_pretrained(tmp_path).encode(f"x{token}") == [0, largest]


@pytest.mark.parametrize("pattern", ["((a{1000}){1000}){1000}", "[ab]{30}a"])
def test_a_pattern_too_large_for_automata_loads_within_the_caps(pattern, tmp_path):
    (tmp_path / WHOLE).write_text(whole(pre_tokenizer=split(pattern))[WHOLE])
    assert subprocess.check_output([sys.executable, "-c", CAPPED_LOAD, tmp_path], text=True) == ""


def test_the_docs_state_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "loading.md").read_text(encoding="utf-8").partition("## Limits")[2]
    values = [value for name, value in vars(limits).items() if name.startswith("MAX_")]
    assert [value for value in values if f"| {value:,} " not in page] == []
    assert f"| {MAX_FILE_BYTES >> 20} MiB " in page
