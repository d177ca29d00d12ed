"""Files as people have them give the clean file's result, and broken ones an error with the file, place and cause."""

import copy
import json
import os
import random
import re
import shutil

import pytest
from differential import FULL
from load_support import read, reference_of
from support import shared
from toy_folders import DECLARED, ranks, write_class_folder, write_config, write_json, write_ranks

from tokenmill import AutoTokenizer, LoadError, UnsupportedError
from tokenmill.load.recipes import RECIPES
from tokenmill.load.writer import write_folder

CONFIG, WHOLE = "tokenizer_config.json", "tokenizer.json"
JSON_FILES = [CONFIG, WHOLE, "vocab.json", "special_tokens_map.json", "added_tokens.json", "config.json"]
TEXT_FILES = [*JSON_FILES, "merges.txt", "vocab.txt", "a.tiktoken", "chat_template.jinja"]


def file_in(folder, name):
    """The path of that file in a sound folder which needs it."""
    if name == "a.tiktoken":
        write_ranks(folder / name, ranks())
        write_json(folder / "tiktoken.json", {"pat_str": r"\S+|\s+"})
        return folder / name
    family = {"vocab.txt": "Bert", "spiece.model": "T5"}.get(name, "Roberta")
    write_class_folder(folder, RECIPES[f"{family}Tokenizer"])
    write_json(folder / "special_tokens_map.json", {"pad_token": "<é>"})
    write_json(folder / "added_tokens.json", {"<é>": 999})
    write_json(folder / "config.json", {"model_type": family.lower()})
    (folder / "chat_template.jinja").write_text("{{ 1 }}\n{{ 2 }}")
    if name == WHOLE:
        write_folder(folder, *read(folder))
    return folder / name


def assert_refused(path, message, error=LoadError):
    with pytest.raises(error, match=f"^{re.escape(str(path))}: .*{message}") as caught:
        AutoTokenizer.from_pretrained(path.parent)
    assert str(caught.value).isprintable()


HABITS = {
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "no last newline": lambda data: data.rstrip(b"\n"),
}
PASTINGS = {
    "title": lambda data: b"tokenizer_config.json\n\n" + data,
    "fence": lambda data: b"```json\n" + data + b"\n```\n",
    "both, from Notepad": lambda data: b"\xef\xbb\xbf# My file:\r\n```\r\n" + data + b"\r\n```",
    "escaped": lambda data: json.dumps(json.loads(data)).encode(),
}
MERGE_HABITS = {
    "no version": lambda data: data.partition(b"\n")[2],
    "blank lines": lambda data: data + b"\n  \n",
    "trailing spaces": lambda data: data.replace(b"\n", b" \n"),
}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_saving_and_pasting_change_nothing(name, tmp_path):
    path = file_in(tmp_path, name)
    clean, data = read(tmp_path), path.read_bytes()
    more = PASTINGS if name in JSON_FILES else MERGE_HABITS if name == "merges.txt" else {}
    for habit, change in (HABITS | more).items():
        path.write_bytes(change(data))
        assert read(tmp_path) == clean, habit


@pytest.mark.parametrize("ending", ["\n", "\n\n", " \nlast\n", "twice\ntwice\n", "a\u2028b \x85\n\x1c\n"])
def test_odd_lines_of_a_word_list_count_as_in_the_reference(ending, tmp_path):
    with file_in(tmp_path, "vocab.txt").open("a", encoding="utf-8") as file:
        file.write(ending)
    spec = read(tmp_path)[0]
    assert (
        spec.model.vocab | {entry.content: entry.id for entry in spec.added_tokens}
        == reference_of(tmp_path).get_vocab()
    )


def test_the_config_that_was_really_pasted(tmp_path):
    folder = shared("targets/qwen-modernbert")
    shutil.copy(folder / WHOLE, tmp_path)
    shutil.copy(shared("pasted-config.txt"), tmp_path / CONFIG)
    same = read(tmp_path) == read(folder)
    assert same
    with pytest.raises(LoadError, match=r"pasted-config\.txt: this is a config"):
        read(shared("pasted-config.txt"))


def edit(path, change):
    data = json.loads(path.read_bytes())
    change(data)
    path.write_text(json.dumps(data))


def test_merges_may_be_strings_and_tokens_objects(tmp_path):
    path = file_in(tmp_path, WHOLE)
    clean = read(tmp_path)
    edit(path, lambda data: data["model"].update(merges=[" ".join(pair) for pair in data["model"]["merges"]]))
    edit(tmp_path / CONFIG, lambda data: data.update(eos_token={"content": "</s>"}, bos_token={"content": "<s>"}))
    assert read(tmp_path) == clean


@pytest.mark.parametrize("name", [*TEXT_FILES, "spiece.model"])
def test_failed_downloads_are_recognized(name, tmp_path):
    path = file_in(tmp_path, name)
    path.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    assert_refused(path, "Git LFS pointer")
    path.write_text('\n<!DOCTYPE html>\n<html class="">\n<head></head></html>')
    assert_refused(path, "saved web page")
    if name != "chat_template.jinja":
        path.write_bytes(b"")
        assert_refused(path, "empty|cut short")


@pytest.mark.parametrize("name", [*JSON_FILES, "merges.txt", "spiece.model"])
def test_a_file_that_is_cut_short_is_refused(name, tmp_path):
    path = file_in(tmp_path, name)
    data = path.read_bytes()
    ends = range(1, len(data) * 3 // 4 if name == "merges.txt" else len(data.rstrip()))
    for end in random.Random(1).sample(ends, min(len(ends), 60)):
        path.write_bytes(data[:end])
        if not (name == "merges.txt" and data[end - 1] == ord("\n")):  # That is a sound file with fewer merges.
            assert_refused(path, "cut short")


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("vocab.json", lambda data: data.update(twin=1), "gives the id 1 to both '<pad>' and 'twin'"),
        ("vocab.json", lambda data: data.update(far=4_000_000_000), "the id of 'far' .* not 4000000000"),
        ("vocab.json", lambda data: data.update(low=-1), "the id of 'low' .* not -1"),
        ("vocab.json", lambda data: data.update(text="7"), "the id of 'text' .* must be a whole number"),
        ("vocab.json", lambda data: data.update({"\ud800": 999}), "entry 340 .* lone surrogate"),
        ("added_tokens.json", lambda data: data.update(far=2**64), "the id of 'far'"),
        ("special_tokens_map.json", lambda data: data.update(eos_token=2), "eos_token must be a string or an object"),
        ("config.json", lambda data: data.update(model_type=[]), "model_type must be a string"),
        (CONFIG, lambda data: data.update(add_prefix_space="false"), "add_prefix_space must be true or false"),
        (CONFIG, lambda data: data.update(model_max_length="512"), "model_max_length must be a whole number"),
        (CONFIG, lambda data: data.update(padding_side="\x1b[2J"), 'padding_side must be "left" or "right"'),
        (CONFIG, lambda data: data.update(added_tokens_decoder={"x": {}}), "a key of added_tokens_decoder"),
        (WHOLE, lambda data: data["model"]["merges"].insert(2, ["a", "absent"]), r"merges\[2\] names 'absent'"),
        (WHOLE, lambda data: data["model"]["merges"].insert(1, ["a", []]), r"merges\[1\] names \[\]"),
        (WHOLE, lambda data: data["model"]["merges"].insert(1, [7, "a"]), r"merges\[1\] names 7"),
        (WHOLE, lambda data: data["model"]["merges"].insert(1, ["a", "\ud800"]), r"merges\[1\] names '.ud800'"),
        (WHOLE, lambda data: data["model"]["merges"].insert(0, "~ ~"), r"merges\[0\] makes '~~'"),
        (WHOLE, lambda data: data["model"]["vocab"].update(twin=0), "model.vocab gives the id 0 to both"),
        (WHOLE, lambda data: data["added_tokens"][1].update(id=2**32), r"added_tokens\[1\]\.id must be"),
        (WHOLE, lambda data: data["added_tokens"][0].update(lstrip=1), r"added_tokens\[0\]\.lstrip must be true"),
        (WHOLE, lambda data: data.pop("model"), "there is no model"),
    ],
)
def test_an_error_names_the_place_and_the_cause(name, change, message, tmp_path):
    edit(path := file_in(tmp_path, name), change)
    assert_refused(path, message)


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("merges.txt", b"a absent", "line 3 names 'absent', which is not in the vocabulary"),
        ("merges.txt", b"a b c", "line 3 must be two tokens"),
        ("vocab.txt", b"caf\xe9", "line 3 is not UTF-8"),
        ("a.tiktoken", b"!! 7", "line 3 must be a token in base64"),
        ("a.tiktoken", b"AA== 999", "line 3 gives a second rank"),
        ("vocab.json", b"// note", "not valid JSON at line 3, column 1"),
        ("vocab.json", b"}", "not valid JSON at line .*trailing comma"),
    ],
)
def test_an_error_names_the_line(name, line, message, tmp_path):
    path = file_in(tmp_path, name)
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(b"\n".join([*lines[:2], line, *lines[2:]]))
    assert_refused(path, message)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"normalizer": {"type": "Novel"}}, "normalizer has the unknown type 'Novel'"),
        ({"model": {"type": "Novel"}}, "model has the unknown type 'Novel'"),
        ({"normalizer": {"type": "Replace", "pattern": {"Regex": "(?L)a"}, "content": ""}}, "options"),
    ],
)
def test_an_unsupported_component_is_refused_by_name(parts, message, tmp_path):
    edit(path := file_in(tmp_path, WHOLE), lambda data: data.update(parts))
    (tmp_path / "config.json").unlink()
    write_config(tmp_path)
    assert_refused(path, message, UnsupportedError)


@pytest.mark.parametrize(
    ("name", "needs"),
    [("vocab.json", "vocab.json and merges.txt"), ("merges.txt", "merges.txt"), ("spiece.model", "spiece.model")],
)
def test_a_missing_vocabulary_is_named(name, needs, tmp_path):
    file_in(tmp_path, name).unlink()
    with pytest.raises(LoadError, match=f"^{re.escape(str(tmp_path))}: no vocabulary.* needs {WHOLE}, or .*{needs};"):
        AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.skipif(os.name != "posix", reason="needs pipes and links")
def test_what_is_not_a_file_is_not_opened(tmp_path):
    os.mkfifo(path := tmp_path / WHOLE)
    assert_refused(path, "not a regular file")
    path.unlink()
    path.symlink_to("absent")
    assert_refused(path, "link to a file that is not there")


@pytest.mark.parametrize("follow", ["transformers", "files"])
def test_a_config_cannot_lead_outside_its_folder(follow, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    shutil.copy(file_in(outside, WHOLE), outside / "tokenizer.1.0.json")
    folder = write_class_folder(tmp_path / "inside", RECIPES["RobertaTokenizer"])
    clean = read(folder, follow)
    files = {"tokenizer": WHOLE, "vocab": "vocab.json", "merges": "merges.txt", "added_tokens": "added_tokens.json"}
    files["special_tokens_map"] = "special_tokens_map.json"
    for place in (outside, "../outside"):
        paths = {f"{kind}_file": f"{place}/{name}" for kind, name in files.items()}
        write_config(folder, tokenizer_class="RobertaTokenizer", **paths)
        assert read(folder, follow) == clean
        write_config(folder, fast_tokenizer_files=[f"{place}/tokenizer.1.0.json"])
        assert_refused(folder / CONFIG, "not a file of this folder")


WRONG = [
    None,
    True,
    -1,
    0,
    3,
    2**64,
    1.5,
    1e999,
    "",
    "x",
    "\ud800",
    [],
    [[]],
    [None],
    ["x"],
    {},
    {"x": 1},
    {"content": 1},
]
KEYS = [
    *("auto_map", "chat_template", "extra_special_tokens", "model_specific_special_tokens", "fast_tokenizer_files"),
    *("errors", "sp_model_kwargs", "legacy", "max_len", "fix_mistral_regex", "add_bos_token", "add_prefix_space"),
    *("src_lang", "tgt_lang", "language", "unk_id", "seed", "own_token", "mask_token_sent", "chat_control_tokens"),
]


def spoil(data, draw):
    """Replace or remove one value, at any depth."""
    key = draw.choice(list(data) if isinstance(data, dict) else range(len(data)))
    if isinstance(data[key], dict | list) and data[key] and draw.random() < 0.75:
        spoil(data[key], draw)
    elif draw.random() < 0.1:
        del data[key]
    else:
        data[key] = draw.choice(WRONG)


@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not recipe.runs_in_python])
def test_a_wrong_value_anywhere_is_a_load_error_or_harmless(name, tmp_path):
    draw, recipe = random.Random(name), RECIPES[name]
    spec, settings = read(write_class_folder(tmp_path, recipe, **DECLARED))
    write_folder(tmp_path / "saved", spec, settings)
    sound = {file: json.loads((tmp_path / "saved" / file).read_bytes()) for file in (CONFIG, WHOLE)}
    sound[CONFIG]["tokenizer_class"] = name
    refusals = 0
    for _ in range(300 if FULL else 20):
        file = draw.choice([CONFIG, CONFIG, WHOLE, "special_tokens_map.json"])
        files = {CONFIG: dict(sound[CONFIG]), WHOLE: sound[WHOLE], "special_tokens_map.json": {}}
        if file == WHOLE or (file == CONFIG and draw.random() < 0.4):
            files[file] = copy.deepcopy(sound[file])
            spoil(files[file], draw)
        else:
            files[file][draw.choice([*KEYS, *recipe.defaults, *sound[CONFIG]])] = draw.choice(WRONG)
        if file == "special_tokens_map.json":
            del files[CONFIG]["added_tokens_decoder"]
        folder = tmp_path / "saved" if file == WHOLE or draw.random() < 0.5 else tmp_path
        for written in files if folder != tmp_path else files.keys() - {WHOLE}:
            (folder / written).write_text(json.dumps(files[written]))
        try:
            json.dumps(read(folder, draw.choice(["transformers", "files"]))[1])
        except LoadError as error:
            assert str(error).startswith(str(folder))
            refusals += 1
    assert refusals
