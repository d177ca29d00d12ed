"""`tokenmill show`, `check` and `diff`: their arguments, output and exit status."""

import contextlib
import json
import os
import re
import subprocess
import sys

import pytest
from small_folders import LOWER, added, config, write
from typer.testing import CliRunner

import tokenmill
from tokenmill.cli.app import app

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e\r[red]x[/]"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("folders")
    write(root / "sound")
    write(root / "warning", config(pad_token="</s>"))
    write(root / "error", config(pad_token="<PAD>"))
    write(root / "lower", config(tokenizer_class="GPT2Tokenizer"), LOWER)
    write(root / "hostile\x1b[2J", added(HOSTILE, special=True), config(**{HOSTILE: HOSTILE, "mask_token": "\x1bc"}))
    for name in "ab":
        (root / f"{name}.txt").write_text("A cat\nsat\n")
    return root


@pytest.fixture
def run(folders, monkeypatch):
    monkeypatch.chdir(folders)
    return lambda line, **options: CliRunner().invoke(app, line.split(), catch_exceptions=False, **options)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("check sound --strict", 0),
        ("check warning", 0),
        ("check warning --strict", 1),
        ("check warning --strict --ignore pad-is-eos", 0),
        ("check error --json", 1),
        ("check . --subfolder error", 1),
        ("check ./absent", 2),
        ("check a.txt", 2),
        ("check sound --ignore no-such-rule", 2),
        ("diff sound sound", 0),
        ("diff lower lower --follow files", 0),
        ("diff lower lower --follow-b files", 1),
        ("diff . . --subfolder sound --subfolder-b warning", 1),
        ("diff sound ./absent", 2),
        ("diff sound sound --corpus absent.txt", 2),
        ("diff sound sound a.txt", 2),
        ("diff sound sound --split line", 2),
        ("show sound a --stdin", 2),
        ("show sound --stages", 2),
    ],
)
def test_exit_status(run, line, status):
    assert run(line).exit_code == status


def test_json_is_what_the_functions_return(run):
    assert json.loads(run("check error --json").stdout) == tokenmill.check("error").to_dict()
    shown = json.loads(run("show sound --stdin --with lower --json", input="é cat\n").stdout)
    assert shown == tokenmill.show(["sound", "lower"], "é cat\n").to_dict()
    compared = json.loads(run("diff sound lower --corpus a.txt b.txt --split line --json").stdout)
    assert compared == tokenmill.diff("sound", "lower", ["a.txt", "b.txt"], split="line").to_dict()
    assert compared["corpus"]["documents"] == 4


def test_html_goes_to_its_file(run, tmp_path):
    assert run(f"show sound 中 --html {tmp_path / 'page.html'}").stdout == ""
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == tokenmill.show("sound", "中").to_html()


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX terminal")
@pytest.mark.parametrize(
    "arguments", [["show", HOSTILE, "--stages"], ["show"], ["check"], ["diff", "sound"]], ids=ascii
)
def test_a_terminal_gets_colours_and_no_other_control_sequence(folders, arguments):
    import pty

    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "tokenmill", arguments[0], "hostile\x1b[2J", *arguments[1:]]
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm-256color"}
    with (
        subprocess.Popen(command, cwd=folders, env=environment, stdout=theirs, stderr=theirs),
        open(ours, "rb", 0) as screen,
    ):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # how Linux says that the other end is closed
            while block := screen.read(4096):
                output += block
    plain, colours = re.subn(r"\x1b\[[\d;]*m", "", output.decode())
    assert colours
    assert plain.replace("\r\n", "").isprintable()
    assert r"\x1b]0;title\x07\u009b2J\u202e\r[red]x[/]" in plain
