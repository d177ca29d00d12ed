"""`check` on real tokenizers, on lone configs and on tokenizers in memory."""

import json

import pytest
from differential import FULL
from small_folders import CONFIG, JSON, SOUND, added, config, declared, file, t5, write
from support import HUB, ZOO, shared, source
from toy_folders import write_class_folder

import tokenmill
from tokenmill.load.recipes import RECIPES

STOCK = ["google-bert/bert-base-uncased", "openai-community/gpt2", "FacebookAI/roberta-base"]


def by_rule(report):
    return {finding.rule: finding for finding in reversed(report.findings)}


def serious(report):
    return {finding.rule for finding in report.errors + report.warnings}


def test_fast_v5():
    report = tokenmill.check(source("targets/fast-v5"))
    assert serious(report) == {"pad-is-mask", "length-mismatch"}
    assert "truncates at 8192" in by_rule(report)["length-mismatch"].message
    assert by_rule(report)["unlisted-special-token"].tokens == ["[PAD]", *(f"[unused{n}]" for n in range(2, 16))]


def test_roberta():
    report = tokenmill.check(source("targets/roberta"))
    assert serious(report) == {"duplicate-special-tokens"}
    assert report.warnings[0].tokens == ["<s>", "</s>", "<unk>", "<pad>", "<mask>"]
    assert (report.warnings[0].example, "65540" in report.warnings[0].effect) == ("<mask>", True)


def test_t5():
    report = tokenmill.check(source("targets/t5"), follow="transformers")
    assert serious(report) == {"transformers-wrong-id", "unreachable-token", "readings-differ"}
    # The single ▁ is the one run token that spaces do give.
    assert by_rule(report)["unreachable-token"].tokens == ["▁" * length for length in range(24, 1, -1)]
    assert "unreachable-token" not in by_rule(tokenmill.check(source("targets/t5")))


def test_herbert_has_the_ids_that_its_class_assumes():
    assert serious(tokenmill.check(source("targets/herbert"))) == set()


@pytest.mark.parametrize("name", ["targets/qwen-modernbert", "pasted-config.txt"])
def test_nine_runs_of_spaces_can_never_appear(name):
    (error,) = tokenmill.check(source(name)).errors
    assert (error.rule, error.tokens) == ("unreachable-token", [" " * length for length in range(24, 15, -1)])
    assert '[" " * 15, " " * 9]' in error.effect


def test_the_example_for_smollm2_holds_in_the_reference():
    from transformers import AutoTokenizer, TokenizersBackend

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    finding = by_rule(tokenmill.check(name))["readings-differ"]
    by_class, by_files = (
        cls.from_pretrained(name).encode(finding.example) for cls in (AutoTokenizer, TokenizersBackend)
    )
    assert (finding.key, len(finding.example)) == ("pre_tokenizer", 2)
    assert finding.effect == f"gives {by_class} following transformers, and {by_files} following the files"


def test_the_wrong_id_is_the_references_and_the_fix_works(tmp_path):
    from transformers import AutoTokenizer

    folder, saved = write(tmp_path / "t5", t5("<unk>", "</s>", "<pad>")), tmp_path / "saved"
    finding = by_rule(tokenmill.check(folder))["transformers-wrong-id"]
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(folder)
    right, wrong = tokenizer.encode(finding.example), AutoTokenizer.from_pretrained(folder).encode(finding.example)
    assert finding.effect == f"gives {right}, but {wrong} in transformers"
    tokenizer.save_pretrained(saved)
    assert AutoTokenizer.from_pretrained(saved).encode(finding.example) == right
    assert tokenmill.check(saved).errors == []


@pytest.mark.parametrize("name", HUB + ZOO if FULL else STOCK)
def test_sound_tokenizers_have_no_error(name):
    report = tokenmill.check(source(name))
    assert report.errors == []
    assert name not in STOCK or report.warnings == []


def test_real_chat_templates_render(tmp_path):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(write(tmp_path))
    paths = sorted(shared("chat-templates").glob("*.jinja"))
    tokenizer.chat_template = {path.stem: path.read_text(encoding="utf-8") for path in paths[:: 1 if FULL else 3]}
    assert tokenmill.check(tokenizer).errors == []


@pytest.mark.parametrize("name", [CONFIG, "pasted.txt", "tokenizer_config (1).json", JSON, "no extension"])
@pytest.mark.parametrize("form", ["{}", "\ufeff{}\r\n", "My config\n\n```json\n{}\n```\n"])
def test_a_config_alone(tmp_path, name, form):
    tokens = {"7": {"content": "ab", "normalized": False}, "8": {"content": "abc", "normalized": True}}
    tokens["9"] = {"content": "</s>", "special": True}
    content = {"added_tokens_decoder": tokens, "pad_token": "</s>", "eos_token": "</s>", "unk_token": "<unk>"}
    (tmp_path / name).write_text(form.format(json.dumps(content, indent=1)), encoding="utf-8")
    report = tokenmill.check(tmp_path / name)
    assert serious(report) == {"unreachable-token", "pad-is-eos", "missing-special-token"}
    assert {finding.file for finding in report.findings} == {name}
    assert "readings-differ" in report.skipped


def test_a_config_beside_its_vocabulary_means_the_folder(tmp_path):
    assert tokenmill.check(write(tmp_path) / CONFIG).skipped == []


def test_a_config_is_checked_though_the_vocabulary_is_broken(tmp_path):
    report = tokenmill.check(write(tmp_path, file(JSON, "{"), declared({}), config(pad_token="</s>")))
    assert serious(report) == {"load-failure", "pad-is-eos"}


@pytest.mark.parametrize("content", ["", "not JSON", "[]", '{"name": "a package"}', '{"pad_token": '])
def test_what_is_no_tokenizer_and_no_config_is_refused(tmp_path, content):
    (tmp_path / "other.json").write_text(content)
    with pytest.raises(tokenmill.LoadError, match=r"other\.json"):
        tokenmill.check(tmp_path / "other.json")


KEYS = [
    *SOUND[CONFIG],
    "added_tokens_decoder",
    "extra_special_tokens",
    "max_length",
    "do_lower_case",
    "legacy",
    "errors",
]


@pytest.mark.parametrize("value", [None, -1, "\x1b[2J", "\ud800", [{}], {"content": []}, {"1": None}], ids=ascii)
def test_any_value_in_any_file_gives_a_report_that_is_safe_to_print(tmp_path, value):
    everything = dict.fromkeys([*KEYS[1:], "vocab_size", "text_config", "pad_token_id", "\x1b\udc9b"], value)
    for at, key in enumerate(KEYS):
        (tmp_path / f"{at}.txt").write_text(json.dumps({"bos_token": "<s>", key: value, "\x1b\udc9b": 1}))
    sides = (file(name, everything) for name in ("config.json", "special_tokens_map.json", "added_tokens.json"))
    folder = write(tmp_path / "folder", declared({}), file("vocab.json", everything), *sides)
    for path in (folder, *tmp_path.glob("*.txt")):
        report = tokenmill.check(path)
        assert str(report).replace("\n", "").isprintable()
        assert json.loads(json.dumps(report.to_dict())) == report.to_dict()


def test_a_loaded_tokenizer_is_checked_as_it_is_now(tmp_path):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(write(tmp_path, added("bc")))
    assert tokenmill.check(tokenizer).findings == []
    tokenizer.add_tokens(["abc"])
    tokenizer.pad_token, tokenizer.mask_token = "</s>", "<mask>"
    report = tokenmill.check(tokenizer)
    assert serious(report) == {"unreachable-token", "pad-is-eos", "missing-special-token"}
    assert "readings-differ" in report.skipped
    with pytest.raises(TypeError, match="this tokenizer is loaded"):
        tokenmill.check(tokenizer, follow="files")


def test_the_json_of_a_report(tmp_path):
    data = tokenmill.check(write(tmp_path, config(pad_token="</s>")), ignore="unlisted-special-token").to_dict()
    assert list(data) == ["version", "name", "findings", "skipped"]
    (finding,) = data["findings"]
    assert list(finding) == ["rule", "severity", "file", "key", "message", "fix", "example", "effect", "tokens"]


@pytest.mark.skipif(not FULL, reason="set TOKENMILL_TEST_FULL=1")
@pytest.mark.parametrize("name", [name for name, recipe in RECIPES.items() if not recipe.runs_in_python])
def test_what_is_saved_for_any_class_has_no_clashing_or_moved_ids(tmp_path, name):
    write_class_folder(tmp_path, RECIPES[name])
    tokenmill.AutoTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path / "saved")
    assert tokenmill.check(tmp_path / "saved").errors == []
