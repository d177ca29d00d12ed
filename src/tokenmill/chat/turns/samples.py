"""Sample chats, rendered to learn how a template writes its turns."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from itertools import product
from typing import Any, Literal, NamedTuple

from jinja2.exceptions import SecurityError

from tokenmill.chat.inputs import ASSISTANT_ROLES, Message, TextChat
from tokenmill.chat.render import Renderer
from tokenmill.chat.sandbox import Segment

# The kinds of message. A "call" is an assistant's message with a tool call, and a "reply" one without.
Kind = Literal["system", "user", "reply", "call", "tool"]
_KINDS: dict[str, Kind] = {"system": "system", "developer": "system", "user": "user", "tool": "tool"}
_KINDS |= dict.fromkeys((*ASSISTANT_ROLES, "chatbot"), "reply")

_PARAMETERS = {"type": "object", "properties": {"at": {"type": "string", "description": "Where"}}, "required": ["at"]}
TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look.", "parameters": _PARAMETERS}}]
DOCUMENTS = [{"title": "Sky", "text": "Stars."}]
# The parts in which texts are compared: a marker such as `<|user|>` or `[INST]`, a word, or else a character.
MARKER = re.compile(r"<[^<>\s]{1,60}>|\[/?[A-Z_]{2,60}\]")
UNIT = re.compile(rf"{MARKER.pattern}|\w+|.", re.DOTALL)


class UnclearTurnsError(ValueError):
    """Its text says why the turns of a rendered chat cannot be found for certain."""


def kind_of(message: Message) -> Kind:
    role = message.get("role")
    kind = _KINDS.get(role) if type(role) is str else None
    if kind is None:
        role = str(role).lower()
        kind = _KINDS.get(role) or ("tool" if re.search("tool|function|python|observation", role) else "user")
    return "call" if kind == "reply" and message.get("tool_calls") else kind


def kinds_of(chat: list[Message]) -> list[Kind]:
    if type(chat) is TextChat:
        kinds: list[Any] = [_KINDS.get(message.get("role", "")) for message in chat]
        if None not in kinds:
            return kinds
    return list(map(kind_of, chat))


def shared_length(first: str, second: str) -> int:
    """The length of the whole units with which both texts start."""
    if first.startswith(second):
        return len(second)
    pairs = zip(UNIT.finditer(first), UNIT.finditer(second), strict=False)
    return next((one.start() for one, other in pairs if one[0] != other[0]), min(len(first), len(second)))


def is_past_limit(error: Exception) -> bool:
    return isinstance(error, SecurityError) and "limit of" in str(error)


def sample_text(index: int) -> str:
    """No template writes this, and none has a reason to change it."""
    return f"7041sample{index}text"


def replace_sample_texts(text: str, replacement: str) -> str:
    return re.sub(r"7041sample-\d+text", replacement, text)


class Sample(NamedTuple):
    chat: list[Message]
    text: str
    segments: Sequence[Segment]

    def start(self, index: int) -> int:
        """Where a message's text is, or -1. The index is negative, since a system message may have been added."""
        return self.text.rfind(sample_text(index))

    def end(self, index: int) -> int:
        return self.start(index) + len(sample_text(index))

    def own(self, index: int) -> list[Segment]:
        return [segment for segment in self.segments if segment[2] == len(self.chat) + index]


class Sampler:
    def __init__(self, renderer: Renderer) -> None:
        given = renderer.variables
        self.renderer = renderer.plain(
            tools=given["tools"] and TOOLS, documents=given["documents"] and DOCUMENTS, add_generation_prompt=False
        )
        self.refusal = "it leaves out the messages' text"

    def sample(self, kinds: str, texts: dict[str, str] | None = None) -> Sample | None:
        """A chat such as "user reply", in the first form that the template takes. None if it takes none.

        `texts` are patterns such as "{} /no_think" for the text of some kinds of message.
        """
        for added_system, as_blocks, as_json in product(("", "system "), (False, True), (False, True)):
            names = (added_system + kinds).split()
            chat, calls = [], 0
            for at, name in enumerate(names, -len(names)):
                calls += name == "call"
                text = (texts or {}).get(name, "{}").replace("{}", sample_text(at))
                chat.append(_message(name, text, f"call{calls:05}", as_blocks, as_json))
            sample = self.render(chat)
            # A template that expects a string may print a list of blocks as it is.
            if sample and "'type': 'text'" not in sample.text:
                users = [at for at, name in enumerate(names, -len(names)) if name == "user"]
                if sample.start(users[-1]) >= 0:
                    return sample
        return None

    def render(self, chat: list[Message], prompted: bool = False) -> Sample | None:
        try:
            rendered = self.renderer.plain(add_generation_prompt=prompted).render(chat, traced=True)
        except Exception as error:  # a template may refuse a chat in any way
            if is_past_limit(error):
                raise
            self.refusal = str(error)
            return None
        return Sample(chat, rendered.text, rendered.segments)


def _message(kind: str, text: str, call_id: str, as_blocks: bool, as_json: bool) -> Message:
    def content(text: str) -> Any:
        return [{"type": "text", "text": text}] if as_blocks else text

    if kind == "call":
        function = {"name": "look", "arguments": json.dumps({"at": text}) if as_json else {"at": text}}
        calls = [{"id": call_id, "type": "function", "function": function}]
        return {"role": "assistant", "content": content(""), "tool_calls": calls}
    if kind == "tool":
        return {"role": "tool", "name": "look", "tool_call_id": call_id, "content": content(text)}
    return {"role": "assistant" if kind == "reply" else kind, "content": content(text)}
