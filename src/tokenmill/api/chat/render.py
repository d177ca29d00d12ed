"""Renders one conversation."""

from __future__ import annotations

import warnings
from bisect import bisect_right
from typing import TYPE_CHECKING, Any

from tokenmill.api.chat import sandbox

if TYPE_CHECKING:
    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.chat.inputs import Message
    from tokenmill.api.chat.sandbox import Span

# Templates disagree on the name. The first that a message has is its reasoning.
_REASONING = ("reasoning_content", "thinking", "reasoning")
# Follows the text to be continued. Its space shows whether the template trims that text.
_CURSOR = "TOKENMILL_CONTINUES_HERE "


def render(
    template: str, chat: list[Message], variables: dict[str, Any], continued: bool | str
) -> tuple[str, list[Span]]:
    messages = [_with_reasoning_names(message) for message in chat]
    if not continued:
        return sandbox.run(template, variables | {"messages": messages})
    if not messages:
        raise ValueError("continue_final_message needs a message, and the conversation is empty")

    field = continued if isinstance(continued, str) else "content"
    beginning = _place_cursor(messages[-1], field, template)
    text, _ = sandbox.run(template, variables | {"messages": messages})
    before, cursor, after = text.rpartition(_CURSOR.strip())
    if not cursor or beginning.strip() not in text:
        raise ValueError(f"continue_final_message is set, but the template drops or rewrites the final {field}")
    return before if after.startswith(" ") else before.rstrip(), []


def _with_reasoning_names(message: Message) -> Message:
    for name in _REASONING:
        if name in message:
            return {"thinking": message[name]} | message | {"reasoning_content": message[name]}
    return message


def _place_cursor(message: Message, field: str, template: str) -> str:
    """Append the cursor to the message's text, and return that text."""
    if field not in message:
        raise ValueError(f"continue_final_message is set, but the final message has no {field!r}")
    value = message[field]
    names = [name for name in _REASONING if message.get(name) == value] if field in _REASONING else [field]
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


def assistant_masks(template: str, encoded: BatchEncoding, spans_of_rows: list[list[Span]]) -> list[list[int]]:
    """1 for each token that overlaps a `{% generation %}` block."""
    if not sandbox.marks_generation(template):
        warnings.warn("the chat template has no {% generation %} block, so every assistant mask is 0", stacklevel=3)
    masks = []
    for row, sample in enumerate(encoded.get("overflow_to_sample_mapping", range(len(spans_of_rows)))):
        spans = spans_of_rows[sample]
        ends = [end for _, end in spans]
        mask, reached = [], 0
        for start, end in encoded[row].offsets:
            reached = bisect_right(ends, start, reached)
            mask.append(int(reached < len(spans) and end > spans[reached][0]))
        masks.append(mask)
    return masks
