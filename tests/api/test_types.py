"""What a type checker and an editor see of the Tokenizer."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typed_program

import tokenmill
from tokenmill.engine import EncodeOptions


def test_a_users_program_passes_a_type_check(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "tokenmill").symlink_to(Path(tokenmill.__file__).parent)
    # Reading these libraries' own types would take minutes.
    skipped = "torch,torch.*,transformers.*,tokenizers.*,huggingface_hub.*"
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = True\nfollow_imports = silent\n[mypy-{skipped}]\nfollow_imports = skip\n"
    )
    command = [sys.executable, "-m", "mypy", "--cache-dir", os.devnull, typed_program.__file__]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_declared_types_are_the_true_ones(toy):
    results = typed_program.results(toy)
    assert [type(value[0] if type(value) is list else value) for value, _ in results] == [kind for _, kind in results]


def test_a_call_names_every_option_with_its_default(toy):
    parameters = inspect.signature(toy).parameters
    options = EncodeOptions()._asdict()
    assert options.keys() - parameters.keys() == {
        "truncation_side",
        "pad_type_id",
        "match_added_tokens",
        "single_threaded",
    }
    assert all(parameters[name].default == default for name, default in options.items() if name in parameters)
