"""`tokenmill.pack`: from a corpus to token files."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Literal

import numpy as np

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus import manifest
from tokenmill.corpus.documents import Framing, TokenizerOrName, as_tokenizer, id_count, id_of
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.folder import OutputFolder
from tokenmill.corpus.job import Job, Receipt
from tokenmill.corpus.manifest import Manifest, Recipe
from tokenmill.corpus.packed import PackedCorpus, open_packed
from tokenmill.corpus.records import BadRecord, InputFormat, ReadOptions, Split, check_choice
from tokenmill.corpus.shards import LAYOUTS, MOST_UNITS, Destination
from tokenmill.corpus.sizes import in_bytes
from tokenmill.corpus.sources import Paths, find_sources
from tokenmill.corpus.staging import StagedFile
from tokenmill.corpus.threads import run_in_lanes
from tokenmill.corpus.units import Progress, Unit, check_options_apply, divide, line_offsets, reporter, size_of

SKIPPED_NAME = "skipped.jsonl"
_SMALLEST_SHARD, _LARGEST_SHARD = 1000, 10**15


def pack(
    tokenizer: TokenizerOrName,
    files: Paths,
    out: str | os.PathLike[str],
    *,
    format: Literal["flat", "megatron", "datatrove", "parquet"] = "flat",
    field: str = "text",
    input_format: InputFormat | None = None,
    split: Split = "file",
    separator: str | None = None,
    skip_bad: bool = False,
    begin_token: str | None = None,
    end_token: str | None = None,
    allow_special: bool = False,
    shard_size: int | str = "500MB",
    ray: str | None = None,
    progress: Progress | None = None,
) -> PackedCorpus:
    """Tokenize files, folders, globs or URLs into shards in the folder `out`, and return the result, opened.

    After an interruption the same call carries on. `progress(done, total)` is told of the input's bytes.
    docs/packing.md describes the options.
    """
    check_choice("format", format, LAYOUTS)
    if "://" in os.fspath(out):
        raise ValueError("the output must be a folder on a mounted file system, since shards appear by renaming")
    if not os.fspath(out):
        raise ValueError("the output folder's name is empty")
    folder = OutputFolder(os.path.abspath(os.path.expanduser(out)))
    size = _shard_bytes(shard_size)
    reading = ReadOptions(field, input_format, split, separator, bool(skip_bad))
    sources = find_sources(files, reading, outside=folder.path)
    check_options_apply(sources, reading)
    units = list(islice(divide(sources, reading, size), MOST_UNITS + 1))
    if len(units) > MOST_UNITS:
        raise ValueError(f"that would make over {MOST_UNITS:,} shards: use a larger --shard-size")

    loaded = as_tokenizer(tokenizer)
    frozen = Tokenizer._from_parts(*loaded._parts())  # whatever another thread does to the caller's
    engine = frozen._snapshot.engine
    if engine.is_random:
        raise ValueError("this tokenizer draws its tokens at random (dropout or sampling), so no run could be repeated")
    if end_token is None and (end_token := frozen.eos_token or frozen.sep_token) is None:
        raise ValueError("the tokenizer has no eos_token or sep_token to end documents with: give --end-token")
    begin_id = None if begin_token is None else id_of(engine, begin_token, "begin")
    framing = Framing(begin_id, id_of(engine, end_token, "end"), bool(allow_special))
    ids = id_count(engine)
    dtype = np.dtype(LAYOUTS[format].dtype_for(ids)).newbyteorder("<")
    if ids - 1 > np.iinfo(dtype).max:
        raise ValueError(f"the id {ids - 1} does not fit the {dtype.name} of the format {format}")
    recipe: Recipe = {
        "tokenmill_manifest": manifest.VERSION,
        "format": format,
        "dtype": dtype.name,
        "tokenizer": {"name": loaded.name_or_path, "fingerprint": fingerprint(engine.spec), "vocab_size": ids},
        "options": {"begin_token": begin_token, "end_token": end_token, **framing._asdict(), "shard_size": size}
        | asdict(reading),
        "inputs": [{"name": source.name, "size": source.size, "version": source.version} for source in sources],
    }

    with folder.locked():
        recipe = folder.adopt(recipe)
        if (finished := folder.finished()) is None:
            to = Destination(folder.path, folder.begin(recipe), format, dtype, size, recipe["tokenizer"]["name"])
            job = Job(to, reading, framing)
            folder.finish(_summarize(recipe, job, units, _run(job, frozen, units, ray, progress)))
        elif finished["skipped"] and not skip_bad:
            raise ValueError(f"{folder.path} was packed with --skip-bad, and lacks the records in its {SKIPPED_NAME}")
        else:
            folder.tidy()
    return open_packed(folder.path)


def _shard_bytes(size: int | str) -> int:
    count = in_bytes("--shard-size", size)
    if not _SMALLEST_SHARD <= count <= _LARGEST_SHARD:
        raise ValueError(f"--shard-size must be from 1kB to 1000TB, and {size!r} is {count:,} bytes")
    return count


def _run(
    job: Job, tokenizer: Tokenizer, units: Sequence[Unit], ray: str | None, progress: Progress | None
) -> list[Receipt]:
    receipts = list(map(job.receipt, range(len(units))))
    to_do = [(number, unit) for number, unit in enumerate(units) if not receipts[number]["is_done"]]
    total = sum(map(size_of, units))
    advance = reporter(progress, total - sum(size_of(unit) for _, unit in to_do), total)
    if ray is None:
        plans = job.framing.plans(tokenizer._snapshot.engine)
        done = run_in_lanes(lambda task, threads, note: job.pack(plans, *task, threads, note), to_do, advance)
    else:
        from tokenmill.corpus.cluster import pack_on_cluster

        done = pack_on_cluster(ray, job, tokenizer, to_do, advance)
    for (number, _), receipt in zip(to_do, done, strict=True):
        receipts[number] = receipt
    return receipts


def _summarize(recipe: Recipe, job: Job, units: Sequence[Unit], receipts: Sequence[Receipt]) -> Manifest:
    shards = [shard for receipt in receipts for shard in receipt["shards"]]
    skipped, skipped_file = sum(receipt["skipped"] for receipt in receipts), None
    if skipped and not shards:
        raise next(_skipped_records(job, units, receipts)).nothing_else_error()
    if skipped:
        with StagedFile(os.path.join(job.to.folder, SKIPPED_NAME), job.to.staging) as file:
            for record in _skipped_records(job, units, receipts):
                file.write(json.dumps(record._asdict()).encode() + b"\n")
            skipped_file = file.publish()
    return {
        **recipe,
        "documents": sum(shard["documents"] for shard in shards),
        "tokens": sum(shard["tokens"] for shard in shards),
        "text_bytes": sum(receipt["text_bytes"] for receipt in receipts),
        "skipped": skipped,
        "skipped_file": skipped_file,
        "shards": shards,
    }


def _skipped_records(job: Job, units: Sequence[Unit], receipts: Sequence[Receipt]) -> Iterator[BadRecord]:
    for number, offset in enumerate(line_offsets(units, (receipt["lines_in_last_piece"] for receipt in receipts))):
        if receipts[number]["skipped"]:
            with open(job.skipped_path(number), "rb") as lines:
                for in_first_piece, file, line, reason in map(json.loads, lines):
                    yield BadRecord(file, line + offset * in_first_piece, reason)
