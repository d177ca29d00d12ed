"""Conversations to try a chat template on."""

from __future__ import annotations

from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.chat.turns.samples import DOCUMENTS, TOOLS

_LONGEST_PROMPT = 100_000
QUESTION = "Which way is north?"
_USER = {"role": "user", "content": QUESTION}
_SYSTEM = {"role": "system", "content": "Be brief."}
_ANSWER = {"role": "assistant", "content": " That way.\n"}
_CALL = {"id": "call00001", "type": "function", "function": {"name": "look", "arguments": {"at": "sky"}}}
_TOOL_TURNS = [
    {"role": "assistant", "content": "", "tool_calls": [_CALL]},
    {"role": "tool", "name": "look", "tool_call_id": "call00001", "content": "stars"},
]

# Arguments for `apply_chat_template`, simplest first. Some templates need a system turn, tools or typed content.
CHATS: list[dict[str, Any]] = [
    {"conversation": [_USER], "add_generation_prompt": True},
    {"conversation": [_USER]},
    {"conversation": [_SYSTEM, _USER], "add_generation_prompt": True},
    {"conversation": [_USER, _ANSWER]},
    {"conversation": [_USER, _ANSWER, _USER], "add_generation_prompt": True},
    {"conversation": [{"role": "user", "content": [{"type": "text", "text": QUESTION}]}]},
    {"conversation": [_USER], "tools": TOOLS, "add_generation_prompt": True},
    {"conversation": [_USER, *_TOOL_TURNS], "tools": TOOLS, "add_generation_prompt": True},
    {"conversation": [_USER], "documents": DOCUMENTS, "add_generation_prompt": True},
]


def rendered(tokenizer: Tokenizer, chat: dict[str, Any]) -> str:
    """A template is a program and can raise anything. This turns every failure into a ValueError."""
    try:
        return str(tokenizer.apply_chat_template(**chat, tokenize=False))
    except Exception as error:
        line = f"line {error.lineno}: " if hasattr(error, "lineno") else ""
        raise ValueError(f"{line}{error}") from error


def first_prompt(tokenizer: Tokenizer, template: str) -> tuple[str | None, str | None]:
    """(prompt, None) for the first of CHATS whose prompt holds QUESTION, or else (None, the first error)."""
    from jinja2.exceptions import SecurityError

    errors = []
    for chat in CHATS:
        try:
            if QUESTION in (prompt := rendered(tokenizer, chat | {"chat_template": template})):
                return prompt[:_LONGEST_PROMPT], None
        except ValueError as error:
            errors.append(str(error))
            if isinstance(error.__cause__, SecurityError):  # it hit a sandbox limit, and each retry would be as slow
                break
    return None, next(iter(errors), None)
