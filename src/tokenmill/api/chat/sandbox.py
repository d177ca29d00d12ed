"""Jinja's sandbox, with the filters, functions and tags that chat templates expect, and a limit on what they build."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Sized
from datetime import datetime
from functools import lru_cache
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes, pass_context
from jinja2.compiler import CodeGenerator, Frame
from jinja2.exceptions import SecurityError
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace

MAX_LENGTH = 100_000_000  # characters of output, and the length of any string or list on the way
_MAX_INTEGER_BITS = 100_000
_TRANSCRIPT = "the transcript"  # no template can spell a name with a space

Span = tuple[int, int]


def run(template: str, variables: dict[str, Any]) -> tuple[str, list[Span]]:
    """Return the text, and the spans of its `{% generation %}` blocks."""
    transcript = _Transcript()
    pieces = []
    for piece in _compiled(template).generate(variables | {_TRANSCRIPT: transcript}):
        transcript.length += len(piece)
        _check_length(transcript.length)
        pieces.append(piece)
    return "".join(pieces), transcript.generated


@lru_cache(maxsize=32)
def literals(template: str) -> frozenset[str]:
    """The strings that stand in the template itself."""
    tree = _SANDBOX.parse(template)
    constants = (node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str))
    return frozenset((*constants, *(node.data for node in tree.find_all(nodes.TemplateData))))


@lru_cache(maxsize=32)
def marks_generation(template: str) -> bool:
    return any(node.name == "_record" for node in _SANDBOX.parse(template).find_all(nodes.ExtensionAttribute))


@lru_cache(maxsize=32)
def _compiled(template: str) -> Template:
    return _SANDBOX.from_string(template)


def _check_length(length: int) -> None:
    if length > MAX_LENGTH:
        raise SecurityError(f"the chat template builds a text or list past the limit of {MAX_LENGTH:,}")


class _Transcript:
    def __init__(self) -> None:
        self.length = 0
        self.generated: list[Span] = []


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
        transcript.generated.append((transcript.length, transcript.length + len(text)))
        return text


class _CheckedJoins(CodeGenerator):
    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        """The sandbox has a hook for every operator but `~`."""
        self.write("environment.concat((")
        for part in node.nodes:
            self.write("str(")
            self.visit(part, frame)
            self.write("), ")
        self.write("))")


class _Sandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _CheckedJoins
    intercepted_binops = frozenset(("+", "*", "**"))

    def concat(self, pieces: Iterable[str]) -> str:
        pieces = list(pieces)
        _check_length(sum(map(len, pieces)))
        return "".join(pieces)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            if isinstance(left, Sized) and isinstance(right, Sized):
                _check_length(len(left) + len(right))
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() + right.bit_length() if operator == "*" else (left.bit_length() - 1) * right
            if bits > _MAX_INTEGER_BITS:
                raise SecurityError(f"the chat template builds a number of over {_MAX_INTEGER_BITS:,} bits")
        else:
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, Sized) and isinstance(times, int):
                    _check_length(len(sequence) * times)
        return super().call_binop(context, operator, left, right)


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
    return json.dumps(value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys)


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


vars(_new_dict)["fromkeys"] = dict.fromkeys

_SANDBOX = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[_Generation, loopcontrols])
_SANDBOX.filters["tojson"] = _to_json
_SANDBOX.globals.update(
    dict=_new_dict,
    namespace=_Namespace,
    raise_exception=_raise,
    strftime_now=lambda format: datetime.now().strftime(format),
)
