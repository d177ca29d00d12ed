"""The list of commands."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

import typer

import tokenmill
from tokenmill.cli import coding, inspecting, making, packing

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tokenmill {tokenmill.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Run, inspect and train Hugging Face tokenizers, and pack corpora with them."""


_CODING: tuple[Callable[..., None], ...] = (coding.encode, coding.decode)
for command in (*_CODING, *inspecting.COMMANDS, *packing.COMMANDS, *making.COMMANDS):
    app.command()(command)
