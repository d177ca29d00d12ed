"""Hub names and their arguments, against a small Hub that the tests serve themselves."""

import json
import os
import subprocess
import sys
import traceback

import huggingface_hub
import mock_hub
import pytest
from mock_hub import DISCONNECT, NO_ANSWER, TOKEN

from tokenmill import AutoTokenizer, LoadError

TROUBLES = [401, 429, 500, 503, DISCONNECT]


def word_list(*words, prefix=""):
    vocab = "\n".join(["[UNK]", "[CLS]", "[SEP]", *words, ""])
    return {f"{prefix}tokenizer_config.json": '{"tokenizer_class": "BertTokenizer"}', f"{prefix}vocab.txt": vocab}


WORDS = json.dumps({"model": {"type": "WordLevel", "vocab": {"?": 0, "owl": 1}, "unk_token": "?"}})
CHAT = {
    "config.json": "{}",
    "tokenizer.json": WORDS,
    "tokenizer_config.json": '{"eos_token": "owl", "model_max_length": 7}',
    "special_tokens_map.json": '{"pad_token": "?"}',
    "chat_template.jinja": "plain",
    "additional_chat_templates/tool_use.jinja": "tools",
}
WHOLE_CHAT = ("owl", "?", 7, {"default": "plain", "tool_use": "tools"})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    for hub in mock_hub.serve(monkeypatch, tmp_path):
        weights = {"model.safetensors": "weights"}
        hub.commit("org/words", word_list("owl") | word_list("a", "b", "owl", prefix="inner/") | weights)
        hub.commit("org/words", word_list("a", "owl"), "v1")
        hub.commit("org/whole", {"tokenizer.json": WORDS, "vocab.txt": "needless"} | weights)
        hub.commit("org/private", word_list("owl"))
        hub.commit("org/weights", weights)
        hub.commit("org/chat", CHAT)
        yield hub


def owl(name, token=False, **arguments):
    return AutoTokenizer.from_pretrained(name, token=token, **arguments).convert_tokens_to_ids("owl")


def chat(**arguments):
    tok = AutoTokenizer.from_pretrained("org/chat", **arguments)
    return tok.eos_token, tok.pad_token, tok.model_max_length, tok.chat_template


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, 3),
        ({"revision": "v1"}, 4),
        *(({"subfolder": name}, 3) for name in ("", ".", "./", "inner/..")),
        *(({"subfolder": name}, 5) for name in ("inner", "./inner", "inner/", "inner//.")),
    ],
)
def test_revision_and_subfolder_choose_the_files(hub, arguments, expected):
    assert owl("org/words", **arguments) == expected
    assert hub.downloads() == {"tokenizer_config.json", "vocab.txt"}
    hub.paths.clear()
    assert owl("org/words", local_files_only=True, **arguments) == expected
    assert hub.paths == []


def test_tokenizer_json_makes_other_vocabularies_needless(hub):
    assert owl("org/whole") == 1
    assert hub.downloads() == {"tokenizer.json"}


def test_the_token_is_sent(hub):
    with pytest.raises(LoadError, match=r"^org/private: no such file or folder, and not available from the Hub"):
        owl("org/private")
    assert owl("org/private", token=TOKEN) == 3


def test_cache_dir_holds_the_files(hub, tmp_path):
    assert owl("org/words", cache_dir=tmp_path / "own") == 3
    assert not (tmp_path / "default").exists()
    with pytest.raises(LoadError, match="local_files_only"):
        owl("org/words", local_files_only=True)


@pytest.mark.parametrize("name", ["org/words", "org/whole"])
def test_a_cached_load_asks_once_and_prints_nothing(hub, name, capfd):
    owl(name)
    hub.paths.clear()
    capfd.readouterr()
    owl(name)
    assert len(hub.paths) == 1
    assert capfd.readouterr() == ("", "")
    owl(name, force_download=True)
    assert hub.downloads()


def test_the_cache_serves_when_the_hub_is_down(hub):
    owl("org/words")
    hub.shutdown()
    hub.server_close()
    assert owl("org/words") == 3


def test_offline_mode_sends_nothing(hub, tmp_path):
    owl("org/words")
    hub.paths.clear()
    program = """
from tokenmill import AutoTokenizer
print(AutoTokenizer.from_pretrained("org/words").encode("owl"))
AutoTokenizer.from_pretrained("org/whole")
"""
    variables = {"HF_HUB_OFFLINE": "1", "HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(tmp_path / "default")}
    run = subprocess.run([sys.executable, "-c", program], env=os.environ | variables, capture_output=True, text=True)
    assert (run.stdout, hub.paths) == ("[1, 3, 2]\n", [])
    assert "LoadError: org/whole" in run.stderr
    assert "HF_HUB_OFFLINE" in run.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("org/absent", {}, "Repository Not Found"),
        ("org/words", {"revision": "v9"}, "Revision Not Found"),
        ("org/words", {"subfolder": "absent"}, "no tokenizer files in absent"),
        ("org/weights", {}, "no tokenizer files"),
        ("two words", {}, "no such file or folder"),
    ],
)
def test_errors_name_the_repository_and_the_cause(hub, name, arguments, message):
    with pytest.raises(LoadError, match=f"^{name}: .*{message}"):
        owl(name, **arguments)


@pytest.mark.parametrize("name", ["./absent", "a/b/c", "~/absent"])
def test_a_missing_path_is_not_looked_up(hub, name):
    with pytest.raises(LoadError, match=r"no such file or folder$"):
        owl(name)
    assert hub.paths == []


def test_a_cached_commit_needs_no_request(hub):
    assert owl("org/words", revision=hub.refs["org/words"]["v1"]) == 4
    hub.paths.clear()
    assert owl("org/words", revision=hub.refs["org/words"]["v1"]) == 4
    assert hub.paths == []


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_whole_copy_serves_in_any_trouble(hub, trouble):
    assert chat() == WHOLE_CHAT
    hub.faults["/"] = trouble
    assert chat() == WHOLE_CHAT
    with pytest.raises(LoadError, match="not available from the Hub"):
        chat(force_download=True)


@pytest.mark.parametrize("trouble", [*TROUBLES, "offline"])
@pytest.mark.parametrize("lacking", ["tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja"])
def test_a_part_that_another_program_cached_is_not_loaded(hub, trouble, lacking):
    for name in CHAT.keys() - {lacking}:
        huggingface_hub.hf_hub_download("org/chat", name)
    hub.faults["/api/"] = trouble
    with pytest.raises(LoadError, match=f"^org/chat: the cache lacks .*{lacking}"):
        chat(local_files_only=trouble == "offline")
    hub.faults.clear()
    assert chat() == WHOLE_CHAT


@pytest.mark.parametrize("name", CHAT)
def test_a_download_that_broke_off_is_never_loaded(hub, name):
    hub.faults[f"/{name}"] = 403
    for arguments in ({}, {"local_files_only": True}, {"revision": hub.refs["org/chat"]["main"]}):
        with pytest.raises(LoadError, match=r"^org/chat: "):
            chat(**arguments)
    hub.faults.clear()
    assert chat() == WHOLE_CHAT


@pytest.mark.parametrize("name", CHAT)
def test_a_file_deleted_from_the_cache_is_missed(hub, tmp_path, name):
    chat()
    next(tmp_path.glob(f"default/*/snapshots/*/{name}")).unlink()
    with pytest.raises(LoadError, match=f"lacks {name},"):
        chat(local_files_only=True)


def test_two_commits_are_never_mixed(hub):
    chat()
    hub.commit("org/chat", CHAT | {"chat_template.jinja": "new", "special_tokens_map.json": "{}"})
    hub.faults["special_tokens_map"] = 403
    with pytest.raises(LoadError, match="403"):
        chat()
    assert chat(local_files_only=True) == WHOLE_CHAT
    hub.faults.clear()
    assert chat() == chat(local_files_only=True) == ("owl", None, 7, {"default": "new", "tool_use": "tools"})


def test_a_server_that_never_answers_does_not_hang_a_cached_load(hub, monkeypatch):
    chat()
    hub.faults["/"] = NO_ANSWER
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.2)
    assert chat() == WHOLE_CHAT
    with pytest.raises(LoadError, match="Timeout"):
        owl("org/words")


def test_offline_only_the_files_that_are_read_must_be_cached(hub, tmp_path):
    files = word_list("owl") | {
        "tokenizer_config.json": '{"tokenizer_class": "BertTokenizer", "added_tokens_decoder": {}}'
    }
    unused = ["special_tokens_map.json", "tokenizer.v2.json", "spiece.model", "tekken.json", "a.tiktoken", "merges.txt"]
    hub.commit("org/many", files | dict.fromkeys([*unused, "original/b.tiktoken"], "{}"))
    assert owl("org/many") == 3
    assert "b.tiktoken" not in hub.downloads()
    for name in unused:
        next(tmp_path.glob(f"default/*/snapshots/*/{name}")).unlink()
    assert owl("org/many", local_files_only=True) == 3


def test_what_transformers_cached_loads_offline(hub, monkeypatch):
    transformers = pytest.importorskip("transformers")
    monkeypatch.setattr("transformers.utils.hub._hf_api", None)  # It keeps the endpoint of its first use.
    hub.commit("org/words", word_list("owl") | {"config.json": '{"model_type": "bert"}'})
    transformers.AutoTokenizer.from_pretrained("org/words", token=False)
    assert owl("org/words", local_files_only=True) == 3


@pytest.mark.skipif(not hasattr(huggingface_hub, "get_cached_repo_tree"), reason="this version records no listing")
def test_what_snapshot_download_cached_loads_offline(hub):
    huggingface_hub.snapshot_download("org/chat")
    assert chat(local_files_only=True) == WHOLE_CHAT


@pytest.mark.parametrize("token", [f"{TOKEN}\nx", f"{TOKEN}\u2026", TOKEN])
def test_no_message_holds_a_login(hub, monkeypatch, token):
    monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", hub.url.replace("//", f"//me:{TOKEN}@"))
    with pytest.raises(ValueError) as failure:
        owl("org/absent", token=token)
    assert TOKEN not in "".join(traceback.format_exception(failure.value))
