"""Reads a response as it arrives. The template's delimiters divide it into regions, and each region gives a field."""

from __future__ import annotations

from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill.chat.responses.id_reader import unescaped

if TYPE_CHECKING:
    from regex import Match

    from tokenmill.chat.responses.id_reader import IdReader
    from tokenmill.chat.responses.template import Field, ResponseTemplate

Event = dict[str, Any]

_SHOWN_AS_WRITTEN = ("text", "int", "float", "bool")


class _Region(NamedTuple):
    field: Field
    groups: dict[str, str]
    chunks: list[str]


class ResponseParser:
    """Made by `Tokenizer.get_response_parser`. `initial_events` holds the events of the prompt's last turn."""

    def __init__(self, template: ResponseTemplate, prompt: str, ids: IdReader | None) -> None:
        self._template = template
        self._ids = ids
        self._message: dict[str, Any] | None = deepcopy(template.defaults)
        self._text, self._at = template.last_turn(prompt), 0
        self._region: _Region | None = None
        self._events: list[Event] = []
        self.initial_events = self._read(is_whole=False)

    def feed(self, text: Any) -> list[Event]:
        """Take more text, or more ids, and return the events that it settles."""
        self._unfinished()
        self._text += text if self._ids is None else self._ids.read(text)
        return self._read(is_whole=False)

    def finalize(self) -> tuple[dict[str, Any], list[Event]]:
        """The message, and the last events."""
        message = self._unfinished()
        self._text += "" if self._ids is None else self._ids.finish()
        events = self._read(is_whole=True)
        self._message = None
        return self._template.completed(message), events

    def _unfinished(self) -> dict[str, Any]:
        if self._message is None:
            raise RuntimeError("this response is already finalized")
        return self._message

    def _read(self, is_whole: bool) -> list[Event]:
        events = self._events = []
        opened_at = None
        while True:
            match, opened, settled = self._next_delimiter(is_whole)
            self._take(settled)
            if match is None:
                if is_whole:
                    self._close({})
                return events
            is_stuck = match.end() == self._at and (opened_at == self._at if opened else self._region is None)
            if is_stuck:  # only empty delimiters match here
                return events
            groups = {name: text for name, text in match.groupdict().items() if text is not None}
            self._close({} if opened else groups)
            if opened:
                opened_at = self._at
                self._open(opened, groups)
            self._at = match.end()

    def _next_delimiter(self, is_whole: bool) -> tuple[Match[str] | None, Field | None, int]:
        """The first and longest delimiter that is certain, the field that it opens, and where plain text ends."""
        inside = self._region.field if self._region and self._region.field.opens else None
        settled, ranked = len(self._text) + 1, []
        for field in [inside] if inside else self._template.fields:
            opened = field if field.opens and not inside else None
            delimiter = field.opens if opened else field.closes
            match = delimiter and delimiter.pattern.search(self._text, self._at, partial=not is_whole)
            if delimiter and match and (is_whole or delimiter.is_certain(match)):
                ranked.append(((match.start(), -match.end(), not opened, field.name), match, opened))
            elif match:
                settled = min(settled, match.start())
        if ranked and (first := min(ranked))[1].start() < settled:
            return first[1], first[2], first[1].start()
        return None, None, min(settled, len(self._text))

    def _take(self, end: int) -> None:
        """Text between regions belongs to the field that has no opening, if there is one."""
        text, self._at = self._text[self._at : end], end
        if text and self._region is None and self._template.leftover:
            self._open(self._template.leftover, {})
        if text and self._region:
            self._region.chunks.append(text)
            field = self._region.field
            self._emit("chunk", field, text=unescaped(text), dirty=field.kind not in _SHOWN_AS_WRITTEN)

    def _open(self, field: Field, groups: dict[str, str]) -> None:
        self._region = _Region(field, groups, [])
        self._emit("open", field)

    def _close(self, groups: dict[str, str]) -> None:
        region, self._region = self._region, None
        if region:
            value = self._template.value(region.field, "".join(region.chunks), region.groups | groups)
            region.field.store(value, self._unfinished())
            self._emit("close", region.field, value=value)

    def _emit(self, kind: str, field: Field, **details: Any) -> None:
        self._events.append({"type": f"region_{kind}", "field": field.name, **details})
