"""The list of commands."""

from __future__ import annotations

import os
from typing import Annotated

import typer

import tokenmill
from tokenmill.cli.corpus_commands import count, pack
from tokenmill.cli.inspection_commands import check, diff, show
from tokenmill.cli.options import expand_groups
from tokenmill.cli.run_command import run
from tokenmill.cli.text_commands import decode, encode
from tokenmill.cli.training_commands import convert, extend, prune, train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"tokenmill {tokenmill.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Run, inspect and train Hugging Face tokenizers, and pack corpora with them."""
    if not os.isatty(2) and context.invoked_subcommand != "run":  # another program keeps its own bars
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")


for command in (encode, decode, show, check, diff, pack, count, train, extend, prune, convert):
    app.command()(expand_groups(command))
app.command(context_settings={"allow_interspersed_args": False})(run)  # what follows the command's name is its own
