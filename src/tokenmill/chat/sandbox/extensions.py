"""What chat templates expect beyond Jinja's own: `{% generation %}`, `tojson` and a few functions."""

from __future__ import annotations

import json
from collections.abc import Callable
from datetime import datetime
from typing import Any, NoReturn

from jinja2 import TemplateError, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.utils import Namespace

from tokenmill.chat.sandbox.budget import current

# The variable that holds a function to call with each block's text. No template can name it, because of the spaces.
ON_GENERATION = "on generation block"


class Generation(Extension):
    """`{% generation %}...{% endgeneration %}` surrounds what the assistant wrote."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_record"), [], [], body, lineno=line)

    @pass_context
    def _record(self, context: Context, caller: Callable[[], str]) -> str:
        context[ON_GENERATION](text := caller())
        return text


def to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    """Jinja's own filter sorts keys and escapes HTML."""
    encoder = json.JSONEncoder(ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)
    if indent is None and separators is None:
        return encoder.encode(value)
    return "".join(current.get().collect(encoder.iterencode(value)))


class PlainNamespace(Namespace):
    """Keeps its values in `__dict__`, to be read quickly. Refuses names such as `__html__`, which act as methods."""

    __getattribute__ = object.__getattribute__

    def __init__(self, /, *arguments: Any, **values: Any) -> None:
        for name, value in (dict(*arguments, **values) if arguments else values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name)[:1] == "_":
            raise SecurityError(f"a namespace's attribute cannot start with an underscore, as {name!r} does")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        """A namespace can change, so its size is known only when it is printed."""
        return current.get().charge(f"<Namespace {self.__dict__!r}>")


def _new_dict(*arguments: Any, **values: Any) -> dict[Any, Any]:
    """Replaces the class, through which `dict.clear(message)` would change a dict."""
    return dict(*arguments, **values)


def strftime_now(format: str) -> str:
    return datetime.now().strftime(format)


def raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)


vars(_new_dict)["fromkeys"] = dict.fromkeys
GLOBALS = {
    "dict": _new_dict,
    "namespace": PlainNamespace,
    "raise_exception": raise_exception,
    "strftime_now": strftime_now,
}
