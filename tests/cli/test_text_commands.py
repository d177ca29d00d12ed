"""`tokenmill encode` and `tokenmill decode`, run as a user runs them."""

import json
import os
import signal
import subprocess
import sys

import pytest
from differential import added_token, oracle_for, tokenizer_json
from support import reference, source
from tokenizers.pre_tokenizers import ByteLevel

import tokenmill

COMMAND = [sys.executable, "-m", "tokenmill"]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
BYTES = tokenizer_json(
    model={"type": "BPE", "vocab": {part: i for i, part in enumerate(sorted(ByteLevel.alphabet()))}, "merges": []},
    added_tokens=[added_token(256, "<s>", special=True), added_token(257, "</s>", special=True)],
    pre_tokenizer=BYTE_LEVEL,
    post_processor={"type": "BertProcessing", "cls": ["<s>", 256], "sep": ["</s>", 257]},
    decoder=BYTE_LEVEL,
)
AWKWARD = "zażółć 中😀\r\n\x1b]0;title\x07\x9b2J\u202e\x00\tend\n\n"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX terminals and signals")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("bytes")
    (path / "tokenizer.json").write_text(json.dumps(BYTES))
    return str(path)


def run(*arguments, stdin=b"", **options):
    return subprocess.run([*COMMAND, *arguments], input=stdin, capture_output=True, **options)


def output(*arguments, **options):
    done = run(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def error(*arguments, **options):
    done = run(*arguments, **options)
    assert (done.returncode, done.stdout) == (1, b"")
    [line] = done.stderr.decode().splitlines()
    return line


def test_version():
    assert output("--version").split() == [b"tokenmill", tokenmill.__version__.encode()]


def test_a_hub_name():
    name = "openai-community/gpt2"
    assert json.loads(output("encode", name, "Hello world", "--json")) == reference(name).encode("Hello world")


def test_encode_prints_one_line_of_ids(folder):
    assert output("encode", folder, "Hi") == b"256 39 72 257\n"
    assert output("encode", folder, "", stdin=b"unread") == b"256 257\n"
    assert output("encode", folder, stdin=b"\xef\xbb\xbfHi") == b"256 39 72 257\n"


def test_special_token_switches(folder):
    assert output("encode", folder, "<s>", "--no-add-special-tokens") == b"256\n"
    assert output("encode", folder, "<s>", "--split-special-tokens") == b"256 27 82 29 257\n"
    assert output("decode", folder, "256", "39", "257") == b"<s>H</s>"
    assert output("decode", folder, "256", "39", "257", "--skip-special-tokens", "--json") == b'"H"\n'


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_pipe_gives_the_bytes_back_in_any_locale(folder, form):
    env = os.environ | {"LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
    ids = output("encode", folder, *form, stdin=AWKWARD.encode(), env=env)
    assert output("decode", folder, "--skip-special-tokens", stdin=ids, env=env) == AWKWARD.encode()


@pytest.mark.parametrize("ids", [b"\xef\xbb\xbf39\r\n72\r\n", b"39,72,", b" [\n39,\n72\n]\n"])
def test_ids_as_people_save_them(folder, ids):
    assert output("decode", folder, stdin=ids) == b"Hi"


def test_following_the_files_keeps_indentation():
    code, t5 = b"def f():\n    return  1", source("targets/t5")
    for follow, unchanged in [("files", True), ("transformers", False)]:
        ids = output("encode", t5, "--follow", follow, stdin=code)
        assert (output("decode", t5, "--follow", follow, "--skip-special-tokens", stdin=ids) == code) == unchanged


@pytest.mark.parametrize("item", ["-1", "٣", "4294967296", "024", "9" * 5000], ids=lambda item: item[:10])
def test_what_is_no_id_is_named(folder, item):
    assert f"item 2, {item[:40]!r}, is not an id" in error("decode", folder, stdin=f"1 {item}".encode())


def test_text_in_another_encoding_is_refused(folder):
    assert "standard input is not UTF-8" in error("encode", folder, stdin="text".encode("utf-16"))


@posix_only
def test_a_broken_tokenizer_is_one_harmless_line(tmp_path):
    broken = tmp_path / "odd\x1b[2J\nname"
    broken.mkdir()
    (broken / "tokenizer.json").write_text('{"model": ')
    line = error("encode", broken, "text")
    assert "tokenizer.json" in line
    assert "\x1b" not in line


@posix_only
def test_a_terminal_gets_no_control_sequence(folder):
    ids = oracle_for(BYTES).encode(AWKWARD, add_special_tokens=False).ids
    screen, terminal = os.openpty()
    subprocess.run([*COMMAND, "decode", folder, *map(str, ids)], stdout=terminal, check=True)
    shown = os.read(screen, 4096).decode().replace("\r\n", "\n")
    os.close(screen)
    os.close(terminal)
    assert shown == "zażółć 中😀\\r\n\\x1b]0;title\\x07\\x9b2J\\u202e\\x00\tend\n\n"


def start(*arguments):
    def restore_interrupt():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored

    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([*COMMAND, *arguments], **pipes, preexec_fn=restore_interrupt)


@posix_only
@pytest.mark.parametrize("length", [1, 200_000])
def test_a_closed_pipe_ends_quietly(folder, length, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with start("encode", folder) as process:
        process.stdout.close()
        process.stdin.write(b"a" * length)
        process.stdin.close()
        assert process.stderr.read() == b""


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_one_line(folder, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "encode", folder, "a"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "tokenmill: [Errno 28] No space left on device\n")


@posix_only
def test_ctrl_c_ends_quietly(folder):
    with start("encode", folder) as process:
        # More than a pipe holds, so the command is reading by the time this returns.
        process.stdin.write(b"a" * 2_000_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.communicate() == (b"", b"")
        assert process.returncode == 130
