"""A response template: it divides a response into regions, and each region gives a field of the message."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from tokenmill.api.chat.control import any_of
from tokenmill.api.responses.arguments import ToolTypes
from tokenmill.api.responses.contents import compiled, parser_named

DISARMED = "\ufdd2"  # a noncharacter, put between the characters of what must not match a delimiter

_TEMPLATE_KEYS = {"version", "defaults", "fields", "start_anchor", "start_anchor_pattern"}
_FIELD_KEYS = {"open", "open_pattern", "close", "close_pattern", "content", "content_args"}
_FIELD_KEYS |= {"repeats", "join", "optional", "transform", "transform_each"}
_PLACEHOLDER = re.compile(r"\{(\w+(?:\.\w+)*)\}")


class _Field:
    def __init__(self, name: str, description: Any) -> None:
        _check_keys(f"the field {name!r}", description, _FIELD_KEYS)
        self.name = name
        self.options: dict[str, Any] = description
        self.opens, self.closes = _delimiter(description, "open"), _delimiter(description, "close")
        self.kind = description.get("content", "text")
        self.content_options = description.get("content_args", {})
        self._parse = parser_named(self.kind)
        if description.get("join") is not None and not description.get("repeats"):
            raise ValueError(f"the field {name!r} has join, which needs repeats")
        has_groups = any(delimiter and delimiter.groupindex for delimiter in (self.opens, self.closes))
        if description.get("transform") is None and (has_groups or description.get("transform_each")):
            raise ValueError(f"the field {name!r} has named groups or transform_each, which need a transform")

    def value(self, body: str, groups: dict[str, str]) -> Any:
        content, transform = self._parse(body, self.content_options), self.options.get("transform")
        if transform is None:
            return content
        if not self.options.get("transform_each"):
            return _filled(transform, groups | {"content": content})
        if not isinstance(content, list) or not all(isinstance(item, dict) for item in content):
            raise ValueError(f"the field {self.name!r} has transform_each, but its content is no list of objects")
        return [_filled(transform, groups | item) for item in content]

    def store(self, value: Any, message: dict[str, Any]) -> None:
        if (joint := self.options.get("join")) is not None:
            if not isinstance(value, str):
                raise ValueError(f"the field {self.name!r} has join, but its content is no text")
            message[self.name] = value if message.get(self.name) is None else message[self.name] + joint + value
        elif self.options.get("repeats"):
            message.setdefault(self.name, []).append(value)
        else:
            message[self.name] = value


class ResponseTemplate:
    def __init__(self, description: Any, tools: Sequence[Any] | None) -> None:
        _check_keys("response_template", description, _TEMPLATE_KEYS)
        if description.get("version", 1) != 1:
            raise ValueError(f"version {description['version']} of response_template is not supported")
        anchor = _delimiter(description, "start_anchor")
        if anchor is None or not description.get("fields"):
            raise ValueError("response_template needs fields, and a start_anchor or start_anchor_pattern")
        self._anchor = anchor
        self._defaults: dict[str, Any] = description.get("defaults", {})
        self._fields = [_Field(name, field) for name, field in description["fields"].items()]
        unopened = [field for field in self._fields if field.opens is None]
        if len(unopened) > 1:
            raise ValueError("only one field of response_template can lack an opening: it takes what is left over")
        self._leftover = unopened[0] if unopened else None
        self._tool_types = ToolTypes(tools or ())

    def parse(self, prompt: str, generated: str) -> dict[str, Any]:
        """The prompt counts from its last anchor on, because a chat template may begin the answer itself."""
        turn_start = max((anchor.end() for anchor in self._anchor.finditer(prompt)), default=0)
        message = deepcopy(self._defaults)
        for field, body, groups in self._regions(prompt[turn_start:] + generated):
            value = _rearmed(field.value(body, groups))
            if "value_parser_by" not in field.content_options:
                self._tool_types.convert(value, is_typed=field.kind in ("json", "python-call-list"))
            field.store(value, message)
        for field in self._fields:
            if not field.options.get("optional", True) and field.name not in message:
                raise ValueError(f"the response lacks the required field {field.name!r}")
        return {
            key: value for key, value in message.items() if key in self._defaults or value not in (None, "", [], {})
        }

    def _regions(self, text: str) -> Iterator[tuple[_Field, str, dict[str, str]]]:
        """Each region's field, text and named groups. What lies between regions belongs to the leftover field."""
        at = 0
        while True:
            mark, opened = self._next_mark(text, at)
            between = text[at : mark.start() if mark else None]
            if between and self._leftover:
                yield self._leftover, between, {} if opened else _groups(mark)
            if mark is None:
                return
            end = mark.end()
            if opened:
                close = opened.closes.search(text, end) if opened.closes else None
                yield opened, text[end : close.start() if close else None], _groups(mark) | _groups(close)
                end = close.end() if close else len(text)
            if end == at:  # only empty delimiters matched
                return
            at = end

    def _next_mark(self, text: str, at: int) -> tuple[re.Match[str] | None, _Field | None]:
        """The first and longest opening, with its field, or else the leftover field's closing."""
        ranked = []
        for field in self._fields:
            delimiter = field.opens or field.closes
            if delimiter and (mark := delimiter.search(text, at)):
                ranked.append(((mark.start(), -mark.end(), not field.opens, field.name), mark, field))
        if not ranked:
            return None, None
        _, mark, field = min(ranked)
        return mark, field if field.opens else None


def _check_keys(what: str, description: Any, known: set[str]) -> None:
    if not isinstance(description, dict):
        raise ValueError(f"{what} must be a dict, not {type(description).__name__}")
    if unknown := sorted(description.keys() - known):
        raise ValueError(f"{what} has the unknown keys {unknown}")


def _delimiter(description: dict[str, Any], key: str) -> re.Pattern[str] | None:
    pattern = description.get(f"{key}_pattern")
    if key not in description:
        return None if pattern is None else compiled(pattern)
    literals = description[key] if isinstance(description[key], list) else [description[key]]
    if pattern is not None or not literals or not all(isinstance(literal, str) and literal for literal in literals):
        raise ValueError(f"{key} must be a text or a list of texts, and excludes {key}_pattern")
    return any_of(tuple(literals))


def _groups(mark: re.Match[str] | None) -> dict[str, str]:
    return {name: text for name, text in mark.groupdict().items() if text is not None} if mark else {}


def _filled(shape: Any, values: dict[str, Any]) -> Any:
    """The shape, with each string such as `{content.name}` replaced by the value at that path."""
    if isinstance(shape, dict):
        return {key: _filled(part, values) for key, part in shape.items()}
    if isinstance(shape, list):
        return [_filled(part, values) for part in shape]
    placeholder = _PLACEHOLDER.search(shape) if isinstance(shape, str) else None
    if placeholder is None:
        return shape
    if placeholder[0] != shape:
        raise ValueError(f"a placeholder must be a whole string of the transform, unlike in {shape!r}")
    found: Any = values
    for key in placeholder[1].split("."):
        if not isinstance(found, dict) or key not in found:
            raise ValueError(f"the response has no {key!r} for the placeholder {shape}")
        found = found[key]
    return found


def _rearmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {_rearmed(key): _rearmed(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(_rearmed, value))
    return value.replace(DISARMED, "") if isinstance(value, str) else value
