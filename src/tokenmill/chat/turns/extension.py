"""What new messages add to a chat after the assistant's reply, without rendering the turns before it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tokenmill.chat.inputs import Message, read_message
from tokenmill.chat.render import Renderer
from tokenmill.chat.turns.layout import Layout
from tokenmill.chat.turns.placement import ASSISTANT
from tokenmill.chat.turns.samples import MARKER, UnclearTurnsError, is_past_limit, kind_of
from tokenmill.chat.turns.spans import Turns

# Histories, each with one new message, on which a template shows whether it counts or remembers earlier turns.
_SAMPLES = {
    False: ("user reply user reply user reply user", "system user call tool reply user call tool reply user"),
    True: ("user call tool reply user reply user call tool", "system user call tool call tool call tool"),
}
_CONTEXT = 16  # characters before a text that may change how its start is encoded


class Continuation(NamedTuple):
    """A rendered prompt. `text[closing:end]` closes the reply, and the rest is new."""

    text: str
    closing: int
    end: int
    borrows_end: bool  # the token that ends the reply is the first of the next turn, so it cannot be left out


def needed_history(layout: Layout, history: Sequence[Any], new_messages: list[Message]) -> Sequence[Any]:
    """The start of the history and its last reply, or all of it if the template looks at the turns between."""
    with_tool = any(kind_of(message) == "tool" for message in new_messages)
    if with_tool not in layout.forgets:
        layout.forgets[with_tool] = _forgets(layout, with_tool)
    return _ends_of(history) if layout.forgets[with_tool] else history


def _ends_of(history: Sequence[Any]) -> list[Any]:
    kinds = (kind_of(read_message(message)) for message in history)
    first_user = next((at for at, kind in enumerate(kinds) if kind == "user"), len(history))
    return [*history[: min(first_user + 1, len(history) - 1)], history[-1]]


def _forgets(layout: Layout, with_tool: bool) -> bool:
    renderer = layout.sampler.renderer.plain(add_generation_prompt=True)

    def added(history: list[Message], new: Message) -> str | None:
        try:
            found = continuation(layout, renderer, history, [new])
        except Exception as error:  # a template may refuse a chat in any way
            if is_past_limit(error):
                raise
            return None
        return found.text[found.closing :]

    has_tried = False
    for kinds in _SAMPLES[with_tool]:
        if (plain := layout.sampler.sample(kinds)) is None:
            continue
        *history, new = plain.chat
        short = _ends_of(history)
        expected, histories, has_tried = added(short, new), [history], True
        for keyword in layout.keywords:
            other = layout.sampler.sample(kinds, dict.fromkeys(("user", "tool"), f"{keyword} {{}} {keyword}"))
            if other and len(other.chat) == len(plain.chat):
                histories.append([*short[:-1], *other.chat[len(short) - 1 : -1]])
        if any(added(each, new) not in (expected, None) for each in histories):
            return False
    return has_tried


def continuation(layout: Layout, renderer: Renderer, history: list[Message], new: list[Message]) -> Continuation:
    chat, reply = history + new, len(history) - 1
    if kind_of(chat[reply]) not in ASSISTANT:
        raise ValueError("the history must end with the assistant's reply, the one that `ids` ends with")
    if any(kind_of(message) in ASSISTANT for message in new):
        raise ValueError("a new message cannot be the assistant's: its ids are for the model to sample")
    rendered = renderer.render(chat, traced=True)
    turns, text = Turns(layout, renderer, chat, rendered), str.__str__(rendered.text)
    # If the reply has more segments, the new tool results come between them.
    own = next((segment for segment in turns.assistant_segments() if segment[2] == reply), None)
    if own is None:
        raise UnclearTurnsError("it writes nothing for the last reply")
    start, own_end, _ = own
    end = turns.end_of_turn(start, own_end, reply)
    if end > own_end:
        return Continuation(rendered.text, own_end, end, True)
    closings = [each for ending in layout.endings for each in (ending.closing, ending.token)]
    if kind_of(chat[reply]) == "call":  # it may have an end token of its own
        closings += MARKER.findall(text, max(start, end - 64), end)[-1:]
    closing = next((each for each in closings if each and text.endswith(each, start, end)), "")
    return Continuation(rendered.text, end - len(closing), end, False)


def ids_to_add(
    layout: Layout,
    found: Continuation,
    last_ids: list[int],
    encode: Callable[[str], list[int]],
    decode: Callable[[list[int]], str],
) -> list[int]:
    """What goes after `last_ids`, the end of what the model sampled. They may hold the closing, or a part of it."""
    text, closing, end, borrows_end = found

    def between(start: int, stop: int) -> list[int]:
        """A slice is encoded as it is in the middle of the text, which keeps SentencePiece from adding a space."""
        for size in (_CONTEXT, 1):
            context = encode(text[max(start - size, 0) : start])
            if (ids := encode(text[max(start - size, 0) : stop]))[: len(context)] == context:
                return ids[len(context) :]
        return encode(text[start:stop])

    ids = between(closing, len(text))
    # After a tool call, some models stop by writing the token that opens its result.
    opener = layout.result_opener if text.startswith(layout.result_opener, end) else ""
    trail = layout.endings[0].trail if text.startswith(layout.endings[0].trail, end) else ""
    most = len(between(closing, end + len(opener or trail)))
    for count in range(min(most, len(last_ids)), 0, -1):
        if last_ids[-count:] == ids[:count]:
            return ids[count:]

    def has_stopped_with(token: str, rest: str = "") -> bool:
        if len(token_ids := encode(token)) == 1:
            return not rest and last_ids[-1:] == token_ids
        return bool(token.strip()) and decode(last_ids).endswith(token + rest)  # the vocabulary lacks it

    own = str.__str__(text)[closing:end]
    if trail and has_stopped_with(own, trail):
        return between(end + len(trail), len(text))
    stops = (own,) if borrows_end else (own, layout.eos, *(ending.token for ending in layout.endings))
    return between(end, len(text)) if any(map(has_stopped_with, stops)) else ids
