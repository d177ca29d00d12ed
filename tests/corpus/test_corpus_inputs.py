"""Every kind of input gives its documents, and every fault its place."""

import bz2
import codecs
import csv
import gzip
import http.server
import io
import json
import lzma
import os
import random
import re
import threading
import zipfile

import fsspec
import pyarrow as pa
import pyarrow.parquet
import pytest
from corpus_support import as_jsonl, some_texts, texts_of, write

import tokenmill
from tokenmill.corpus import lines, text_files
from tokenmill.corpus.reader import ReadOptions, find_sources, read_batches

TEXTS = some_texts(200)
CLEAN = as_jsonl(TEXTS, ensure_ascii=False)


def as_csv(texts, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows([("id", "text"), *enumerate(texts)])
    return file.getvalue().encode()


def as_table(writer, column, **options):
    sink, table = io.BytesIO(), pa.table({"id": range(len(column)), "text": column})
    with writer(sink, table.schema) as file:
        file.write_table(table, **options)
    return sink.getvalue()


def as_parquet(column):
    return as_table(pyarrow.parquet.ParquetWriter, column, row_group_size=17)


def read(paths, **options):
    sources = find_sources(paths, ReadOptions(**options))
    batches = list(read_batches(sources, ReadOptions(**options)))
    assert sum(batch.input_bytes for batch in batches) == sum(source.size for source in sources)
    return [text for batch in batches for text in batch.texts.to_pylist()]


FILES = {
    "plain.jsonl": CLEAN,
    "escaped.ndjson": as_jsonl(TEXTS),
    "bom.jsonl": codecs.BOM_UTF8 + CLEAN,
    "joined.jsonl": codecs.BOM_UTF8 + as_jsonl(TEXTS[:50]) + codecs.BOM_UTF8 + as_jsonl(TEXTS[50:]),
    "crlf.jsonl": CLEAN.replace(b"\n", b"\r\n"),
    "cr.jsonl": CLEAN.replace(b"\n", b"\r"),
    "blank-lines.jsonl": b"\n" + CLEAN.replace(b"\n", b"\n \t\n\n"),
    "unended.jsonl": CLEAN.rstrip(),
    "mixed-extras.jsonl": CLEAN.replace(b'"id": 7,', b'"id": {"text": [1]},'),
    "UPPER.JSONL": CLEAN,
    "c4.00001-of-01024.json.gz": gzip.compress(CLEAN),
    "members.jsonl.gz": gzip.compress(CLEAN[:999]) + gzip.compress(CLEAN[999:]),
    "frames.jsonl.zst": b"".join(pa.compress(part, "zstd", asbytes=True) for part in (CLEAN[:999], CLEAN[999:])),
    "a.jsonl.xz": lzma.compress(CLEAN),
    "a.jsonl.bz2": bz2.compress(CLEAN),
    "a.parquet": as_parquet(pa.array(TEXTS)),
    "large.parquet": as_parquet(pa.array(TEXTS, pa.large_string())),
    "dictionary.parquet": as_parquet(pa.array(TEXTS).dictionary_encode()),
    "binary.parquet": as_parquet(pa.array(TEXTS, pa.binary())),
    "file.arrow": as_table(pa.ipc.new_file, pa.array(TEXTS), max_chunksize=33),
    "stream.arrow": as_table(pa.ipc.new_stream, pa.array(TEXTS), max_chunksize=33),
    "view.arrow": as_table(pa.ipc.new_stream, pa.array(TEXTS, pa.string_view())),
    "a.csv": as_csv(TEXTS),
    "excel.csv": codecs.BOM_UTF8 + as_csv(TEXTS, delimiter=";", lineterminator="\n").replace(b"\n", b"\r\n") + b";\r\n",
    "hinted.csv": b"sep=|\r\n" + as_csv(TEXTS, delimiter="|").replace(b"id|text", b"ID|Text"),
    "spaced.csv": b'id, "text"\n' + b"".join(b'1, "%s"\n' % text.replace('"', '""').encode() for text in TEXTS),
    "a.tsv.gz": gzip.compress(as_csv(TEXTS, delimiter="\t")),
}


@pytest.mark.parametrize("name", FILES)
def test_each_form_of_a_corpus_gives_the_same_documents(name, toy, tmp_path, set_batch_bytes):
    path = write(tmp_path / name, FILES[name])
    assert read(path) == TEXTS
    set_batch_bytes(700)
    assert texts_of(tokenmill.pack(toy, path, tmp_path / "out", shard_size=5000)) == TEXTS


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["one\n  two\n \n\nthree\n--\nfour\n"]),
        ({"split": "line"}, ["one", "  two", "three", "--", "four"]),
        ({"split": "paragraph"}, ["one\n  two", "three\n--\nfour"]),
        ({"separator": "--"}, ["one\n  two\n \n\nthree", "four"]),
    ],
)
def test_plain_text(newline, options, expected, tmp_path, set_batch_bytes):
    path = write(tmp_path / "a.txt", "\ufeffone\n  two\n \n\nthree\n--\nfour\n".replace("\n", newline))
    for size in (4, 5, 7, 1000):
        set_batch_bytes(size)
        assert read(path, **options) == expected


def test_files_come_in_the_order_given_and_by_name_within_a_folder_or_glob(tmp_path):
    for name in ("d/b.jsonl", "d/a/z.jsonl", "d/.hidden.jsonl", "d/README.md", "d/state.json", "e[1].jsonl"):
        write(tmp_path / name, as_jsonl([name]))
    assert read([tmp_path / "e[1].jsonl", tmp_path / "d"]) == ["e[1].jsonl", "d/a/z.jsonl", "d/b.jsonl"]
    assert read(f"{tmp_path}/**/?.jsonl") == ["d/a/z.jsonl", "d/b.jsonl"]
    with pytest.raises(FileNotFoundError, match="names no input file"):
        read(f"{tmp_path}/*.parquet")


def test_urls_go_through_fsspec(toy, tmp_path, set_threads, set_batch_bytes):
    set_threads(12)
    set_batch_bytes(700)
    names, memory = ["a.parquet", "members.jsonl.gz", "plain.jsonl", "a.csv"], fsspec.filesystem("memory")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name in names:
            memory.pipe(f"/{tmp_path.name}/{name}", FILES[name])
            archive.writestr(name, FILES[name])
    for number, url in enumerate([f"memory://{tmp_path.name}", f"zip://*::{tmp_path / 'all.zip'}"]):
        assert texts_of(tokenmill.pack(toy, url, tmp_path / str(number), shard_size=9000)) == TEXTS * len(names)
    memory.rm(f"/{tmp_path.name}", recursive=True)


def test_a_file_on_a_server_is_fetched_about_once(toy, tmp_path):
    pytest.importorskip("aiohttp")
    texts, sent = ["a" * 99_999] * 150, []
    content = as_jsonl(texts)

    class Ranges(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            first, last = map(int, re.findall(r"\d+", self.headers.get("Range", f"0-{len(content) - 1}")))
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", len(part := content[first : last + 1]))
            self.end_headers()
            return part

        def do_GET(self):
            sent.append(self.wfile.write(self.do_HEAD()))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.jsonl"
        try:
            packed = tokenmill.pack(toy, url + "?signature=secret", tmp_path / "out", shard_size="12MB")
        finally:
            server.shutdown()
    assert [len(document) for document in packed] == [100_001] * 150
    assert packed.manifest["inputs"][0]["name"] == url
    assert sum(sent) < 1.5 * len(content)


BAD_LINES = {
    b'{"text": "cut': "not one JSON object",
    b'{"text": "a"} {"text": "b"}': "not one JSON object",
    b'{"text": "a"},': "not one JSON object",
    b'{"body": "a", "url": 1}': "one of these: 'body', 'url'",
    b'{"text": null}': "is null",
    b'{"text": 12}': "is a number",
    b'{"text": ["a"]}': "is a list",
    b"null": "holds null",
    b'["text"]': "holds a list",
    b"[": "holds a list",
    b'{"text": "caf\xe9"}': "not UTF-8",
    b'{"text": "\\ud83d"}': "surrogate",
    b'{"text": "\\ude00"}': "surrogate",
    b'{"text": "a\x00b"}': "not one JSON object",
    b"[" * 100_000: "nested too deeply",
}


@pytest.mark.parametrize("line", BAD_LINES, ids=range(len(BAD_LINES)))
@pytest.mark.parametrize("before", [0, 2])
def test_a_bad_line_is_named_or_skipped(line, before, tmp_path):
    path = write(tmp_path / "a.jsonl", as_jsonl(TEXTS[:before]) + line + b"\n" + as_jsonl(TEXTS[before:5]))
    with pytest.raises(ValueError, match=rf"a\.jsonl:{before + 1}: .*{BAD_LINES[line]}"):
        read(path)
    assert read(path, skip_bad=True) == TEXTS[:5]


def test_each_line_of_damaged_json_is_judged_alone_and_gives_the_json_modules_text(tmp_path):
    choose, path = random.Random(5), tmp_path / "a.jsonl"
    inserts = [b"", *(bytes([byte]) for byte in b'"\\{}[],:u0 \t\n\x00\xff'), b"\\u", b"\\ud800", b'"text":', b"null"]
    for round_ in range(600):
        content = bytearray(as_jsonl(some_texts(3, round_, 4), ensure_ascii=round_ % 2))
        for _ in range(choose.randrange(1, 3)):
            at = choose.randrange(len(content))
            content[at : at + choose.randrange(2)] = choose.choice(inserts)
        expected = []
        for line in bytes(content).splitlines():
            try:
                expected.append(json.loads(line.decode(errors="surrogateescape"))["text"].encode().decode())
            except (ValueError, TypeError, KeyError, AttributeError):
                # A fault in another field may pass.
                for text in read(write(path, line), skip_bad=True):
                    assert text == json.JSONDecoder().raw_decode(line.decode().rpartition('"text":')[2].lstrip())[0]
                    expected.append(text)
        assert read(write(path, bytes(content)), skip_bad=True) == expected, content


FAULTS = {
    "null.parquet": (as_parquet(pa.array([*TEXTS[:40], None])), ":41: the field 'text' is null"),
    "numbers.parquet": (as_parquet(pa.array([1, 2])), "holds int64"),
    "cut.parquet": (FILES["a.parquet"][:-20], "cannot be read as parquet"),
    "cut.arrow": (FILES["stream.arrow"][:-200], "cannot be read as arrow"),
    "cut.jsonl.gz": (gzip.compress(CLEAN)[:-20], "cannot be read as jsonl in gzip"),
    "cut.jsonl.zst": (FILES["frames.jsonl.zst"][:-20], "cannot be read as jsonl in zstd"),
    "cut.jsonl.xz": (FILES["a.jsonl.xz"][:-20], "cannot be read as jsonl in xz"),
    "plain.jsonl.gz": (CLEAN, "cannot be read as jsonl in gzip"),
    "wide.jsonl": (CLEAN.decode().encode("utf-16"), "UTF-16"),
    "wide.csv": ("text\na\n".encode("utf-16"), "UTF-16"),
    "latin.txt": (b"one\ncaf\xe9\n", ":2: the text is not UTF-8"),
    "ragged.csv": (b'id,text\n1,"a\nb"\n2,c,d\n', ":4: the row has 3 cells"),
    "unclosed.csv": (b'id,text\n1,a\n2,"b\n3,c\n', ":3: the quotes"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_names_its_file(name, tmp_path):
    content, message = FAULTS[name]
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        read(write(tmp_path / name, content))


@pytest.mark.parametrize("name", ["plain.jsonl", "a.parquet", "file.arrow", "a.csv", "excel.csv"])
def test_a_missing_field_lists_those_that_exist(name, tmp_path):
    with pytest.raises(ValueError, match=r"no field 'body'.*'id', 'text'"):
        read(write(tmp_path / name, FILES[name]), field="body")


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.txt", "a.txt.gz"])
def test_a_record_past_the_limit_is_refused(name, tmp_path, monkeypatch, set_batch_bytes):
    set_batch_bytes(100)
    for module in (lines, text_files):
        monkeypatch.setattr(module, "LARGEST_RECORD", 1000)
    content = as_jsonl(["a" * 2000])
    with pytest.raises(ValueError, match="a record of over"):
        read(write(tmp_path / name, gzip.compress(content) if name.endswith("gz") else content))


def test_a_file_that_changes_while_it_is_read_is_an_error(tmp_path, set_batch_bytes):
    set_batch_bytes(700)
    path = write(tmp_path / "a.jsonl", CLEAN)
    batches = read_batches(find_sources(path, ReadOptions()), ReadOptions(skip_bad=True))
    next(batches)
    os.truncate(path, 10_000)
    with pytest.raises(ValueError, match="changed during the run"):
        list(batches)
