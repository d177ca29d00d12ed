"""Jinja's sandbox, with the filters, functions and tags that chat templates expect."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextvars import ContextVar
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from jinja2 import Template, TemplateError, nodes, pass_context
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.utils import Namespace

from tokenmill.chat import budget, growth, tracing, watching
from tokenmill.chat.metering import MeteredSandbox
from tokenmill.chat.spellings import Spellings
from tokenmill.chat.traced import joined
from tokenmill.chat.tracing_sandbox import TracingSandbox

MAX_TEMPLATE_LENGTH = 500_000
_TRANSCRIPT = "the transcript"  # no template can spell a name with a space

Span = tuple[int, int]


class Rendered(NamedTuple):
    text: str
    generated: list[Span]  # of the `{% generation %}` blocks
    misplaces_blocks: bool = False  # a span is right only if its block is written straight to the output


def run(template: str, variables: dict[str, Any], watch: watching.Watch | None = None) -> Rendered:
    return _run(_compiled(template, _SANDBOX), variables, watching.current, watch)


def run_traced(template: str, variables: dict[str, Any], sought: Spellings) -> Rendered:
    """For variables that hold traced strings. The text is traced too."""
    return _run(_compiled(template, _TRACING_SANDBOX), variables, tracing.sought, sought)


def _run(compiled: Template, variables: dict[str, Any], observer: ContextVar[Any], value: object) -> Rendered:
    """The sandbox's hooks find `value` in `observer`."""
    pieces, transcript, outer = [], _Transcript(), observer.set(value)
    try:
        with budget.Budget(variables) as spending:
            for piece in compiled.generate(variables | {_TRANSCRIPT: transcript}):
                transcript.length += len(piece)
                spending.allow(transcript.length)
                pieces.append(piece)
    finally:
        observer.reset(outer)
    text = "".join(pieces)
    spans = [(start, start + len(block)) for start, block in transcript.generated]
    is_placed = all(text.startswith(block, start) for start, block in transcript.generated)
    return Rendered(joined(text, pieces), spans, not is_placed)


@lru_cache(maxsize=32)
def literals(template: str) -> frozenset[str]:
    """The strings that stand in the template itself."""
    tree = _parsed(template)
    constants = (node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str))
    return frozenset((*constants, *(node.data for node in tree.find_all(nodes.TemplateData))))


@lru_cache(maxsize=32)
def marks_generation(template: str) -> bool:
    return any(node.name == "_record" for node in _parsed(template).find_all(nodes.ExtensionAttribute))


@lru_cache(maxsize=32)
def _compiled(template: str, sandbox: MeteredSandbox) -> Template:
    """No budget is current here, so Jinja's attempts to run filters ahead of time fail and are left to `run`."""
    tree = _parsed(template)
    tree.set_environment(sandbox)
    return sandbox.from_string(tree)


def _parsed(template: str) -> nodes.Template:
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise SecurityError(f"the chat template is longer than the limit of {MAX_TEMPLATE_LENGTH:,} characters")
    return _SANDBOX.parse(template)


class _Transcript:
    def __init__(self) -> None:
        self.length = 0
        self.generated: list[tuple[int, str]] = []  # each block's start and text


class _Generation(Extension):
    """`{% generation %}...{% endgeneration %}` surrounds what the assistant wrote."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.CallBlock(self.call_method("_record"), [], [], body, lineno=line)

    @pass_context
    def _record(self, context: Context, caller: Callable[[], str]) -> str:
        text, transcript = caller(), context[_TRANSCRIPT]
        transcript.generated.append((transcript.length, text))
        return text


class _Namespace(Namespace):
    """Refuses private names, through which a template could pose as one of Python's protocols."""

    def __init__(self, /, *arguments: Any, **values: Any) -> None:
        super().__init__()
        for name, value in dict(*arguments, **values).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        if str(name).startswith("_"):
            raise SecurityError(f"a namespace's attribute cannot start with an underscore, as {name!r} does")
        Namespace.__setitem__(self, name, value)

    def __repr__(self) -> str:
        """A namespace can change, so its size is known only when it is printed."""
        return budget.current.get().keep(Namespace.__repr__(self))


def _new_dict(*arguments: Any, **values: Any) -> dict[Any, Any]:
    """Stands in for the class, whose unbound methods would change any dict."""
    return dict(*arguments, **values)


def _to_json(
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
    return _SANDBOX.concat(encoder.iterencode(value))


def _strftime_now(format: str) -> str:
    budget.current.get().allow(growth.interpolated(format))
    return datetime.now().strftime(format)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


def _new_sandbox(kind: type[MeteredSandbox]) -> MeteredSandbox:
    sandbox = kind({"tojson": _to_json}, trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
    sandbox.globals.update(dict=_new_dict, namespace=_Namespace, raise_exception=_raise, strftime_now=_strftime_now)
    del sandbox.globals["lipsum"]  # random filler text of any length
    return sandbox


vars(_new_dict)["fromkeys"] = dict.fromkeys

_SANDBOX, _TRACING_SANDBOX = _new_sandbox(watching.WatchingSandbox), _new_sandbox(TracingSandbox)
