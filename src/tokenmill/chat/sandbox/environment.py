"""The Jinja environment. It charges every loop, call and new value to the current budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextvars import ContextVar
from functools import partial, wraps
from time import monotonic
from types import FunctionType
from typing import Any

from jinja2 import Template
from jinja2.ext import loopcontrols
from jinja2.runtime import Context, Macro, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment, SandboxedFormatter
from jinja2.tests import test_in
from markupsafe import Markup, escape

from tokenmill.chat.sandbox import extensions
from tokenmill.chat.sandbox.budget import current
from tokenmill.chat.sandbox.compiler import TIMED
from tokenmill.chat.sandbox.expressions import DICT_ATTRIBUTES
from tokenmill.chat.sandbox.growth import ESTIMATES, widths_in
from tokenmill.chat.sandbox.list_loop import ListLoop, walk

# Called after each operation of a rendering, with its name, its arguments and its result.
Observer = Callable[[str, tuple[Any, ...], Any], None]
observer: ContextVar[Observer | None] = ContextVar("observer", default=None)

_STR_METHODS = frozenset(("startswith", "endswith", "split", "strip", "lstrip", "rstrip", "replace"))
_ONLY_STR = frozenset((str,))


class _CheckingFormatter(SandboxedFormatter):
    """A dry run of `str.format`. In `'{:{}}'.format(1, 9)` a field's width is known only when its turn comes."""

    _length = 0

    def format_field(self, value: Any, format_spec: str) -> str:
        current.get().check_size(self._length + widths_in(format_spec))
        text: str = super().format_field(value, format_spec)
        self._length += len(text)
        return current.get().charge(text)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%"))

    def __init__(self) -> None:
        tags = [extensions.Generation, loopcontrols]
        super().__init__(trim_blocks=True, lstrip_blocks=True, extensions=tags, optimized=False, finalize=self.text_of)
        self.globals.update(extensions.GLOBALS)
        del self.globals["lipsum"]  # random filler text of any length
        filters: dict[str, Any] = {**self.filters, "tojson": extensions.to_json}
        self.filters = {name: self._filter(name, run) for name, run in filters.items()}
        self.filters[TIMED] = _timed
        self.tests["in"] = self._filter("in", test_in)

    def load(self, code: str) -> Template:
        """The template for a `Compiler`'s Python code, with the names that the code uses."""
        template = Template.from_code(self, compile(code, "<template>", "exec"), self.globals)
        template.root_render_func.__globals__.update(
            LoopContext=walk,
            ListLoop=ListLoop,
            PlainNamespace=extensions.PlainNamespace,
            current_budget=current.get,
            current_observer=observer.get,
            monotonic=monotonic,
            shared_undefined=Undefined(),
        )
        return template

    def apply(self, name: str, run: Callable[..., Any], operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """Runs a filter (named as in "trim"), a string's method (".strip"), an operator ("*") or a function."""
        budget = current.get()
        if name in ESTIMATES:
            budget.check_size(ESTIMATES[name](*operands, **options))
        result = budget.charge(run(*operands, **options))
        if observe := observer.get():
            observe(name, (*operands, *options.values()) if options else operands, result)
        return result

    def _filter(self, name: str, run: Callable[..., Any]) -> Callable[..., Any]:
        takes_context = hasattr(run, "jinja_pass_arg")  # then Jinja passes its context or environment first

        @wraps(run)
        def applied(*operands: Any, **options: Any) -> Any:
            bound, operands = (partial(run, operands[0]), operands[1:]) if takes_context else (run, operands)
            if name in ESTIMATES:
                operands = (_listed(operands[0]), *operands[1:])
            elif name == "sum":  # of lists, each step copies all that came before
                operands = (current.get().timed(operands[0]), *operands[1:])
            return self.apply(name, bound, operands, options)

        return applied

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        options.pop("_loop_vars", None)  # Jinja adds these two to every call, for functions that templates lack
        options.pop("_block_vars", None)
        if isinstance(function, Macro):
            current.get().check_time()
            return current.get().charge(function(context.eval_ctx, *arguments, **options))
        if function is extensions.PlainNamespace:
            current.get().check_time()
            return function(*arguments, **options)
        owner = getattr(function, "__self__", None)
        if isinstance(owner, (str, bytes, int)):
            name, run = f".{function.__name__}", getattr(type(owner), function.__name__)
            arguments = (owner, *(map(_listed, arguments) if name == ".join" else arguments))
        elif isinstance(function, FunctionType):
            name, run = function.__name__, function
        elif type(owner) is dict and function.__name__ in ("get", "items"):
            return current.get().charge(function(*arguments, **options))
        else:
            current.get().check_time()
            return current.get().charge(super().call(context, function, *arguments, **options))
        return self.apply(name, run, arguments, options)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return self.apply(operator, self.binop_table[operator], (left, right), {})

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        wrap: Callable[[Any], Any] = super().wrap_str_format
        if wrap(value) is None:
            return None

        def run(pattern: str, /, *arguments: Any, **options: Any) -> Any:
            is_mapped = value.__name__ == "format_map" and len(arguments) == 1
            _CheckingFormatter(self).vformat(pattern, arguments, arguments[0] if is_mapped else options)
            return wrap(getattr(pattern, value.__name__))(*arguments, **options)

        # A partial, because `call` would apply a function a second time.
        return partial(lambda *arguments, **options: self.apply(".format", run, (value.__self__, *arguments), options))

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Skips Jinja's checks for `message.role`, `message.items` and `text.strip`, which always pass them."""
        if type(obj) is dict:
            if attribute not in DICT_ATTRIBUTES:
                return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
            if attribute in ("get", "items"):
                return getattr(obj, attribute)
        elif isinstance(obj, str) and attribute in _STR_METHODS:
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is list and type(argument) is int and -len(obj) <= argument < len(obj):
            return obj[argument]
        return super().getitem(_taken_apart(obj) if isinstance(argument, int) else obj, argument)

    def sliced(self, result: Any) -> Any:
        return current.get().charge_slice(_taken_apart(result))

    def add(self, total: Any, *terms: Any) -> Any:
        if type(total) is str and _ONLY_STR.issuperset(map(type, terms)):
            return self.concat((total, *terms))
        for term in terms:
            total = current.get().charge(total + term)
        return total

    def text_of(self, value: Any) -> str:
        return value if isinstance(value, str) else current.get().charge(str(value))

    def join(self, texts: Sequence[str]) -> str:
        return "".join(texts)

    def concat(self, texts: Iterable[str]) -> str:
        """Jinja joins the output of a macro or a block with this."""
        return current.get().charge(self.join(current.get().collect(texts)))

    def join_text(self, *values: Any) -> str:
        """The `~` operator."""
        return self.concat(map(self.text_of, values))

    def join_markup(self, *values: Any) -> str:
        """`~` under autoescape: if one value is markup, the others are escaped and the result is markup."""
        if not any(isinstance(value, Markup) for value in values):
            return self.join_text(*values)
        return current.get().charge(self.markup(self.concat(self.escape(self.text_of(value)) for value in values)))

    def markup(self, text: str) -> str:
        return Markup(text)

    def escape(self, text: str) -> str:
        return escape(text)


def _taken_apart(value: Any) -> Any:
    """Tells the observer of a string that the template indexes, loops over or has sliced."""
    if isinstance(value, str) and (observe := observer.get()):
        observe("[]", (value,), None)
    return value


def _timed(items: Any) -> Iterator[Any]:
    return current.get().timed(_taken_apart(items))


def _listed(value: Any) -> Any:
    """An estimate must not use up an iterator."""
    return list(current.get().timed(value)) if isinstance(value, Iterator) and not isinstance(value, Sized) else value
