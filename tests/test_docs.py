"""Every example in the README and the docs runs, and prints what the page shows. `-k chat` picks one page."""

import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import page_examples
import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = re.compile(r"\b(?:import|from) (accelerate|datasets|ray|sentence_transformers|torch)\b")

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the examples are written for a POSIX shell")


@pytest.fixture
def run(tmp_path):
    """Runs a page in a new folder that holds a copy of examples/."""
    folder, commands = tmp_path / "work", tmp_path / "bin"
    folder.mkdir()
    commands.mkdir()
    if (ROOT / "examples").exists():
        shutil.copytree(ROOT / "examples", folder / "examples")
    # Found only where the package is not installed, and is on PYTHONPATH instead.
    (commands / "tokenmill").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m tokenmill "$@"\n')
    (commands / "tokenmill").chmod(0o755)
    libraries = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    environment = os.environ | {
        "PATH": os.pathsep.join([os.path.dirname(sys.executable), str(commands), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, libraries)),
        "PYTHONUTF8": "1",
        "COLUMNS": "100",
        "HF_HUB_VERBOSITY": "error",
    }

    def run_page(page):
        command = [sys.executable, page_examples.__file__, page]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
        return done.stdout + done.stderr if done.returncode else None

    return run_page


@pytest.mark.parametrize("page", [page for page in PAGES if any(page_examples.examples(page))], ids=lambda p: p.name)
def test_page(run, page):
    for _, _, text in page_examples.examples(page):
        for module in EXTRAS.findall(text):
            if importlib.util.find_spec(module) is None:
                pytest.skip(f"{page.name} uses {module}, which is not installed")
    if complaint := run(page):
        pytest.fail(complaint, pytrace=False)


@pytest.mark.parametrize(
    ("language", "example", "is_right"),
    [
        ("python", "assert given == 2", True),
        ("python", "assert given == 3", False),
        ("python", ">>> [given, 5, 6]\n[2, ...]", True),
        ("python", ">>> given\n3", False),
        ("console", "$ echo a \\\n  b c\na ...\n$ echo unshown", True),
        ("console", "$ echo a\nb", False),
        ("console", "$ echo refused >&2; false\nrefused", True),
        ("console", "$ false | cat\n...", False),
        ("console", "true", False),
    ],
)
def test_a_wrong_example_is_noticed(run, tmp_path, language, example, is_right):
    page = tmp_path / "page.md"
    page.write_text(f"```python\ngiven = 2\n```\n\n```sh\nfalse\n```\n\n```{language}\n{example}\n```\n")
    assert (run(page) is None) == is_right
