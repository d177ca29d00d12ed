"""What `pack` writes, and what `open_packed` reads."""

import gzip
import json
import pickle
import struct
import zlib
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from corpus_support import BEGIN, END, FORMATS, as_jsonl, content_of, some_texts, texts_of, write, write_tokenizer
from support import reference

import tokenmill
from tokenmill.corpus import parquet_layout

STORED = Path(__file__).parent / "version1"
STORED_TEXTS = ["Owls hunt.", "", "zażółć </s> 😀", "x" * 600, "last"]
TEXTS = some_texts(300)


@pytest.fixture
def corpus(tmp_path):
    """Files that are divided, and files that cannot be."""
    write(tmp_path / "in/1.jsonl", as_jsonl(TEXTS[:100]))
    write(tmp_path / "in/2.jsonl", b"")
    write(tmp_path / "in/3.jsonl.gz", gzip.compress(as_jsonl(TEXTS[100:290])))
    write(tmp_path / "in/4.jsonl", as_jsonl(TEXTS[290:]))
    return tmp_path / "in"


@pytest.mark.filterwarnings("ignore:unknown tokens")
@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-bert/bert-base-uncased", "google-t5/t5-small"])
def test_the_ids_are_the_references(name, tmp_path):
    oracle = reference(name)
    texts = [
        *TEXTS[:40],
        "",
        " ",
        *(f"a {token} b{token}" for token in oracle.all_special_tokens[:4] if token != "<unk>"),
    ]
    path, end = write(tmp_path / "a.jsonl", as_jsonl(texts)), oracle.eos_token_id or oracle.sep_token_id
    begin = [oracle.cls_token_id] if oracle.cls_token else []
    for allow in (False, True):
        expected = oracle(texts, add_special_tokens=False, split_special_tokens=not allow)["input_ids"]
        packed = tokenmill.pack(name, path, tmp_path / str(allow), allow_special=allow)
        for document, ids in zip(packed, expected, strict=True):
            # With Unigram the reference gives `</s>` its id either way. test_pack_tokens.py has the right result.
            if allow or (set(ids) & set(oracle.all_special_ids)) <= {oracle.unk_token_id}:
                assert document.tolist() == [*begin, *ids, end]


def test_begin_and_end_tokens(toy, toy_folder, tmp_path):
    path = write(tmp_path / "a.jsonl", as_jsonl(["a</s>"]))
    options = {"begin_token": "</s>", "end_token": "<s>", "allow_special": True}
    assert tokenmill.pack(toy_folder, path, tmp_path / "1", **options)[0].tolist() == [END, 97, END, BEGIN]
    assert tokenmill.pack(toy, path, tmp_path / "2")[0].tolist() == [BEGIN, *b"a</s>", END]
    assert toy.encode("a") == [BEGIN, 97, END]


def test_tokens_added_since_loading_count(toy_folder, tmp_path):
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(toy_folder)
    tokenizer.add_tokens(["owl"])
    [document] = tokenmill.pack(tokenizer, write(tmp_path / "a.txt", "owls"), tmp_path / "out")
    assert document.tolist() == [BEGIN, 258, 115, END]


@pytest.mark.parametrize("layout", FORMATS)
def test_shards_are_bounded_and_sort_in_input_order(layout, toy, corpus, tmp_path):
    packed = tokenmill.pack(toy, corpus, tmp_path / "out", format=layout, shard_size="4kB")
    manifest, files = packed.manifest, content_of(tmp_path / "out")
    assert texts_of(packed) == TEXTS
    size = sum(len(text.encode()) for text in TEXTS)
    assert (manifest["documents"], manifest["text_bytes"], manifest["tokens"]) == (300, size, size + 600)
    assert json.loads(files.pop("manifest.json")) == manifest
    listed = {file["name"]: (file["size"], file["crc32"]) for shard in manifest["shards"] for file in shard["files"]}
    assert listed == {name: (len(data), f"{zlib.crc32(data):08x}") for name, data in files.items()}
    names = [shard["files"][0]["name"] for shard in manifest["shards"]]
    assert names == sorted(names)
    assert 3500 < max(shard["tokens"] for shard in manifest["shards"]) * packed[0].itemsize <= 4000


@pytest.mark.parametrize("layout", FORMATS)
def test_the_bytes_do_not_depend_on_threads_or_batches(
    layout, toy, corpus, tmp_path, set_threads, set_batch_bytes, monkeypatch
):
    monkeypatch.setattr(parquet_layout, "_GROUP_TOKENS", 500)
    contents = []
    for threads, batch_bytes in [(1, 1 << 20), (2, 300), (13, 2000)]:
        set_threads(threads)
        set_batch_bytes(batch_bytes)
        packed = tokenmill.pack(toy, corpus, tmp_path / str(threads), format=layout, shard_size=9000)
        contents.append(content_of(tmp_path / str(threads)))
    assert contents[0] == contents[1] == contents[2]
    assert texts_of(packed) == texts_of(packed[::-1])[::-1] == TEXTS


@pytest.mark.parametrize(
    ("layout", "largest_id", "dtype"),
    [
        ("flat", 65_535, "uint16"),
        ("flat", 65_536, "uint32"),
        ("datatrove", 65_535, "uint16"),
        ("datatrove", 65_536, "uint32"),
        ("megatron", 65_498, "uint16"),
        ("megatron", 65_499, "int32"),
        ("parquet", 300, "int32"),
    ],
)
def test_the_layouts_byte_for_byte(layout, largest_id, dtype, tmp_path):
    folder, out = write_tokenizer(tmp_path / "to|y", largest_id), tmp_path / "out"
    path = write(tmp_path / "a.jsonl", as_jsonl(["ab", "", "c"]))
    packed = tokenmill.pack(folder, path, out, format=layout, begin_token="", end_token="last")
    rows = [[97, 98, largest_id], [largest_id], [99, largest_id]]
    assert ([row.tolist() for row in packed], packed[0].dtype, packed.manifest["dtype"]) == (rows, dtype, dtype)
    ids, width = np.concatenate(rows).astype(dtype).tobytes(), np.dtype(dtype).itemsize
    ends = struct.pack("<3Q", *accumulate(map(len, rows)))
    index = struct.pack("<QBQQ3i3q4q", 1, 8 if width == 2 else 4, 3, 4, 3, 1, 2, 0, 3 * width, 4 * width, 0, 1, 2, 3)
    expected = {
        "flat": {"bin": ids, "bin.index": ends},
        "datatrove": {"ds": ids, "ds.index": ends, "ds.metadata": f"{tmp_path / 'to y'}|{width}\n6\n6.00 T".encode()},
        "megatron": {"bin": ids, "idx": b"MMIDIDX\0\0" + index},
    }
    if layout == "parquet":
        table = pyarrow.parquet.read_table(out / "shard-000000-00000.parquet")
        assert (table.to_pydict(), table.schema.types) == ({"input_ids": rows}, [pa.list_(pa.int32())])
    else:
        assert {path.name.partition(".")[2]: path.read_bytes() for path in out.glob("shard*")} == expected[layout]


def test_a_document_larger_than_a_shard_has_one_to_itself(toy, tmp_path):
    texts = ["a", "b" * 5000, "c", "d" * 495, "e"]
    path = write(tmp_path / "a.jsonl.gz", gzip.compress(as_jsonl(texts)))
    packed = tokenmill.pack(toy, path, tmp_path / "out", shard_size=1000)
    assert (texts_of(packed), [shard["tokens"] for shard in packed.manifest["shards"]]) == (texts, [3, 5002, 500, 3])


def test_a_huge_document_is_shared_among_threads(toy, tmp_path, set_threads):
    set_threads(2)
    content = " ".join(TEXTS).encode() * 400
    [document] = tokenmill.pack(toy, write(tmp_path / "a.txt", content), tmp_path / "out")
    assert len(content) > 8 << 20
    assert np.array_equal(document, np.concatenate([[BEGIN], np.frombuffer(content, np.uint8), [END]]))


def test_an_empty_corpus_has_no_shards(toy, tmp_path):
    packed = tokenmill.pack(toy, write(tmp_path / "a.jsonl", "\n"), tmp_path / "out")
    assert (list(packed), list(content_of(tmp_path / "out"))) == ([], ["manifest.json"])


@pytest.mark.parametrize("layout", FORMATS)
def test_folders_of_the_first_version_still_open(layout):
    packed = tokenmill.open_packed(STORED / layout)
    packed.verify()
    expected = [[*text.encode(), END] for text in STORED_TEXTS]
    for opened in (packed, pickle.loads(pickle.dumps(packed))):
        assert [document.tolist() for document in opened] == expected
    picked = [packed[-1], packed[np.int64(2)], *packed[1:2]]
    assert [document.tolist() for document in picked] == [expected[-1], expected[2], expected[1]]
    assert not packed[0].flags.writeable
    with pytest.raises(IndexError):
        packed[5]


def test_the_fingerprint_is_that_of_the_first_version(toy, tmp_path):
    path = write(tmp_path / "a.txt", "a")

    def fingerprint(tokenizer):
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        return tokenmill.pack(tokenizer, path, out).manifest["tokenizer"]["fingerprint"]

    stored = tokenmill.open_packed(STORED / "flat").manifest["tokenizer"]["fingerprint"]
    toy.save_pretrained(tmp_path / "saved")
    assert fingerprint(toy) == fingerprint(tmp_path / "saved") == fingerprint(pickle.loads(pickle.dumps(toy))) == stored
    assert fingerprint(write_tokenizer(tmp_path / "other", fuse_unk=True)) != stored
    assert fingerprint("openai-community/gpt2")[7:23] == "d1dcbb4b1365fdc4"
    assert fingerprint("google-bert/bert-base-uncased")[7:23] == "0bb10659c2f2eb9a"
    assert fingerprint("google-t5/t5-small")[7:23] == "bf1328cc0d6f6eb3"


def test_damage_is_reported(toy, corpus, tmp_path):
    out = tmp_path / "out"
    manifest, shard = tokenmill.pack(toy, corpus, out).manifest, out / "shard-000000-00000.bin"
    shard.write_bytes(b"\1" + shard.read_bytes()[1:])
    with pytest.raises(ValueError, match=r"00000\.bin is damaged"):
        tokenmill.open_packed(out).verify()
    shard.write_bytes(shard.read_bytes()[:-2])
    elsewhere = {**manifest["shards"][0], "files": [{"name": "../in/1.jsonl", "size": 1, "crc32": ""}] * 2}
    for content, message in [
        (manifest, "does not have the size"),
        (manifest | {"tokenmill_manifest": 3}, "newer tokenmill"),
        (manifest | {"shards": [elsewhere]}, "damaged"),
        (manifest | {"shards": [{}]}, "damaged"),
        (manifest | {"dtype": "object"}, "damaged"),
        ({"tokenmill_manifest": 1}, "damaged"),
        ([], "not written by tokenmill"),
    ]:
        (out / "manifest.json").write_text(json.dumps(content))
        with pytest.raises(ValueError, match=message):
            tokenmill.open_packed(out)
    with pytest.raises(FileNotFoundError, match="not the output of tokenmill pack"):
        tokenmill.open_packed(corpus)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "npy"}, "format must be one of"),
        ({"end_token": "<eod>"}, "'<eod>' is not in the vocabulary"),
        ({"begin_token": "<bod>"}, "not in the vocabulary"),
        ({"shard_size": "lots"}, "such as 500MB"),
        ({"shard_size": "500"}, "is 500 bytes"),
        ({"split": "line"}, "for plain text"),
        ({"input_format": "text", "field": "body"}, "has no --field"),
        ({"out": "memory://out"}, "mounted file system"),
        ({"tokenizer": {"config": {}}}, "give --end-token"),
        ({"tokenizer": {"dropout": 0.1}}, "at random"),
    ],
)
def test_refusals_write_nothing(options, message, corpus, tmp_path):
    folder = write_tokenizer(tmp_path / "toy", **options.get("tokenizer", {}))
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(folder, follow="files")  # The default reading never samples.
    with pytest.raises(ValueError, match=message):
        tokenmill.pack(**{"files": corpus, "out": tmp_path / "out", **options, "tokenizer": tokenizer})
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("size", "count"), [("1.5 MB", 1_500_000), ("2GiB", 2 << 30), ("4k", 4000), ("1234", 1234)])
def test_shard_sizes(size, count, toy, tmp_path):
    packed = tokenmill.pack(toy, write(tmp_path / "a.txt", "a"), tmp_path / "out", shard_size=size)
    assert packed.manifest["options"]["shard_size"] == count
