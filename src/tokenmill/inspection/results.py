"""What `show`, `check` and `diff` take, and what their results have in common."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from typing import Any

from rich.text import Text

from tokenmill.api.tokenizer import Tokenizer

Source = Tokenizer | str | os.PathLike[str]

JSON_VERSION = 1  # later releases may add keys without changing it


def as_tokenizer(source: Source) -> Tokenizer:
    return source if isinstance(source, Tokenizer) else Tokenizer.from_pretrained(source)


def name_of(tokenizer: Tokenizer) -> str:
    return tokenizer.name_or_path or "tokenizer"


class Result:
    """A dataclass that prints as the command does."""

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`."""
        return {"version": JSON_VERSION, **_plain(self)}

    def _lines(self) -> Iterator[Text]:
        """Build each from spans, never from Rich's markup: a token such as "[red]" must print as it is."""
        raise NotImplementedError

    def __rich__(self) -> Text:
        return Text("\n").join(self._lines())

    def __repr__(self) -> str:
        return self.__rich__().plain


def _plain(value: Any) -> Any:
    """As JSON values, without the private fields of dataclasses."""
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.name[0] != "_"}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value
