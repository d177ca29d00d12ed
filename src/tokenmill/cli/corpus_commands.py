"""The commands pack and count."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import tokenmill
from tokenmill.cli.options import (
    CorpusOptions,
    FilesArgument,
    JsonOption,
    LoadOptions,
    TokenizerArgument,
)
from tokenmill.cli.streams import escape_controls, write_text
from tokenmill.inspection.display import counted
from tokenmill.settings import Follow

if TYPE_CHECKING:
    from tokenmill.corpus.manifest import Manifest

_MOST_SHOWN = 10

Format = Literal["flat", "megatron", "datatrove", "parquet"]


AllowSpecialOption = Annotated[
    bool, typer.Option("--allow-special", help="Give a control token's id to text that spells it.")
]
ChatOption = Annotated[
    bool, typer.Option("--chat", help="Read chats, or prompts with completions, and find the tokens that are trained.")
]
ChatTemplateOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="With --chat, a Jinja template to use in place of the tokenizer's.")
]


def pack(
    tokenizer: TokenizerArgument,
    files: FilesArgument,
    *,
    out: Annotated[str, typer.Option("--out", metavar="DIR", help="The folder for the token files.")],
    layout: Annotated[Format, typer.Option("--format", help="The token files' format.")] = "flat",
    corpus_options: CorpusOptions,
    chat: ChatOption = False,
    chat_template: ChatTemplateOption = None,
    begin_token: Annotated[
        str | None,
        typer.Option(help="The token before each document, or '' for none. By default, what encode puts there."),
    ] = None,
    end_token: Annotated[
        str | None,
        typer.Option(help="The token after each document, or '' for none. By default, the model's end of text."),
    ] = None,
    allow_special: AllowSpecialOption = False,
    shard_size: Annotated[str, typer.Option(metavar="SIZE", help="The most bytes of ids in one shard.")] = "500MB",
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Ray cluster.")] = None,
    follow: Annotated[
        Follow | None,
        typer.Option("--follow", help="How to read TOKENIZER. By default as the folder was begun, or else auto."),
    ] = None,
    load_options: LoadOptions,
) -> None:
    """Tokenize a corpus into files for training. After an interruption, the same command carries on."""
    from tokenmill.corpus.documents import TokenizerLoader

    def load(default: Follow) -> tokenmill.Tokenizer:
        return _with_template(replace(load_options, follow=follow or default).load(tokenizer), chat, chat_template)

    with _progress_bar("Packing") as show, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "unknown tokens|chats with tool calls")  # the summary has their numbers
        manifest = tokenmill.pack(
            TokenizerLoader(load),
            files,
            out,
            format=layout,
            chat=chat,
            begin_token=begin_token,
            end_token=end_token,
            allow_special=allow_special,
            shard_size=shard_size,
            ray=ray,
            progress=show,
            **vars(corpus_options),
        ).manifest
    _print(_summary(manifest, out))


def count(
    tokenizer: TokenizerArgument,
    files: FilesArgument,
    *,
    corpus_options: CorpusOptions,
    chat: ChatOption = False,
    chat_template: ChatTemplateOption = None,
    allow_special: AllowSpecialOption = False,
    as_json: JsonOption = False,
    load_options: LoadOptions,
) -> None:
    """Count a corpus's documents and tokens, and show how long the documents are."""
    loaded = _with_template(load_options.load(tokenizer), chat, chat_template)
    with _progress_bar("Counting") as show:
        counts = tokenmill.count(
            loaded, files, chat=chat, allow_special=allow_special, progress=show, **vars(corpus_options)
        )
    if as_json:
        records = [record._asdict() for record in counts.skipped_records]
        left_out = [file._asdict() for file in counts.left_out_files]
        write_text(json.dumps(vars(counts) | {"skipped_records": records, "left_out_files": left_out}) + "\n")
    else:
        _print(_table(counts))


def _with_template(tokenizer: tokenmill.Tokenizer, chat: bool, template: Path | None) -> tokenmill.Tokenizer:
    if template is not None:
        if not chat:
            raise ValueError("--chat-template needs --chat")
        tokenizer.chat_template = template.read_text(encoding="utf-8-sig")
    return tokenizer


@contextmanager
def _progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yields `show(bytes_done, total_bytes)`. The bar is drawn on standard error, and only if that is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn())
    with progress.Progress(label, progress.BarColumn(), *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)

        def show(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # bytes that an interrupted run packed must not count in the speed
                bar.reset(task, total=total, completed=done)
            bar.update(task, completed=done)

        yield show


def _summary(manifest: Manifest, out: str) -> list[str]:
    begin, end = (manifest["options"][name] or "no token" for name in ("begin_token", "end_token"))
    shards = counted(len(manifest["shards"]), f"{manifest['format']} shard")
    trained = manifest.get("trained_tokens")
    documents = counted(manifest["documents"], "document" if trained is None else "chat")
    lines = [
        f"Packed {documents} into {out}: {counted(manifest['tokens'], 'token')} as {manifest['dtype']} in {shards}"
    ]
    if trained is None:
        lines.append(f"Each document begins with {begin} and ends with {end}")
    else:
        lines.append(f"The loss mask trains {counted(trained, 'token')} ({trained / max(manifest['tokens'], 1):.1%})")
    if lost := manifest.get("lost_tool_calls"):
        lines.append(f"Lost the tool calls of {counted(lost, 'chat')}, which the chat template leaves out")
    if unknown := manifest.get("unknown_tokens"):
        lines.append(f"Lost the text of {counted(unknown, 'unknown token')}, which the vocabulary cannot spell")
    if manifest["skipped_file"]:
        listed_in = os.path.join(out, manifest["skipped_file"]["name"])
        lines.append(f"Skipped {counted(manifest['skipped'], 'bad record')}, listed in {listed_in}")
    if left_out := manifest.get("left_out"):
        files = (f"{file['file']}: {file['reason']}" for file in manifest["left_out_files"])
        lines += [f"Left out {counted(left_out, 'file')}", *_first_few(files, left_out, "manifest.json")]
    if manifest["tokenmill_manifest"] == 1:
        lines.append("This folder keeps the rules of the older tokenmill that began it. A new folder gets today's.")
    return lines


def _table(counts: tokenmill.Counts) -> list[str]:
    rows = {"documents": f"{counts.documents:,}", "tokens": f"{counts.tokens:,}", "bytes": f"{counts.text_bytes:,}"}
    if counts.trained_tokens is not None:
        rows["trained"] = f"{counted(counts.trained_tokens, 'token')} ({counts.share_trained:.1%})"
    if counts.lost_tool_calls:
        rows["tool calls"] = f"lost in {counted(counts.lost_tool_calls, 'chat')}: the chat template leaves them out"
    if counts.unknown_tokens:
        rows["unknown"] = f"{counted(counts.unknown_tokens, 'token')}, for text that the vocabulary cannot spell"
    if counts.bytes_per_token is not None:
        rows["bytes a token"] = f"{counts.bytes_per_token:.2f}"
    if counts.lengths:
        rows["lengths"] = "  ".join(f"{name} {length:,}" for name, length in counts.lengths.items())
    if counts.model_max_length is None:
        rows["too long"] = "none: the tokenizer sets no model_max_length"
    else:
        share = f"{counts.over_max_length:,} ({counts.share_over_max_length:.1%})"
        rows["too long"] = f"{share} over the model_max_length of {counts.model_max_length:,}"
    lines = [f"{name:15}{value}" for name, value in rows.items()]
    if counts.skipped:
        records = (f"{file}:{line}: {reason}" for file, line, reason in counts.skipped_records)
        lines += [
            f"{'skipped':15}{counted(counts.skipped, 'bad record')}",
            *_first_few(records, counts.skipped, "--json"),
        ]
    if counts.left_out:
        files = (f"{file}: {reason}" for file, reason in counts.left_out_files)
        lines += [f"{'left out':15}{counted(counts.left_out, 'file')}", *_first_few(files, counts.left_out, "--json")]
    return lines


def _first_few(items: Iterable[str], total: int, full_list: str) -> list[str]:
    shown = [f"  {item}" for item in islice(items, _MOST_SHOWN)]
    return [*shown, f"  ... ({full_list} lists more)"] if total > len(shown) else shown


def _print(lines: list[str]) -> None:
    write_text("".join(escape_controls(line) + "\n" for line in lines))
