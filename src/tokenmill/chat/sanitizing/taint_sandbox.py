"""The sandbox for chats with tainted strings: every operation that makes a string passes their taint on."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

from jinja2 import Template
from jinja2.runtime import Macro
from markupsafe import Markup, escape

from tokenmill.chat import sandbox
from tokenmill.chat.sandbox.budget import current
from tokenmill.chat.sandbox.environment import Sandbox
from tokenmill.chat.sanitizing.taint_rules import propagate
from tokenmill.chat.sanitizing.tainted import Tainted, join_tainted, mask_of, with_mask
from tokenmill.chat.sanitizing.token_finder import TokenFinder

# These filters return one of the strings that they were given, which has its mask already.
_SELECTING = frozenset(("attr", "d", "default", "first", "last", "max", "min", "random", "reverse"))

_finder: ContextVar[TokenFinder] = ContextVar("finder")


def run_tainted(template: str, variables: dict[str, Any], traced: bool, finder: TokenFinder) -> sandbox.Rendered:
    """The rendered text is tainted where it came from the variables' tainted strings."""
    outer = _finder.set(finder)
    try:
        return sandbox.run(template, variables, traced, sandbox=_SANDBOX)
    finally:
        _finder.reset(outer)


class _TaintSandbox(Sandbox):
    def load(self, code: str) -> Template:
        template = super().load(code)
        # Under autoescape, Jinja's generated code calls these by name.
        template.root_render_func.__globals__.update(escape=self.escape, Markup=self.markup, Macro=_Macro)
        return template

    def apply(self, name: str, run: Callable[..., Any], operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        def rerun(operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
            return Sandbox.apply(self, name, run, operands, options)

        result = Sandbox.apply(self, name, run, operands, options)
        tainted = result if name in _SELECTING else propagate(name, operands, options, result, rerun, _finder.get())
        return result if tainted is result else current.get().charge(tainted)

    def add(self, total: Any, *terms: Any) -> Any:
        if {type(total), *map(type, terms)} <= {str, Tainted}:
            return self.concat((total, *terms))
        for term in terms:
            are_plain = {type(total), type(term)} <= {str, Tainted}
            total = self.concat((total, term)) if are_plain else self.apply("+", operator.add, (total, term), {})
        return total

    def text_of(self, value: Any) -> str:
        return value if isinstance(value, str) else self.apply("printing", str, (value,), {})

    def join(self, texts: Sequence[str]) -> str:
        return join_tainted(texts)

    def markup(self, text: str) -> str:
        return with_mask(Markup(text), mask_of(text)) if isinstance(text, Tainted) else Markup(text)

    def escape(self, text: str) -> str:
        return text if isinstance(text, Markup) else self.apply("escape", escape, (text,), {})


class _Macro(Macro):
    def _invoke(self, arguments: list[Any], autoescape: bool) -> str:
        text = super()._invoke(arguments, autoescape=False)
        return _SANDBOX.markup(text) if autoescape else text


_SANDBOX = _TaintSandbox()
