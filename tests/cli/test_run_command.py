"""`tokenmill run` patches a command and its children, and is otherwise not there."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
import tokenizers
import tomllib

import tokenmill

RUN = [sys.executable, "-m", "tokenmill", "run"]
IS_PATCHED = """
import sys, tokenizers, tokenmill
print(tokenmill.is_accelerated(tokenizers.Tokenizer.from_file(sys.argv[1])), flush=True)
"""
TINY = str(Path(__file__).parents[2] / "examples" / "tiny" / "tokenizer.json")

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and a shell")


def run(*arguments, **environment):
    return subprocess.run([*RUN, *arguments], env=os.environ | environment, capture_output=True, text=True)


def test_the_command_and_its_children_are_patched():
    parent = f"{IS_PATCHED}import subprocess; subprocess.run([sys.executable, '-c', {IS_PATCHED!r}, sys.argv[1]])"
    done = run("sh", "-c", '"$@"', "sh", sys.executable, "-c", parent, TINY)
    assert (done.stdout, done.stderr) == ("True\nTrue\n", "")
    assert run("--only", "tiktoken", sys.executable, "-c", IS_PATCHED, TINY).stdout == "False\n"
    assert subprocess.check_output([sys.executable, "-c", IS_PATCHED, TINY], text=True) == "False\n"


def test_arguments_status_and_environment_pass_through():
    program = "import os, sys; print(sys.argv[1:], 'HF_HUB_DISABLE_PROGRESS_BARS' in os.environ); sys.exit(42)"
    arguments = [sys.executable, "-c", program, "--help", "--follow", "--", "$HOME"]
    done, plain = run(*arguments), subprocess.run(arguments, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (42, plain.stdout)


def test_signals_reach_the_command():
    with subprocess.Popen([*RUN, "sh", "-c", "echo ready; exec sleep 60"], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert run("sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


def test_the_users_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine'); VALUE = 7")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    done = run(
        sys.executable, "-c", f"import sitecustomize; print(sitecustomize.VALUE){IS_PATCHED}", TINY, PYTHONPATH=path
    )
    assert done.stdout.split()[-3:] == ["mine", "7", "True"]


def test_a_command_that_cannot_run(tmp_path):
    missing, folder = run("no-such-command"), run(str(tmp_path))
    assert (missing.returncode, folder.returncode) == (127, 126)
    assert missing.stderr == "tokenmill: cannot run no-such-command: No such file or directory\n"
    assert "not 'torch'" in run("--only", "torch", "true").stderr


@pytest.mark.parametrize("group", ["vllm.general_plugins", "sglang.srt.plugins"])
def test_the_servers_plugin_patches_only_when_asked(group, monkeypatch):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    plugin = resolve_name(project["entry-points"][group]["tokenmill"])
    try:
        for value in ("", "0", "1"):
            monkeypatch.setenv("TOKENMILL_PATCH", value)
            plugin()
            assert tokenmill.is_accelerated(tokenizers.Tokenizer.from_file(TINY)) == (value == "1")
    finally:
        tokenmill.unpatch()
