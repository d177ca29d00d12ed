"""Gives a tool call's arguments the types that the tool's schema declares, where the model wrote them as text."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from tokenmill.chat.inputs import read_tool


class ToolTypes:
    def __init__(self, tools: Sequence[Any]) -> None:
        functions = (schema.get("function", schema) for schema in map(read_tool, tools))
        self._schemas = {
            function.get("name"): (function.get("parameters") or {}).get("properties") or {} for function in functions
        }

    def convert(self, value: Any, is_typed: bool) -> None:
        """Changes the calls in `value`. In a typed format such as JSON, `"1"` stays a string if the schema allows."""
        match value:
            case list():
                for item in value:
                    self.convert(item, is_typed)
            case {"function": {"name": str(tool), "arguments": dict(arguments)}}:
                for name, written in arguments.items():
                    types = list(_types_in(self._schemas.get(tool, {}).get(name)))
                    if is_typed and "string" in types:
                        continue
                    is_repeated = isinstance(written, list) and "array" not in types
                    arguments[name] = [_typed(x, types) for x in written] if is_repeated else _typed(written, types)


def _types_in(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        declared = schema.get("type") or []
        yield from [declared] if isinstance(declared, str) else declared
        for alternative in [*(schema.get("anyOf") or ()), *(schema.get("oneOf") or ())]:
            yield from _types_in(alternative)
        if schema.get("nullable"):
            yield "null"


def _typed(written: Any, types: list[str]) -> Any:
    """The value as the first of the types that fits it, or else as it was written."""
    for name in types if isinstance(written, str) else ():
        with suppress(KeyError, ValueError):
            return _READERS[name](written)
    return written


def _number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return int(number) if number.is_integer() and "." not in text else number


def _integer(text: str) -> int:
    with suppress(ValueError):
        return int(text)
    if not float(text).is_integer():
        raise ValueError(text)
    return int(float(text))


def _json_of(kind: type, text: str) -> Any:
    value = json.loads(text)
    if not isinstance(value, kind):
        raise ValueError(text)
    return value


_READERS: dict[str, Callable[[str], Any]] = {
    "integer": _integer,
    "number": _number,
    "boolean": lambda text: {"true": True, "1": True, "false": False, "0": False}[text.strip().lower()],
    "null": lambda text: {"null": None, "None": None}[text.strip()],
    "object": lambda text: _json_of(dict, text),
    "array": lambda text: _json_of(list, text),
}
