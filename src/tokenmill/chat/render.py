"""Renders one conversation."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import REASONING, Message
from tokenmill.chat.sandbox import Rendered, Span
from tokenmill.chat.sanitizing.sanitizer import Sanitizer
from tokenmill.errors import warn

# Follows the text to be continued. Its space shows whether the template trims that text.
_CURSOR = "TOKENMILL_CONTINUES_HERE "


def render(
    template: str,
    chat: list[Message],
    variables: dict[str, Any],
    special_tokens: dict[str, Any],
    continued: bool | str,
    sanitizer: Sanitizer | None,
) -> Rendered:
    messages = [_with_reasoning_names(message) for message in chat]
    field = continued if isinstance(continued, str) else "content"
    beginning = _place_cursor(messages, field, template) if continued else ""
    if sanitizer:
        rendered = sanitizer.render(messages, variables, special_tokens)
    else:
        rendered = sandbox.run(template, {**special_tokens, **variables, "messages": messages})
    return Rendered(_up_to_cursor(rendered.text, field, beginning), []) if continued else rendered


def _up_to_cursor(text: str, field: str, beginning: str) -> str:
    before, cursor, after = text.rpartition(_CURSOR.strip())
    if not cursor or beginning.strip() not in text:
        raise ValueError(f"continue_final_message is set, but the template drops or rewrites the final {field}")
    return text[: len(before if after.startswith(" ") else before.rstrip())]  # a slice keeps the taint


def _with_reasoning_names(message: Message) -> Message:
    """Offers a message's reasoning under both names that templates look for."""
    for name in REASONING:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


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


def check_generation_blocks(template: str, rendered: list[Rendered], *, only_warn: bool) -> None:
    if not sandbox.marks_generation(template):
        problem = "the chat template has no {% generation %} block around the replies, so every assistant mask is 0"
    elif any(each.misplaces_blocks for each in rendered):
        problem = "a {% generation %} block in a macro, a filter or a set block gives a wrong mask: move it outside"
    else:
        return
    if not only_warn:
        raise ValueError(problem)
    warn(problem)


def assistant_mask(offsets: list[Span], blocks: list[Span]) -> list[int]:
    """1 for each token that overlaps a `{% generation %}` block."""
    ends, mask, reached = [end for _, end in blocks], [], 0
    for start, end in offsets:
        reached = bisect_right(ends, start, reached)
        mask.append(int(reached < len(blocks) and end > blocks[reached][0]))
    return mask
