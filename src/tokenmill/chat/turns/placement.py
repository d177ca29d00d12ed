"""Finds the segments of each assistant's message: by the trace where that can be trusted, or else by prefixes."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise, product

from tokenmill.chat.inputs import Message
from tokenmill.chat.render import Renderer
from tokenmill.chat.sandbox import Segment
from tokenmill.chat.sandbox.budget import Budget
from tokenmill.chat.turns.samples import (
    Kind,
    Sample,
    Sampler,
    UnclearTurnsError,
    is_past_limit,
    kind_of,
    kinds_of,
    sample_text,
)

ASSISTANT = ("reply", "call")
_IN_A_ROW = frozenset(product(ASSISTANT, ASSISTANT))
# By what a chat has, the samples that must come out right for it.
_SAMPLES = {
    "replies": ("user reply user reply", "system user reply user", "user reply user reply user reply user"),
    "tools": ("user call tool reply user reply", "user call tool tool call tool reply", "user call tool user call"),
    "an assistant's messages in a row": ("user reply reply user", "user reply call tool reply"),
}


class Placer:
    """For one template and its variables."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._is_traced: dict[str, bool] = {}

    def trusts_trace(self, kinds: Sequence[Kind]) -> bool:
        """Raises if prefixes cannot place the turns of such a chat either."""
        is_traced = self._is_traced_with("replies")
        if "call" in kinds or "tool" in kinds:
            is_traced &= self._is_traced_with("tools")
        if not _IN_A_ROW.isdisjoint(pairwise(kinds)):
            is_traced &= self._is_traced_with("an assistant's messages in a row")
        return is_traced

    def _is_traced_with(self, feature: str) -> bool:
        if feature not in self._is_traced:
            self._is_traced[feature] = self._try(feature)
        return self._is_traced[feature]

    def _try(self, feature: str) -> bool:
        samples = [sample for kinds in _SAMPLES[feature] if (sample := self._sampler.sample(kinds))]
        if all(map(_holds_own_texts, samples)):
            return True
        for chat, text, _ in samples:
            segments = assistant_segments(self._sampler.renderer, chat, kinds_of(chat), text, ())
            if not _holds_own_texts(Sample(chat, text, segments)):
                raise UnclearTurnsError(f"in a chat with {feature}, it mixes other messages into the assistant's turn")
        return False

    def placed(self, sample: Sample) -> Sample:
        """The sample with segments for just the assistant's messages."""
        chat, text, traced = sample
        kinds = kinds_of(chat)
        traced = traced if self.trusts_trace(kinds) else ()
        return Sample(chat, text, assistant_segments(self._sampler.renderer, chat, kinds, text, traced))


def _holds_own_texts(sample: Sample) -> bool:
    """Whether the assistant's segments hold all of its texts, and no other."""
    chat, text, segments = sample
    is_assistant = [kind_of(message) in ASSISTANT for message in chat]
    for index in range(len(chat)):
        places = [found.start() for found in re.finditer(sample_text(index - len(chat)), text)]
        owners = {owner for start, end, owner in segments if any(start <= at < end for at in places)}
        if any(is_assistant[owner] for owner in owners - {index}):
            return False
        # A reply may also be one that no loop writes: prefixes will place it.
        if is_assistant[index] and places and index not in owners and (owners or sample.own(index - len(chat))):
            return False
    return True


def assistant_segments(
    renderer: Renderer, chat: list[Message], kinds: Sequence[Kind], text: str, traced: Sequence[Segment]
) -> list[Segment]:
    """In the order of the text. A message has several if tool results are written in the middle of it."""
    segments = [segment for segment in traced if kinds[segment[2]] in ASSISTANT]
    placed = {segment[2] for segment in segments}
    if len(placed) < len(segments):
        _check_interruptions(kinds, traced)
    if len(placed) < kinds.count("reply") + kinds.count("call"):
        prefixes = _Prefixes(renderer, chat, text)
        for index, kind in enumerate(kinds):
            if kind in ASSISTANT and index not in placed:
                start, end = prefixes.length(index), prefixes.length(index + 1)
                segments += [(start, end, index)] if start < end else []
        segments.sort()
        if any(before[1] > after[0] for before, after in pairwise(segments)):
            raise UnclearTurnsError("it writes one assistant's message inside another")
    return segments


def _check_interruptions(kinds: Sequence[Kind], traced: Sequence[Segment]) -> None:
    places: dict[int, list[int]] = {}
    for place, (_, _, owner) in enumerate(traced):
        places.setdefault(owner, []).append(place)
    for index, own in places.items():
        for _, _, owner in traced[own[0] : own[-1]] if kinds[index] in ASSISTANT else ():
            if owner != index and (kinds[owner] != "tool" or len(places[owner]) > 1):
                raise UnclearTurnsError(f"it writes message {index} in several places")


class _Prefixes:
    """Renders the first messages of a chat alone. That is certain where the whole text starts with the result."""

    def __init__(self, renderer: Renderer, chat: list[Message], text: str) -> None:
        self._renderer, self._chat, self._text = renderer.plain(add_generation_prompt=False), chat, text
        self._is_prompted = renderer.variables["add_generation_prompt"]
        self._eos = (renderer.special_tokens | renderer.variables).get("eos_token") or ""
        self._budget = Budget(renderer.variables | {"messages": chat})  # one time limit for all of them

    def length(self, count: int) -> int:
        if count == 0:
            return 0
        if count == len(self._chat) and not self._is_prompted:
            return len(self._text)
        self._budget.check_time()
        try:
            prefix = self._renderer.render(self._chat[:count]).text
        except Exception as error:
            if is_past_limit(error):
                raise
            raise UnclearTurnsError(f"it refuses the first {count} messages alone ({error})") from error
        for each in (prefix, prefix.removesuffix(self._eos)):
            if self._text.startswith(each):
                return len(each)
        raise UnclearTurnsError(
            f"no loop over the messages writes each reply, and it rewrites the first {count} as more follow"
        )
