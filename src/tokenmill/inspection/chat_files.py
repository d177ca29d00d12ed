"""Reads the chat for `show --chat`."""

from __future__ import annotations

import json
from typing import Any

_MOST_BYTES = 10_000_000
_OPTIONS = ("tools", "documents")


def read_chat(path: str) -> Any:
    """The first JSON value in a file, so of JSON Lines the first chat. Messages may also come one to a line."""
    with open(path, "rb") as file:
        data = file.read(_MOST_BYTES)
    is_whole = len(data) < _MOST_BYTES
    try:
        text = data.decode(json.detect_encoding(data), "strict" if is_whole else "replace").strip()
        value, end = json.JSONDecoder().raw_decode(text)
        if isinstance(value, dict) and "role" in value and is_whole:
            return [value, *(json.loads(line) for line in text[end:].split("\n") if line.strip())]
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text (at byte {error.start}); convert it first") from None
    except (ValueError, RecursionError) as error:
        problem = f"is not JSON: {error}" if is_whole else f"has no whole chat in its first {_MOST_BYTES:,} bytes"
        raise ValueError(f"{path} {problem}") from None
    return value


def chat_arguments(chat: Any) -> dict[str, Any]:
    """Those of `apply_chat_template`, for a list of messages or a record that holds one."""
    record = chat if isinstance(chat, dict) else {"messages": chat}
    messages, variables = record.get("messages"), record.get("chat_template_kwargs") or {}
    is_list = isinstance(messages, (list, tuple)) and len(messages) > 0
    if not is_list or not all(map(_has_role, messages or ())) or not isinstance(variables, dict):
        raise ValueError('a chat is a list of messages, each with a "role", or an object with such "messages"')
    return variables | {name: record.get(name) for name in _OPTIONS} | {"conversation": messages}


def _has_role(message: Any) -> bool:
    return "role" in message if isinstance(message, dict) else hasattr(message, "role")
