"""Turns what a caller gives a chat template into plain data, so that a template can reach no object's methods."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

from tokenmill.chat.tools import schema_of

Message = dict[str, Any]
# Templates disagree on the name. The first that a message has is its reasoning.
REASONING = ("reasoning_content", "thinking", "reasoning")
ASSISTANT_ROLES = ("assistant", "model")
_ARE_DICTS, _ARE_STRINGS = frozenset((dict,)).issuperset, frozenset((str,)).issuperset
_SWITCH_TYPES = frozenset((bool, type(None)))
_HAVE_NO_REASONING = frozenset(REASONING).isdisjoint


class TextChat(list[Message]):
    """The commonest chat: its messages hold only strings, and no reasoning. `text` is all of those, with the keys."""

    __slots__ = ("text",)
    text: str


def read_conversations(conversation: Any) -> tuple[list[list[Message]], bool]:
    """Return the conversations, and whether they came as a batch."""
    if type(conversation) is list and conversation and type(conversation[0]) is dict:
        return [_messages(conversation)], False
    is_list = isinstance(conversation, (list, tuple))
    if is_list and not conversation:
        raise ValueError("Cannot apply a chat template to an empty conversation: give at least one message")
    is_batch = is_list and (isinstance(conversation[0], (list, tuple)) or hasattr(conversation[0], "messages"))
    chats = conversation if is_batch else [conversation]
    return [_messages(list(getattr(chat, "messages", chat))) for chat in chats], is_batch


def _messages(chat: list[Any]) -> list[Message]:
    """A `TextChat` holds the caller's own dicts, so nothing may change a message."""
    if _ARE_DICTS(map(type, chat)):
        keys = [*chain(*chat)]
        strings = [*keys, *chain(*map(dict.values, chat))]
        if _ARE_STRINGS(map(type, strings)) and _HAVE_NO_REASONING(keys):
            text_chat = TextChat(chat)
            text_chat.text = "\n".join(strings)
            return text_chat
    return list(map(read_message, chat))


def read_variables(variables: dict[str, Any]) -> dict[str, Any]:
    tools, documents = variables["tools"], variables["documents"]
    if "messages" in variables:
        raise TypeError("pass the messages as `conversation`")
    if tools is None and documents is None and are_switches(variables):
        return variables
    if documents is not None and not all(isinstance(document, dict) for document in documents):
        raise TypeError("documents must be a list of dicts, such as {'title': ..., 'text': ...}")
    schemas = None if tools is None else [read_tool(tool) for tool in tools]
    return {name: _plain(value) for name, value in (variables | {"tools": schemas}).items()}


def are_switches(variables: dict[str, Any]) -> bool:
    """Whether each is True, False or None, as in most calls."""
    return _SWITCH_TYPES.issuperset(map(type, variables.values()))


def read_message(message: Any) -> Message:
    fields = _plain(message)
    if not isinstance(fields, dict):
        raise TypeError(f"a chat message must be a dict, a dataclass or a pydantic model, not {message!r}")
    return {key: value for key, value in fields.items() if value is not None} if None in fields.values() else fields


def read_tool(tool: Any) -> dict[str, Any]:
    if isinstance(tool, dict):
        return tool
    if inspect.isfunction(tool) or inspect.ismethod(tool):
        return schema_of(tool)
    raise ValueError("a tool must be a JSON schema, or a function with type hints and a docstring")


def _plain(value: Any) -> Any:
    if value is None or type(value) in (str, int, float, bool):
        return value
    if type(value) is dict:
        return {
            key if type(key) is str else _plain(key): item if type(item) is str else _plain(item)
            for key, item in value.items()
        }
    # The base class's own conversion gives an enumeration's value, not its name.
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (int, float)):
        return int(value) if isinstance(value, int) else float(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if callable(getattr(value, "model_dump", None)):
        return _plain(value.model_dump())
    if type(value).__module__ == "numpy" and not hasattr(value, "__len__") and hasattr(value, "item"):
        return _plain(value.item())
    return f"<{type(value).__name__}>"


def strings_in(values: Iterable[Any]) -> list[str]:
    """Every string in plain data, keys too."""
    strings, waiting = [], list(values)
    for value in waiting:
        if type(value) is str:
            strings.append(value)
        elif type(value) is dict:
            waiting += value
            waiting += value.values()
        elif type(value) in (list, tuple):
            waiting += value
    return strings


def map_strings(value: Any, change: Callable[[str], str], *, keys: bool = True) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {
            map_strings(key, change) if keys else key: map_strings(item, change, keys=keys)
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return (list if isinstance(value, list) else tuple)([map_strings(item, change, keys=keys) for item in value])
    return value
