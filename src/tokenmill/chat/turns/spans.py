"""Which parts of a rendered chat the model would have generated, and which message each part comes from."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from tokenmill.chat.inputs import Message, TextChat, strings_in
from tokenmill.chat.render import Renderer
from tokenmill.chat.sandbox import Rendered, Segment
from tokenmill.chat.turns.layout import Header, Layout
from tokenmill.chat.turns.placement import ASSISTANT, assistant_segments
from tokenmill.chat.turns.samples import UnclearTurnsError, kinds_of, shared_length

_NAMES_RESULTS = re.compile(r"tool.?(?:response|result|output)s?")
# Symbols without case, put around a message's content to see where it goes.
_OPEN, _NAMED, _CLOSE = "\U0001d002", "\U0001d003", "\U0001d004"
_BRACKETED = re.compile(f"{_OPEN}(\\d+){_NAMED}([^{_OPEN}{_CLOSE}]*){_CLOSE}")


class Turns:
    """Those of one chat, which `renderer` rendered with a trace."""

    def __init__(self, layout: Layout, renderer: Renderer, chat: list[Message], rendered: Rendered) -> None:
        self._layout, self._renderer, self._chat = layout, renderer, chat
        self._text = str.__str__(rendered.text)
        self._kinds = kinds_of(chat)
        self._traced = list(rendered.segments) if layout.placer.trusts_trace(self._kinds) else []
        if self._traced and self._traced[-1][1] == len(self._text) and renderer.variables["add_generation_prompt"]:
            self._drop_prompt()

    def _drop_prompt(self) -> None:
        """Some templates write the generation prompt in their loop, with the last message."""
        start, _, index = self._traced.pop()
        unprompted = self._renderer.plain(add_generation_prompt=False).render(self._chat, traced=True)
        last = unprompted.text[unprompted.segments[-1][0] :] if unprompted.segments else ""
        if unprompted.text.startswith(self._text[:start]):
            self._traced.append((start, start + shared_length(self._text[start:], last), index))
        elif self._kinds[index] in ASSISTANT:
            raise UnclearTurnsError("the last reply cannot be told from the generation prompt")
        else:
            self._traced.append((start, len(self._text), index))

    def assistant_segments(self) -> list[Segment]:
        return assistant_segments(self._renderer, self._chat, self._kinds, self._text, self._traced)

    def trained(self) -> list[Segment]:
        """What the model would have generated, in the order of the text."""
        text, chat, kinds = self._text, self._chat, self._kinds
        segments = self.assistant_segments()
        if not segments:
            return []
        headers, (_, token, trail) = self._headers(), self._layout.endings[0]
        spans: list[Segment] = []
        previous = -1
        for at, (start, end, index) in enumerate(segments, 1):
            header = headers[index]
            if index != previous:
                if type(chat) is not TextChat:
                    self._refuse_inner_results(index)
                if index and kinds[index - 1] == "user" and text.startswith(header.prompt, start, end):
                    start += len(header.prompt)
                else:
                    start = self._after_header(start, end, index, header)
            if at == len(segments) or segments[at][2] != index:
                is_usual = token and text.endswith(token + trail, start, end)
                end = end - len(trail) if is_usual else self.end_of_turn(start, end, index)
            if kinds[index] == "call":
                spans += self._without_repeated_header(start, end, index, header)
            elif start < end:
                spans.append((start, end, index))
            previous = index
        return spans

    def _headers(self) -> list[Header]:
        """For each message, the generation prompt that came before it if it is the assistant's."""
        layout, chat, kinds = self._layout, self._chat, self._kinds
        system = layout.pattern_of(chat[0]) if kinds[0] == "system" else None
        if "tool" not in kinds and type(chat) is TextChat and not any(map(chat.text.__contains__, layout.keywords)):
            return [layout.header("user", system)] * len(chat)
        headers, user = [], "{}"
        for index, kind in enumerate(kinds):
            is_after_tool = kind in ASSISTANT and index > 0 and kinds[index - 1] == "tool"
            headers.append(layout.header("tool" if is_after_tool else "user", system, user))
            if kind == "user":
                user = layout.pattern_of(chat[index])
        return headers

    def _after_header(self, start: int, end: int, index: int, header: Header) -> int:
        text, kinds = self._text, self._kinds
        if index == 0 or not text.startswith(header.role, start, end):
            is_first = index == 0 or (self._traced and start == self._traced[0][0])
            if (
                is_first
                and header.role
                and text.count(header.role, start, end) > self._times_spelled(header.role, index)
            ):
                start = text.index(header.role, start, end)  # after a default system prompt
            elif is_first or not self._goes_on(text[start:end], index, header):
                raise UnclearTurnsError(f"message {index} does not start with the generation prompt {header.prompt!r}")
        if text.startswith(header.prompt, start, end):
            start += len(header.prompt)
        else:
            start += shared_length(text[start : min(end, start + len(header.prompt) + 64)], header.prompt)
        if index and kinds[index - 1] == "tool":
            usual = self._layout.header("user")  # a template that needs no header here may still write one
            is_written = usual.role not in header.role and text.startswith(usual.role, start, end)
            if is_written and not self._times_spelled(usual.role, index):
                start += shared_length(text[start:end], usual.prompt)
        return start

    def _goes_on(self, turn: str, index: int, header: Header) -> bool:
        """Whether a turn without the usual header has none at all, as when it follows another of the assistant's."""
        name = self._chat[index].get("name")
        has_other_header = shared_length(turn, header.role) or (isinstance(name, str) and name and name in turn[:200])
        return not has_other_header and (self._kinds[index] == "call" or self._kinds[index - 1] != "user")

    def end_of_turn(self, start: int, end: int, index: int) -> int:
        """The position after the token that ends the turn, for a message's last segment."""
        layout, text = self._layout, self._text
        for _, token, trail in layout.endings:
            if token and text.endswith(token + trail, start, end):
                return end - len(trail)
        if self._kinds[index] == "call" and layout.result_opener and text.endswith(layout.result_opener, start, end):
            return end - len(layout.result_opener)
        if index + 1 == len(self._kinds) or self._kinds[index + 1] not in ASSISTANT:
            for opener in layout.closing_openers:
                if text.startswith(opener, end):
                    return end + len(opener)
        stripped = text[start:end].rstrip()
        return start + len(stripped) if layout.endings[0].token and stripped.endswith(">") else end

    def _without_repeated_header(self, start: int, end: int, index: int, header: Header) -> Iterator[Segment]:
        """Some templates write a message's content and its tool calls as two turns."""
        _, token, trail = self._layout.endings[1]
        header = header if header.role else self._layout.header("user")
        between = token + trail + header.role
        while token and header.role and (at := self._text.find(between, start, end)) >= 0:
            if self._times_spelled(between, index):
                break
            yield start, at + len(token), index
            start = at + len(token + trail)
            start += shared_length(self._text[start:end], header.prompt)
        if start < end:
            yield start, end, index

    def _times_spelled(self, text: str, index: int) -> int:
        return sum(each.count(text) for each in strings_in(self._chat[index].values()))

    def _refuse_inner_results(self, index: int) -> None:
        message = self._chat[index]
        names = [key for key, value in message.items() if value] + _block_types(message.get("content"))
        for name in filter(_NAMES_RESULTS.fullmatch, map(str, names)):
            if name in self._renderer.template:
                raise UnclearTurnsError(
                    f"message {index} has {name!r} in it: give tool results as messages of their own"
                )

    def sources(self) -> list[list[Segment]]:
        """Where each message is, in layers: a later layer wins where two overlap."""
        layout, text, traced = self._layout, self._text, list(self._traced)
        if traced:
            start, end, index = traced[0]
            lead = next((each for each in layout.preambles if text.startswith(each, start)), "")
            traced[0] = (min(start + len(lead), end), end, index)
        replies, trained = self.assistant_segments(), []
        with suppress(UnclearTurnsError):  # the segments are certain without it; it adds an end token that follows one
            trained = self.trained()
        placed = {index for _, _, index in (*traced, *replies)}
        others = [index for index, kind in enumerate(self._kinds) if index not in placed and kind not in ASSISTANT]
        return [traced, replies, self._contents(others) if others else [], trained]

    def _contents(self, indices: Sequence[int]) -> list[Segment]:
        """For messages that no loop writes, as is usual for a system message: renders again with brackets on them."""
        chat, text = list(self._chat), self._text
        for index in indices:
            if "content" in chat[index]:
                chat[index] = chat[index] | {"content": _bracketed(chat[index]["content"], index)}
        first, *parts = _BRACKETED.split(self._renderer.plain().render(chat).text)
        segments, at = [], len(first) if text.startswith(first) else -1
        for number, inside, after in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            # The brackets may have kept the template from trimming the content.
            end = at + len(inside) if text.startswith(inside + after, at) else text.find(after, at)
            if min(at, end) < 0:
                break
            segments.append((at, end, int(number)))
            at = end + len(after)
        if at != len(text):
            raise UnclearTurnsError(
                f"it writes message {indices[0]} outside its loop, in a way that cannot be followed"
            )
        return segments


def _bracketed(content: Any, index: int) -> Any:
    if isinstance(content, str) and (core := content.strip()):
        return content.replace(core, f"{_OPEN}{index}{_NAMED}{core}{_CLOSE}", 1)
    if isinstance(content, (list, tuple)):
        return [_bracketed(block, index) for block in content]
    if isinstance(content, dict) and "text" in content:
        return content | {"text": _bracketed(content["text"], index)}
    return content


def _block_types(content: Any) -> list[Any]:
    blocks = content.get("blocks") if isinstance(content, dict) else content
    return [block.get("type") for block in blocks if isinstance(block, dict)] if isinstance(blocks, list) else []
