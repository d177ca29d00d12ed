"""The commands show, check and diff."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tokenmill.cli import options, reading
from tokenmill.cli.streams import read_text, report, write_text

if TYPE_CHECKING:
    from tokenmill.inspection.results import Result

_FOUND, _UNREADABLE = 1, 2


def show(
    tokenizer: options.TokenizerArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="Without it, the tokenizer itself.")] = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Take the text from standard input.")] = False,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="TOKENIZER", help="Another to show beside it. Repeatable.")
    ] = None,
    stages: Annotated[bool, typer.Option("--stages", help="Also show what each stage did to the text.")] = False,
    add_special_tokens: Annotated[bool, typer.Option(help="Apply the template, such as [CLS] ... [SEP].")] = True,
    html: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write one self-contained page.")] = None,
    as_json: options.JsonOption = False,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Show a tokenizer, or the tokens of a text."""
    from tokenmill.inspection import showing

    if stdin and text is not None:
        raise typer.BadParameter("give either TEXT or --stdin")
    if text is None and not stdin and (stages or not add_special_tokens):
        raise typer.BadParameter("--stages and --no-add-special-tokens need TEXT or --stdin")
    tokenizers = [options.open_tokenizer(tokenizer, follow, revision, subfolder, local_files_only)]
    tokenizers += [options.open_tokenizer(name, follow, None, None, local_files_only) for name in others or ()]
    given = read_text(text) if stdin or text is not None else None
    view = showing.show(tokenizers, given, stages=stages, add_special_tokens=add_special_tokens)
    if html:
        html.write_bytes(view.to_html().encode())
    if as_json or not html:
        _print(view, as_json)


def check(
    tokenizer: Annotated[
        str, typer.Argument(metavar="TOKENIZER", help="A Hub name, a folder, a tokenizer.json or a lone config file.")
    ],
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option("--ignore", metavar="RULE", help="Leave a rule out. Repeatable.")
    ] = None,
    as_json: options.JsonOption = False,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Find a tokenizer's silent faults."""
    from tokenmill.inspection import checking

    with _telling_failure_from_findings():
        result = checking.check(
            tokenizer,
            ignore=ignore or (),
            follow=follow.value,
            revision=revision,
            subfolder=subfolder,
            local_files_only=local_files_only,
        )
    _print(result, as_json)
    if result.errors or (strict and result.warnings):
        raise typer.Exit(_FOUND)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A Hub name, a folder or a tokenizer.json.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The same, for the other tokenizer.")],
    more_files: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    corpus: Annotated[
        list[str] | None, typer.Option("--corpus", metavar="FILES...", help="Files, folders, globs or URLs to run.")
    ] = None,
    field: reading.FieldOption = "text",
    input_format: reading.InputFormatOption = None,
    split: reading.SplitOption = reading.Split.file,
    separator: reading.SeparatorOption = None,
    skip_bad: reading.SkipBadOption = False,
    as_json: options.JsonOption = False,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    follow_b: Annotated[options.Reading | None, typer.Option(help="For B, in place of --follow.")] = None,
    revision_b: Annotated[str | None, typer.Option(help="For B, in place of --revision.")] = None,
    subfolder_b: Annotated[str | None, typer.Option(help="For B, in place of --subfolder.")] = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Compare two tokenizers and their behaviour."""
    from tokenmill.inspection import comparing

    if more_files and not corpus:
        raise typer.BadParameter("diff takes two tokenizers; put --corpus before the files")
    with _telling_failure_from_findings():
        how = reading.read_options(field, input_format, split, separator, skip_bad)
        subfolder_b = subfolder if subfolder_b is None else subfolder_b
        result = comparing.diff(
            options.open_tokenizer(a, follow, revision, subfolder, local_files_only),
            options.open_tokenizer(b, follow_b or follow, revision_b or revision, subfolder_b, local_files_only),
            [*corpus, *(more_files or ())] if corpus else None,
            field=how.field,
            input_format=how.input_format,
            split=how.split,
            separator=how.separator,
            skip_bad=how.skip_bad,
        )
    _print(result, as_json)
    if result.differs:
        raise typer.Exit(_FOUND)


@contextmanager
def _telling_failure_from_findings() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, OverflowError, MemoryError) as error:
        report(str(error) or type(error).__name__)
        raise typer.Exit(_UNREADABLE) from None


def _print(result: Result, as_json: bool) -> None:
    if as_json:
        write_text(json.dumps(result.to_dict()) + "\n")
    elif isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.isatty():
        from rich.console import Console

        sys.stdout.reconfigure(encoding="utf-8")
        Console(soft_wrap=True).print(result)
    else:
        write_text(f"{result}\n")


COMMANDS: tuple[Callable[..., None], ...] = (show, check, diff)
