"""Sanitizing for transformers' processors, which render a chat themselves.

A processor has its tokenizer bracket the control tokens in the messages, renders them, expands the placeholders, and
calls the tokenizer with `sanitize_control_tokens=True`.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenmill.api.chat import brackets
from tokenmill.api.chat.guard import guard_of

if TYPE_CHECKING:
    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.chat import Chat
    from tokenmill.api.snapshot import Snapshot

_FITTING = ("padding", "max_length", "pad_to_multiple_of", "padding_side", "return_attention_mask", "return_tensors")


def mark(tokenizer: Chat, template: str, chats: Any, tools: Any, documents: Any, variables: dict[str, Any]) -> Any:
    snapshot, chats = tokenizer._snapshot, [getattr(chat, "messages", chat) for chat in chats]
    if tokenizer._follows_transformers:
        tokens = brackets.control_tokens(snapshot, template, tokenizer.chat_control_tokens)
        return brackets.mark((chats, tools, documents, variables), tokens)
    _templates_seen(snapshot).add(template)
    guard = guard_of(tokenizer, snapshot, template)
    tools, documents = guard.mark_variables({"tools": tools, "documents": documents}).values()
    marked = list(map(guard.mark_chat, chats)), tools, documents, guard.mark_variables(variables)
    return brackets.from_traced(marked, guard.tokens)


def encode(tokenizer: Chat, text: Any, options: dict[str, Any]) -> BatchEncoding:
    is_batch, snapshot = not isinstance(text, str), tokenizer._snapshot
    texts = list(text) if is_batch else [text]
    if tokenizer._follows_transformers:
        rows = [brackets.encode_marked(snapshot, each) for each in texts]
        keeps_rows = is_batch or options["return_tensors"] is not None
        return tokenizer._fit(rows, keeps_rows, options["truncation"], **{name: options[name] for name in _FITTING})
    guard = guard_of(tokenizer, snapshot, "", *sorted(_templates_seen(snapshot)))
    return tokenizer._encode_guarded(guard, list(map(brackets.to_traced, texts)), is_batch, options)


def _templates_seen(snapshot: Snapshot) -> set[str]:
    """The call that encodes is not told the template, which decides what is a control token."""
    return snapshot.derived("processors' templates", set[str])
