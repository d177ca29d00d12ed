"""Turns the arrays, tensors and token objects that callers pass into lists, numbers and dicts."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ADDED_TOKEN_FIELDS = ("content", "single_word", "lstrip", "rstrip", "normalized", "special")


def is_added_token(value: object) -> bool:
    """True for the `tokenizers` library's AddedToken as well."""
    return all(hasattr(value, field) for field in _ADDED_TOKEN_FIELDS)


def fields_of(token: object) -> dict[str, Any]:
    return {field: getattr(token, field) for field in _ADDED_TOKEN_FIELDS}


def plain(value: Any) -> Any:
    """Lists and Python numbers in place of arrays, tensors and their scalars."""
    if isinstance(value, (list, tuple)):
        return list(value) if set(map(type, value)) <= {int} else [plain(part) for part in value]
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if not hasattr(value, "tolist"):
        return value
    return plain(value.tolist()) if value.dtype == object else value.tolist()


def as_json(value: Any) -> Any:
    """A copy of a tokenizer's settings that is made of JSON values."""
    if isinstance(value, dict):
        return {str(key): as_json(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [as_json(part) for part in value]
    if value is None or isinstance(value, (str, int, float)):
        return value
    if is_added_token(value):
        return {"__type": "AddedToken", **fields_of(value)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a tokenizer's settings must be JSON values or AddedTokens, not {type(value).__name__}")
