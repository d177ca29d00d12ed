"""Renders one conversation."""

from __future__ import annotations

from typing import Any, NamedTuple

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import REASONING, Message, TextChat, strings_in
from tokenmill.chat.sandbox import Rendered
from tokenmill.chat.sanitizing.sanitizer import Sanitizer

# Follows the text to be continued. Its space shows whether the template trims that text.
_CURSOR = "TOKENMILL_CONTINUES_HERE "


class Renderer(NamedTuple):
    """A template with all that it gets beside the messages."""

    template: str
    variables: dict[str, Any]
    special_tokens: dict[str, Any]
    sanitizer: Sanitizer | None = None

    def render(self, chat: list[Message], continued: bool | str = False, traced: bool = False) -> Rendered:
        template, variables, special_tokens, sanitizer = self
        text = chat.text if type(chat) is TextChat and not continued else None
        if text is None:
            messages = list(map(_with_reasoning_names, chat))
        else:  # a trace knows a message by its identity, so one that is given twice must become two
            messages = list(map(dict.copy, chat) if traced else chat)
        field = continued if isinstance(continued, str) else "content"
        beginning = _place_cursor(messages, field, template) if continued else ""
        if sanitizer and sanitizer.may_be_in_token(text or "\n".join(strings_in(messages)), variables):
            rendered = sanitizer.render(messages, variables, special_tokens, traced)
        else:
            rendered = sandbox.run(template, {**special_tokens, **variables, "messages": messages}, traced)
        return Rendered(_up_to_cursor(rendered.text, field, beginning)) if continued else rendered

    def plain(self, **changes: Any) -> Renderer:
        """With other variables, and for text that will not be encoded."""
        return Renderer(self.template, self.variables | changes, self.special_tokens)


def _up_to_cursor(text: str, field: str, beginning: str) -> str:
    before, cursor, after = text.rpartition(_CURSOR.strip())
    if not cursor or beginning.strip() not in text:
        raise ValueError(f"continue_final_message is set, but the template drops or rewrites the final {field}")
    return text[: len(before if after.startswith(" ") else before.rstrip())]  # a slice keeps the taint


def _with_reasoning_names(message: Message) -> Message:
    """A copy, which offers its reasoning under both names that templates look for."""
    for name in REASONING:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message.copy()


def _place_cursor(messages: list[Message], field: str, template: str) -> str:
    """Append the cursor to the final message's text, and return that text."""
    if not messages:
        raise ValueError("continue_final_message needs a message, and the conversation is empty")
    message = messages[-1]
    if field not in message:
        raise ValueError(f"continue_final_message is set, but the final message has no {field!r}")
    value = message[field]
    names = [name for name in REASONING if message.get(name) == value] if field in REASONING else [field]
    if not any(name in template for name in names):
        raise ValueError(f"continue_final_message is set, but the template never uses {field!r}")
    if not isinstance(value, (list, tuple)):
        message.update(dict.fromkeys(names, value + _CURSOR))
        return str(value)
    blocks = [block for block in value if "text" in block]
    if not blocks:
        raise ValueError("continue_final_message is set, but the final message holds no text")
    text: str = blocks[-1]["text"]
    blocks[-1]["text"] += _CURSOR
    return text
