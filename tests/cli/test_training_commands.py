"""`tokenmill train`, `extend`, `prune` and `convert` as a user runs them, and how they treat the output folder."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import pytest
from training_support import EXAMPLES, files_in, language, small, write_corpus

import tokenmill

COMMAND = [sys.executable, "-m", "tokenmill"]
CORPUS, TINY = EXAMPLES / "corpus.jsonl", EXAMPLES / "tiny"
FUNCTIONS = {
    "train": lambda **options: tokenmill.train(CORPUS, vocab_size=300, **options),
    "extend": lambda **options: tokenmill.extend(TINY, CORPUS, add=10, **options),
    "prune": lambda **options: tokenmill.prune(TINY, CORPUS, vocab_size=300, **options),
    "convert": lambda **options: tokenmill.convert(small("bpe"), **options),
}


def run(*arguments):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_one_command_after_another_in_one_folder(tmp_path):
    out = ("--out", tmp_path / "a" / "b")
    trained = run("train", CORPUS, "--like", TINY, "--vocab-size", 400, "--special-token", "<x>", *out)
    assert (trained.returncode, trained.stdout, trained.stderr) == (0, "", f"tokenmill: wrote 400 tokens to {out[1]}\n")
    refused = run("extend", out[1], CORPUS, "--add", 50, *out)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "--force" in refused.stderr
    assert "450 tokens" in run("extend", out[1], CORPUS, "--add", 50, *out, "--force").stderr
    assert "300 tokens" in run("prune", out[1], CORPUS, "--vocab-size", 300, *out, "--force").stderr
    assert run("convert", out[1], "--to", "tiktoken", *out, "--force").returncode == 0
    assert sorted(files_in(out[1])) == ["ranks.tiktoken", "tiktoken.json"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_only_force_replaces_a_tokenizer_and_only_its_files(tmp_path, name):
    before = {"vocab.txt": b"old", "config.json": b"{}", "model.safetensors": b"weights"}
    for file, data in before.items():
        (tmp_path / file).write_bytes(data)
    with pytest.raises(FileExistsError, match=r"vocab\.txt"):
        FUNCTIONS[name](out=tmp_path)
    assert files_in(tmp_path) == before
    FUNCTIONS[name](out=tmp_path, force=True)
    assert files_in(tmp_path).items() & before.items() == before.items() - {("vocab.txt", b"old")}
    assert len(tokenmill.AutoTokenizer.from_pretrained(tmp_path)) >= 300


@pytest.mark.parametrize("exists", [False, True])
def test_a_failure_at_any_move_leaves_the_folder_as_it_was(tmp_path, monkeypatch, exists):
    out, replace = tmp_path / "out", os.replace
    before = files_in(shutil.copytree(TINY, out)) if exists else None
    for moves_left in range(100):

        def failing(source, target):
            nonlocal moves_left
            if (moves_left := moves_left - 1) == -1:
                raise OSError("no space left")
            replace(source, target)

        monkeypatch.setattr(os, "replace", failing)
        try:
            FUNCTIONS["convert"](out=out, force=True)
            break
        except OSError:
            assert [files_in(path) for path in tmp_path.iterdir()] == ([before] if exists else [])
    assert len(tokenmill.AutoTokenizer.from_pretrained(out)) == 900


def test_out_must_be_a_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    for out in (tmp_path / "file", tmp_path / "file" / "below"):
        with pytest.raises(NotADirectoryError, match="needs a folder"):
            FUNCTIONS["train"](out=out)


def test_bad_records_and_empty_input(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CORPUS.read_bytes() + b"{broken\n")
    with pytest.raises(ValueError, match="--skip-bad"):
        tokenmill.train(tmp_path / "a.jsonl", vocab_size=300)
    with pytest.warns(UserWarning, match="bad records skipped: 1"):
        skipping = tokenmill.train(tmp_path / "a.jsonl", vocab_size=300, skip_bad=True)
    assert skipping.get_vocab() == FUNCTIONS["train"]().get_vocab()
    with pytest.raises(ValueError, match="no text"):
        tokenmill.train(write_corpus(tmp_path / "a.jsonl", ["", "<|endoftext|>"]))


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")
def test_a_terminal_shows_progress_and_ctrl_c_stops_it(tmp_path):
    import pty

    corpus = write_corpus(tmp_path / "a.jsonl", [text.replace(" ", "") for text in language(documents=9000)])
    terminal, inside = pty.openpty()
    arguments = ["train", corpus, "--model", "unigram", "--out", tmp_path / "out"]
    child = subprocess.Popen(
        [*COMMAND, *arguments],
        stderr=inside,
        env=os.environ | {"TERM": "xterm", "TOKENMILL_NUM_THREADS": "1"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job inherits it ignored
    )
    os.close(inside)
    with open(terminal, "rb", buffering=0) as screen:
        shown = b""
        while b"Estimating" not in shown:
            shown += screen.read(4096)
        child.send_signal(signal.SIGINT)
        # A terminal that nobody reads fills up, and blocks the child. Linux ends one with an error.
        with contextlib.suppress(OSError):
            while screen.read(4096):
                pass
        assert child.wait(600) == 130
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]
