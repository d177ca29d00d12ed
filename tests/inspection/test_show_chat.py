"""`show` of a chat: as data, as text, as a page, and from files."""

import json
import re

import pytest
from small_folders import CHAT, config, write
from typer.testing import CliRunner

import tokenmill
from tokenmill.cli.app import app

MESSAGES = [{"role": "user", "content": "é<b>\x1b[2J</s>"}, {"role": "assistant", "content": "cat"}]
RECORD = json.dumps({"messages": MESSAGES}, ensure_ascii=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    template = "{{ note }}{{ tools[0].name if tools }}" + CHAT + "{{ 'assistant: ' if add_generation_prompt }}"
    return str(write(tmp_path_factory.mktemp("chat"), config(chat_template=template)))


def run(folder, path, *more):
    return CliRunner().invoke(app, ["show", folder, "--chat", str(path), *more])


def test_the_trained_tokens_are_marked(folder):
    record = {"messages": MESSAGES, "tools": [{"name": "T"}], "chat_template_kwargs": {"note": "N"}}
    view = tokenmill.show(folder, chat=record)
    [panel] = view.to_dict()["tokenizers"]
    row = tokenmill.AutoTokenizer.from_pretrained(folder).apply_chat_template(MESSAGES, [{"name": "T"}], note="N")
    assert [token["id"] for token in panel["tokens"]] == row["input_ids"]
    trained = [token for token in panel["tokens"] if token["trained"]]
    assert ("".join(token["text"] for token in trained).strip(), {token["message"] for token in trained}) == (
        "cat</s>",
        {1},
    )
    assert (panel["text"][:6], panel["tokens"][0]["message"]) == ("NTuser", None)

    assert re.search("assistant:·?⟦·?cat</s>⟧", str(view))
    assert f"{len(trained)} trained" in str(view)
    page = view.to_html()
    assert len(re.findall(r'class="tm-run tm-\d tm-trained"', page)) == len(trained)
    assert "\x1b" not in str(view) + page
    assert "&lt;/s&gt;" in page


@pytest.mark.parametrize(
    "data",
    [
        json.dumps(MESSAGES, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
        f"\n{RECORD}\n".encode("utf-16"),
        f"{RECORD}\n{{}}\n".encode(),
        "\r\n".join(map(json.dumps, MESSAGES)).encode(),
    ],
    ids=range(4),
)
def test_files_as_people_save_them(folder, tmp_path, data):
    (tmp_path / "chat.json").write_bytes(data)
    assert run(folder, tmp_path / "chat.json").stdout == f"{tokenmill.show(folder, chat=MESSAGES)}\n"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (RECORD.encode("latin-1"), "not UTF-8"),
        *((each, "list of messages") for each in (b"null", b"[]", b"[1]", b'{"messages": "a"}')),
        (json.dumps([{"role": "user", "content": "a" * 100_001}]).encode(), "at most"),
    ],
    ids=range(8),
)
def test_a_bad_file_gets_its_reason(folder, tmp_path, data, reason):
    (tmp_path / "chat.json").write_bytes(data)
    result = run(folder, tmp_path / "chat.json")
    assert result.exit_code != 0
    assert reason in f"{result.exception} {result.output}"
