"""The kinds of content that a region can hold."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

import regex

from tokenmill.chat.responses.call_lists import parse_call_list

Options = dict[str, Any]
Parser = Callable[[str, Options], Any]

_JSON_STRING = r'"(?:[^"\\]|\\.)*"'
_BARE_KEY = r"(?<=[{,])\s*(?P<key>\w+)\s*:"


def compiled(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.DOTALL)
    except regex.error as error:
        raise ValueError(f"the pattern {pattern!r} of response_template is faulty: {error}") from None


def parser_named(name: str) -> Parser:
    if name not in _PARSERS:
        raise ValueError(f"{name!r} is no kind of content. Choose from {list(_PARSERS)}")
    return _PARSERS[name]


def _text(text: str, options: Options) -> str:
    return text.strip() if options.get("strip", True) else text


def _json(text: str, options: Options) -> Any:
    """One pass rewrites a model's dialect, with its own quotation marks or bare keys, as JSON."""
    quotes = options.get("string_delims", [])
    forms = [f"{regex.escape(start)}(.*?){regex.escape(end)}" for start, end in quotes]
    if options.get("unquoted_keys"):
        forms += [_JSON_STRING, _BARE_KEY]

    def rewritten(found: regex.Match[str]) -> str:
        if found.lastindex is None:
            return found[0]
        return json.dumps(found[found.lastindex]) + (":" if found.lastgroup == "key" else "")

    try:
        return json.loads(compiled("|".join(forms)).sub(rewritten, text) if forms else text)
    except json.JSONDecodeError as error:
        if options.get("allow_non_json"):
            return _text(text, options)
        raise ValueError(f"the response holds {text!r} where JSON is expected: {error}") from None


def _tags(text: str, options: Options) -> dict[str, Any]:
    pattern, choice = compiled(options.get("tag_pattern", "")), options.get("value_parser_by")
    for group in ["key", choice.get("group")] if choice else ["key"]:
        if group not in pattern.groupindex:
            raise ValueError(f"xml-inline content needs a tag_pattern with the named group {group!r}")
    values: dict[str, list[Any]] = {}
    for tag in pattern.finditer(text):
        inner = options.get("value_parser")
        if choice:
            inner = choice["parsers"].get(tag[choice["group"]], inner)
        values.setdefault(tag["key"], []).append(_inner_value(tag.groupdict().get("value", ""), inner))
    merges = options.get("merge_duplicates")
    return {key: found if merges and len(found) > 1 else found[-1] for key, found in values.items()}


def _lines(text: str, options: Options) -> dict[str, Any]:
    lines = text.split(options.get("line_sep", "\n"))
    entries = (_text(line, options).partition(options.get("kv_sep", ":")) for line in lines)
    return {
        _text(key, options): _inner_value(_text(value, options), options.get("value_parser"))
        for key, separator, value in entries
        if separator
    }


def _inner_value(text: str, parser: Options | None) -> Any:
    return text if parser is None else parser_named(parser.get("name", "text"))(text, parser.get("args", {}))


_PARSERS: dict[str, Parser] = {
    "text": _text,
    "int": lambda text, _: int(text),
    "float": lambda text, _: float(text),
    "bool": lambda text, options: _text(text, options).lower() in ("true", "1"),
    "json": _json,
    "xml-inline": _tags,
    "kv-lines": _lines,
    "python-call-list": lambda text, _: parse_call_list(text),
}
