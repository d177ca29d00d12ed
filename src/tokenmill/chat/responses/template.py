"""A `response_template`, checked: its fields, their delimiters, and how a region's text becomes a value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tokenmill.chat.patterns import any_of
from tokenmill.chat.responses.arguments import ToolTypes
from tokenmill.chat.responses.contents import compiled, parser_named
from tokenmill.chat.responses.id_reader import unescaped

if TYPE_CHECKING:
    from regex import Match, Pattern

_TEMPLATE_KEYS = {"version", "defaults", "fields", "start_anchor", "start_anchor_pattern"}
_FIELD_KEYS = {"open", "open_pattern", "close", "close_pattern", "content", "content_args"}
_FIELD_KEYS |= {"repeats", "join", "optional", "transform", "transform_each"}
_PLACEHOLDER = re.compile(r"\{(\w+(?:\.\w+)*)\}")


class Delimiter(NamedTuple):
    pattern: Pattern[str]
    literals: Sequence[str] = ()

    def is_certain(self, match: Match[str]) -> bool:
        """Whether more text would leave the match as it is."""
        at_end = match.end() == len(match.string)
        if match.partial or (at_end and not self.literals):
            return False
        if self.literals:
            return not (at_end and any(a != b and a.startswith(b) for a in self.literals for b in self.literals))
        # A pattern can look past its own end, as `$` does.
        again = self.pattern.match(match.string + "\0", match.start())
        return again is not None and (again.span(), again.groupdict()) == (match.span(), match.groupdict())


class Field:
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
        has_groups = any(delimiter and delimiter.pattern.groupindex for delimiter in (self.opens, self.closes))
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
        if (separator := self.options.get("join")) is not None:
            if not isinstance(value, str):
                raise ValueError(f"the field {self.name!r} has join, but its content is no text")
            message[self.name] = value if message.get(self.name) is None else message[self.name] + separator + value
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
        self.defaults: dict[str, Any] = description.get("defaults", {})
        self.fields = [Field(name, field) for name, field in description["fields"].items()]
        unopened = [field for field in self.fields if field.opens is None]
        if len(unopened) > 1:
            raise ValueError("only one field of response_template can lack an opening: it takes what is left over")
        self.leftover = unopened[0] if unopened else None
        self._tool_types = ToolTypes(tools or ())

    def last_turn(self, prompt: str) -> str:
        """The prompt from its last anchor on, because a chat template may begin the answer itself."""
        return prompt[max((anchor.end() for anchor in self._anchor.pattern.finditer(prompt)), default=0) :]

    def value(self, field: Field, body: str, groups: dict[str, str]) -> Any:
        value = unescaped(field.value(body, groups))
        if "value_parser_by" not in field.content_options:
            self._tool_types.convert(value, is_typed=field.kind in ("json", "python-call-list"))
        return value

    def completed(self, message: dict[str, Any]) -> dict[str, Any]:
        for field in self.fields:
            if not field.options.get("optional", True) and field.name not in message:
                raise ValueError(f"the response lacks the required field {field.name!r}")
        return {key: value for key, value in message.items() if key in self.defaults or value not in (None, "", [], {})}


def _check_keys(what: str, description: Any, known: set[str]) -> None:
    if not isinstance(description, dict):
        raise ValueError(f"{what} must be a dict, not {type(description).__name__}")
    if unknown := sorted(description.keys() - known):
        raise ValueError(f"{what} has the unknown keys {unknown}")


def _delimiter(description: dict[str, Any], key: str) -> Delimiter | None:
    pattern = description.get(f"{key}_pattern")
    if key not in description:
        return None if pattern is None else Delimiter(compiled(pattern))
    literals = description[key] if isinstance(description[key], list) else [description[key]]
    if pattern is not None or not literals or not all(isinstance(literal, str) and literal for literal in literals):
        raise ValueError(f"{key} must be a text or a list of texts, and excludes {key}_pattern")
    return Delimiter(compiled(any_of(tuple(literals)).pattern), literals)


def _filled(shape: Any, values: dict[str, Any]) -> Any:
    """The shape, with each string such as `{content.name}` replaced by the value at that path."""
    if isinstance(shape, dict):
        return {key: _filled(item, values) for key, item in shape.items()}
    if isinstance(shape, list):
        return [_filled(item, values) for item in shape]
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
