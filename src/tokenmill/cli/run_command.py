"""`tokenmill run`."""

from __future__ import annotations

import os
import signal
from pathlib import Path
from typing import Annotated, Literal

import typer

from tokenmill.cli.streams import report
from tokenmill.compat.patching import switch

_STARTUP_FOLDER = Path(switch.__file__).with_name("startup")
_NOT_FOUND, _NOT_EXECUTABLE = 127, 126  # as in a shell


def run(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND...", help="Such as: python train.py")],
    follow: Annotated[
        Literal["transformers", "auto"],
        typer.Option(help="transformers changes no result; auto gives the ids that a model was trained on."),
    ] = "transformers",
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="LIBRARY", help=f"Patch only this one of {', '.join(switch.LIBRARIES)}. Repeatable."),
    ] = None,
) -> None:
    """Run a command so that the tokenizers which it loads, in any of its Python processes, are tokenmill's."""
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, (str(_STARTUP_FOLDER), os.environ.get("PYTHONPATH")))),
        "TOKENMILL_PATCH": "1",
        "TOKENMILL_PATCH_FOLLOW": follow,
        "TOKENMILL_PATCH_LIBRARIES": ",".join(switch.chosen(tuple(only or ()))),
    }
    # Python ignores these two as it starts, and the command would inherit that.
    for number in signal.Signals:
        if number.name in ("SIGPIPE", "SIGXFSZ"):
            signal.signal(number, signal.SIG_DFL)
    try:
        # The command takes this process's place, so signals and the exit status are its own.
        os.execvpe(command[0], command, environment)
    except OSError as error:
        report(f"cannot run {command[0]}: {error.strerror}")
        raise typer.Exit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _NOT_EXECUTABLE) from None
