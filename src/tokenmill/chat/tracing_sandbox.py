"""The sandbox for chats with untrusted text: every operation that makes a string hands on its operands' masks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial, wraps
from types import FunctionType
from typing import Any

from jinja2 import Template
from jinja2.runtime import Context, Macro
from markupsafe import Markup, escape

from tokenmill.chat.metering import MeteredSandbox, listed
from tokenmill.chat.traced import Traced, joined, mask_of, with_mask
from tokenmill.chat.tracing import trace

# These filters hand back strings that they were given, which keep their masks, and make none.
_SELECTING = frozenset(("attr", "d", "default", "first", "last", "max", "min", "random", "reverse"))


class TracingSandbox(MeteredSandbox):
    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(filters, **options)
        metered: dict[str, Any] = self.filters
        self.filters = {name: run if name in _SELECTING else self._tracing(name, run) for name, run in metered.items()}

    def from_string(self, *arguments: Any, **options: Any) -> Template:
        template = super().from_string(*arguments, **options)
        # Under autoescape, Jinja's generated code calls these by name.
        template.root_render_func.__globals__.update(escape=self.escape, Markup=self.markup, Macro=_Macro)
        return template

    def _tracing(self, name: str, run: Callable[..., Any]) -> Callable[..., Any]:
        first = int(hasattr(run, "jinja_pass_arg"))  # Jinja puts its context or environment before the subject

        @wraps(run)
        def tracing(*given: Any, **options: Any) -> Any:
            operands = tuple(map(listed, given[first:])) if name == "join" else given[first:]
            return self._run(name, partial(run, *given[:first]), operands, options)

        return tracing

    def _run(self, name: str, run: Callable[..., Any], operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        result = run(*operands, **options)
        traced = trace(name, run, operands, options, result)
        return result if traced is result else self.keep(traced)

    def concat(self, pieces: Iterable[str]) -> str:
        seen: list[str] = []

        def noted() -> Iterator[str]:
            for piece in pieces:
                seen.append(piece)
                yield piece

        text = super().concat(noted())
        traced = joined(text, seen)
        return text if traced is text else self.keep(traced)

    def text_of(self, value: Any) -> str:
        return value if isinstance(value, str) else self._run("printing", super().text_of, (value,), {})

    def markup(self, text: str) -> str:
        return _markup(text)

    def escape(self, text: str) -> str:
        return text if isinstance(text, Markup) else self._run("escape", escape, (text,), {})

    def add(self, left: Any, right: Any) -> Any:
        if type(left) in (str, Traced) and type(right) in (str, Traced):
            return self.keep(joined(left + right, (left, right)))
        return self._run("+", super().add, (left, right), {})

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self._run(operator, partial(super().call_binop, context, operator), (left, right), {})

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        subject = getattr(function, "__self__", None)
        is_method = isinstance(subject, (str, bytes))
        if not is_method and not isinstance(function, FunctionType):
            return super().call(context, function, *arguments, **options)
        call = partial(super().call, context)
        own = {name: value for name, value in options.items() if name not in ("_loop_vars", "_block_vars")}
        if not is_method:
            return self._run(function.__name__, partial(call, function), arguments, own)

        def method(subject: Any, /, *arguments: Any, **options: Any) -> Any:
            return call(getattr(subject, function.__name__), *arguments, **options)

        return self._run(function.__name__, method, (subject, *map(listed, arguments)), own)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        wrap: Callable[[Any], Any] = super().wrap_str_format
        if wrap(value) is None:
            return None

        def method(subject: str, /, *arguments: Any, **options: Any) -> Any:
            return wrap(getattr(subject, value.__name__))(*arguments, **options)

        def tracing(*arguments: Any, **options: Any) -> Any:
            return self._run(value.__name__, method, (value.__self__, *arguments), options)

        return partial(tracing)  # not a function, which `call` would trace a second time


class _Macro(Macro):
    def _invoke(self, arguments: list[Any], autoescape: bool) -> str:
        text = super()._invoke(arguments, autoescape=False)
        return _markup(text) if autoescape else text


def _markup(text: str) -> str:
    return with_mask(Markup(text), mask_of(text)) if isinstance(text, Traced) else Markup(text)
