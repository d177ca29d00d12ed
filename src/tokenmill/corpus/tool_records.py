"""A chat record's tools and tool calls, in the form that transformers defines for chat templates."""

from __future__ import annotations

from typing import Any

from tokenmill.corpus.json_values import as_list, as_object, json_type, parsed
from tokenmill.corpus.records import Record

_LITERALS = ("default", "const")  # in a JSON schema, these hold values, of which null is one


def read_tools(record: Record, *, wrap: bool) -> list[dict[str, Any]] | None:
    """`wrap` is for ShareGPT, which gives a function's schema without the object around it."""
    field = "tools" if record.get("tools") else "functions"
    if not record.get(field):
        return None
    tools = []
    for item in _one_or_more(record[field], f"the field {field!r}"):
        tool = as_object(item, "a tool")
        if "function" in tool:
            tool["function"] = as_object(tool["function"], "a tool's function")
        function = tool.get("function", tool)
        if "parameters" in function:
            function["parameters"] = as_object(function["parameters"], "a tool's 'parameters'")
        if function is tool and (wrap or field == "functions"):
            tool = {"type": "function", "function": function}
        tools.append(_without_nulls(tool))
    return tools or None


def read_calls(value: Any, tools: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
    calls = []
    for item in _one_or_more(value, "its 'tool_calls'"):
        call = as_object(item, "a tool call")
        if "function" not in call:
            call["function"] = {key: call.pop(key) for key in list(call) if key not in ("id", "type")}
        function = call["function"] = as_object(call["function"], "a tool call's function")
        if not isinstance(function.get("name"), str):
            raise ValueError("a tool call has no name")
        if "arguments" not in function and "parameters" in function:
            function["arguments"] = function.pop("parameters")
        function["arguments"] = _arguments(function, tools or [])
        calls.append(call if "type" in call else {"type": "function"} | call)
    return calls


def _arguments(function: dict[str, Any], tools: list[dict[str, Any]]) -> dict[str, Any]:
    """A null is a value, unless the tool has no such parameter: JSON made from a table has all the tools' keys."""
    what = f"the 'arguments' of its call to {function['name'][:60]!r}"
    arguments = parsed(function.get("arguments"), what, "an object")
    if arguments is None:
        return {}
    if not isinstance(arguments, dict):
        raise ValueError(f"{what} is {json_type(arguments)}, not an object")
    for schema in (tool.get("function", tool) for tool in tools):
        if schema.get("name") == function["name"]:
            declared = schema.get("parameters", {}).get("properties")
            if isinstance(declared, dict):
                return {name: value for name, value in arguments.items() if value is not None or name in declared}
    return arguments


def _one_or_more(value: Any, what: str) -> list[Any]:
    value = parsed(value, what, "a list")
    return [value] if value and isinstance(value, dict) else as_list(value or None, what)


def _without_nulls(schema: Any) -> Any:
    if isinstance(schema, dict):
        kept = ((key, value) for key, value in schema.items() if value is not None or key in _LITERALS)
        return {key: value if key in _LITERALS else _without_nulls(value) for key, value in kept}
    return list(map(_without_nulls, schema)) if isinstance(schema, list) else schema
