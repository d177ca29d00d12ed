"""Each class's recipe builds what transformers builds, and the same class is chosen."""

import json
import re
from pathlib import Path

import pytest
import transformers
from differential import FULL
from load_support import assert_same, read, reference_of
from toy_folders import DECLARED, TEXTS, other_options, write_class_folder, write_config, write_json
from transformers import AutoTokenizer, TokenizersBackend
from transformers.models.auto.tokenization_auto import TOKENIZER_MAPPING_NAMES
from transformers.tokenization_utils_base import PreTrainedTokenizerBase

import tokenmill
from tokenmill.errors import UnsupportedError
from tokenmill.load.classes import ALIASES, REFUSED, choose_recipe
from tokenmill.load.model_types import CLASS_BY_TYPE
from tokenmill.load.recipes import RECIPES
from tokenmill.load.source import locate

# transformers reads this class's vocab.json only after it has been saved as tokenizer.json.
FIRST_WRITTEN_AS = {"Qwen3_5Tokenizer": "Qwen2Tokenizer"}
ON_TOKENIZERS = [name for name, recipe in RECIPES.items() if not recipe.runs_in_python]


@pytest.mark.parametrize("variant", ["defaults", "options", "declared", "ends"])
@pytest.mark.parametrize("name", ON_TOKENIZERS)
def test_recipe_builds_the_references_pipeline(name, variant, tmp_path):
    recipe = RECIPES[name]
    config = {
        "defaults": {},
        "options": other_options(recipe),
        "declared": DECLARED,
        "ends": {"add_bos_token": True, "add_eos_token": True, "extra_special_tokens": {"own": "<own>"}},
    }[variant]
    first = write_class_folder(tmp_path / "first", RECIPES[FIRST_WRITTEN_AS.get(name, name)], **config)
    reference = reference_of(first)
    assert_same(read(first), reference)

    saved = tmp_path / "saved"
    reference.save_pretrained(saved)
    for saved_config in (json.loads((saved / "tokenizer_config.json").read_text()), config):
        write_config(saved, **saved_config | {"tokenizer_class": name})
        assert_same(read(saved), reference_of(saved))


@pytest.mark.parametrize("name", ON_TOKENIZERS)
def test_class_gives_the_references_results(name, tmp_path):
    write_class_folder(tmp_path, RECIPES[FIRST_WRITTEN_AS.get(name, name)])
    if name in FIRST_WRITTEN_AS:
        reference_of(tmp_path).save_pretrained(tmp_path)
        write_config(tmp_path, tokenizer_class=name)
    ours, reference = tokenmill.AutoTokenizer.from_pretrained(tmp_path, follow="transformers"), reference_of(tmp_path)
    texts = [*TEXTS, f"a<x> b {' '.join(reference.all_special_tokens[:9])}c"]
    for batch in ([texts], [texts, texts[::-1]]):
        expected = reference(*batch, return_offsets_mapping=True)
        assert dict(ours(*batch, return_offsets_mapping=True)) == dict(expected)
        assert ours.batch_decode(expected["input_ids"]) == [reference.decode(ids) for ids in expected["input_ids"]]


def test_the_docs_list_every_class():
    page = (Path(__file__).parents[2] / "docs" / "classes.md").read_text(encoding="utf-8")
    sections = {section.partition("\n")[0]: section.partition("\n### ")[0] for section in page.split("\n## ")}
    supported, in_python, aliases, refused = (
        {name: row for row in sections[title].splitlines() if row.startswith("| `") for name in first_cell(row)}
        for title in ("Classes built on tokenizers", "Classes that run as Python", "Other names", "Refused")
    )
    assert set(supported) == set(ON_TOKENIZERS)
    assert set(in_python) == set(RECIPES) - set(ON_TOKENIZERS)
    assert all(f"`{recipe.vocab_file}`" in supported[name] for name, recipe in RECIPES.items() if recipe.vocab_file)
    assert all(f"`{file}`" in in_python[name] for name, recipe in RECIPES.items() for file in recipe.files)
    assert {name: re.findall(r"`(\w+)`", row)[-1] for name, row in aliases.items()} == ALIASES
    assert {name: row.split("|")[2].strip() for name, row in refused.items()} == REFUSED


def first_cell(row):
    return re.findall(r"`(\w+)`", row.split("|")[1])


def test_every_class_of_the_reference_has_a_recipe_or_a_reason(tmp_path):
    names = [name for name in dir(transformers) if name.endswith(("Tokenizer", "TokenizerFast", "Legacy", "Backend"))]
    for name in set(names) - {
        "AutoTokenizer",
        "TorchvisionBackend",
        "PilBackend",
        "PreTrainedTokenizer",
        "PythonBackend",
    }:
        try:
            recipe = choose_recipe(locate(tmp_path), {"tokenizer_class": name}, {}, bool)
        except UnsupportedError as error:
            assert name.removesuffix("Fast") in str(error)
        else:
            assert issubclass(getattr(transformers, name), TokenizersBackend) != recipe.runs_in_python, name
            assert recipe.name == getattr(transformers, name).__name__.removesuffix("Fast")


def our_choice(folder):
    config = json.loads((folder / "tokenizer_config.json").read_text())
    try:
        return choose_recipe(locate(folder), config, {}, (folder / "tokenizer.json").exists).name
    except UnsupportedError as error:
        return next(name for name in REFUSED if f" {name} " in str(error))


@pytest.fixture
def references_choice(monkeypatch):
    monkeypatch.setattr(PreTrainedTokenizerBase, "from_pretrained", classmethod(lambda cls, *_, **__: cls.__name__))
    return lambda folder: AutoTokenizer.from_pretrained(folder).removesuffix("Fast")


def test_the_model_types_are_the_references():
    assert set(CLASS_BY_TYPE) == set(TOKENIZER_MAPPING_NAMES)


DECLARED_CLASSES = [None, "BertTokenizerFast", "LlamaTokenizer", "PreTrainedTokenizerFast", "Novel"]


@pytest.mark.parametrize("declared", DECLARED_CLASSES if FULL else DECLARED_CLASSES[:3])
def test_class_choice_for_every_model_type(declared, tmp_path, references_choice):
    write_config(tmp_path, tokenizer_class=declared)
    (tmp_path / "tokenizer.json").write_text('"ByteLevel"')
    differences, compared = {}, 0
    for model_type in [*CLASS_BY_TYPE, "llama", "unheard-of"]:
        write_json(tmp_path / "config.json", {"model_type": model_type})
        try:
            expected = references_choice(tmp_path)
        except Exception:  # It cannot build this architecture from an empty config, or lacks an optional package.
            continue
        compared += 1
        if our_choice(tmp_path) != expected:
            differences[model_type] = expected
    assert not differences
    assert compared > 300


@pytest.mark.parametrize(
    ("name", "config", "model"),
    [
        ("a/b", {}, {"model_type": "gpt2", "tokenizer_class": "T5TokenizerFast"}),
        ("a/b", {"tokenizer_class": "BertTokenizer"}, {"tokenizer_class": "T5Tokenizer"}),
        ("a/b", {"tokenizer_class": "BertTokenizer"}, {"model_type": "t5", "model_name": "phi3"}),
        ("a/b", {"tokenizer_class": "BloomTokenizerFast"}, None),
        ("a/b", {"tokenizer_class": "BartTokenizer"}, None),
        ("a/b", {"tokenizer_class": "PreTrainedTokenizer"}, None),
        ("a/b", {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", None]}}, {"model_type": "qwen2"}),
        (
            "a/b",
            {},
            {"model_type": "encoder-decoder", "encoder": {"model_type": "bert"}, "decoder": {"model_type": "t5"}},
        ),
        ("deepseek-ai/DeepSeek-Coder-1b", {"tokenizer_class": "GPT2Tokenizer"}, {"model_type": "llama"}),
        ("allenai/dolma2-tokenizer", {"tokenizer_class": "GPT2Tokenizer"}, None),
    ],
)
def test_class_choice_in_odd_folders(name, config, model, tmp_path, monkeypatch, references_choice):
    monkeypatch.chdir(tmp_path)
    folder = (tmp_path / name).relative_to(tmp_path)
    folder.mkdir(parents=True)
    write_config(folder, **config)
    if model:
        write_json(folder / "config.json", model)
    assert our_choice(folder) == references_choice(str(folder))


@pytest.mark.parametrize("follow", ["transformers", "files"])
def test_an_unsupported_class_is_refused_by_name(follow, tmp_path):
    write_class_folder(tmp_path, RECIPES["BertTokenizer"])
    write_config(tmp_path, tokenizer_class="LayoutLMv2TokenizerFast")
    with pytest.raises(UnsupportedError, match=r"tokenizer_config\.json: the class LayoutLMv2Tokenizer .* boxes"):
        read(tmp_path, follow)


def test_a_class_in_the_models_own_code_is_refused(tmp_path):
    write_config(tmp_path, tokenizer_class="Own", auto_map={"AutoTokenizer": ["own.Own", None]})
    with pytest.raises(UnsupportedError, match="'Own' is code in the model's folder"):
        read(tmp_path)


def test_arguments_choose_the_class(tmp_path):
    write_class_folder(tmp_path, RECIPES["GPT2Tokenizer"])
    assert read(tmp_path, tokenizer_type="roberta")[1]["tokenizer_class"] == "RobertaTokenizer"
    assert read(tmp_path, model_type="qwen2")[1]["tokenizer_class"] == "Qwen2Tokenizer"
    with pytest.raises(ValueError, match="'robert' is not a model type"):
        read(tmp_path, tokenizer_type="robert")
