"""`tokenmill.pack`: from a corpus to token files."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from tokenmill.corpus.arguments import check_choice, in_bytes
from tokenmill.corpus.chats import encoder_for
from tokenmill.corpus.documents import TokenizerOrName
from tokenmill.corpus.folder import OutputFolder
from tokenmill.corpus.job import Job, Receipt
from tokenmill.corpus.manifest import Manifest, PackConfig
from tokenmill.corpus.packed import PackedCorpus, open_packed
from tokenmill.corpus.paths import Paths, as_strings
from tokenmill.corpus.preparation import PackArguments, PreparedPack, prepare_pack
from tokenmill.corpus.records import MOST_LISTED, BadRecord, ChatReadOptions, ReadKeywords, ReadOptions
from tokenmill.corpus.shards import LAYOUTS, Output
from tokenmill.corpus.staged_files import StagedFile
from tokenmill.corpus.threads import Progress, reporter, run_in_lanes
from tokenmill.corpus.units import Unit, line_offsets, size_of
from tokenmill.corpus.urls import without_secrets

if TYPE_CHECKING:
    from typing_extensions import Unpack

SKIPPED_NAME = "skipped.jsonl"
_SMALLEST_SHARD, _LARGEST_SHARD = 1000, 10**15


def pack(
    tokenizer: TokenizerOrName,
    files: Paths,
    out: str | os.PathLike[str],
    *,
    format: Literal["flat", "megatron", "datatrove", "parquet"] = "flat",
    chat: bool = False,
    begin_token: str | None = None,
    end_token: str | None = None,
    allow_special: bool = False,
    shard_size: int | str = "500MB",
    ray: str | None = None,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> PackedCorpus:
    """Tokenize files, folders, globs or URLs into shards in the folder `out`, and return the result, opened.

    After an interruption the same call carries on. `progress(done, total)` is called with bytes of input.
    `begin_token=""` and `end_token=""` ask for none. With `chat=True` the records are chats, and each is stored with
    its loss mask. docs/packing.md describes the options.
    """
    check_choice("format", format, LAYOUTS)
    if "://" in os.fspath(out):
        raise ValueError("the output must be a folder on a mounted file system, since shards appear by renaming")
    if not os.fspath(out):
        raise ValueError("the output folder's name is empty")
    if chat and (begin_token is not None or end_token is not None):
        raise ValueError("--begin-token and --end-token are for text: with --chat, the template writes those tokens")
    folder = OutputFolder(os.path.abspath(os.path.expanduser(out)))
    options = (ChatReadOptions if chat else ReadOptions)(**read_options)
    size, paths = _shard_bytes(shard_size), as_strings(files)
    arguments = PackArguments(tokenizer, paths, options, format, size, begin_token, end_token, bool(allow_special))
    prepared = prepare_pack(arguments, folder)

    with folder.locked():
        config = folder.adopt(prepared.config)
        if (finished := folder.finished()) is None:
            dtype = np.dtype(config["dtype"]).newbyteorder("<")
            name = config["tokenizer"]["name"]
            output = Output(folder.path, folder.begin(config), format, dtype, size, name, options.chat)
            job = Job(output, options, prepared.rules)
            folder.finish(_summarize(config, job, prepared, _run(job, prepared, ray, progress)))
        elif finished["skipped"] and not options.skip_bad:
            raise ValueError(f"{folder.path} was packed with --skip-bad, and lacks the records in its {SKIPPED_NAME}")
        else:
            folder.tidy()
    packed = open_packed(folder.path)
    if unknown := packed.manifest.get("unknown_tokens"):
        warnings.warn(f"unknown tokens: {unknown:,}. The vocabulary lacks their text, which is lost", stacklevel=2)
    if lost := packed.manifest.get("lost_tool_calls"):
        warnings.warn(f"chats with tool calls: {lost:,}. The chat template leaves the calls out", stacklevel=2)
    return packed


def _shard_bytes(size: int | str) -> int:
    count = in_bytes("--shard-size", size)
    if not _SMALLEST_SHARD <= count <= _LARGEST_SHARD:
        raise ValueError(f"--shard-size must be from 1kB to 1000TB, and {size!r} is {count:,} bytes")
    return count


def _run(job: Job, prepared: PreparedPack, ray: str | None, progress: Progress | None) -> list[Receipt]:
    units, tokenizer = prepared.units, prepared.tokenizer
    receipts = list(map(job.receipt, range(len(units))))
    to_do = [(number, unit) for number, unit in enumerate(units) if not receipts[number]["is_done"]]
    total = sum(map(size_of, units))
    advance = reporter(progress, total - sum(size_of(unit) for _, unit in to_do), total)
    if ray is None:
        encoder = encoder_for(tokenizer, job.rules, job.options)
        done = run_in_lanes(lambda task, threads, note: job.pack(encoder, *task, threads, note), to_do, advance)
    else:
        from tokenmill.corpus.cluster import pack_on_cluster

        done = pack_on_cluster(ray, job, tokenizer, to_do, advance)
    for (number, _), receipt in zip(to_do, done, strict=True):
        receipts[number] = receipt
    return receipts


def _summarize(config: PackConfig, job: Job, prepared: PreparedPack, receipts: Sequence[Receipt]) -> Manifest:
    units = prepared.units
    shards = [shard for receipt in receipts for shard in receipt["shards"]]
    skipped, skipped_file = sum(receipt["skipped"] for receipt in receipts), None
    if skipped and not shards:
        raise next(_skipped_records(job, units, receipts)).nothing_else_error()
    if skipped:
        with StagedFile(os.path.join(job.output.folder, SKIPPED_NAME), job.output.staging) as file:
            for record in _skipped_records(job, units, receipts):
                file.write(json.dumps(record._asdict()).encode() + b"\n")
            skipped_file = file.publish()
    content: Any = {
        **config,
        "documents": sum(shard["documents"] for shard in shards),
        "tokens": sum(shard["tokens"] for shard in shards),
        "text_bytes": sum(receipt["text_bytes"] for receipt in receipts),
        "skipped": skipped,
        "skipped_file": skipped_file,
        "shards": shards,
    }
    if config["tokenmill_manifest"] > 1:
        content["unknown_tokens"] = sum(receipt["unknown_tokens"] for receipt in receipts)
        content["left_out"] = len(prepared.left_out)
        content["left_out_files"] = [file._asdict() for file in prepared.left_out[:MOST_LISTED]]
    if job.options.chat:
        content["trained_tokens"] = sum(receipt.get("trained_tokens", 0) for receipt in receipts)
        content["lost_tool_calls"] = sum(receipt.get("lost_tool_calls", 0) for receipt in receipts)
    return cast(Manifest, content)


def _skipped_records(job: Job, units: Sequence[Unit], receipts: Sequence[Receipt]) -> Iterator[BadRecord]:
    for number, offset in enumerate(line_offsets(units, receipts)):
        if receipts[number]["skipped"]:
            with open(job.skipped_path(number), "rb") as lines:
                for in_first_segment, file, line, reason in map(json.loads, lines):
                    # Version 1 left some logins in these names.
                    yield BadRecord(without_secrets(file), line + offset * in_first_segment, reason)
