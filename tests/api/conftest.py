import json

import pytest
import transformers
from support import HUB, TARGETS, ZOO, new_reference, source

from tokenmill import AutoTokenizer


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
    return transformers.AutoTokenizer.from_pretrained(toy_folder)
