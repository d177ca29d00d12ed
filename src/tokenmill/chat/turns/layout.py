"""What a template writes around an assistant's turn, learned from sample chats."""

from __future__ import annotations

import re
from typing import NamedTuple

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import Message, strings_in
from tokenmill.chat.patterns import any_of
from tokenmill.chat.render import Renderer
from tokenmill.chat.turns.placement import Placer
from tokenmill.chat.turns.samples import MARKER, Kind, Sample, Sampler, UnclearTurnsError, shared_length
from tokenmill.lazy import cached_property
from tokenmill.state import State

_REASONING = re.compile("think|thought|reason|analysis", re.IGNORECASE)
_NAMES_ASSISTANT = re.compile("assistant|model|bot|gpt", re.IGNORECASE)
_MOST_HEADERS = 64


class Header(NamedTuple):
    r"""A generation prompt such as `<|assistant|>\n<think>\n`, and the part that each turn has: `<|assistant|>`."""

    prompt: str
    role: str


class Ending(NamedTuple):
    r"""What follows a reply's content. For `</answer><|end|>\n`: `</answer><|end|>`, `<|end|>` and `\n`."""

    closing: str
    token: str  # empty if the template writes no more than white space
    trail: str


def layout_for(state: State, renderer: Renderer) -> Layout:
    variables = renderer.variables
    # The samples bring their own tools and documents.
    stand_ins = {"tools": variables["tools"] and True, "documents": variables["documents"] and True}
    settings = variables | stand_ins | {"add_generation_prompt": None}
    return state.derived((Layout, renderer.template, repr(settings)), lambda: Layout(renderer))


class Layout:
    """For one template and its variables. The state caches it, so it must not keep the state."""

    def __init__(self, renderer: Renderer) -> None:
        self.sampler = Sampler(renderer)
        self.placer = Placer(self.sampler)
        names = renderer.special_tokens | renderer.variables
        self.bos, self.eos = str(names.get("bos_token") or ""), str(names.get("eos_token") or "")
        self.keywords = tuple(sorted(sandbox.keywords(renderer.template)))
        self._has_prompt = "add_generation_prompt" in renderer.template
        self._headers: dict[tuple[bool, str | None, str], Header] = {}
        self.forgets: dict[bool, bool] = {}  # `extension` fills this

    def _sample(self, kinds: str, reply: int, texts: dict[str, str] | None = None) -> Sample | None:
        """With the assistant's segments. None unless it shows the message at `reply`."""
        sample = self.sampler.sample(kinds, texts)
        sample = sample and self.placer.placed(sample)
        return sample if sample and sample.own(reply) and sample.start(reply) >= 0 else None

    @cached_property
    def _earlier_reply(self) -> Sample:
        if sample := self._sample("user reply user", -2):
            return sample
        raise UnclearTurnsError(f"it does not render a short sample chat ({self.sampler.refusal})")

    # The start of a turn

    def pattern_of(self, message: Message) -> str:
        """What a generation prompt may depend on in a message: "Why? /no_think" gives "{} /no_think"."""
        content = message.get("content")
        text = content if type(content) is str else "\n".join(strings_in((content,)))
        if not any(map(text.__contains__, self.keywords)):
            return "{}"
        keywords = any_of(self.keywords)
        first, last = keywords.match(text), next(filter(text.endswith, self.keywords), "")
        return " ".join((first[0] if first else "", *sorted(set(keywords.findall(text))), "{}", last)).strip()

    def header(self, after: Kind, system: str | None = None, user: str = "{}") -> Header:
        """`system` and `user` are the patterns of the system message, if there is one, and of the latest user's."""
        key = (after == "tool", system, user)
        if (header := self._headers.get(key)) is None:
            if len(self._headers) >= _MOST_HEADERS:
                self._headers.clear()
            header = self._headers[key] = self._learn_header(*key)
        return header

    def _learn_header(self, after_tool: bool, system: str | None, user: str) -> Header:
        kinds = ("user" if system is None else "system user") + (" call tool" if after_tool else "") + " reply user"
        sample = self._sample(kinds, -2, {"system": system or "{}", "user": user})
        if sample is None or sample.start(-3) < 0:
            if after_tool or system is not None or user != "{}":
                return self.header("user", system, user) if after_tool else self.header("user")
            sample = self._earlier_reply
        start = sample.own(-2)[0][0]
        turn, before = sample.text[start : sample.start(-2)], sample.text[sample.end(-3) : start]
        prompted, unprompted = (self.sampler.render(sample.chat[:-2], each) for each in (True, False))
        if prompted is None or unprompted is None or prompted.start(-3) < 0:
            raise UnclearTurnsError(f"it does not render a generation prompt ({self.sampler.refusal})")
        # The prompt is what follows the previous turn. Some templates always end with it, and some add more before it.
        ending = prompted.text[prompted.end(-3) :]
        prompts = [ending[shared_length(ending, each) :] for each in (before, unprompted.text[unprompted.end(-3) :])]
        prompt = max(prompts, key=lambda each: shared_length(turn, each))
        length = shared_length(turn, prompt)
        if unexplained := turn[length:].strip():
            if prompt[length:].strip() and not _REASONING.search(prompt):
                raise UnclearTurnsError(f"its generation prompt is {prompt!r}, but a reply starts with {turn!r}")
            if not prompt.strip() and not self._has_prompt and not _REASONING.search(unexplained):
                if not _NAMES_ASSISTANT.search(turn):
                    raise UnclearTurnsError(f"it has no generation prompt to show whether the model writes {turn!r}")
                prompt, length = turn, len(turn)
        role = prompt[:length]
        if reasoning := next(filter(lambda found: _REASONING.search(found[0]), MARKER.finditer(role)), None):
            role = role[: reasoning.start()]
        return Header(prompt, role.rstrip())

    # The end of a turn

    @cached_property
    def endings(self) -> tuple[Ending, Ending]:
        """Of an earlier reply, and of the last one."""
        sample = self._earlier_reply
        end = sample.own(-2)[-1][1]
        earlier = self._ending(sample.text[sample.end(-2) : end], not sample.text[end : sample.start(-1)].strip())
        last = self._sample("user reply", -1)
        after = last.text[last.end(-1) : last.own(-1)[-1][1]] if last else earlier.closing
        if earlier.token and after.startswith(earlier.closing):
            return earlier, earlier._replace(trail=after[len(earlier.closing) :])
        return earlier, self._ending(after, False)

    def _ending(self, text: str, may_open_next_turn: bool) -> Ending:
        if not text.strip():
            return Ending(text, "", "")
        markers = list(MARKER.finditer(text))
        if self.eos and self.eos in text:
            end, token = text.index(self.eos) + len(self.eos), self.eos
        elif not may_open_next_turn:
            end = len(text.rstrip())
            token = markers[-1][0] if markers and markers[-1].end() == end else text.strip()
        elif markers and not text[: markers[0].start()].strip():
            end, token = markers[0].end(), markers[0][0]
        else:
            raise UnclearTurnsError(
                f"it is not clear which part of {text!r} ends a reply, and which starts the next turn"
            )
        return Ending(text[:end], token, text[end:])

    @cached_property
    def closing_openers(self) -> tuple[str, ...]:
        """Where a reply has no end token of its own, the model stops by writing the token that comes next."""
        openers = set()
        if not self.endings[0].token:
            for kinds, reply in (("user reply user", -2), ("user call tool", -2), ("user reply system user", -3)):
                if sample := self._sample(kinds, reply):
                    following = sample.text[sample.own(reply)[-1][1] :]
                    if marker := MARKER.match(following, len(following) - len(following.lstrip())):
                        openers.add(following[: marker.end()])
        return (*sorted(openers), self.eos) if self.eos else tuple(sorted(openers))

    @cached_property
    def result_opener(self) -> str:
        """The start of a tool's result, if the template writes that after a call before the result has come."""
        waiting, answered = self._sample("user call", -1), self._sample("user call tool", -2)
        if not waiting or not answered:
            return ""
        call = answered.text[answered.end(-2) : answered.own(-2)[0][1]]
        longer = waiting.text[waiting.end(-1) : waiting.own(-1)[-1][1]]
        is_opener = longer.startswith(call) and answered.text.startswith(longer, answered.end(-2))
        return longer[len(call) :] if is_opener else ""

    # The start of the text

    @cached_property
    def preambles(self) -> tuple[str, ...]:
        """What the loop may write before the first turn and no later one: a default system prompt, or `bos_token`."""
        sample = self.sampler.sample("user reply user") or self._earlier_reply
        if not sample.own(-3) or not sample.own(-1):
            return ()
        first, later = (sample.text[sample.own(at)[0][0] : sample.start(at)] for at in (-3, -1))
        default = first.removesuffix(later) if first.endswith(later) and later.strip() else ""
        return tuple(filter(None, (default, "" if later.startswith(self.bos) else self.bos)))
