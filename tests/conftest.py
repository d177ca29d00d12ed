"""Settings for the whole test run, and the tokenizers that several folders use."""

import json
import os

import pytest
from differential import FULL
from hypothesis import HealthCheck, settings
from support import HUB, TARGETS, ZOO, new_reference, source

from tokenmill import AutoTokenizer

# The reference panics on some random inputs, and a backtrace for each is slow.
os.environ["RUST_BACKTRACE"] = "0"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

settings.register_profile(
    "tokenmill", derandomize=not FULL, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("tokenmill")


@pytest.fixture(scope="session", autouse=True)
def compiled_cache(tmp_path_factory):
    """Every run starts with an empty compiled cache, and leaves the user's alone."""
    folder = tmp_path_factory.mktemp("compiled-cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENMILL_CACHE_DIR", str(folder))
        yield folder


@pytest.fixture(scope="session", params=TARGETS + HUB + ZOO)
def both(request):
    """Our tokenizer and the reference. Tests share them, so they change only a copy, or undo the change."""
    ours, theirs = (
        AutoTokenizer.from_pretrained(source(request.param), follow="transformers"),
        new_reference(request.param),
    )
    if theirs.pad_token is None:
        ours.pad_token = theirs.pad_token = theirs.eos_token
    return ours, theirs


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "a", "b", "c", "##a", "##b", ".", ",", "[", "]"]
    (folder / "vocab.txt").write_text("\n".join([*words, "[MASK]"]))
    config = {"tokenizer_class": "BertTokenizer", "model_max_length": 16, "a_key_from_the_future": [1, "two"]}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def toy(toy_folder):
    return AutoTokenizer.from_pretrained(toy_folder)


@pytest.fixture
def toy_reference(toy_folder):
    return pytest.importorskip("transformers").AutoTokenizer.from_pretrained(toy_folder)
