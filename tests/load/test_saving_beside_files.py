"""Saving into a folder that is in use destroys nothing, and what is saved loads back the same."""

import json
from pathlib import Path

import pytest
import transformers

import tokenmill
from tokenmill import AutoTokenizer

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
CORPUS, TINY = EXAMPLES / "corpus.jsonl", EXAMPLES / "tiny"
DEFAULT, TOOLS, RAG = (
    "chat_template.jinja",
    *(f"additional_chat_templates/{name}.jinja" for name in ("tool_use", "rag")),
)
TEXT = "In 2024 the cafe\u0301 said:\n\n  they'RE gone<|endoftext|>"
load = AutoTokenizer.from_pretrained
SAVERS = {
    "save": lambda tok, folder: tok.save_pretrained(folder),
    "save in the config": lambda tok, folder: tok.save_pretrained(folder, save_jinja_files=False),
    "convert": lambda tok, folder: tokenmill.convert(tok, out=folder, force=True),
}


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def texts_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.filterwarnings("ignore:.*transformers will use it")
@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("template", [None, "new", {"search": "new"}])
def test_the_users_templates_stay_and_do_not_join_the_tokenizer(tmp_path, saver, template):
    theirs = {DEFAULT: "mine", TOOLS: "my tools", RAG: "my rag", "additional_chat_templates/notes.md": "my notes"}
    put(tmp_path, theirs)
    for _ in range(2):
        SAVERS[saver](load(TINY, chat_template=template), tmp_path)
        assert load(tmp_path).chat_template == template
    if template == "new" and saver != "save in the config":
        theirs[f"{DEFAULT}.bak"] = theirs.pop(DEFAULT)
    assert texts_in(tmp_path).items() >= theirs.items()


def test_a_template_that_is_added_or_edited_after_the_save_is_read(tmp_path):
    put(tmp_path, {RAG: "before"})
    load(TINY, chat_template="saved").save_pretrained(tmp_path)
    put(tmp_path, {RAG: "edited", TOOLS: "added"})
    assert load(tmp_path).chat_template == {"default": "saved", "rag": "edited", "tool_use": "added"}


def test_a_file_that_transformers_would_use_is_named(tmp_path):
    put(tmp_path, {DEFAULT: "mine"})
    with pytest.warns(UserWarning, match=rf"keeps {DEFAULT}"):
        load(TINY, chat_template=None).save_pretrained(tmp_path)


@pytest.mark.parametrize("saver", SAVERS)
@pytest.mark.parametrize("template", [None, "new"])
@pytest.mark.parametrize("library", [tokenmill, transformers])
def test_the_templates_of_an_older_save_do_not_win(tmp_path, saver, template, library):
    older = {"default": "old", "tool_use": "old tools"}
    first = library.AutoTokenizer.from_pretrained(TINY)
    first.chat_template = older
    first.init_kwargs.pop("chat_template_files", None)  # which transformers would carry over from the example
    first.save_pretrained(tmp_path / "first")
    SAVERS[saver](load(TINY, chat_template=template), tmp_path / "first")
    for loader in (AutoTokenizer, transformers.AutoTokenizer):
        assert loader.from_pretrained(tmp_path / "first").chat_template == template
    backups = {text for name, text in texts_in(tmp_path).items() if name.endswith(".bak")}
    assert backups == (set(older.values()) if library is transformers else set())


def test_a_backup_replaces_no_earlier_one(tmp_path):
    for edit in ("first", "second"):
        put(tmp_path, {DEFAULT: edit})
        load(TINY).save_pretrained(tmp_path)
    assert [texts_in(tmp_path)[DEFAULT + end] for end in (".bak", ".2.bak")] == ["first", "second"]


@pytest.mark.parametrize("template", ["a\r\nb", "\ufeffa"])
def test_a_template_that_a_file_would_change_comes_back_exactly(tmp_path, template):
    load(TINY, chat_template=template).save_pretrained(tmp_path)
    assert load(tmp_path).chat_template == template


def assert_loads_back(tok, folder):
    for loaded in (
        load(folder),
        load(folder, follow="transformers"),
        transformers.AutoTokenizer.from_pretrained(folder),
    ):
        assert (loaded.encode(TEXT), len(loaded)) == (tok.encode(TEXT), len(tok))


@pytest.mark.filterwarnings("ignore:the model_type")
@pytest.mark.parametrize("model_type", ["qwen2", "qwen3_5", "llama", "gpt2", "bert"])
def test_what_is_trained_pruned_and_extended_beside_a_model_loads_back(tmp_path, model_type):
    put(tmp_path, {"config.json": {"model_type": model_type}})
    assert_loads_back(tokenmill.train(CORPUS, vocab_size=500, out=tmp_path), tmp_path)
    assert_loads_back(tokenmill.prune(tmp_path, CORPUS, vocab_size=400, out=tmp_path, force=True)[0], tmp_path)
    assert_loads_back(tokenmill.extend(tmp_path, CORPUS, add=10, out=tmp_path, force=True)[0], tmp_path)
    assert texts_in(tmp_path)["config.json"] == json.dumps({"model_type": model_type})


@pytest.mark.parametrize(
    "make",
    [
        lambda out: tokenmill.train(CORPUS, model="unigram", vocab_size=500, out=out),
        lambda out: tokenmill.train(CORPUS, like=TINY, vocab_size=500, out=out),
        lambda out: tokenmill.prune(TINY, CORPUS, vocab_size=500, out=out),
        lambda out: tokenmill.extend(TINY, CORPUS, add=5, out=out),
        lambda out: tokenmill.convert(TINY, out=out),
        lambda out: load(TINY, follow="transformers").save_pretrained(out),
    ],
)
def test_a_model_type_that_would_change_the_ids_is_refused(tmp_path, make):
    put(tmp_path, {"config.json": {"model_type": "qwen2"}})
    with pytest.raises(ValueError, match=r"model_type.*Qwen2Tokenizer"):
        make(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["config.json"]


def test_a_tokenizer_saved_beside_such_a_model_gains_no_token(tmp_path):
    put(tmp_path, {"config.json": {"model_type": "qwen2"}})
    (tok := load(TINY)).save_pretrained(tmp_path)
    loaded = load(tmp_path)
    assert (loaded.encode(TEXT), len(loaded)) == (tok.encode(TEXT), len(tok))
    assert loaded.special_tokens_map == tok.special_tokens_map


@pytest.mark.parametrize("in_place", [True, False])
def test_prune_renumbers_the_ids_in_the_models_configs(tmp_path, in_place):
    old = load(TINY)
    old.add_special_tokens({"eos_token": "<stop>", "pad_token": "<fill>"})
    rare, gone = 999, 998

    def configs(eos, pad, rare, suppressed):
        text = {"eos_token_id": eos, "pad_token_id": -1, "bos_token_id": None, "hidden_size": 1000}
        return {
            "config.json": {"pad_token_id": pad, "text_config": text, "audio_config": {"eos_token_id": 1000}},
            "generation_config.json": {"eos_token_id": [eos, rare], "suppress_tokens": suppressed, "top_k": 1000},
        }

    put(tmp_path, configs(1000, 1001, rare, [gone, 1001]))
    if in_place:
        old.save_pretrained(tmp_path)
    for size in (300, 280):  # The second time, the configs have the ids of the first result.
        with pytest.warns(UserWarning, match="token ids in config.json and generation_config.json"):
            new, _ = tokenmill.prune(old, CORPUS, vocab_size=size, out=tmp_path, force=True)
        kept = new.get_vocab()[old.convert_ids_to_tokens(rare)]
        expected = configs(new.eos_token_id, new.pad_token_id, kept, [new.pad_token_id])
        assert {name: json.loads(texts_in(tmp_path)[name]) for name in expected} == expected


def test_train_gives_the_models_config_the_new_ids(tmp_path):
    put(tmp_path, {"config.json": {"eos_token_id": 50256, "pad_token_id": 7, "n_layer": 2}})
    with pytest.warns(UserWarning, match="token ids in config.json"):
        tok = tokenmill.train(CORPUS, vocab_size=300, out=tmp_path)
    expected = {"eos_token_id": tok.eos_token_id, "pad_token_id": None, "n_layer": 2}
    assert json.loads(texts_in(tmp_path)["config.json"]) == expected
