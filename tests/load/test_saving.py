"""A saved folder gives the same ids in tokenmill and in transformers 4 and 5."""

import json
import os
from dataclasses import replace

import pytest
from load_support import in_tokenizers, in_version_4, read, reference_of
from support import SHARED, TARGETS, source
from toy_folders import DECLARED, TEXTS, other_options, write_class_folder

from tokenmill.added import AddedEntry, add_entries
from tokenmill.load.post_processors import bos_eos_processors
from tokenmill.load.recipes import RECIPES
from tokenmill.load.writer import write_folder
from tokenmill.spec.models import ids_by_token

INPUTS = [[text] for text in TEXTS] + [["a <one> plain<new> b</s>c <mask> [MASK]"], TEXTS[:2]]
IN_VERSION_4 = """
def results(folder):
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder)
        # In a batch and unpadded, or Code Llama would fill a gap and SeamlessM4T would pad.
        return [tokenizer(*([text] for text in texts), padding=False)["input_ids"][0] for texts in inputs]
    except Exception as error:
        return repr(error)

folders, inputs = given
answer = {folder: results(folder) for folder in folders}
"""


def ids_of(spec):
    tokenizer = in_tokenizers(spec)
    return [tokenizer.encode(*texts).ids for texts in INPUTS]


def changed(spec, settings):
    """With one more token, and the template that `add_eos_token = True` gives."""
    vocab = ids_by_token(spec.model)
    added, _ = add_entries(spec.added_tokens, [AddedEntry(0, "<new>")], len(spec.model.vocab), vocab.get)
    settings = {**settings, "config": settings["config"] | {"add_eos_token": True}}
    template = bos_eos_processors(settings, (vocab | {entry.content: entry.id for entry in added}).get, ())
    return replace(spec, added_tokens=added, post_processors=template), settings


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Each saved folder with the ids that the tokenizer had."""
    root, tokenizers = tmp_path_factory.mktemp("saved"), {}
    for name, recipe in RECIPES.items():
        if recipe.runs_in_python:  # These are saved as their own files, and have tests of their own.
            continue
        first = write_class_folder(root / name, recipe)
        tokenizers[f"{name}-plain"] = read(first)
        tokenizers[f"{name}-options"] = read(first, **other_options(recipe) | DECLARED)
        tokenizers[f"{name}-changed"] = changed(*read(first))
        tokenizers[f"{name}-files"] = read(first, "files")
    for name in TARGETS[:4] if SHARED.exists() else ():
        for follow in ("transformers", "files"):
            tokenizers[f"{name.replace('/', '-')}-{follow}"] = read(source(name), follow)
    for name, (spec, settings) in tokenizers.items():
        write_folder(root / name, spec, settings)
    return {str(root / name): ids_of(spec) for name, (spec, _) in tokenizers.items()}


def differing(saved, results):
    return {os.path.basename(folder): str(ids)[:200] for folder, ids in results.items() if ids != saved[folder]}


def test_tokenmill_loads_the_same_ids(saved):
    assert not differing(saved, {folder: ids_of(read(folder)[0]) for folder in saved})


def test_the_files_reading_loads_its_own_ids(saved):
    folders = [folder for folder in saved if folder.endswith("-files")]
    assert not differing(saved, {folder: ids_of(read(folder, "files")[0]) for folder in folders})


def test_transformers_5_loads_the_same_ids(saved):
    references = {folder: reference_of(folder) for folder in saved}
    results = {folder: [tok(*texts)["input_ids"] for texts in INPUTS] for folder, tok in references.items()}
    assert not differing(saved, results)


def test_transformers_4_loads_the_same_ids(saved):
    assert not differing(saved, in_version_4(IN_VERSION_4, [list(saved), INPUTS]))


def class_in(folder):
    with open(os.path.join(folder, "tokenizer_config.json"), encoding="utf-8") as config:
        return json.load(config)["tokenizer_class"]


def test_the_class_is_kept_where_both_versions_have_it(saved):
    plain = {os.path.basename(folder).removesuffix("-plain"): folder for folder in saved if folder.endswith("-plain")}
    generic = {name.removesuffix("Tokenizer") for name, folder in plain.items() if class_in(folder) != name}
    only_in_5 = {"Ergo", "Esmc", "Lasr", "Qwen3_5", "Siglip2", "Tipsv2", "VideoPrism"}
    # RemBERT has its template only when it comes from tokenizer.json.
    assert generic == {"TokenizersBackend", "RemBert", *only_in_5}


@pytest.mark.parametrize(
    ("name", "expected"),
    [("t5", "PreTrainedTokenizerFast"), ("herbert", "HerbertTokenizer"), ("roberta", "RobertaTokenizer")],
)
def test_a_class_that_would_change_ids_is_not_written(name, expected, tmp_path):
    write_folder(tmp_path, *read(source(f"targets/{name}")))
    assert class_in(tmp_path) == expected


def test_the_files_reading_comes_back_whole(tmp_path):
    spec, settings = read(source("targets/t5"), "files", sp_model_kwargs={"enable_sampling": True}, seed=3)
    write_folder(tmp_path, spec, settings)
    reloaded, _ = read(tmp_path, "files")
    assert replace(reloaded, model=None) == replace(spec, model=None)
    assert replace(reloaded.model, vocab=None) == replace(spec.model, vocab=None)


@pytest.fixture
def bert(tmp_path):
    config = {"own_key": {"kept": [1, None]}, "stride": 3, "video_token": "<video>", "mask_token": None}
    return read(write_class_folder(tmp_path / "bert", RECIPES["BertTokenizer"], **config))


def test_settings_and_unknown_keys_survive(bert, tmp_path):
    spec, settings = bert
    settings |= {"padding_side": "left", "model_max_length": 9, "split_special_tokens": True}
    write_folder(tmp_path / "out", spec, settings)
    assert read(tmp_path / "out") == (spec, settings)
    assert settings["config"]["own_key"] == {"kept": [1, None]}


@pytest.mark.parametrize("save_jinja_files", [True, False])
def test_old_template_files_do_not_come_back(bert, tmp_path, save_jinja_files):
    spec, settings = bert
    for template in ({"default": "a", "tools": "b"}, "c", {"rag": "d"}, {"../out": "e", "default": "f"}, None):
        write_folder(tmp_path / "out", spec, settings | {"chat_template": {"default": "old", "older": "x"}})
        write_folder(tmp_path / "out", spec, settings | {"chat_template": template}, save_jinja_files=save_jinja_files)
        assert read(tmp_path / "out")[1]["chat_template"] == reference_of(tmp_path / "out").chat_template == template


def test_paths_are_returned_and_nothing_else_is_left(bert, tmp_path):
    spec, settings = bert
    paths = write_folder(tmp_path / "out", spec, settings | {"chat_template": "x"}, filename_prefix="v2")
    names = ["v2-tokenizer_config.json", "v2-chat_template.jinja", "v2-tokenizer.json"]
    assert paths == tuple(str(tmp_path / "out" / name) for name in names)
    assert sorted(os.listdir(tmp_path / "out")) == sorted(names)


def test_a_failed_save_leaves_the_old_files(bert, tmp_path):
    spec, settings = bert
    write_folder(tmp_path / "out", spec, settings)
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    with pytest.raises(TypeError, match="not JSON serializable"):
        write_folder(tmp_path / "out", replace(spec, normalizers=()), settings | {"config": {"bad": object()}})
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_gaps_between_added_ids_are_kept(tmp_path):
    folder = write_class_folder(tmp_path / "in", RECIPES["GPT2Tokenizer"], **DECLARED)
    write_folder(tmp_path / "out", *read(folder, "files"))
    assert reference_of(tmp_path / "out").encode("<early>plain") == [8000, 9000]
