"""A folder is finished by the rules, and with the reading of the tokenizer, that it was begun with."""

import copy
import os
import pickle
import shutil
import sys
from pathlib import Path

import fsspec
import pytest
from begun_pack import FOLDER, INPUTS, LOGIN, OPTIONS, STORED, write_inputs
from corpus_support import as_jsonl, command, content_of, write, write_byte_level_tokenizer
from toy_folders import write_config

import tokenmill
import tokenmill.cli
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.version1 import as_stored
from tokenmill.state import state_of

load = tokenmill.AutoTokenizer.from_pretrained


@pytest.fixture
def half(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_inputs()
    yield Path(shutil.copytree(STORED / "half", "out"))
    fsspec.filesystem("memory").rm(FOLDER, recursive=True)


def assert_as_version1_wrote_it(out):
    """Except that no file shows the login."""
    ours, theirs = content_of(out), content_of(STORED / "whole")
    assert not any(LOGIN.encode() in content for content in ours.values())
    manifests = [dict(tokenmill.open_packed(folder).manifest) for folder in (out, STORED / "whole")]
    for manifest, files in zip(manifests, (ours, theirs), strict=True):
        del manifest["skipped_file"], files["manifest.json"]
        files["skipped.jsonl"] = files["skipped.jsonl"].replace(LOGIN.encode(), b"")
    assert ours == theirs
    assert repr(manifests[0]) == repr(manifests[1]).replace(LOGIN, "")


@pytest.mark.parametrize("way", ["name", "tokenizer", "subfolder", "pickle", "command"])
def test_a_pack_begun_under_version_1_ends_with_its_bytes(way, half, monkeypatch, capsys):
    kept = (half / "shard-000000-00000.bin").stat().st_ino
    if way == "command":
        monkeypatch.setenv("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        monkeypatch.setattr(sys, "argv", ["", "pack", "toy", *INPUTS, "--out=out", "--skip-bad", "--shard-size=1000"])
        with pytest.raises(SystemExit, match="0"):
            tokenmill.cli.main()
        assert "keeps the rules of the older tokenmill" in capsys.readouterr().out
    else:
        if way == "subfolder":
            os.renames("toy", "moved")
            os.renames("moved", "toy/inner")
        tokenizer = copy.deepcopy(load("toy", subfolder="inner" if way == "subfolder" else None))
        given = {"name": "toy", "pickle": pickle.loads(pickle.dumps(tokenizer))}.get(way, tokenizer)
        tokenmill.pack(given, INPUTS, half, **OPTIONS)
    assert_as_version1_wrote_it(half)
    assert (half / "shard-000000-00000.bin").stat().st_ino == kept


@pytest.mark.parametrize(
    ("name", "model_type", "stored"),
    [
        ("T5Tokenizer", "UNIGRAM", "sha256:a5aca0c553b05a770cd05f6e179476bd31267481b9c34723f1347f3159bc60f7"),
        ("LlamaTokenizer", "BPE", "sha256:49ebdc6bebb9a94e33f2b8be519d4d1e4b58f44e064053d00ba8c242342fde21"),
    ],
)
def test_a_sentencepiece_model_is_read_as_version_1_read_it(name, model_type, stored, tmp_path):
    """The fingerprints are those that commit 72afc02 gave."""
    schema = pytest.importorskip("sentencepiece.sentencepiece_model_pb2", exc_type=ImportError)  # needs protobuf 5
    message = schema.ModelProto(trainer_spec={"model_type": model_type}, normalizer_spec={"name": "a"})
    for piece, kind in [("<unk>", "UNKNOWN"), ("<s>", "CONTROL"), ("</s>", "CONTROL"), ("<x>", "USER_DEFINED")]:
        message.pieces.add(piece=piece, type=kind)
    for piece in ("▁", "a", "b", "ab", "ba"):
        message.pieces.add(piece=piece, score=-1)
    (tmp_path / "tokenizer.model").write_bytes(message.SerializeToString())
    today = load(write_config(tmp_path, tokenizer_class=name), follow="files")
    assert fingerprint(state_of(today).engine.spec) != stored
    assert fingerprint(state_of(as_stored(today, stored)).engine.spec) == stored


def test_a_finished_folder_of_version_1_is_left_alone_or_mended(half):
    out = Path(shutil.copytree(STORED / "whole", "whole"))
    tokenmill.pack("toy", INPUTS, out, **OPTIONS)
    assert content_of(out) == content_of(STORED / "whole")
    write(out / "shard-000001-00000.bin", bytes((out / "shard-000001-00000.bin").stat().st_size))
    tokenmill.pack("toy", INPUTS, out, **OPTIONS)
    assert_as_version1_wrote_it(out)


def test_version_1_still_refuses_what_has_changed(half):
    grown = load("toy")
    grown.add_tokens(["owls"])
    for tokenizer in (grown, load("toy", add_prefix_space=True)):
        with pytest.raises(ValueError, match="another tokenizer"):
            tokenmill.pack(tokenizer, INPUTS, half, **OPTIONS)
    with pytest.raises(ValueError, match="--begin-token was None"):
        tokenmill.pack("toy", INPUTS, half, begin_token="<|begin|>", **OPTIONS)
    fsspec.filesystem("memory").pipe(f"{FOLDER}/0.jsonl", as_jsonl(["new"]))
    with pytest.raises(ValueError, match="other inputs"):
        tokenmill.pack("toy", INPUTS, half, **OPTIONS)
    assert content_of(half) == content_of(STORED / "half")


def test_a_folder_keeps_its_reading(tmp_path):
    toy = write_byte_level_tokenizer(tmp_path / "toy", tokenizer_class="GPT2Tokenizer")
    path, out = write(tmp_path / "a.txt", "42"), tmp_path / "out"
    packed = tokenmill.pack(load(toy, follow="transformers"), path, out)
    assert (packed[0].tolist(), packed.manifest["tokenizer"]["follow"]) == ([257, 256, 258], "transformers")
    expected = content_of(out)
    (out / "shard-000000-00000.bin").unlink()
    assert command("pack", toy, path, "--out", out).returncode == 0
    assert content_of(out) == expected
    with pytest.raises(ValueError, match="read with follow='transformers'"):
        tokenmill.pack(load(toy, follow="files"), path, out)
