"""The lists and objects in a record, which a table often holds as text. `what` names the value in an error."""

from __future__ import annotations

import ast
import json
from typing import Any

_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", bool: "true or false", type(None): "null"}


def json_type(value: object) -> str:
    return _TYPE_NAMES.get(type(value), "a number")


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def parsed(value: Any, what: str, wanted: str) -> Any:
    """What a string spells, or None if it is blank. Any other value is returned as it is."""
    while isinstance(value, str):  # JSON that was saved as JSON again is still a string after one round
        if not value.strip():
            return None
        try:
            value = json.loads(value, strict=False)
        except json.JSONDecodeError as error:
            try:
                return _python_literal(value)
            except (SyntaxError, ValueError, TypeError, MemoryError):
                reason = f"{error.msg}: character {error.pos + 1}"
                raise ValueError(f"{what} is a string that is not the JSON of {wanted} ({reason})") from None
    return value


def as_list(value: Any, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise ValueError(f"{what} is {json_type(value)}, not a list")
    return value or []


def as_object(value: Any, what: str) -> dict[str, Any]:
    """A copy without the null fields."""
    if (value := parsed(value, what, "an object")) is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"{what} is {json_type(value)}, not an object")
    return {key: item for key, item in value.items() if item is not None}


def _python_literal(text: str) -> Any:
    """pandas writes a list to CSV as Python prints it, and a NumPy array with line ends in place of the commas."""
    if not text.lstrip().startswith(("[", "{")):
        raise ValueError("neither a list nor a dict")
    return json.loads(json.dumps(ast.literal_eval(text.strip().replace("}\n {", "}, {"))))
