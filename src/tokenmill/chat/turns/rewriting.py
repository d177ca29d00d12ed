"""Finds out whether a template writes a turn differently once more messages follow it."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from jinja2.exceptions import SecurityError

from tokenmill.chat.inputs import Message
from tokenmill.chat.render import Renderer
from tokenmill.chat.turns.layout import Layout
from tokenmill.chat.turns.samples import TOOLS, UnclearTurnsError, kind_of, replace_sample_texts, shared_length
from tokenmill.state import State

_CHATS = ("user reply user", "system user reply user", "user call tool", "user call tool reply user")
_THOUGHT = "Hm."


class Rewrite(NamedTuple):
    before: str  # the text from the first change on
    after: str
    cause: str


def first_rewrite(state: State, template: str) -> Rewrite | None:
    """Tries chats with and without a system message, tools and reasoning."""
    with suppress(SecurityError):  # it passed a limit, and each retry would be as slow
        for tools in (None, TOOLS):
            variables = {"tools": tools, "documents": None, "add_generation_prompt": False}
            layout = Layout(Renderer(template, variables, state.special_tokens_map()))
            for sample in filter(None, map(layout.sampler.sample, _CHATS)):
                for chat in (sample.chat, *_with_reasoning(sample.chat)):
                    if rewrite := _rewrite_in(layout, chat):
                        return rewrite
    return None


def _with_reasoning(chat: list[Message]) -> list[list[Message]]:
    """In a field of the last reply, and in its content."""
    *earlier, reply, last = chat
    changes = [{"reasoning_content": _THOUGHT}]
    if isinstance(reply["content"], str):
        changes.append({"content": f"<think>\n{_THOUGHT}\n</think>\n\n{reply['content']}"})
    return [[*earlier, reply | change, last] for change in changes]


def _rewrite_in(layout: Layout, chat: list[Message]) -> Rewrite | None:
    """Compares the next prompt with the text up to the last reply's end, and then with the previous prompt."""
    render = layout.sampler.render
    prompt, replied, following = render(chat[:-2], True), render(chat[:-1]), render(chat, True)
    if not (prompt and replied and following):
        return None
    end = replied.end(-2) if replied.start(-2) >= 0 else 0
    with suppress(UnclearTurnsError):
        end = max((end, *(stop for _, stop, _ in layout.placer.placed(replied).own(-1))))
    # What follows the last end token, such as a final `eos_token`, is no part of a turn.
    turns = replied.text[:end].rstrip()
    with suppress(UnclearTurnsError):
        turns = replied.text[:end].removesuffix(layout.endings[1].trail).rstrip()
    for text, cause in ((turns, f"a {kind_of(chat[-1])}'s message"), (prompt.text.rstrip(), "the reply")):
        if not following.text.startswith(text):
            before, after = (replace_sample_texts(each, "…") for each in (text, following.text))
            same = shared_length(before, after)
            return Rewrite(before[same:], after[same:], cause)
    return None
