"""The commands show, check and diff."""

from __future__ import annotations

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import tokenmill
from tokenmill.cli.options import (
    AddSpecialTokensOption,
    CorpusOptions,
    JsonOption,
    LoadOptions,
    TokenizerArgument,
)
from tokenmill.cli.streams import read_text, report, write_text
from tokenmill.settings import Follow

if TYPE_CHECKING:
    from tokenmill.inspection.results import Result

_FOUND, _UNREADABLE = 1, 2  # exit statuses


def show(
    tokenizer: TokenizerArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="Without it, the tokenizer itself.")] = None,
    *,
    stdin: Annotated[bool, typer.Option("--stdin", help="Take the text from standard input.")] = False,
    chat: Annotated[
        str | None, typer.Option("--chat", metavar="FILE", help="A chat in JSON, to see its trained tokens.")
    ] = None,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="TOKENIZER", help="Another to show beside it. Repeatable.")
    ] = None,
    stages: Annotated[bool, typer.Option("--stages", help="Also show what each stage did to the text.")] = False,
    add_special_tokens: AddSpecialTokensOption = True,
    html: Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Write one self-contained page.")] = None,
    as_json: JsonOption = False,
    load_options: LoadOptions,
) -> None:
    """Show a tokenizer, or the tokens of a text."""
    if stdin and text is not None:
        raise typer.BadParameter("give either TEXT or --stdin")
    if chat is not None and (stdin or text is not None):
        raise typer.BadParameter("give either a text or --chat")
    if text is None and not stdin and (stages or not add_special_tokens):
        raise typer.BadParameter("--stages and --no-add-special-tokens need TEXT or --stdin")
    tokenizers = [load_options.load(tokenizer)]
    tokenizers += [replace(load_options, revision=None, subfolder=None).load(name) for name in others or ()]
    given = read_text(text) if stdin or text is not None else None
    messages = None
    if chat is not None:
        from tokenmill.inspection.chat_files import read_chat

        messages = read_chat(chat) or []  # `null` is no chat either
    view = tokenmill.show(tokenizers, given, chat=messages, stages=stages, add_special_tokens=add_special_tokens)
    if html:
        html.write_bytes(view.to_html().encode())
    if as_json or not html:
        _print(view, as_json)


def check(
    tokenizer: Annotated[
        str, typer.Argument(metavar="TOKENIZER", help="A Hub name, a folder, a file such as a .gguf, or a config.")
    ],
    *,
    strict: Annotated[bool, typer.Option("--strict", help="Exit with 1 on a warning too.")] = False,
    ignore: Annotated[
        list[str] | None, typer.Option("--ignore", metavar="RULE", help="Leave a rule out. Repeatable.")
    ] = None,
    as_json: JsonOption = False,
    load_options: LoadOptions,
) -> None:
    """Find a tokenizer's silent faults."""
    with _exit_2_on_failure():
        result = tokenmill.check(tokenizer, ignore=ignore or (), **vars(load_options))
    _print(result, as_json)
    if result.errors or (strict and result.warnings):
        raise typer.Exit(_FOUND)


def diff(
    a: Annotated[str, typer.Argument(metavar="A", help="A Hub name, a folder, or a file such as a .gguf.")],
    b: Annotated[str, typer.Argument(metavar="B", help="The same, for the other tokenizer.")],
    more_files: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    *,
    corpus: Annotated[
        list[str] | None, typer.Option("--corpus", metavar="FILES...", help="Files, folders, globs or URLs to run.")
    ] = None,
    corpus_options: CorpusOptions,
    as_json: JsonOption = False,
    load_options: LoadOptions,
    follow_b: Annotated[Follow | None, typer.Option(help="For B, in place of --follow.")] = None,
    revision_b: Annotated[str | None, typer.Option(help="For B, in place of --revision.")] = None,
    subfolder_b: Annotated[str | None, typer.Option(help="For B, in place of --subfolder.")] = None,
) -> None:
    """Compare two tokenizers and their behaviour."""
    if more_files and not corpus:
        raise typer.BadParameter("diff takes two tokenizers; put --corpus before the files")
    options_b = replace(
        load_options,
        follow=follow_b or load_options.follow,
        revision=revision_b or load_options.revision,
        subfolder=load_options.subfolder if subfolder_b is None else subfolder_b,
    )
    files = [*corpus, *(more_files or ())] if corpus else None
    with _exit_2_on_failure():
        result = tokenmill.diff(load_options.load(a), options_b.load(b), files, **vars(corpus_options))
    _print(result, as_json)
    if result.differs:
        raise typer.Exit(_FOUND)


@contextmanager
def _exit_2_on_failure() -> Iterator[None]:
    """Other commands fail with status 1, but for check and diff that means "found something"."""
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
