"""`encode` and `decode`."""

from __future__ import annotations

import json
import re
from typing import Annotated

import typer

from tokenmill.cli import options
from tokenmill.cli.streams import read_text, write_text

_LARGEST_ID = 2**32 - 1
_ID = re.compile("0|[1-9][0-9]{0,9}")  # with no leading zero, which would be the end of a number such as 1,024


def encode(
    tokenizer: options.TokenizerArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="Standard input when omitted.")] = None,
    as_json: options.JsonOption = False,
    add_special_tokens: Annotated[bool, typer.Option(help="Apply the template, such as [CLS] ... [SEP].")] = True,
    split_special_tokens: Annotated[
        bool | None,
        typer.Option(help="Treat special tokens in the text as ordinary text. By default, as the config says."),
    ] = None,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Print the ids of a text."""
    loaded = options.open_tokenizer(tokenizer, follow, revision, subfolder, local_files_only)
    if split_special_tokens is not None:
        loaded.split_special_tokens = split_special_tokens
    ids = loaded.encode(read_text(text), add_special_tokens=add_special_tokens, verbose=False)
    write_text((json.dumps(ids) if as_json else " ".join(map(str, ids))) + "\n")


def decode(
    tokenizer: options.TokenizerArgument,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="IDS", help="Numbers or a JSON list of them. Standard input when omitted."),
    ] = None,
    as_json: options.JsonOption = False,
    skip_special_tokens: Annotated[bool, typer.Option("--skip-special-tokens", help="Leave them out.")] = False,
    follow: options.FollowOption = options.Reading.auto,
    revision: options.RevisionOption = None,
    subfolder: options.SubfolderOption = None,
    local_files_only: options.LocalFilesOnlyOption = False,
) -> None:
    """Print the text of some ids."""
    loaded = options.open_tokenizer(tokenizer, follow, revision, subfolder, local_files_only)
    text = loaded.decode(_parse_ids(read_text(" ".join(ids) if ids else None)), skip_special_tokens=skip_special_tokens)
    write_text(json.dumps(text) + "\n" if as_json else text)


def _parse_ids(text: str) -> list[int]:
    """Numbers between spaces or commas, perhaps inside one pair of brackets."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    words = text.replace(",", " ").split()
    for place, word in enumerate(words, 1):
        if not (_ID.fullmatch(word) and int(word) <= _LARGEST_ID):
            raise ValueError(f"item {place}, {word[:40]!r}, is not an id: a whole number from 0 to {_LARGEST_ID}")
    return list(map(int, words))
