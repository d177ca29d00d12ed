"""Describes a Python function as a tool's JSON schema, from its type hints and its Google-style docstring.

Templates print the schema, so even the order of its keys is that of transformers.
"""

from __future__ import annotations

import enum
import inspect
import json
import re
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any

Schema = dict[str, Any]

_SCALARS = {int: "integer", float: "number", str: "string", bool: "boolean", type(None): "null"}
_CONTAINERS = {list: "array", tuple: "array", dict: "object"}
_MEDIA = {"PIL.Image.Image": "image", "torch.Tensor": "audio"}

_ARGUMENT_LINE = re.compile(r"([ \t]*)(\w+)(?:[ \t]*\([^()]*\))?:(.*)")
_CHOICES = re.compile(r"\(choices:(.*?)\)$", re.IGNORECASE)


def schema_of(function: Callable[..., Any]) -> Schema:
    name, docstring = function.__name__, inspect.getdoc(function)
    if not docstring:
        raise ValueError(f"the tool {name} needs a docstring")
    hints = typing.get_type_hints(function)
    descriptions = _argument_descriptions(_block(docstring, "Args", "Returns:|Raises:") or "")

    properties, required = {}, []
    for position, (argument, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if argument not in hints:
            if position == 0 and argument in ("self", "cls"):
                continue
            raise ValueError(f"the argument {argument} of the tool {name} needs a type hint")
        if argument not in descriptions:
            raise ValueError(f"the docstring of the tool {name} does not describe the argument {argument}")
        properties[argument] = _schema_of_hint(hints[argument]) | _described(descriptions[argument])
        if parameter.default is parameter.empty:
            required.append(argument)

    parameters = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    summary = re.split("Args:|Returns:|Raises:", docstring)[0].strip()
    tool = {"name": name, "description": summary, "parameters": parameters}
    return {"type": "function", "function": tool | _result(hints, _block(docstring, "Returns", "Raises:"))}


def _block(docstring: str, title: str, next_titles: str) -> str | None:
    halves = re.split(rf"\n\s*{title}:\n", docstring, maxsplit=1)
    return re.split(next_titles, halves[1])[0] if len(halves) == 2 else None


def _argument_descriptions(block: str) -> dict[str, str]:
    """A line continues the argument above it, unless it names an argument and is indented no deeper."""
    lines_of: dict[str, list[str]] = {}
    lines: list[str] = []
    depth = None
    for line in block.split("\n"):
        start = _ARGUMENT_LINE.match(line)
        if start and (depth is None or len(start[1]) <= depth):
            depth, line = len(start[1]), start[3]
            lines = lines_of[start[2]] = []
        lines.append(line.strip())
    return {argument: " ".join(filter(None, lines)) for argument, lines in lines_of.items()}


def _described(description: str) -> Schema:
    choices = _CHOICES.search(description)
    if not choices:
        return {"description": description}
    values = [value.strip() if isinstance(value, str) else value for value in json.loads(choices[1])]
    return {"enum": values, "description": description[: choices.start()].strip()}


def _result(hints: dict[str, Any], description: str | None) -> Schema:
    try:
        schema = _schema_of_hint(hints["return"])
    except (KeyError, ValueError):  # a model can call a tool without knowing what it returns
        return {}
    return {"return": schema if description is None else schema | {"description": description.strip()}}


def _schema_of_hint(hint: Any) -> Schema:
    kind, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if kind is Any:
        return {}
    if kind in (typing.Union, types.UnionType):
        return _union(arguments)
    if kind is typing.Literal:
        return _one_of(arguments, hint)
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return _one_of([member.value for member in kind], hint)
    if kind is list and arguments:
        return {"type": "array", "items": _schema_of_hint(arguments[0])}
    if kind is dict and len(arguments) == 2:
        return {"type": "object", "additionalProperties": _schema_of_hint(arguments[1])}
    if kind is tuple and arguments:
        if len(arguments) == 1 or ... in arguments:
            raise ValueError(f"the type hint {hint} has no JSON schema: use a list")
        return {"type": "array", "prefixItems": [_schema_of_hint(argument) for argument in arguments]}
    full_name = f"{getattr(kind, '__module__', '')}.{getattr(kind, '__name__', '')}"
    name = _SCALARS.get(kind) or _CONTAINERS.get(kind) or _MEDIA.get(full_name)
    if name is None:
        raise ValueError(f"the type hint {hint} has no JSON schema: write this tool's schema by hand")
    return {"type": name}


def _union(members: Sequence[Any]) -> Schema:
    schemas = [_schema_of_hint(member) for member in members if member is not type(None)]
    if len(schemas) == 1:
        union = schemas[0]
    elif all(list(schema) == ["type"] and isinstance(schema["type"], str) for schema in schemas):
        union = _typed(sorted({schema["type"] for schema in schemas}))
    else:
        union = {"anyOf": schemas}
    return union | ({"nullable": True} if len(schemas) < len(members) else {})


def _one_of(values: Sequence[Any], hint: Any) -> Schema:
    if not values or any(type(value) not in _SCALARS for value in values):
        raise ValueError(f"the values of {hint} must be numbers, strings, booleans or None")
    return _typed(list(dict.fromkeys(_SCALARS[type(value)] for value in values))) | {"enum": list(values)}


def _typed(names: list[str]) -> Schema:
    return {"type": names[0] if len(names) == 1 else names}
