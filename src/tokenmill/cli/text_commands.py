"""The commands encode and decode."""

from __future__ import annotations

import json
import re
from typing import Annotated

import typer

from tokenmill.cli.options import (
    AddSpecialTokensOption,
    JsonOption,
    LoadOptions,
    TokenizerArgument,
)
from tokenmill.cli.streams import read_text, write_text

_LARGEST_ID = 2**32 - 1
_ID = re.compile("0|[1-9][0-9]{0,9}")  # no leading zero, so that "1,024" is refused, not read as 1 and 24


def encode(
    tokenizer: TokenizerArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="Standard input when omitted.")] = None,
    *,
    as_json: JsonOption = False,
    add_special_tokens: AddSpecialTokensOption = True,
    split_special_tokens: Annotated[
        bool | None,
        typer.Option(help="Treat special tokens in the text as ordinary text. By default, as the config says."),
    ] = None,
    load_options: LoadOptions,
) -> None:
    """Print the ids of a text."""
    loaded = load_options.load(tokenizer)
    if split_special_tokens is not None:
        loaded.split_special_tokens = split_special_tokens
    ids = loaded.encode(read_text(text), add_special_tokens=add_special_tokens, verbose=False)
    write_text((json.dumps(ids) if as_json else " ".join(map(str, ids))) + "\n")


def decode(
    tokenizer: TokenizerArgument,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="IDS", help="Numbers or a JSON list of them. Standard input when omitted."),
    ] = None,
    *,
    as_json: JsonOption = False,
    skip_special_tokens: Annotated[bool, typer.Option("--skip-special-tokens", help="Leave them out.")] = False,
    load_options: LoadOptions,
) -> None:
    """Print the text of some ids."""
    loaded = load_options.load(tokenizer)
    text = loaded.decode(_parse_ids(read_text(" ".join(ids) if ids else None)), skip_special_tokens=skip_special_tokens)
    write_text(json.dumps(text) + "\n" if as_json else text)


def _parse_ids(text: str) -> list[int]:
    """Numbers between spaces or commas, perhaps inside one pair of brackets."""
    text = text.strip()
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    words = text.replace(",", " ").split()
    for position, word in enumerate(words, 1):
        if not (_ID.fullmatch(word) and int(word) <= _LARGEST_ID):
            raise ValueError(f"item {position}, {word[:40]!r}, is not an id: a whole number from 0 to {_LARGEST_ID}")
    return list(map(int, words))
