"""`push_to_hub`, against a small Hub that the tests serve themselves."""

import traceback
from pathlib import Path

import mock_hub
import pytest
from huggingface_hub.errors import HfHubHTTPError
from mock_hub import TOKEN

from tokenmill import AutoTokenizer

TINY = Path(__file__).resolve().parents[2] / "examples" / "tiny"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    yield from mock_hub.serve(monkeypatch, tmp_path)


@pytest.fixture
def tok():
    return AutoTokenizer.from_pretrained(TINY)


def test_a_push_commits_the_saved_files_and_no_others(hub, tok, tmp_path):
    tok.chat_template = {"default": "a", "rag": "b"}
    assert tok.push_to_hub("first", token=TOKEN).endswith(f"/me/first/commit/{hub.refs['me/first']['main']}")
    (folder := tmp_path / "second").mkdir()
    (folder / "notes.txt").write_text("not the tokenizer's")
    paths = tok.save_pretrained(folder, push_to_hub=True, token=TOKEN, commit_message="Mine")
    saved = {Path(path).relative_to(folder).as_posix(): Path(path).read_text("utf-8") for path in paths}
    assert hub.files("me/first") == hub.files("me/second") == saved
    assert hub.messages == ["Upload tokenizer", "Mine"]


@pytest.mark.parametrize("as_files", [True, False])
@pytest.mark.parametrize("template", [None, "new", {"rag": "new"}])
def test_older_templates_do_not_come_back(hub, tok, tmp_path, template, as_files):
    others = {"README.md": "card", "inner/chat_template.jinja": "theirs", "additional_chat_templates/notes": "theirs"}
    hub.commit("me/a", others | {"chat_template.jinja": "old", "additional_chat_templates/tool_use.jinja": "old"})
    tok.chat_template = template
    tok.save_pretrained(tmp_path / "a", push_to_hub=True, token=TOKEN, save_jinja_files=as_files)
    for follow in ("auto", "transformers"):
        assert AutoTokenizer.from_pretrained("me/a", follow=follow).chat_template == template
    assert hub.files("me/a").items() >= others.items()


@pytest.mark.parametrize("create_pr", [False, True])
def test_a_new_revision_becomes_a_branch(hub, tok, create_pr):
    tok.push_to_hub("me/a", token=TOKEN, revision="next", create_pr=create_pr)
    holding = {branch for branch in hub.refs["me/a"] if hub.files("me/a", branch)}
    assert "next" in hub.refs["me/a"]
    assert holding == {"refs/pr/1" if create_pr else "next"}


def test_a_model_type_that_would_change_the_ids_stops_the_push(hub):
    hub.commit("me/a", {"config.json": '{"model_type": "qwen2"}'})
    with pytest.raises(ValueError, match=r"^me/a: the model_type.*Qwen2Tokenizer"):
        AutoTokenizer.from_pretrained(TINY, follow="transformers").push_to_hub("me/a", token=TOKEN)
    assert list(hub.files("me/a")) == ["config.json"]


def test_a_pull_request_needs_no_right_to_make_branches(hub, tok):
    hub.commit("org/a", {})
    hub.faults |= {"/branch/": 403, "/refs": 403}
    with pytest.raises(HfHubHTTPError, match="403"):
        tok.push_to_hub("org/a", token=TOKEN, revision="main")
    tok.push_to_hub("org/a", token=TOKEN, revision="main", create_pr=True)
    assert "tokenizer.json" in hub.files("org/a", "refs/pr/1")


@pytest.mark.parametrize("name", ["token", "use_auth_token", "hf_token", "my_token"])
def test_a_login_is_sent_and_reaches_no_file(hub, tok, tmp_path, name):
    login = {name: f"{TOKEN}\n"}  # as read from a file
    tok.push_to_hub("me/private", **login)
    tok.save_pretrained(tmp_path / "private", push_to_hub=True, **login)
    tok.save_pretrained(tmp_path / "local", **login)
    assert hub.logins == {f"Bearer {TOKEN}"}
    assert TOKEN not in repr(hub.commits)
    assert not any(TOKEN.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize("options", [{"token": f"{TOKEN}\nx"}, {"token": TOKEN, "unknown": TOKEN}, {"token": TOKEN}])
def test_no_message_holds_a_login(hub, tok, options):
    hub.faults["/"] = 401
    with pytest.raises((ValueError, TypeError, HfHubHTTPError)) as failure:
        tok.push_to_hub("me/a", **options)
    assert TOKEN not in "".join(traceback.format_exception(failure.value))
