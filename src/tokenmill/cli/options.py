"""The arguments and options that commands share, and the tokenizer that they name."""

from __future__ import annotations

from enum import Enum
from typing import Annotated

import typer

import tokenmill


class Reading(str, Enum):
    auto = "auto"
    transformers = "transformers"
    files = "files"


TokenizerArgument = Annotated[
    str, typer.Argument(metavar="TOKENIZER", help="A Hub name, a folder or a tokenizer.json.", show_default=False)
]
FollowOption = Annotated[
    Reading,
    typer.Option(
        "--follow", help="Give the ids that the model was trained on, those of transformers, or obey every config key."
    ),
]
RevisionOption = Annotated[str | None, typer.Option("--revision", help="A branch, tag or commit on the Hub.")]
SubfolderOption = Annotated[str | None, typer.Option("--subfolder", help="Where the files are inside TOKENIZER.")]
LocalFilesOnlyOption = Annotated[bool, typer.Option("--local-files-only", help="Download nothing.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_tokenizer(
    name: str, follow: Reading, revision: str | None, subfolder: str | None, local_files_only: bool
) -> tokenmill.Tokenizer:
    return tokenmill.AutoTokenizer.from_pretrained(
        name,
        follow=follow.value,
        revision=revision,
        subfolder=subfolder or "",
        local_files_only=local_files_only,
    )
