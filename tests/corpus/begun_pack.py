"""A tokenizer and a corpus that manifest version 1 read otherwise than today's does, in every way that has changed.

Run with the source of commit 72afc02 on PYTHONPATH, this wrote version1/begun/half and version1/begun/whole.
"""

import datetime
import lzma
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import fsspec
from corpus_support import as_jsonl, write_byte_level_tokenizer

import tokenmill

STORED = Path(__file__).resolve().parent / "version1" / "begun"
LOGIN = "KEY42@"
FOLDER = f"memory://{LOGIN}host/begun"
INPUTS = [FOLDER, f"{FOLDER}/1.jsonl", f"{FOLDER}/part-00000"]
OPTIONS = {"skip_bad": True, "shard_size": 1000}


def write_inputs():
    """The tokenizer goes to the folder `toy`, and the corpus to fsspec's memory, where its place and age are fixed."""
    write_byte_level_tokenizer(Path("toy"), tokenizer_class="GPT2Tokenizer", eos_token="<|im_end|>")
    lines = as_jsonl([f"Row {number} has 42 owls, and a <|User|> or <|im_end|> in it." for number in range(14)])
    files = {
        "1.jsonl": b"bad\n" + lines,
        "2.jsonl.xz": lzma.compress(as_jsonl(["first stream"])) + bytes(4) + lzma.compress(as_jsonl(["second"])),
        "3.tsv": b'id\ttext\n1\tone\n2\t"two\n3\tthree\n',
        "4.jl": as_jsonl(["not listed"]),
        "LICENSE.txt": b"All 42 rights reserved",
        "_temporary/5.jsonl": as_jsonl(["a copy"]),
        "part-00000": as_jsonl(["raw JSON"]),
    }
    memory = fsspec.filesystem("memory")
    for name, content in files.items():
        memory.pipe(path := f"/{LOGIN}host/begun/{name}", content)
        memory.store[path].created = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)
        memory.store[path].modified = memory.store[path].created


def write_packs():
    rename = os.replace

    def stop_in_second_unit(source, target):
        if target.endswith("shard-000001-00000.bin"):
            raise InterruptedError
        rename(source, target)

    shutil.rmtree(STORED, ignore_errors=True)
    tokenmill.set_num_threads(1)
    assert tokenmill.pack("toy", INPUTS, STORED / "whole", **OPTIONS).manifest["tokenmill_manifest"] == 1
    with mock.patch("os.replace", stop_in_second_unit), suppress(OSError):
        tokenmill.pack("toy", INPUTS, STORED / "half", **OPTIONS)
    for lock in STORED.glob("*/.lock"):
        lock.unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        write_inputs()
        write_packs()
