"""Nothing is lost or mixed: interruptions, second runs and bad records."""

import gzip
import json
import os
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
from corpus_support import FORMATS, as_jsonl, command, content_of, some_texts, texts_of, write, write_tokenizer

import tokenmill

TEXTS = some_texts(90)
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


@pytest.fixture
def corpus(tmp_path):
    """One unit of several shards, then a file of several units. Each file has a bad record."""
    write(tmp_path / "in/1.jsonl.gz", gzip.compress(b"bad\n" + as_jsonl(TEXTS[:50])))
    write(tmp_path / "in/2.jsonl", as_jsonl(TEXTS[50:]) + b"bad\n")
    return tmp_path / "in"


def interrupt(how, folder, points, *arguments):
    script = Path(__file__).with_name("interrupt_pack.py")
    words = [sys.executable, script, how, folder, ",".join(map(str, points)), *arguments]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return list(map(int, done.stdout.split())), done.stderr


def identities(folder):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob("shard*")}


@posix_only
@pytest.mark.parametrize("layout", FORMATS)
def test_a_kill_before_any_rename_changes_no_byte(layout, toy, toy_folder, corpus, tmp_path, monkeypatch):
    options, renames, rename = {"format": layout, "skip_bad": True, "shard_size": 6000}, [], os.replace
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", lambda *paths: (renames.append(paths), rename(*paths)))
        whole = tokenmill.pack(toy, corpus, tmp_path / "whole", **options)
    expected, points = content_of(tmp_path / "whole"), range(1, len(renames) + 1)
    assert texts_of(whole) == TEXTS
    arguments = [toy_folder, corpus, "--format", layout, "--skip-bad", "--shard-size", "6000"]
    assert interrupt("kill", tmp_path, points, *arguments) == ([-9] * len(points), "")
    for point in points:
        out = tmp_path / str(point)
        assert all(path.read_bytes() == expected[path.name] for path in out.glob("shard*"))
        with pytest.raises(ValueError, match="not finished"):
            tokenmill.open_packed(out)
        before = identities(out)
        tokenmill.pack(toy, corpus, out, **options)
        assert content_of(out) == expected
        written_again = {name.partition(".")[0] for name, _ in before.items() - identities(out).items()}
        assert len(written_again) <= 1


@posix_only
@pytest.mark.parametrize(("how", "layout"), [("ctrl-c", "megatron"), ("full", "flat"), ("full", "parquet")])
def test_ctrl_c_and_a_full_disk(how, layout, toy, toy_folder, corpus, tmp_path):
    tokenmill.pack(toy, corpus, tmp_path / "whole", format=layout, skip_bad=True, shard_size=6000)
    points = [1, 5, 11] if how == "ctrl-c" else [100, 1000]
    arguments = [toy_folder, corpus, "--format", layout, "--skip-bad", "--shard-size", "6000"]
    statuses, errors = interrupt(how, tmp_path, points, *arguments)
    assert statuses == [130 if how == "ctrl-c" else 1] * len(points)
    assert [str(tmp_path) in line for line in errors.splitlines()] == [True] * (len(points) if how == "full" else 0)
    for point in points:
        assert not list((tmp_path / str(point)).rglob("*.tmp"))
        tokenmill.pack(toy, corpus, tmp_path / str(point), format=layout, skip_bad=True, shard_size=6000)
        assert content_of(tmp_path / str(point)) == content_of(tmp_path / "whole")


def test_a_finished_folder_is_left_alone_and_a_lost_shard_made_again(toy, corpus, tmp_path):
    out, options = corpus / "tokens", {"format": "datatrove", "skip_bad": True, "shard_size": 6000}
    tokenmill.pack(toy, corpus, out, **options)
    expected, before, moved = content_of(out), identities(out), write_tokenizer(tmp_path / "moved")
    tokenmill.pack(moved, corpus, out, **options)
    assert identities(out) == before
    (out / "shard-000000-00001.ds").unlink()
    tokenmill.pack(moved, corpus, out, **options)
    assert content_of(out) == expected


@pytest.mark.parametrize("is_finished", [True, False])
def test_other_output_is_never_mixed_in(is_finished, toy, tmp_path, set_threads):
    set_threads(1)
    path, out = write(tmp_path / "a.jsonl", as_jsonl(TEXTS) + (b"" if is_finished else b"bad")), tmp_path / "out"
    same = {"tokenizer": toy, "files": path, "out": out, "shard_size": 6000}
    if is_finished:
        tokenmill.pack(**same)
    else:
        with pytest.raises(ValueError, match=r"a\.jsonl:91"):
            tokenmill.pack(**same)
    before = content_of(out)
    for change, message in [
        ({"tokenizer": write_tokenizer(tmp_path / "other", 300)}, "another tokenizer"),
        ({"format": "megatron"}, "--format was 'flat'"),
        ({"shard_size": 7000}, "--shard-size was 6000"),
        ({"end_token": "<s>"}, "--end-token"),
        ({"begin_token": ""}, "--begin-token"),
        ({"allow_special": True}, "--allow-special"),
        ({"field": "id"}, "--field"),
        ({"files": [path, write(tmp_path / "c.jsonl", "")]}, "is new"),
        ({"files": write(tmp_path / "b.jsonl", path.read_bytes())}, "no longer among them"),
    ]:
        with pytest.raises(ValueError, match=message):
            tokenmill.pack(**same | change)
    write(path, path.read_bytes().replace(b"owl", b"cat"))
    os.utime(path, (1, 1))
    with pytest.raises(ValueError, match="has been modified"):
        tokenmill.pack(**same)
    assert content_of(out) == before


def test_a_folder_with_other_files_is_refused_untouched(toy, corpus, tmp_path):
    for name, message in [("train.bin", "already holds other files"), ("manifest.json", "not written by tokenmill")]:
        folder = write(tmp_path / name[0] / name, "{}").parent
        with pytest.raises(ValueError, match=message):
            tokenmill.pack(toy, corpus, folder)
        assert os.listdir(folder) == [name]
    with pytest.raises(ValueError, match="a folder of its own"):
        tokenmill.pack(toy, corpus, corpus)
    with pytest.raises(NotADirectoryError):
        tokenmill.pack(toy, corpus, folder / name)


def test_a_run_that_wrote_no_shard_binds_no_later_one(toy, tmp_path):
    path = write(tmp_path / "a.jsonl", as_jsonl(TEXTS))
    for skip_bad in (False, True):
        with pytest.raises(ValueError, match="one of these: 'id', 'text'"):
            tokenmill.pack(toy, path, tmp_path / "out", field="body", skip_bad=skip_bad)
    assert texts_of(tokenmill.pack(toy, path, tmp_path / "out")) == TEXTS


def test_two_runs_cannot_write_one_folder(toy, toy_folder, corpus, tmp_path):
    second = []

    def start_another(done, total):
        if not second:
            second.append(command("pack", toy_folder, corpus, "--skip-bad", "--out", tmp_path / "out"))

    assert texts_of(tokenmill.pack(toy, corpus, tmp_path / "out", skip_bad=True, progress=start_another)) == TEXTS
    assert (second[0].returncode, second[0].stderr) == (1, f"tokenmill: another run is writing to {tmp_path / 'out'}\n")


@pytest.mark.parametrize("shard_size", [1000, 1777, 10**6])
def test_bad_records_keep_their_line_numbers_in_a_divided_file(shard_size, toy, tmp_path, set_batch_bytes, set_threads):
    set_batch_bytes(400)
    set_threads(2)
    rows, bad = as_jsonl([*TEXTS, "long" * 2000, "end"]).splitlines(keepends=True), [30, 31, 64, 95, 97]
    rows.insert(10, b"\r\n")
    for line in bad:
        rows.insert(line - 1, b"bad\n")
    paths, out = [write(tmp_path / name, b"".join(rows)) for name in ("a.jsonl", "b.jsonl")], tmp_path / "out"
    with pytest.raises(ValueError, match=r"a\.jsonl:30: not one JSON object"):
        tokenmill.pack(toy, paths, out, shard_size=shard_size)
    packed = tokenmill.pack(toy, paths, out, shard_size=shard_size, skip_bad=True)
    listed = [json.loads(line) for line in (out / "skipped.jsonl").read_text().splitlines()]
    assert [(row["file"], row["line"]) for row in listed] == [(str(path), line) for path in paths for line in bad]
    assert (len(packed), packed.manifest["skipped"]) == (184, 10)
    with pytest.raises(ValueError, match="was packed with --skip-bad"):
        tokenmill.pack(toy, paths, out, shard_size=shard_size)


@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize("name", ["shard-000000-00000.bin", "shard-000000-00001.bin.index"])
def test_a_shard_that_was_damaged_in_place_is_made_again(name, is_finished, toy, tmp_path, set_threads):
    set_threads(1)
    path, out = write(tmp_path / "a.jsonl", as_jsonl(TEXTS) + b"bad\n"), tmp_path / "out"
    tokenmill.pack(toy, path, tmp_path / "whole", skip_bad=True, shard_size=6000)
    with nullcontext() if is_finished else pytest.raises(ValueError, match=r"a\.jsonl:91"):
        tokenmill.pack(toy, path, out, skip_bad=is_finished, shard_size=6000)
    write(out / name, bytes((out / name).stat().st_size))
    tokenmill.pack(toy, path, out, skip_bad=True, shard_size=6000)
    assert content_of(out) == content_of(tmp_path / "whole")
