"""Reads tool calls written as `[weather(city='Paris', days=2)]`, by rewriting them as JSON."""

from __future__ import annotations

import json
import math
import re
from typing import Any

_MAX_DEPTH = 102  # the list, a call, and 100 levels of values
_MAX_INTEGER = 2**53 - 1
_NAME = r"[A-Za-z_]\w*(?:[-.]\w+)*"
_TOKEN = re.compile(
    rf"""(?P<call>{_NAME})\s*\( | (?P<argument>{_NAME})\s*= | (?P<word>{_NAME})
    | (?P<quote>['"])(?P<string>(?:\\.|[^\\])*?)(?P=quote) | (?P<number>-?\d[\d.eE+-]*) | (?P<other>\S)""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)
_IN_JSON_STRING = {"\\'": "'", '"': '\\"'}
_CONSTANTS = {"True": "true", "False": "false", "None": "null", "true": "true", "false": "false", "null": "null"}
_OPENER_OF = {")": "(", "]": "[", "}": "{"}


def parse_call_list(text: str) -> list[dict[str, Any]]:
    try:
        calls = json.loads(
            _as_json(text), strict=False, object_pairs_hook=_unique, parse_int=_integer, parse_float=_finite
        )
        json.dumps(calls, ensure_ascii=False).encode()  # refuses lone surrogates
    except ValueError as error:
        raise ValueError(f"the response holds {text!r} where a list of calls is expected: {error}") from None
    return list(calls)


def _as_json(text: str) -> str:
    output: list[str] = []
    inside: list[str] = []
    for token in _TOKEN.finditer(text):
        kind = token.lastgroup or ""
        value = token[kind]
        if kind == "call" and inside == ["["]:
            inside.append("(")
            output.append(f'{{"name": "{value}", "arguments": {{')
        elif kind == "argument" and inside[-1:] == ["("]:
            output.append(f'"{value}":')
        elif kind == "other" and inside[-1:] == [_OPENER_OF.get(value)]:
            output.append("}}" if inside.pop() == "(" else value)
        elif kind == "other" and ((value in "[{" and 1 < len(inside) < _MAX_DEPTH) or (value == "[" and not output)):
            inside.append(value)
            output.append(value)
        elif kind == "other" and (value == "," or (value == ":" and inside[-1:] == ["{"])):
            output.append(value)
        elif len(inside) > 1 and (literal := _literal(kind, value)):
            output.append(literal)
        else:
            raise ValueError(f"unexpected {token[0]!r} at position {token.start()}")
    return " ".join(output)


def _literal(kind: str, value: str) -> str | None:
    if kind == "string" and not {"\n", "\r"} & set(value):
        return '"' + re.sub(r'\\.|"', lambda found: _IN_JSON_STRING.get(found[0], found[0]), value) + '"'
    return value if kind == "number" else _CONSTANTS.get(value) if kind == "word" else None


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a name is repeated")
    return dict(pairs)


def _integer(digits: str) -> int:
    if abs(int(digits)) > _MAX_INTEGER:
        raise ValueError(f"{digits} is too large")
    return int(digits)


def _finite(digits: str) -> float:
    if math.isinf(float(digits)):
        raise ValueError(f"{digits} is too large")
    return float(digits)
