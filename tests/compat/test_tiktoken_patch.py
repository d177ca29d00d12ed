"""Under `patch`, tiktoken's loaders give tokenmill's encodings, and nothing else changes."""

import copy
import pickle
import subprocess
import sys

import pytest
import tiktoken
from tiktoken import encoding_for_model, get_encoding, registry
from tiktoken_support import BYTES, WORDS, outcome

import tokenmill
from tokenmill import is_accelerated
from tokenmill.compat.patching import notices

SPECIAL = {f"<{number}>": 300 + number // 3 for number in range(30)}  # three names for each id
TOY = {"name": "toy", "pat_str": WORDS, "mergeable_ranks": BYTES | {b"ab": 256}, "special_tokens": SPECIAL}


@pytest.fixture(autouse=True)
def constructors(monkeypatch):
    monkeypatch.setattr(registry, "ENCODINGS", {})
    monkeypatch.setattr(registry, "ENCODING_CONSTRUCTORS", {"toy": TOY.copy})
    monkeypatch.setattr(notices, "_said", set())
    monkeypatch.setitem(tiktoken.model.MODEL_TO_ENCODING, "toy-model", "toy")
    return registry.ENCODING_CONSTRUCTORS


@pytest.mark.parametrize("is_loaded_before", [False, True])
def test_patch_and_unpatch(is_loaded_before):
    theirs = get_encoding("toy") if is_loaded_before else tiktoken.Encoding(**TOY)
    with tokenmill.patch("tiktoken"):
        ours = get_encoding("toy")
        assert ours is encoding_for_model("toy-model") is registry.ENCODINGS["toy"]
    assert is_accelerated(ours) and isinstance(ours, tiktoken.Encoding)
    assert not is_accelerated(get_encoding("toy")) and (get_encoding("toy") is theirs) == is_loaded_before
    assert ours.encode("ab<4>", allowed_special="all") == [256, 301]
    assert ours.decode(range(300, 310)) == theirs.decode(range(300, 310))
    for name in ("_pat_str", "_mergeable_ranks", "_special_tokens"):
        assert getattr(ours, name) is getattr(theirs, name)
    with pytest.raises(ValueError) as our_error:
        ours.encode("<4>")
    with pytest.raises(ValueError) as their_error:
        theirs.encode("<4>")
    assert str(our_error.value) == str(their_error.value)


def test_pickles_cross_the_patch_both_ways():
    unpatched = pickle.dumps(get_encoding("toy"))
    with tokenmill.patch("tiktoken"):
        ours = get_encoding("toy")
        patched = pickle.dumps(ours)
        for other in (pickle.loads(patched), pickle.loads(unpatched), copy.deepcopy(copy.copy(ours))):
            assert is_accelerated(other) and other.encode("ab") == [256]
    for data in (patched, pickle.dumps(ours)):
        assert b"tokenmill" not in data
        assert pickle.loads(data).encode("ab") == [256]


@pytest.mark.parametrize("change", [{"pat_str": r"(a)\1|."}, {"special_tokens": {"<a>": 300, "<a>b": 301}}])
def test_what_cannot_be_run_is_left_to_tiktoken(constructors, change):
    constructors["toy"] = (TOY | change).copy
    with tokenmill.patch("tiktoken"), pytest.warns(UserWarning, match="leaves the encoding 'toy' to tiktoken"):
        assert type(get_encoding("toy")) is tiktoken.Encoding


def test_errors_and_a_programs_own_entries_stay(constructors):
    constructors["broken"] = (TOY | {"explicit_n_vocab": 3}).copy
    earlier, later = tiktoken.Encoding(**TOY), tiktoken.Encoding(**TOY)
    registry.ENCODINGS["earlier"] = earlier
    with tokenmill.patch("tiktoken"):
        assert [outcome(get_encoding, name) for name in ("broken", "unknown")] == [AssertionError, ValueError]
        registry.ENCODINGS["later"] = later
        assert get_encoding("earlier") is earlier
    assert get_encoding("later") is later


def test_patching_before_the_import():
    program = f"""
import tokenmill
tokenmill.patch()
import tiktoken
tiktoken.registry.ENCODING_CONSTRUCTORS = {{"toy": {TOY}.copy}}
assert tokenmill.is_accelerated(tiktoken.get_encoding("toy"))
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)
