"""`packed.sequences`: rows for training."""

import json
import pickle
import subprocess
import sys
import tracemalloc
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from chat_support import expected, said, some_chats, write_records
from corpus_support import FORMATS, as_jsonl, some_texts, write, write_byte_level_tokenizer

import tokenmill
from tokenmill.corpus import row_plans

CHATS = some_chats(60, seed=1)


@pytest.fixture(autouse=True)
def small_windows(monkeypatch):
    monkeypatch.setattr(row_plans, "WINDOW", 25)
    monkeypatch.setattr("tokenmill.corpus.layouts._LENGTHS_STEP", 4)


@pytest.fixture(scope="module")
def chats(chatty, tmp_path_factory):
    folder = tmp_path_factory.mktemp("chats")
    return tokenmill.pack(chatty, write_records(folder / "a.jsonl", CHATS), folder / "out", chat=True)


def as_lists(rows):
    return [{name: values.tolist() for name, values in row.items()} for row in rows]


def pieces_of(row):
    """The ids and the labels of each run of positions."""
    starts = [*np.flatnonzero(row["position_ids"] == 0), len(row["position_ids"])]
    assert row["position_ids"].tolist() == [at for start, end in pairwise(starts) for at in range(end - start)]
    return [
        (row["input_ids"][start:end].tolist(), row["labels"][start:end].tolist()) for start, end in pairwise(starts)
    ]


def trained_pieces(rows):
    return sorted(piece for row in rows for piece in pieces_of(row) if max(piece[1]) >= 0)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("length", [2, 37, 5000])
def test_text_is_joined_and_cut(format, length, toy, tmp_path):
    texts = [text if at % 5 else "" for at, text in enumerate(some_texts(60, most_words=5))]
    options = {"format": format, "shard_size": "1kB", "begin_token": "", "end_token": ""}
    rows = tokenmill.pack(toy, write(tmp_path / "a.jsonl", as_jsonl(texts)), tmp_path / "out", **options).sequences(
        length
    )
    stream = [(byte, offset) for text in texts for offset, byte in enumerate(text.encode())]
    wanted = []
    for start in range(0, len(stream), length):
        ids = [byte for byte, _ in stream[start : start + length]]
        positions = [min(offset, at) for at, (_, offset) in enumerate(stream[start : start + length])]
        labels = [byte if position else -100 for byte, position in zip(ids, positions, strict=True)]
        pad = length - len(ids)
        wanted.append(
            {"input_ids": ids + [0] * pad, "labels": labels + [-100] * pad, "position_ids": [*positions, *range(pad)]}
        )
    assert as_lists(rows) == wanted
    assert (len(rows), rows.tokens) == (len(wanted), len(stream))


@pytest.mark.parametrize("packing", [True, False])
@pytest.mark.parametrize("overlong", ["drop", "truncate"])
def test_each_chat_is_in_one_row_with_its_mask(overlong, packing, chats):
    rows, wanted = chats.sequences(220, overlong=overlong, packing=packing), []
    for ids, mask in map(expected, CHATS):
        if len(ids) <= 220 or (overlong == "truncate" and any(mask[:220])):
            wanted.append((ids[:220], [token if bit else -100 for token, bit in zip(ids, mask, strict=True)][:220]))
    assert trained_pieces(rows) == sorted(wanted)
    assert {(values.shape, values.dtype.name) for row in rows for values in row.values()} == {((220,), "int64")}
    assert 0 < rows.dropped == len(CHATS) - len(wanted)
    assert rows.truncated == sum(len(ids) > 220 for ids in chats) - rows.dropped
    assert (rows.truncated > 0) == (overlong == "truncate")
    assert rows.tokens == sum(len(ids) for ids, _ in wanted)
    assert len(rows) < len(wanted) if packing else len(rows) == len(wanted)


def test_chats_go_to_the_fullest_row_with_room(chatty, tmp_path):
    """Putting 30 in the first row with room would leave none for both 25s."""
    around = len(expected({"messages": said("", "")})[0])
    records = [{"messages": said("", "a" * (size - around))} for size in (25, 30, 85, 150, 25, 85)]
    packed = tokenmill.pack(chatty, write_records(tmp_path / "a.jsonl", records), tmp_path / "out", chat=True)
    sizes = [[len(ids) for ids, _ in pieces_of(row)] for row in packed.sequences(200)]
    assert sizes == [[25, 150, 25], [30, 85, 85]]


def test_a_first_token_is_never_trained(tmp_path):
    folder = write_byte_level_tokenizer(tmp_path / "no-begin", eos_token="<|stop|>")
    description = json.loads((folder / "tokenizer.json").read_text())
    write(folder / "tokenizer.json", json.dumps(description | {"post_processor": None}))
    path = write_records(tmp_path / "a.jsonl", [{"prompt": "", "completion": "ab"}] * 2)
    packed = tokenmill.pack(folder, path, tmp_path / "out", chat=True)
    assert packed.loss_mask(1).tolist() == [1, 1, 1]
    assert packed.sequences(7)[0]["labels"].tolist() == [-100, 98, 260, -100, 98, 260, -100]


def test_rows_do_not_depend_on_the_format_or_the_shards(chats, chatty, tmp_path):
    path = write_records(tmp_path / "a.jsonl", CHATS)
    for format in FORMATS[1:]:
        packed = tokenmill.pack(chatty, path, tmp_path / format, chat=True, format=format, shard_size="9kB")
        assert as_lists(packed.sequences(1000, seed=3)) == as_lists(chats.sequences(1000, seed=3))


def test_a_seed_permutes_the_rows_and_survives_pickling(chats):
    plain, first, second = (chats.sequences(1000, seed=seed) for seed in (None, 0, 1))
    assert as_lists(plain) != as_lists(first) != as_lists(second)
    assert sorted(map(str, as_lists(first))) == sorted(map(str, as_lists(plain)))
    assert len(pickled := pickle.dumps(first)) < 1000
    assert as_lists(pickle.loads(pickled)) == as_lists(first)
    for count in (1, 2, 3, 4, 5, 16, 17, 100):
        assert sorted(row_plans.shuffled(index, count, 7) for index in range(count)) == list(range(count))


def test_losses_are_not_silent_and_bad_arguments_raise(chats):
    with pytest.warns(UserWarning, match=r"over 220 tokens: \d+ truncated"):
        rows = chats.sequences(220)
    assert as_lists([rows[-1]]) == as_lists([rows[np.int64(len(rows) - 1)]])
    with pytest.raises(IndexError):
        rows[len(rows)]
    for length, overlong, message in [(1, None, "at least 2"), (9, "cut", "one of"), (3, "drop", "no row is left")]:
        with pytest.raises(ValueError, match=message):
            chats.sequences(length, overlong=overlong)


def test_memory_does_not_follow_the_corpus(toy, tmp_path, monkeypatch):
    monkeypatch.setattr(row_plans, "WINDOW", 1000)
    monkeypatch.setattr("tokenmill.corpus.layouts._LENGTHS_STEP", 1000)
    packed = tokenmill.pack(toy, write(tmp_path / "a.txt", "a\n" * 300_000), tmp_path / "out", split="line")
    tracemalloc.start()
    try:
        for packing in (True, False):
            rows = packed.sequences(3, packing=packing, seed=0)
            assert (len(rows), rows[5]["input_ids"][1]) == (300_000, ord("a"))
        assert tracemalloc.get_traced_memory()[1] < 300_000
    finally:
        tracemalloc.stop()


def test_a_folder_of_version_1_gives_rows_without_torch():
    program = """
import sys, numpy, tokenmill
packed = tokenmill.open_packed(sys.argv[1])
rows = packed.sequences(16)
ids = numpy.concatenate([row["input_ids"] for row in rows])[: rows.tokens]
assert ids.tolist() == numpy.concatenate(list(packed)).tolist() and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program, Path(__file__).with_name("version1") / "flat"], check=True)
