"""The owners of the formats read our files and find the reference's ids. docs/packing.md says how to install them."""

import functools
import os

import numpy as np
import pytest
from corpus_support import as_jsonl, some_texts, write
from support import reference

import tokenmill

TEXTS = [*(text.replace("</s>", "") for text in some_texts(120)), "", "<|endoftext|>"]
# One on each side of the formats' limits for 16 bits.
pytestmark = pytest.mark.parametrize("name", ["openai-community/gpt2", "FacebookAI/xlm-roberta-base"])


def required_in_ci(test):
    """With TOKENMILL_REQUIRE_READERS set, a missing reader or tokenizer is a failure and not a skip."""

    @functools.wraps(test)
    def run(**fixtures):
        try:
            test(**fixtures)
        except pytest.skip.Exception as skipped:
            pytest.fail(f"TOKENMILL_REQUIRE_READERS is set: {skipped}")

    return run if os.environ.get("TOKENMILL_REQUIRE_READERS") else test


def pack(name, layout, tmp_path):
    path, oracle = write(tmp_path / "a.jsonl", as_jsonl(TEXTS)), reference(name)
    assert len(tokenmill.pack(name, path, tmp_path / "out", format=layout, shard_size="8kB").manifest["shards"]) > 1
    rows = oracle(TEXTS, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    begin = [oracle.cls_token_id] if oracle.cls_token else []
    return tmp_path / "out", [[*begin, *row, oracle.eos_token_id] for row in rows]


@required_in_ci
def test_datasets(name, tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)  # or it reports each load
    out, expected = pack(name, "parquet", tmp_path)
    rows = datasets.load_dataset("parquet", data_files=f"{out}/*.parquet", split="train", cache_dir=tmp_path / "cache")
    assert rows.to_dict() == {"input_ids": expected}


@required_in_ci
def test_megatron(name, tmp_path):
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    out, expected = pack(name, "megatron", tmp_path)
    found, dtype = [], megatron.DType.optimal_dtype(len(reference(name)))
    for path in sorted(out.glob("*.idx")):
        shard = megatron.IndexedDataset(str(path.with_suffix("")))  # its rows are valid only while it lives
        rows = [row.tolist() for row in shard[:]]
        found += rows
        # Its own writer makes the same two files.
        builder = megatron.IndexedDatasetBuilder(str(tmp_path / "own.bin"), dtype)
        for row in rows:
            builder.add_document(row, [len(row)])
        builder.finalize(str(tmp_path / "own.idx"))
        for suffix in (".bin", ".idx"):
            assert path.with_suffix(suffix).read_bytes() == (tmp_path / f"own{suffix}").read_bytes()
    assert found == expected


@required_in_ci
def test_datatrove(name, tmp_path):
    dataset = pytest.importorskip("datatrove.utils.dataset")
    from datatrove.pipeline.tokens.tokenizer import TokenizedFile

    out, expected = pack(name, "datatrove", tmp_path)
    found, width = [], 2 if len(reference(name)) <= 65_536 else 4
    for path in sorted(out.glob("*.ds")):
        tokens = path.stat().st_size // width
        window = dataset.DatatroveFileDataset(str(path), tokens - 1, width, return_positions=True)[0]
        rows = np.split(window["input_ids"].numpy(), np.flatnonzero(window["positions"] == 0)[1:])
        found += [row.tolist() for row in rows]
        # Its own writer makes the same three files.
        own = TokenizedFile(
            str(tmp_path), "own.ds", tokenizer_name_or_path=name, save_final_metadata=True, token_size=width
        )
        for row in rows:
            own.write(row.tolist(), None)
        own.close()
        for suffix in (".ds", ".ds.index", ".ds.metadata"):
            assert path.with_suffix(suffix).read_bytes() == (tmp_path / f"own{suffix}").read_bytes()
    assert found == expected
