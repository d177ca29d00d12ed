"""What new messages add to a chat after the assistant's reply, without rendering the turns before it again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tokenmill.chat.inputs import Message, read_message
from tokenmill.chat.render import Renderer
from tokenmill.chat.turns.layout import Layout
from tokenmill.chat.turns.placement import ASSISTANT
from tokenmill.chat.turns.samples import MARKER, UNIT, UnclearTurnsError, is_past_limit, kind_of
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
    plain, sampled = str.__str__(text), decode(last_ids)

    def between(start: int, stop: int) -> list[int]:
        """A slice is encoded as it is in the middle of the text, which keeps SentencePiece from adding a space."""
        for first in (max(closing - _CONTEXT, 0), max(start - 1, 0)):
            context = encode(text[first:start])
            if (ids := encode(text[first:stop]))[: len(context)] == context:
                return ids[len(context) :]
        return encode(text[start:stop])

    def is_sampled(ending: str, before: str = "") -> bool:
        """A model that spells a token out has not written it."""
        if not sampled.endswith(before + ending):
            return False
        for marker in MARKER.findall(ending):
            if len(ids := encode(marker)) == 1:
                since = last_ids[::-1].index(ids[0]) if ids[0] in last_ids else len(last_ids)
                if marker in decode(last_ids[len(last_ids) - since :]):
                    return False
        return True

    # The ids may go past the end token: to the newline after it, or to the token that opens a tool's result.
    past = next(
        (each for each in (layout.result_opener, layout.endings[0].trail) if each and plain.startswith(each, end)), ""
    )
    stops = [closing, *(unit.end() for unit in UNIT.finditer(plain, closing, end + len(past)))][::-1]
    for stop in stops:
        # White space that ends the content is no start of the closing.
        before = "" if stop >= end > closing and plain[closing:end].strip() else plain[max(closing - 4, 0) : closing]
        if is_sampled(plain[closing:stop], before):
            return between(stop, len(text))
    # Decoding may add or drop spaces, and the history's reply may differ from the sampled text.
    ids, most = between(closing, len(text)), len(between(closing, end + len(past)))
    for count in range(min(most, len(last_ids)), 0, -1):
        if last_ids[-count:] == ids[:count]:
            return ids[count:]
    other_ends = () if borrows_end else (layout.eos, *(ending.token for ending in layout.endings))
    return between(end, len(text)) if any(map(is_sampled, filter(None, other_ends))) else ids
