"""Every document is read once, or the run says what was not."""

import bz2
import gzip
import io
import json
import lzma
import os
import tarfile
import zipfile

import fsspec
import pyarrow as pa
import pyarrow.parquet
import pytest
from corpus_support import as_jsonl, command, texts_of, write

import tokenmill

FIRST, SECOND = as_jsonl(["ash"]), as_jsonl(["elm"])
BOTH = ["ash", "elm"]
COMPRESSORS = {
    "gz": gzip.compress,
    "xz": lzma.compress,
    "bz2": bz2.compress,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def read(toy, tmp_path_factory):
    return lambda files, **options: texts_of(tokenmill.pack(toy, files, tmp_path_factory.mktemp("out"), **options))


def as_table(writer, texts):
    sink, table = io.BytesIO(), pa.table({"text": texts})
    with writer(sink, table.schema) as file:
        file.write_table(table)
    return sink.getvalue()


def as_tar(mode="w"):
    sink, member = io.BytesIO(), tarfile.TarInfo("a.jsonl")
    member.size = len(FIRST)
    with tarfile.open(fileobj=sink, mode=mode) as archive:
        archive.addfile(member, io.BytesIO(FIRST))
    return sink.getvalue()


def as_zip():
    with zipfile.ZipFile(sink := io.BytesIO(), "w") as archive:
        archive.writestr("a.jsonl", FIRST)
    return sink.getvalue()


def with_long_window(data):
    """One raw block in a frame that asks for 2 GiB of history, as those of `zstd --long=31` do."""
    return b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3]) + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_every_stream_of_a_compressed_file_is_read_or_reported(suffix, read, tmp_path):
    first, second = map(COMPRESSORS[suffix], (FIRST, SECOND))
    path = tmp_path / f"a.jsonl.{suffix}"
    assert read(write(path, first + bytes(8) + second + bytes(600_000))) == BOTH
    for content in (first + b"x" + second[1:], first + second[:-3], first + bytes(4) + b"more", b""):
        with pytest.raises(ValueError, match=path.name):
            read(write(path, content), skip_bad=True)


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_stream_that_grows_a_thousandfold(suffix, toy, tmp_path):
    path = write(tmp_path / f"a.jsonl.{suffix}", COMPRESSORS[suffix](as_jsonl(["o" * 9999] * 350)) * 2)
    assert tokenmill.count(toy, path).text_bytes == 700 * 9999


ORDINARY = {
    "a.jsonlines": FIRST + SECOND,
    "a.jl.gz": gzip.compress(FIRST + SECOND),
    "long.jsonl.zst": with_long_window(FIRST + SECOND),
    "file.arrow.gz": gzip.compress(as_table(pa.ipc.new_file, BOTH)),
    "stream.arrow.xz": lzma.compress(as_table(pa.ipc.new_stream, BOTH)),
    "joined.arrow": as_table(pa.ipc.new_stream, ["ash"]) + as_table(pa.ipc.new_stream, ["elm"]),
    "a.parquet.gz": gzip.compress(as_table(pyarrow.parquet.ParquetWriter, BOTH)),
    "pandas.parquet.gzip": as_table(pyarrow.parquet.ParquetWriter, BOTH),
    "title.csv": b"Trees\nid,text\n1,ash\n2,elm\n",
    "padded-title.csv": b"Trees;;\r\nSaved:;today;\r\n;;\r\nid;Text;age\r\n1;ash;3\r\n2;elm;4\r\n",
    "wide-title.csv": b'Trees, up to 12", by age\n\nid,text\n1,ash\n2,elm\n',
    "one-column.csv": b"Trees\n\ntext\nash\nelm\n",
    "grouped.csv": b"Tree,,Size\nid,text,age\n1,ash,3\n2,elm,4\n",
    "title.tsv": b"Trees, all\nid\ttext\n1\tash\n2\telm\n",
    "broken-before.csv": b'"tree\r\nnumber",text\r\n1,ash\r\n2,elm\r\n',
    "broken-after.csv": b'Trees\ntext,"age in\nyears"\nash,1\nelm,2\n',
    "joined.csv": b"id,text\n1,ash\nid,text\n2,elm\n",
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_files(name, read, tmp_path):
    assert read(write(tmp_path / name, ORDINARY[name])) == BOTH


@pytest.mark.parametrize(
    "rows", ["id,kind\n1,text\n2,image\n", "name,kind\nash,text\nelm,x\n", "body\na\ntext\nb\n", ",kind,\nash,text,\n"]
)
def test_a_row_that_holds_the_fields_name_is_no_header(rows, read, tmp_path):
    with pytest.raises(ValueError, match="no field 'text'"):
        read(write(tmp_path / "a.csv", rows))


@pytest.mark.parametrize("rest", ["3,oak\n", '3,"oak"\n4,yew\n', '3,oak\n4",yew\n'])
def test_skip_bad_does_not_skip_the_rows_after_an_open_quote(rest, read, tmp_path):
    with pytest.raises(ValueError, match=r"a\.csv:3: the quotes of this row .* lines up to [45]"):
        read(write(tmp_path / "a.csv", 'id,text\n1,ash\n2,"elm\n' + rest), skip_bad=True)
    assert read(write(tmp_path / "a.csv", 'id,text\n1,ash\n2,"a" b\n3,elm\n'), skip_bad=True) == BOTH


POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"5e" * 32 + b"\nsize 981\n"
NOT_TEXT = [
    ("a.tar.gz", as_tar("w:gz"), "an archive"),
    ("a.txt.gz", as_tar("w:gz"), "an archive"),
    ("a.jsonl", as_tar(), "an archive"),
    ("a.csv", as_zip(), "an archive"),
    ("a.txt", gzip.compress(b"ash"), "compressed"),
    ("a.txt", b"%PDF-1.4\n1 0 obj\n", "a PDF"),
    ("a.txt", b"\x7fELF\2\1\1\0\0\0", "binary"),
    ("a.txt", "ash\n".encode("utf-16-be"), "UTF-16"),
    ("a.jsonl", FIRST.decode().encode("utf-16-le"), "UTF-16"),
    *((name, POINTER, "a Git LFS pointer") for name in ("a.txt", "a.jsonl", "a.parquet", "a.csv.gz")),
]


@pytest.mark.parametrize(("name", "content", "what"), NOT_TEXT, ids=range(len(NOT_TEXT)))
def test_what_is_no_text_is_refused(name, content, what, toy, tmp_path):
    path = write(tmp_path / name, content)
    for options in ({}, {"skip_bad": True}, *[{"split": "line"}] * (".txt" in name)):
        with pytest.raises(ValueError, match=f"{name}.*{what}"):
            tokenmill.count(toy, path, **options)


def test_a_binary_among_whole_text_files_is_one_bad_record(toy, tmp_path):
    write(tmp_path / "a.c", "int a;")
    path = write(tmp_path / "a.o", b"ELF\0\0")
    counts = tokenmill.count(toy, tmp_path, input_format="text", skip_bad=True)
    assert (counts.documents, [record.file for record in counts.skipped_records]) == (1, [str(path)])


@pytest.mark.parametrize("name", ["part-00000", "part-00000.gz", "a.dat", "a.jsonl.bak"])
def test_a_name_that_tells_no_format_is_refused_alone_and_in_a_folder(name, read, tmp_path):
    write(tmp_path / "0.jsonl", FIRST)
    path = write(tmp_path / name, gzip.compress(SECOND) if name.endswith("gz") else SECOND)
    for files in (path, tmp_path, tmp_path / "*"):
        with pytest.raises(ValueError, match=f"{name} does not tell its format: give --input-format"):
            read(files)
    assert read(tmp_path, input_format="jsonl") == BOTH


def test_markdown_is_text_only_where_it_is_asked_for(read, tmp_path):
    assert read(write(tmp_path / "a.md", "ash")) == read(tmp_path / "*.md") == ["ash"]
    with pytest.raises(ValueError, match=r"a\.md does not tell"):
        read(tmp_path)


BESIDE = [
    *("LICENSE", "LICENSE-MIT.txt", "license.txt", "README.md", "README_zh.txt", "sub/Readme.txt", "SHA256SUMS"),
    *("__MACOSX/a.txt", "_temporary/0/a.txt", "_SUCCESS", "._a.txt", "a.txt~", "a.txt.crc", "cover.png"),
    *("state.json", "cache-0123456789abcdef.arrow"),
]


@pytest.mark.parametrize("form", ["{}", "{}/**", "file://{}", "file://{}/**"])
@pytest.mark.parametrize("input_format", [None, "text"])
def test_files_beside_the_data_are_left_out_and_listed(form, input_format, toy, tmp_path):
    for name in (*BESIDE, "_intro.txt", "license_plates.txt", "sub/notice.txt"):
        write(tmp_path / "_temporary" / name, "ash")
    counts = tokenmill.count(toy, form.format(tmp_path / "_temporary"), input_format=input_format)
    assert (counts.documents, counts.left_out) == (3, len(BESIDE))
    assert {file.partition("_temporary/")[2] for file, _ in counts.left_out_files} == set(BESIDE)


def test_a_readme_that_is_asked_for_is_read(read, tmp_path):
    path = write(tmp_path / "a/README.txt", "ash")
    write(tmp_path / "a/b.txt", "elm")
    assert read(path) == read(tmp_path / "*/README*") == ["ash"]
    assert read(tmp_path / "*/*.txt") == ["elm"]


@pytest.mark.skipif(os.name != "posix", reason="makes links")
def test_a_file_with_several_names_is_read_once(read, tmp_path):
    path = write(tmp_path / "a/1.jsonl", FIRST)
    write(tmp_path / "a/2.jsonl", SECOND)
    (tmp_path / "a/3.jsonl").symlink_to(path)
    os.link(tmp_path / "a/2.jsonl", tmp_path / "a/4.jsonl")
    (tmp_path / "b").symlink_to(tmp_path / "a")
    assert read([path, tmp_path, tmp_path / "b/../a/*.jsonl", f"file://{path}"]) == BOTH


def test_a_chained_url_has_the_format_of_the_file_that_it_names(read, tmp_path):
    memory, folder = fsspec.filesystem("memory"), f"memory://{tmp_path.name}"
    memory.pipe(f"{folder}/a.jsonl.gz", gzip.compress(FIRST + SECOND))
    for url in (f"simplecache::{folder}/a.jsonl.gz", f"simplecache::{folder}", f"filecache::{folder}/*.gz"):
        assert read(url) == BOTH
    assert read([folder, f"{folder}/a.jsonl.gz"]) == BOTH
    assert read(f"simplecache::zip://a.jsonl::{write(tmp_path / 'a.zip', as_zip())}") == ["ash"]
    assert read(f"tar://*::{write(tmp_path / 'a.tar.gz', as_tar('w:gz'))}") == ["ash"]
    memory.rm(folder, recursive=True)


@pytest.mark.parametrize(
    ("separator", "between"),
    [
        (r"\n--\n", "\n--\n"),
        (r"\r\n--\r\n", "\n--\n"),
        ("\r\n--\r\n", "\r\n--\r\n"),
        (r"\n\n", "\r\n\r\n"),
        (r"\f", "\f"),
        (r"\0", "\0"),
        (r"\newpage", r"\newpage"),
        (r"\\n", r"\n"),
    ],
)
def test_separators_as_they_are_typed(separator, between, read, tmp_path):
    assert read(write(tmp_path / "a.txt", between.join(BOTH)), separator=separator) == BOTH


def test_a_separator_must_occur_in_some_file(read, tmp_path, set_batch_bytes):
    set_batch_bytes(4)
    write(tmp_path / "a.txt", "oak")
    with pytest.raises(ValueError, match=r"'===' occurs neither in .*a\.txt"):
        read(tmp_path, separator="===")
    write(tmp_path / "b.txt", "ash===elm")
    assert read(tmp_path, separator="===") == ["oak", *BOTH]


def test_training_reads_as_pack_does(toy, tmp_path):
    write(tmp_path / "a.jl", FIRST * 9 + b"bad\n")
    write(tmp_path / "LICENSE.txt", "zebra " * 99)
    with pytest.warns(UserWarning) as notices:
        trained = tokenmill.train(tmp_path, vocab_size=259, skip_bad=True)
    said = " ".join(str(notice.message) for notice in notices)
    assert "LICENSE.txt: a note" in said and "a.jl:10: not one JSON object" in said
    assert len(trained.tokenize("ash")) == 1 < len(trained.tokenize(" zebra"))
    path = write(tmp_path / "part-00000", FIRST)
    for run in (
        lambda: tokenmill.train(path),
        lambda: tokenmill.extend(toy, path, add=1),
        lambda: tokenmill.prune(toy, path, vocab_size=257),
    ):
        with pytest.raises(ValueError, match="does not tell its format"):
            run()


def test_the_commands_list_what_they_leave_out(toy_folder, tmp_path):
    write(tmp_path / "in/a.jsonl", FIRST)
    path = write(tmp_path / "in/README.md", "elm")
    for words in (["count"], ["pack", "--out", tmp_path / "out"]):
        assert f"  {path}: a note about the data\n" in command(*words, toy_folder, tmp_path / "in").stdout
    listed = [{"file": str(path), "reason": "a note about the data"}]
    assert json.loads(command("count", toy_folder, tmp_path / "in", "--json").stdout)["left_out_files"] == listed
    assert tokenmill.open_packed(tmp_path / "out").manifest["left_out_files"] == listed
