"""`pack --chat` and `count --chat`: the formats, resuming, and the commands."""

import copy
import gzip
import json

import pyarrow.parquet
import pytest
from chat_support import TEMPLATE, expected, said, some_chats, stored, write_records
from corpus_support import END, FORMATS, command, content_of, write
from support import source

import tokenmill

CHATS = some_chats(40)
TOKENS, TRAINED = sum(len(expected(chat)[0]) for chat in CHATS), sum(sum(expected(chat)[1]) for chat in CHATS)


@pytest.fixture
def corpus(tmp_path):
    return write_records(tmp_path / "chats.jsonl", CHATS)


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_stores_the_masks(format, chatty, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("tokenmill.corpus.parquet_layout._GROUP_TOKENS", 500)
    packed = tokenmill.pack(chatty, corpus, tmp_path / "out", chat=True, format=format, shard_size="8kB")
    assert stored(packed) == list(map(expected, CHATS))
    assert (packed.manifest["tokens"], packed.manifest["trained_tokens"]) == (TOKENS, TRAINED)
    if format == "parquet":
        table = pyarrow.parquet.read_table(sorted((tmp_path / "out").glob("*.parquet")))
        assert table["assistant_masks"].to_pylist() == [expected(chat)[1] for chat in CHATS]
    else:
        masks = b"".join(path.read_bytes() for path in sorted((tmp_path / "out").glob("*.mask")))
        assert list(masks) == [bit for chat in CHATS for bit in expected(chat)[1]]


def test_a_run_that_stops_carries_on_to_the_same_bytes(chatty, tmp_path, set_batch_bytes, monkeypatch):
    """The file is one unit of many shards, and only encoding shows that some of its records are bad."""
    from tokenmill.corpus.shards import ShardWriter

    records = [record if at % 7 else {"messages": said("Unanswered")} for at, record in enumerate(CHATS)]
    path = write(tmp_path / "a.jsonl.gz", gzip.compress(write_records(tmp_path / "a", records).read_bytes()))
    options = {"chat": True, "shard_size": "3kB", "skip_bad": True}
    set_batch_bytes(2000)
    whole = tokenmill.pack(chatty, path, tmp_path / "whole", **options)
    assert (len(whole), whole.manifest["skipped"]) == (34, 6)
    finish = ShardWriter.finish

    def finish_and_stop(writer):
        finish(writer)
        raise InterruptedError

    with monkeypatch.context() as patch:
        patch.setattr(ShardWriter, "finish", finish_and_stop)
        for shards in (1, 2, 3):
            with pytest.raises(InterruptedError):
                tokenmill.pack(chatty, path, tmp_path / "out", **options)
            assert len(list((tmp_path / "out").glob("*.mask"))) == shards
    write(tmp_path / "out/shard-000000-00002.mask", "damaged")
    tokenmill.pack(chatty, path, tmp_path / "out", **options)
    assert content_of(tmp_path / "out") == content_of(tmp_path / "whole")


def test_a_folder_is_not_continued_under_other_rules(chatty, tmp_path):
    path = write_records(tmp_path / "both.jsonl", [CHATS[0] | {"text": "Hi"}])
    tokenmill.pack(chatty, path, tmp_path / "chats", chat=True)
    assert "chat" not in json.dumps(tokenmill.pack(chatty, path, tmp_path / "text").manifest["options"])
    other = copy.copy(chatty)
    other.chat_template = "!" + TEMPLATE
    for tokenizer, out, options, message in [
        (chatty, "chats", {}, "a run with --chat"),
        (chatty, "text", {"chat": True}, "a run without --chat"),
        (other, "chats", {"chat": True}, "another chat template"),
        (chatty, "new", {"chat": True, "end_token": ""}, "are for text"),
    ]:
        with pytest.raises(ValueError, match=message):
            tokenmill.pack(tokenizer, path, tmp_path / out, **options)


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_a_message_spells_a_control_token_only_if_allowed(follow, chatty_folder, tmp_path):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(chatty_folder, follow=follow)
    record = {"messages": said("a</s>", "b")}
    path = write_records(tmp_path / "a.jsonl", [record])
    assert stored(tokenmill.pack(tokenizer, path, tmp_path / "safe", chat=True)) == [expected(record)]
    [(ids, mask)] = stored(tokenmill.pack(tokenizer, path, tmp_path / "allowed", chat=True, allow_special=True))
    assert (ids.count(END), mask[-4:], sum(mask)) == (3, [0, 1, 1, 0], 2)


def test_tool_calls_that_the_template_leaves_out_are_reported(chatty, corpus, tmp_path):
    plain = copy.copy(chatty)
    plain.chat_template = TEMPLATE.replace("tool_calls", "nothing")
    with_calls = sum("tools" in chat for chat in CHATS)
    assert tokenmill.count(plain, corpus, chat=True).lost_tool_calls == with_calls
    with pytest.warns(UserWarning, match=f"chats with tool calls: {with_calls}"):
        tokenmill.pack(plain, corpus, tmp_path / "out", chat=True)


def test_a_published_template_trains_the_replies_and_their_end_tokens(tmp_path):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(source("HuggingFaceTB/SmolLM2-135M-Instruct"))
    messages = said("Yes.", "Yes.", "Why?", "東京")
    path = write_records(
        tmp_path / "a.jsonl", [{"messages": messages}, {"prompt": messages[:3], "completion": messages[3:]}]
    )
    packed = tokenmill.pack(tokenizer, path, tmp_path / "out", chat=True)
    assert [ids.tolist() for ids in packed] == [tokenizer.apply_chat_template(messages, return_dict=False)] * 2
    trained = [tokenizer.decode(packed[at][packed.loss_mask(at) == 1]) for at in (0, 1)]
    assert trained == ["Yes.<|im_end|>東京<|im_end|>", "東京<|im_end|>"]


def test_the_commands(toy_folder, corpus, tmp_path):
    chat = ["--chat", "--chat-template", write(tmp_path / "template.jinja", TEMPLATE)]
    counts = json.loads(command("count", toy_folder, corpus, *chat, "--json").stdout)
    assert [counts[key] for key in ("documents", "tokens", "trained_tokens")] == [len(CHATS), TOKENS, TRAINED]
    assert counts["share_trained"] == TRAINED / TOKENS
    assert counts["lengths"]["max"] == max(len(expected(chat)[0]) for chat in CHATS)
    summary = command("pack", toy_folder, corpus, *chat, "--out", tmp_path / "out").stdout
    assert "Packed 40 chats" in summary
    assert f"trains {TRAINED:,} tokens ({TRAINED / TOKENS:.1%})" in summary


@pytest.mark.filterwarnings("error")
def test_a_chat_over_the_model_max_length_is_counted_whole(chatty, corpus, caplog):
    short = copy.copy(chatty)
    short.model_max_length = 200
    counts = tokenmill.count(short, corpus, chat=True)
    assert (counts.tokens, counts.over_max_length) == (TOKENS, sum(len(expected(chat)[0]) > 200 for chat in CHATS))
    assert not caplog.records


def test_chats_read_as_text_get_a_hint(chatty, corpus):
    with pytest.raises(ValueError, match="take --chat"):
        tokenmill.count(chatty, corpus)
