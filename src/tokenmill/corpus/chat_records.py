"""Turns a record, in any of the forms in which chats are saved, into what a chat template expects.

Each fault is a ValueError that says what is wrong with the record. The caller adds its file and line.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from tokenmill.chat.inputs import REASONING, Message
from tokenmill.corpus.json_values import as_list, as_object, json_type, parsed, to_json
from tokenmill.corpus.records import MESSAGE_FIELDS, PAIR_FIELDS, Record, missing_chat
from tokenmill.corpus.tool_records import read_calls, read_tools

_ROLES = {"system": "system", "user": "user", "human": "user"}
_ROLES |= dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "bot", "ai"), "assistant")
_ROLES |= dict.fromkeys(("tool", "observation", "function", "function_response", "tool_response"), "tool")
_STAND_INS = {"developer": "system", "ipython": "tool"}  # for a template that does not know these roles
_CALLING_ROLES = ("function_call", "tool_call")  # the content of such a message is the JSON of its calls
# With these, OpenAI's format and other trainers' keep a reply out of the loss.
_WEIGHTS = ("weight", "train", "training", "loss")
_SPELLS_MESSAGES = re.compile(r"""\s*\[\s*\{\s*["'].*?\b(role|from)["']\s*:""", re.DOTALL)
_READS_BLOCKS = re.compile(r"""\.text\b|["']text["']""")


class Chat(NamedTuple):
    messages: list[Message]
    is_trained: list[bool]  # for each message
    tools: list[dict[str, Any]] | None
    variables: dict[str, Any]


class TextPair(NamedTuple):
    """A prompt and a completion that are plain text, and so need no template."""

    prompt: str
    completion: str


def read_record(record: Record, field: str | None, templates: str) -> Chat | TextPair:
    """`field` is the user's choice of where the chat is. `templates` is the text of the tokenizer's chat templates."""
    field = field or _find_field(record)
    if field not in PAIR_FIELDS:
        prompt, rest = [], _message_list(record, field)
    elif _is_text_pair(record):
        if not (record["prompt"] or record["completion"]):
            raise ValueError("the prompt and the completion are empty")
        if record.get("system") or read_tools(record, wrap=False):
            raise ValueError("with 'system' or 'tools', the prompt and the completion must be lists of messages")
        return TextPair(record["prompt"], record["completion"])
    else:
        prompt, rest = (_message_list(record, name) for name in PAIR_FIELDS)

    tools = read_tools(record, wrap=field == "conversations")
    messages, is_trained = [], []
    for index, item in enumerate(prompt + rest):
        try:
            message = _message(item, tools, templates)
            is_trained.append(message["role"] == "assistant" and _has_weight(message) and index >= len(prompt))
        except ValueError as error:
            raise ValueError(f"message {index}: {error}") from None
        messages.append(message)
    if record.get("system") and messages[0]["role"] not in ("system", "developer"):
        if not isinstance(record["system"], str):
            raise ValueError(f"the field 'system' is {json_type(record['system'])}, not a string")
        messages, is_trained = [{"role": "system", "content": record["system"]}, *messages], [False, *is_trained]
    if not any(is_trained):
        raise ValueError(f"the {'completion' if prompt else 'chat'} has no assistant's message to train on")
    variables = as_object(record.get("chat_template_kwargs"), "the field 'chat_template_kwargs'")
    return Chat(messages, is_trained, tools, variables)


def _find_field(record: Record) -> str:
    """A table that holds several kinds of record has all their columns, with the others' empty."""
    field = next((name for name in MESSAGE_FIELDS if record.get(name)), None)
    if field and all(map(record.get, PAIR_FIELDS)):
        raise ValueError(
            f"the record has both {field!r} and a prompt with a completion: choose --field {field} or --field prompt"
        )
    if field:
        return field
    if all(record.get(name) is not None for name in PAIR_FIELDS):
        return "prompt"
    if present := [name for name in (*MESSAGE_FIELDS, "completion") if name in record]:
        return present[0]  # reading it tells what is wrong with it
    raise ValueError(missing_chat(list(record)))


def _is_text_pair(record: Record) -> bool:
    prompt, completion = map(record.get, PAIR_FIELDS)
    for name in PAIR_FIELDS:
        if record.get(name) is None:
            raise ValueError(f"the field {name!r} is null or missing")
    if isinstance(prompt, str) and not _SPELLS_MESSAGES.match(prompt):
        if not isinstance(completion, str) or _SPELLS_MESSAGES.match(completion):
            raise ValueError("the prompt is text and the completion is not: make both text, or both lists of messages")
        return True
    return False


def _message_list(record: Record, field: str) -> list[Any]:
    if field not in record:
        raise ValueError(missing_chat(list(record), field))
    what = f"the field {field!r}"
    value = parsed(record[field], what, "a list of messages")
    if isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
        # `datasets` stores a Sequence of objects as an object of lists.
        if len(set(map(len, value.values()))) > 1:
            raise ValueError(f"{what} holds lists of different lengths")
        value = [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    if not (messages := as_list(value, what)):
        raise ValueError(f"{what} has no messages")
    return messages


def _message(item: Any, tools: list[dict[str, Any]] | None, templates: str) -> Message:
    message = as_object(item, "it")
    for theirs, ours in (("from", "role"), ("value", "content"), ("function_call", "tool_calls")):
        if theirs in message and not message.get(ours):
            message[ours] = message.pop(theirs)
    role = message.get("role")
    if not isinstance(role, str):
        raise ValueError("it has no string as its 'role' or 'from'")
    name = role.strip().lower().replace("-", "_")
    if name in _CALLING_ROLES:
        name, message["tool_calls"] = "assistant", message.pop("content", None) or message.get("tool_calls")
    if name in _ROLES:
        message["role"] = _ROLES[name]
    elif name in _STAND_INS:
        message["role"] = name if _names_role(templates, name) else _STAND_INS[name]
    elif not _names_role(templates, role):
        raise ValueError(f"the role {role[:60]!r} is unknown: use system, user, assistant or tool")
    if "tool_calls" in message and (calls := read_calls(message.pop("tool_calls"), tools)):
        message["tool_calls"] = calls
    if "content" not in message:
        if message.keys().isdisjoint(("tool_calls", *REASONING)):
            raise ValueError("its 'content' or 'value' is null or missing")
    elif not isinstance(message["content"], str):
        message["content"] = _content(message["content"], message["role"], templates)
    return message


def _names_role(templates: str, role: str) -> bool:
    return bool(role.strip()) and (f"'{role}'" in templates or f'"{role}"' in templates)


def _content(content: Any, role: str, templates: str) -> Any:
    """Content that is not a string. Most templates would leave it out, or print it as Python does."""
    is_blocks = isinstance(content, list) and all(isinstance(block, dict) and "type" in block for block in content)
    if is_blocks and all(block["type"] == "text" and isinstance(block.get("text"), str) for block in content):
        texts = [block["text"] for block in content]
        is_kept = len(texts) > 1 and _READS_BLOCKS.search(templates)
        return [{"type": "text", "text": text} for text in texts] if is_kept else "".join(texts)
    if role in ("tool", "ipython"):
        return to_json(content)
    if is_blocks:
        raise ValueError("its content has a block that is not text, and only text can be packed")
    raise ValueError(f"its content is {json_type(content)}, not a string or a list of text blocks")


def _has_weight(message: Message) -> bool:
    weights = {name: message.pop(name) for name in _WEIGHTS if name in message}
    for name, weight in weights.items():
        if weight not in (0, 1):
            raise ValueError(f"its {name!r} is {to_json(weight)[:60]}, and a loss mask holds only 0 and 1")
    return all(weights.values())
