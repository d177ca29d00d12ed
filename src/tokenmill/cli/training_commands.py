"""The commands train, extend, prune and convert."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import typer

import tokenmill
from tokenmill.cli.options import CorpusOptions, FilesArgument, LoadOptions, TokenizerArgument
from tokenmill.cli.streams import report

Model = Literal["bpe", "unigram", "wordpiece"]
Format = Literal["json", "tiktoken"]
OutOption = Annotated[str, typer.Option("--out", metavar="DIR", help="The folder to write.", show_default=False)]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace a tokenizer that the folder holds.")]
MaxMemoryOption = Annotated[
    str | None,
    typer.Option("--max-memory", metavar="SIZE", help="Drop the rarest words to stay within this, such as 2GB."),
]


@contextmanager
def _warnings_and_progress() -> Iterator[Callable[[str, float], None] | None]:
    """Prints each warning as one line. On a terminal, yields `show(stage, share_done)`, to draw progress bars."""
    with warnings.catch_warnings():
        warnings.filterwarnings("always", module=r"tokenmill\.")
        warnings.showwarning = lambda message, *_, **__: report(str(message))
        if sys.stderr is None or not sys.stderr.isatty():
            yield None
            return
        from rich.console import Console
        from rich.progress import Progress, TaskID

        with Progress(console=Console(stderr=True), transient=True) as bars:
            tasks: dict[str, TaskID] = {}

            def show(stage: str, done: float) -> None:
                if stage not in tasks:
                    for task in tasks.values():
                        bars.update(task, completed=1)
                    tasks[stage] = bars.add_task(stage, total=1)
                bars.update(tasks[stage], completed=done)

            yield show


def train(
    files: FilesArgument,
    *,
    out: OutOption,
    like: Annotated[
        str | None,
        typer.Option("--like", metavar="CONFIG_OR_TOKENIZER", help="Take the pipeline and the added tokens from this."),
    ] = None,
    model: Annotated[Model | None, typer.Option("--model", help="By default that of --like, or else bpe.")] = None,
    vocab_size: Annotated[
        int | None, typer.Option("--vocab-size", help="By default what --like implies, or else 32000.")
    ] = None,
    special_tokens: Annotated[
        list[str] | None,
        typer.Option(
            "--special-token", metavar="[NAME=]TEXT", help="Such as '<tool>' or 'pad_token=<pad>'. Repeatable."
        ),
    ] = None,
    max_memory: MaxMemoryOption = None,
    force: ForceOption = False,
    corpus_options: CorpusOptions,
) -> None:
    """Train a tokenizer, from a preset or from a bare config."""
    with _warnings_and_progress() as progress:
        tokenizer = tokenmill.train(
            files,
            out=out,
            like=like,
            model=model,
            vocab_size=vocab_size,
            special_tokens=special_tokens or (),
            max_memory=max_memory,
            force=force,
            progress=progress,
            **vars(corpus_options),
        )
    report(f"wrote {len(tokenizer):,} tokens to {out}")


def extend(
    tokenizer: TokenizerArgument,
    files: FilesArgument,
    *,
    add: Annotated[int, typer.Option("--add", help="How many tokens to learn.", show_default=False)],
    out: OutOption,
    max_memory: MaxMemoryOption = None,
    force: ForceOption = False,
    corpus_options: CorpusOptions,
    load_options: LoadOptions,
) -> None:
    """Learn more tokens from a text, and keep every old id."""
    with _warnings_and_progress() as progress:
        extended = tokenmill.extend(
            load_options.load(tokenizer),
            files,
            add=add,
            out=out,
            max_memory=max_memory,
            force=force,
            progress=progress,
            **vars(corpus_options),
        )
    report(f"wrote {len(extended.tokenizer):,} tokens to {out}; the new ones start at id {min(extended.old_ids)}")


def prune(
    tokenizer: TokenizerArgument,
    files: FilesArgument,
    *,
    vocab_size: Annotated[int, typer.Option("--vocab-size", help="How many tokens to keep.", show_default=False)],
    out: OutOption,
    force: ForceOption = False,
    corpus_options: CorpusOptions,
    load_options: LoadOptions,
) -> None:
    """Remove the tokens that a text uses least."""
    with _warnings_and_progress() as progress:
        pruned = tokenmill.prune(
            load_options.load(tokenizer),
            files,
            vocab_size=vocab_size,
            out=out,
            force=force,
            progress=progress,
            **vars(corpus_options),
        )
    report(f"wrote {len(pruned.tokenizer):,} tokens to {out}")


def convert(
    tokenizer: TokenizerArgument,
    *,
    out: OutOption,
    to: Annotated[Format, typer.Option("--to", help="A tokenizer.json folder, or tiktoken's ranks.")] = "json",
    force: ForceOption = False,
    load_options: LoadOptions,
) -> None:
    """Write a tokenizer as a tokenizer.json folder, or for tiktoken."""
    with _warnings_and_progress():
        source = load_options.load(tokenizer)
        tokenmill.convert(source, out=out, to=to, force=force)
    report(f"wrote {len(source):,} tokens to {out}")
