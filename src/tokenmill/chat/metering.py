"""A Jinja sandbox in which every loop, call and new value is charged to the current budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import wraps
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.tests import test_in
from markupsafe import Markup, escape

from tokenmill.chat import growth
from tokenmill.chat.budget import current
from tokenmill.chat.traced import Traced

_MAX_INTEGER_BITS = 100_000
_DICT_ATTRIBUTES = frozenset(dir(dict))
_TEXT_METHODS = frozenset(("startswith", "endswith", "split", "strip", "lstrip", "rstrip", "replace"))
_SAFE_ATTRIBUTES: dict[type, frozenset[str]] = {
    dict: frozenset(("get", "items")),
    LoopContext: frozenset(("first", "last", "index", "index0")),
    str: _TEXT_METHODS,
    Traced: _TEXT_METHODS,
}
_TICKING = "one by one"  # a filter whose name no template can spell


class _Generator(CodeGenerator):
    """Charges for what the sandbox has no hook for."""

    def visit(self, node: nodes.Node, *arguments: Any, **options: Any) -> None:
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        is_tuple = isinstance(node, nodes.Tuple) and node.ctx == "load"
        is_charged = is_slice or is_tuple or isinstance(node, (nodes.List, nodes.Dict))
        is_charged |= isinstance(node, nodes.Compare) and not _is_quick(node)
        self.write("environment.keep(" if is_charged else "")
        super().visit(node, *arguments, **options)
        self.write(")" if is_charged else "")

    def visit_Template(self, node: nodes.Template, frame: Frame | None = None) -> None:
        for loop in list(node.find_all(nodes.For)):
            loop.iter = nodes.Filter(loop.iter, _TICKING, [], [], None, None, lineno=loop.lineno)
        super().visit_Template(node, frame)

    def visit_Add(self, node: nodes.BinExpr, frame: Frame) -> None:
        """Templates are mostly sums of strings, so these skip Jinja's general hook for operators."""
        self.write("environment.add(")
        self.visit(node.left, frame)
        self.write(", ")
        self.visit(node.right, frame)
        self.write(")")

    def visit_Concat(self, node: nodes.Concat, frame: Frame) -> None:
        # Jinja joins constants ahead of time, as plain text.
        is_constant = node.find(nodes.Name) is None and node.find(nodes.Call) is None
        keeps_markup = frame.eval_ctx.autoescape and not frame.eval_ctx.volatile and not is_constant
        self.write("environment.join_markup((" if keeps_markup else "environment.join_text((")
        for part in node.nodes:
            self.visit(part, frame)
            self.write(", ")
        self.write("))")


def _is_quick(comparison: nodes.Compare) -> bool:
    """Comparing with a constant takes no longer than reading that constant, which the template's length limits."""
    return all(step.op in ("eq", "ne") and isinstance(step.expr, nodes.Const) for step in comparison.ops)


class _Formatter(SandboxedFormatter):
    """`str.format`, a field at a time."""

    _length = 0

    def format_field(self, value: Any, format_spec: str) -> str:
        current.get().allow(self._length + growth.widths_in(format_spec))
        text: str = super().format_field(value, format_spec)
        self._length += len(text)
        return current.get().keep(text)


class MeteredSandbox(ImmutableSandboxedEnvironment):
    code_generator_class = _Generator
    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(optimized=False, finalize=self.text_of, **options)
        unmetered: dict[str, Any] = {**self.filters, **filters}
        self.filters = {name: _metered(name, run) for name, run in unmetered.items()}
        self.filters[_TICKING] = lambda items: current.get().ticking(items)
        self.tests["in"] = _metered("in", test_in)

    def keep(self, value: Any) -> Any:
        return current.get().keep(value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Skips Jinja's checks for `message.role`, `loop.first` and `text.strip`, which always pass them."""
        kind = type(obj)
        if kind is dict and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute in _SAFE_ATTRIBUTES.get(kind, ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def concat(self, pieces: Iterable[str]) -> str:
        budget, length, kept = current.get(), 0, []
        for piece in pieces:
            length += len(piece)
            budget.allow(length)
            kept.append(piece)
        return budget.keep("".join(kept))

    def text_of(self, value: Any) -> str:
        return value if isinstance(value, str) else current.get().keep(str(value))

    def join_text(self, parts: Iterable[Any]) -> str:
        """The `~` operator."""
        return self.concat(map(self.text_of, parts))

    def join_markup(self, parts: Sequence[Any]) -> str:
        """`~` under autoescape: if one part is markup, the others are escaped and the result is markup."""
        if not any(isinstance(part, Markup) for part in parts):
            return self.join_text(parts)
        return current.get().keep(self.markup(self.concat(self.escape(self.text_of(part)) for part in parts)))

    def markup(self, text: str) -> str:
        return Markup(text)

    def escape(self, text: str) -> str:
        return escape(text)

    def add(self, left: Any, right: Any) -> Any:
        return current.get().keep(left + right)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        budget = current.get()
        if operator == "%":
            if isinstance(left, (str, bytes)):
                budget.allow(growth.interpolated(left, *(right if isinstance(right, tuple) else [right])))
        elif isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() + right.bit_length() if operator == "*" else (left.bit_length() - 1) * right
            if bits > _MAX_INTEGER_BITS:
                raise SecurityError(f"the chat template builds a number of over {_MAX_INTEGER_BITS:,} bits")
        elif operator == "*":
            for sequence, times in ((left, right), (right, left)):
                if isinstance(sequence, Sized) and isinstance(times, int):
                    budget.allow(budget.size_of(sequence) * times)
        return budget.keep(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        budget = current.get()
        budget.tick()
        subject = getattr(function, "__self__", None)
        if subject is not None and (estimate := growth.OF_METHOD.get(function.__name__)):
            arguments = tuple(map(listed, arguments))
            own = {name: value for name, value in options.items() if name not in ("_loop_vars", "_block_vars")}
            budget.allow(estimate(subject, *arguments, **own))
        return budget.keep(super().call(context, function, *arguments, **options))

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        method = super().wrap_str_format(value)
        if method is None:
            return None

        def checked(*arguments: Any, **options: Any) -> str:
            is_mapped = value.__name__ == "format_map" and len(arguments) == 1
            _Formatter(self).vformat(value.__self__, arguments, arguments[0] if is_mapped else options)
            return method(*arguments, **options)

        return checked


def _metered(name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    estimate = growth.OF_FILTER.get(name)
    first = int(hasattr(run, "jinja_pass_arg"))  # Jinja puts its context or environment before the subject

    @wraps(run)
    def metered(*given: Any, **options: Any) -> Any:
        budget, arguments = current.get(), list(given)
        if estimate is not None:
            arguments[first] = listed(arguments[first])
            budget.allow(estimate(*arguments[first:], **options))
        elif name == "sum":  # of lists, each step copies all that came before
            arguments[first] = budget.ticking(arguments[first])
        return budget.keep(run(*arguments, **options))

    return metered


def listed(value: Any) -> Any:
    """An estimate must not use up an iterator."""
    return list(current.get().ticking(value)) if isinstance(value, Iterator) and not isinstance(value, Sized) else value
