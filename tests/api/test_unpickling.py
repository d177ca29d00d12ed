"""Unpickling uses the compiled cache, and needs none."""

import pickle

import pytest

from tokenmill import AutoTokenizer
from tokenmill.engine import Engine
from tokenmill.state import state_of


@pytest.fixture
def compiled(monkeypatch, tmp_path):
    """The specs that were compiled, starting from an empty cache."""
    specs, from_spec = [], Engine.from_spec
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(Engine, "from_spec", lambda spec, **options: specs.append(spec) or from_spec(spec, **options))
    return specs


def test_a_worker_compiles_nothing(toy, compiled):
    toy.add_tokens(["new"])
    stored = pickle.dumps(toy)
    twin = pickle.loads(stored)
    assert (twin.encode("a new"), twin.decode([4, 14]), compiled) == ([1, 4, 14, 2], "a new", [])
    assert pickle.dumps(twin) == stored


def test_another_machine_compiles_once(toy, compiled, monkeypatch, tmp_path):
    stored = pickle.dumps(toy)
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "elsewhere"))
    assert [pickle.loads(stored).encode("a b") for _ in range(2)] == [[1, 4, 5, 2]] * 2
    assert len(compiled) == 1


def test_the_readings_of_one_pipeline_are_kept_apart(toy_folder, compiled):
    stored = [pickle.dumps(AutoTokenizer.from_pretrained(toy_folder, follow=each)) for each in ("auto", "files")]
    assert [state_of(pickle.loads(each)).engine.spec.corrected for each in stored] == [True, False]
