"""The labelled spans from which the core makes `assistant_masks` and `message_ids`."""

from __future__ import annotations

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import Message
from tokenmill.chat.render import Renderer
from tokenmill.chat.sandbox import Rendered, Segment
from tokenmill.chat.turns.layout import layout_for
from tokenmill.chat.turns.samples import UnclearTurnsError
from tokenmill.chat.turns.spans import Turns
from tokenmill.errors import warn
from tokenmill.state import State

# Spans of a text with a label for each. Those of one layer are in order; a later layer wins where two overlap.
Layers = list[list[Segment]]


def needs_trace(state: State, template: str) -> bool:
    """Whether masks need one. Markers rule where there are some, and transformers knows no other way."""
    return state.follow != "transformers" and not sandbox.marks_generation(template)


def mask_layers(state: State, renderer: Renderer, chats: list[list[Message]], rendered: list[Rendered]) -> list[Layers]:
    if not needs_trace(state, renderer.template):
        _check_generation_blocks(renderer.template, rendered, only_warn=state.follow == "transformers")
        return [[[(start, end, 1) for start, end in each.generated]] for each in rendered]
    layout, layers = layout_for(state, renderer), []
    try:
        for chat, each in zip(chats, rendered, strict=True):
            layers.append([[(start, end, 1) for start, end, _ in Turns(layout, renderer, chat, each).trained()]])
    except UnclearTurnsError as error:
        raise ValueError(
            f"Cannot tell what the assistant wrote{_in_chat(len(layers), chats)} with this chat template: {error}. "
            "Put {% generation %} blocks around the replies in the template."
        ) from None
    return layers


def message_layers(
    state: State, renderer: Renderer, chats: list[list[Message]], rendered: list[Rendered]
) -> list[Layers]:
    layout, layers = layout_for(state, renderer), []
    try:
        for chat, each in zip(chats, rendered, strict=True):
            layers.append(Turns(layout, renderer, chat, each).sources())
    except UnclearTurnsError as error:
        where = _in_chat(len(layers), chats)
        raise ValueError(f"Cannot tell where each message is{where} with this chat template: {error}.") from None
    return layers


def _in_chat(index: int, chats: list[list[Message]]) -> str:
    return f" in chat {index}" if len(chats) > 1 else ""


def _check_generation_blocks(template: str, rendered: list[Rendered], *, only_warn: bool) -> None:
    if not sandbox.marks_generation(template):
        problem = "the chat template has no {% generation %} block around the replies, so every assistant mask is 0"
    elif any(each.misplaces_blocks for each in rendered):
        problem = "a {% generation %} block in a macro, a filter or a set block gives a wrong mask: move it outside"
    else:
        return
    if not only_warn:
        raise ValueError(problem)
    warn(problem)
