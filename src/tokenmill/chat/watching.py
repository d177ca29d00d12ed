"""The usual sandbox. It notices when a template edits a string in a way that could put a control token together.

Joining strings that have no part of a token at their edges makes no new token, so such a chat needs no tracing. That
holds as long as the template only joins, trims and quotes them, or cuts them into pieces of the same kind.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import wraps
from typing import Any

from jinja2.runtime import Context

from tokenmill.chat.metering import MeteredSandbox
from tokenmill.chat.spellings import Spellings

_KEEP_TEXT = frozenset(("count", "d", "default", "endswith", "length", "safe", "startswith", "string", "tojson"))
_STRIPS = frozenset(("lstrip", "rstrip", "strip", "trim"))
_SPLITS = frozenset(("partition", "rpartition", "rsplit", "split", "splitlines"))


class Watch:
    """Of one rendering."""

    def __init__(self, spellings: Spellings) -> None:
        self._spellings = spellings
        self.needs_tracing = False

    def note(self, name: str, subject: str, arguments: tuple[Any, ...], result: Any) -> None:
        if self.needs_tracing or (name in _STRIPS and not arguments) or (result == subject and name != "format"):
            return
        if name == "format":  # a field's precision cuts its value
            self.needs_tracing = True
        elif name in _SPLITS:
            self.needs_tracing = self._spellings.have_part_at_edge(result)
        elif name in _STRIPS:
            is_trim = all(characters is None or str(characters).isspace() for characters in arguments)
            self.needs_tracing = not is_trim and self._spellings.have_part_at_edge([result])
        else:
            self.needs_tracing = self._spellings.template_begins_token or self._spellings.may_begin_token(subject)


current: ContextVar[Watch | None] = ContextVar("watch", default=None)


def _note(name: str, subject: str, arguments: tuple[Any, ...] = (), result: Any = None) -> None:
    if watch := current.get():
        watch.note(name, subject, arguments, result)


class WatchingSandbox(MeteredSandbox):
    def __init__(self, filters: Mapping[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(filters, **options)
        metered: dict[str, Any] = self.filters
        self.filters = {name: run if name in _KEEP_TEXT else _watched(name, run) for name, run in metered.items()}

    def keep(self, value: Any) -> Any:
        if isinstance(value, str):  # only a slice arrives here as a string
            _note("slice", value)
        return super().keep(value)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if type(obj) is dict and type(argument) is str and argument in obj:
            return obj[argument]
        if isinstance(obj, str) and isinstance(argument, int):
            _note("index", obj)
        return super().getitem(obj, argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%" and isinstance(left, str):
            _note("format", left)
        return super().call_binop(context, operator, left, right)

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        result = super().call(context, function, *arguments, **options)
        if isinstance(subject := getattr(function, "__self__", None), str) and function.__name__ not in _KEEP_TEXT:
            _note(function.__name__, subject, arguments, result)
            if function.__name__ == "join" and isinstance(arguments[0], str):
                _note("join", arguments[0])
        return result

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        method = super().wrap_str_format(value)
        if method is not None:
            _note("format", value.__self__)
        return method


def _watched(name: str, run: Callable[..., Any]) -> Callable[..., Any]:
    first = int(hasattr(run, "jinja_pass_arg"))  # Jinja puts its context or environment before the subject

    @wraps(run)
    def watched(*given: Any, **options: Any) -> Any:
        result, subject = run(*given, **options), given[first]
        if isinstance(subject, str):
            _note(name, subject, (*given[first + 1 :], *options.values()), result)
        elif isinstance(result, str) and result and name not in ("first", "join", "last", "trim"):
            _note("format", "")  # the filter printed a list or a dict, and edited that text
        return result

    return watched
