"""The base of what a class of transformers does beyond its Spec: its own methods and attributes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from tokenmill.load.recipes.templates import TemplateContext
from tokenmill.spec import Spec


class Methods:
    """A tokenizer whose recipe has `methods=WhisperMethods` inherits from that first, and from `Tokenizer` second.

    The annotations are the part of `Tokenizer` that a subclass may use or override.
    """

    init_kwargs: dict[str, Any]
    special_tokens_map: dict[str, str]
    extra_special_tokens: list[str]
    pad_token_id: int | None
    __call__: Callable[..., Any]
    encode: Callable[..., Any]
    tokenize: Callable[..., Any]
    decode: Callable[..., Any]
    batch_decode: Callable[..., Any]
    convert_tokens_to_ids: Callable[..., Any]
    get_added_vocab: Callable[[], dict[str, int]]
    _decode_rows: Callable[..., list[str]]
    _changing: Callable[[], AbstractContextManager[Any]]
    _set_template_options: Callable[[Mapping[str, Any]], None]
    _with_spec: Callable[[object, Callable[[Spec, TemplateContext], Spec]], Any]


def template_option(key: str) -> property:
    """An attribute that is a key of the config. Setting it builds the recipe's template again."""
    return property(
        lambda self: self.init_kwargs.get(key), lambda self, value: self._set_template_options({key: value})
    )
