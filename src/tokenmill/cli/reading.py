"""The options of the commands that read a corpus, and their progress bar."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from tokenmill.corpus.records import ReadOptions


class InputFormat(str, Enum):
    jsonl = "jsonl"
    parquet = "parquet"
    arrow = "arrow"
    csv = "csv"
    tsv = "tsv"
    text = "text"


class Split(str, Enum):
    file = "file"
    line = "line"
    paragraph = "paragraph"


FilesArgument = Annotated[
    list[str], typer.Argument(metavar="FILES...", help="Files, folders, globs or URLs.", show_default=False)
]
FieldOption = Annotated[str, typer.Option("--field", help="The key or column that holds the text.")]
InputFormatOption = Annotated[
    InputFormat | None, typer.Option("--input-format", help="The files' format. By default, as their names say.")
]
SplitOption = Annotated[Split, typer.Option("--split", help="What one document of plain text is.")]
SeparatorOption = Annotated[
    str | None, typer.Option("--separator", help=r"The text between documents of plain text. \n is a line end.")
]
SkipBadOption = Annotated[bool, typer.Option("--skip-bad", help="Go on after a bad record, and count it.")]


def read_options(
    field: str, input_format: InputFormat | None, split: Split, separator: str | None, skip_bad: bool
) -> ReadOptions:
    from tokenmill.corpus.records import ReadOptions

    chosen: Any = input_format and input_format.value, split.value
    return ReadOptions(field, chosen[0], chosen[1], separator, skip_bad)


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Gives `show(bytes_done, bytes_in_all)`. The bar is on standard error, and only if that is a terminal."""
    if sys.stderr is None or not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.DownloadColumn(), progress.TransferSpeedColumn(), progress.TimeRemainingColumn())
    with progress.Progress(label, progress.BarColumn(), *columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(label, total=None)

        def show(done: int, total: int) -> None:
            if bar.tasks[0].total is None:  # what an earlier run did says nothing of the speed
                bar.reset(task, total=total, completed=done)
            bar.update(task, completed=done)

        yield show
