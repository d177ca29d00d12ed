"""`pack` and `count`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tokenmill.cli import options, reading
from tokenmill.cli.streams import harmless, write_text

if TYPE_CHECKING:
    from tokenmill.corpus.counting import Counts

_MOST_RECORDS_SHOWN = 10


class Format(str, Enum):
    flat = "flat"
    megatron = "megatron"
    datatrove = "datatrove"
    parquet = "parquet"


AllowSpecialOption = Annotated[
    bool, typer.Option("--allow-special", help="Give a special token's id to text that spells it.")
]


def pack(
    tokenizer: options.TokenizerArgument,
    files: reading.FilesArgument,
    out: Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the token files.")],
    layout: Annotated[Format, typer.Option("--format", help="The token files' format.")] = Format.flat,
    field: reading.FieldOption = "text",
    input_format: reading.InputFormatOption = None,
    split: reading.SplitOption = reading.Split.file,
    separator: reading.SeparatorOption = None,
    skip_bad: reading.SkipBadOption = False,
    begin_token: Annotated[str | None, typer.Option(help="A token to put before each document.")] = None,
    end_token: Annotated[
        str | None, typer.Option(help="The token after each document. By default eos, else sep.")
    ] = None,
    allow_special: AllowSpecialOption = False,
    shard_size: Annotated[str, typer.Option(metavar="SIZE", help="The most bytes of ids in one shard.")] = "500MB",
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Ray cluster.")] = None,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Tokenize a corpus into files for training. After an interruption, the same command carries on."""
    from tokenmill.corpus import packing

    chosen: dict[str, Any] = vars(reading.read_options(field, input_format, split, separator, skip_bad))
    loaded = options.open_tokenizer(tokenizer, follow, revision, subfolder, local_files_only)
    with reading.progress_bar("Packing") as show:
        manifest = packing.pack(
            loaded,
            files,
            out,
            format=layout.value,
            begin_token=begin_token,
            end_token=end_token,
            allow_special=allow_special,
            shard_size=shard_size,
            ray=ray,
            progress=show,
            **chosen,
        ).manifest
    lines = [
        f"Packed {_some(manifest['documents'], 'document')} into {out}: {_some(manifest['tokens'], 'token')} "
        f"as {manifest['dtype']} in {_some(len(manifest['shards']), f'{layout.value} shard')}"
    ]
    if manifest["skipped_file"]:
        listed_in = os.path.join(out, manifest["skipped_file"]["name"])
        lines.append(f"Skipped {_some(manifest['skipped'], 'bad record')}, listed in {listed_in}")
    _print(lines)


def count(
    tokenizer: options.TokenizerArgument,
    files: reading.FilesArgument,
    field: reading.FieldOption = "text",
    input_format: reading.InputFormatOption = None,
    split: reading.SplitOption = reading.Split.file,
    separator: reading.SeparatorOption = None,
    skip_bad: reading.SkipBadOption = False,
    allow_special: AllowSpecialOption = False,
    as_json: options.JsonOption = False,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Count a corpus's documents and tokens, and show how long the documents are."""
    from tokenmill.corpus import counting

    chosen: dict[str, Any] = vars(reading.read_options(field, input_format, split, separator, skip_bad))
    loaded = options.open_tokenizer(tokenizer, follow, revision, subfolder, local_files_only)
    with reading.progress_bar("Counting") as show:
        counts = counting.count(loaded, files, allow_special=allow_special, progress=show, **chosen)
    if as_json:
        records = [record._asdict() for record in counts.skipped_records]
        write_text(json.dumps(vars(counts) | {"skipped_records": records}) + "\n")
    else:
        _print(_table(counts))


def _table(counts: Counts) -> list[str]:
    rows = {"documents": f"{counts.documents:,}", "tokens": f"{counts.tokens:,}", "bytes": f"{counts.text_bytes:,}"}
    if counts.bytes_per_token is not None:
        rows["bytes a token"] = f"{counts.bytes_per_token:.2f}"
    if counts.lengths:
        rows["lengths"] = "  ".join(f"{name} {length:,}" for name, length in counts.lengths.items())
    if counts.model_max_length is None:
        rows["too long"] = "none: the tokenizer sets no model_max_length"
    else:
        share = f"{counts.over_max_length:,} ({counts.share_over_max_length:.1%})"
        rows["too long"] = f"{share} over the model_max_length of {counts.model_max_length:,}"
    if counts.skipped:
        rows["skipped"] = _some(counts.skipped, "bad record")
    shown = [f"  {file}:{line}: {reason}" for file, line, reason in counts.skipped_records[:_MOST_RECORDS_SHOWN]]
    more = ["  ... (--json lists more)"] if counts.skipped > len(shown) else []
    return [*(f"{name:15}{value}" for name, value in rows.items()), *shown, *more]


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _print(lines: list[str]) -> None:
    write_text("".join(harmless(line) + "\n" for line in lines))


COMMANDS: tuple[Callable[..., None], ...] = (pack, count)
