"""The types of the Tokenizer's arguments and results. Only type checkers import this."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypedDict

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.int64]
# A text or its words, a batch of either, or a batch of pairs.
Texts: TypeAlias = str | Sequence[str] | Sequence[Sequence[str]] | Sequence[Sequence[Sequence[str]]]
Conversation: TypeAlias = Sequence[Any]  # of dicts, dataclasses or pydantic models
Conversations: TypeAlias = Sequence[list[Any] | tuple[Any, ...]]
Tools: TypeAlias = Sequence[dict[str, Any] | Callable[..., Any]]


class NoKeywords(TypedDict):
    """For keywords that a method ignores. A type checker still reports a misspelled one."""


class EncodeKeywords(TypedDict, total=False):
    """The keywords of `encode` that leave the type of its result alone."""

    padding: bool | str
    truncation: bool | str | None
    max_length: int | None
    stride: int
    pad_to_multiple_of: int | None
    padding_side: str | None
    split_special_tokens: bool | None
    verbose: bool
