"""Pickles and folders that format version 1 stored open, and give the results that they gave then."""

import json
import pickle

import pytest
from write_version1 import STORED, TEXT, results

from tokenmill import AddedToken, AutoTokenizer, UnsupportedError

EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", [name for name in EXPECTED if name.endswith(".pickle")])
def test_a_pickle(name):
    tokenizer, flat, token = pickle.loads((STORED / name).read_bytes())
    assert results(tokenizer) == results(pickle.loads(pickle.dumps(tokenizer))) == EXPECTED[name]
    assert (tokenizer.name_or_path, tokenizer.own_note) == (name.removesuffix(".pickle"), "kept")
    assert flat[0].tolist() == tokenizer.encode(TEXT)
    assert token == AddedToken("<new>", lstrip=True)


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
@pytest.mark.parametrize("name", [name for name in EXPECTED if not name.endswith(".pickle")])
def test_a_saved_folder(name, follow):
    found = results(AutoTokenizer.from_pretrained(STORED / name, follow=follow), with_class_methods=False)
    assert found == EXPECTED[name]


def test_a_pickled_batch():
    tokenizer, batch = pickle.loads((STORED / "batch.pickle").read_bytes())
    ids = [[1, 4, 8, 14, 2], [3, 3, 1, 6, 2]]
    assert tokenizer(["Ab <new>", "c"], padding=True).input_ids == batch.input_ids == ids
    assert batch.word_ids(0) == [None, 0, 0, 1, None]


def test_a_new_pickle_names_the_function_that_version_1_named(toy):
    restore = toy.__reduce__()[0]
    assert (restore.__module__, restore.__name__) == ("tokenmill.api.pickling", "restore")


def test_a_pickle_from_a_later_release_is_refused(toy):
    restore, (version, *texts), _ = toy.__reduce__()
    with pytest.raises(UnsupportedError, match="newer tokenmill"):
        restore(version + 1, *texts)
