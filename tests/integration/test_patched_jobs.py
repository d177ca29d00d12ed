"""The scripts in jobs/ know nothing of tokenmill. Under `tokenmill run` they print the same, and it does the work."""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from job_inputs import NO_TELEMETRY, write_clip_processor, write_tiktoken_cache
from support import is_on_hand

HERE = Path(__file__).parent
SCRIPTS = sorted((HERE / "jobs").glob("*.py"))
LIBRARIES = ["fastembed", "langchain_text_splitters", "PIL", "sentence_transformers", "tiktoken", "trl"]
TEXTS = [
    "Zażółć visited Wrocław's unbelievably old town with Ada Lovelace.",
    "Owls hunt.  [SEP] <|im_end|>\tAt NIGHT 🦉",
    "The 3 kites, red and naïve, flew over 東京 on Tuesday, and 12,345 people of the United Nations watched. " * 2,
    "No",
]
# As it loads an encoding, the patch asks tiktoken about a toy one, to learn its version of Unicode and its ties.
PROBE_CALLS = {"langchain_splitter": 3}


def require_libraries_and_hub():
    missing = [name for name in LIBRARIES if importlib.util.find_spec(name) is None]
    if not is_on_hand("dslim/distilbert-NER"):
        missing.append("the Hub's models")
    if missing:
        (pytest.fail if os.environ.get("TOKENMILL_REQUIRE_JOBS") else pytest.skip)(f"missing: {', '.join(missing)}")


# One test, since each side spends a third of its time on imports, and pytest-xdist would repeat a fixture.
def test_jobs(tmp_path, subtests):
    require_libraries_and_hub()
    from transformers import CLIPTokenizer

    (tmp_path / "texts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    write_clip_processor(tmp_path, CLIPTokenizer().train_new_from_iterator(TEXTS, 400, show_progress=False))
    environment = os.environ | NO_TELEMETRY | write_tiktoken_cache(tmp_path) | {"OMP_NUM_THREADS": "1"}

    def reports(*prefix):
        command = [*prefix, sys.executable, HERE / "counting.py", "report.json", *SCRIPTS]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return json.loads((tmp_path / "report.json").read_text())

    plain, patched = reports(), reports(sys.executable, "-m", "tokenmill", "run")
    for script in SCRIPTS:
        with subtests.test(script.stem):
            theirs, ours = plain[script.stem], patched[script.stem]
            assert "tokenmill" not in script.read_text()
            assert not theirs["error"], theirs["error"]
            assert not ours["error"], ours["error"]
            assert ours["output"] == theirs["output"] != ""
            assert ours["calls"] <= PROBE_CALLS.get(script.stem, 0) < theirs["calls"]
