"""`tokenmill pack` and `tokenmill count` as people see them, and `tokenmill.count`."""

import json
import os
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from corpus_support import as_jsonl, command, content_of, some_texts, write, write_tokenizer

import tokenmill
import tokenmill.corpus.counting

TEXTS = some_texts(301)
LENGTHS = np.array([len(text.encode()) for text in TEXTS])


def test_pack_passes_its_options_on_and_prints_only_a_summary(toy, toy_folder, tmp_path):
    path = write(tmp_path / "a.data", as_jsonl(["a</s>", "bc"]).replace(b"text", b"body") + b"bad\n")
    flags = "--format megatron --field body --input-format jsonl --skip-bad --allow-special --shard-size 1MB"
    done = command(
        "pack",
        toy_folder,
        path,
        "--out",
        "out",
        "--begin-token",
        "</s>",
        "--end-token",
        "<s>",
        *flags.split(),
        cwd=tmp_path,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == [
        "Packed 2 documents into out: 8 tokens as uint16 in 1 megatron shard",
        "Each document begins with </s> and ends with <s>",
        f"Skipped 1 bad record, listed in {os.path.join('out', 'skipped.jsonl')}",
    ]
    options = {"field": "body", "input_format": "jsonl", "skip_bad": True, "allow_special": True, "shard_size": 10**6}
    tokenmill.pack(toy, path, tmp_path / "same", format="megatron", begin_token="</s>", end_token="<s>", **options)
    assert content_of(tmp_path / "out") == content_of(tmp_path / "same")


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal")
def test_a_terminal_gets_a_progress_bar(toy_folder, tmp_path):
    path, (ours, theirs), shown = write(tmp_path / "a.jsonl", as_jsonl(TEXTS)), os.openpty(), b""
    words = [sys.executable, "-m", "tokenmill", "pack", toy_folder, path, "--out", tmp_path / "out"]
    with subprocess.Popen(words, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    assert process.returncode == 0
    size = f"{path.stat().st_size / 1000:.1f}"
    assert all(part in shown.decode() for part in ("Packing", f"{size}/{size} kB", "Packed 301 documents")), shown


@pytest.mark.parametrize("threads", [1, 9])
def test_count(threads, tmp_path, set_threads, set_batch_bytes, monkeypatch):
    set_threads(threads)
    set_batch_bytes(900)
    monkeypatch.setattr(tokenmill.corpus.counting, "_UNIT_BYTES", 5000)
    path, steps = write(tmp_path / "a.jsonl", as_jsonl(TEXTS[:200]) + b"bad\n" + as_jsonl(TEXTS[200:])), []
    limit = int(LENGTHS[0]) + 1  # the template's two tokens make the first document too long
    folder = write_tokenizer(tmp_path / "toy", config={"model_max_length": limit})
    counts = tokenmill.count(folder, path, skip_bad=True, progress=lambda *step: steps.append(step))
    assert (counts.documents, counts.tokens, counts.bytes_per_token) == (301, LENGTHS.sum(), 1)
    shares = [0, 25, 50, 75, 90, 95, 99, 100]
    assert list(counts.lengths.values()) == np.percentile(LENGTHS, shares, method="inverted_cdf").tolist()
    too_long = limit < LENGTHS + 2
    assert (counts.over_max_length, counts.share_over_max_length) == (too_long.sum(), too_long.mean())
    assert (counts.skipped, [record.line for record in counts.skipped_records]) == (1, [201])
    assert (steps[0], steps[-1]) == ((0, path.stat().st_size), (path.stat().st_size,) * 2)
    with pytest.raises(ValueError, match=r"a\.jsonl:201: "):
        tokenmill.count(folder, path)


def test_count_with_nothing_to_count(toy, tmp_path):
    counts = tokenmill.count(toy, write(tmp_path / "a.jsonl", ""))
    assert (counts.documents, counts.bytes_per_token, counts.lengths, counts.model_max_length) == (0, None, {}, None)
    with pytest.raises(ValueError, match="every record is bad"):
        tokenmill.count(toy, write(tmp_path / "a.jsonl", '{"body": "a"}'), skip_bad=True)


def test_count_prints_a_table_or_json(toy_folder, tmp_path):
    path = write(tmp_path / "a\x1b.txt", b"abcd</s>\n\xff\nef\n")
    table = command("count", toy_folder, path, "--split", "line", "--skip-bad").stdout
    assert table.splitlines()[:2] == ["documents      2", "tokens         10"]
    assert "a\\x1b.txt:2: the text is not UTF-8" in table
    done = command("count", toy_folder, path, "--split", "line", "--skip-bad", "--allow-special", "--json")
    counts = json.loads(done.stdout)
    assert (counts["tokens"], counts["text_bytes"], counts["lengths"]["max"], done.stderr) == (7, 10, 5, "")
    assert [(record["file"], record["line"]) for record in counts["skipped_records"]] == [(str(path), 2)]


def test_a_misspelled_read_option_is_refused_before_anything_is_written(toy, tmp_path):
    path = write(tmp_path / "a.txt", "a")
    with pytest.raises(TypeError, match="unexpected keyword argument 'seperator'"):
        tokenmill.pack(toy, path, tmp_path / "out", seperator="--")
    assert not (tmp_path / "out").exists()
