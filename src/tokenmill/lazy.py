"""What keeps a cached load quick: modules and attributes that wait for their first use, and stand-ins for `typing`.

Importing `typing` would take a third of a cached load. So the modules that such a load imports set `TYPE_CHECKING`
themselves, and take `NamedTuple` and `overload` from here. A type checker sees the real ones.
"""

from __future__ import annotations

from collections import namedtuple
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import cached_property as cached_property
    from typing import Any, NamedTuple as NamedTuple, overload as overload
else:

    def overload(signature: Callable[..., Any]) -> None:
        pass

    class _NamedTupleType(type):
        def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any]) -> type:
            if not bases:
                return super().__new__(cls, name, bases, members)
            defaults = {field: members.pop(field) for field in members["__annotations__"]}
            return type(name, (namedtuple(name, defaults, defaults=defaults.values()),), members | {"__slots__": ()})

    class NamedTuple(metaclass=_NamedTupleType):
        """Every field needs a default."""

    class cached_property:
        """That of functools holds a lock before Python 3.12, which a fork can leave locked for ever in the child."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance: object, _: type | None = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class _LazyModule:
    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        vars(self)[name] = value = getattr(import_module(self.__name__), name)
        return value


def lazy_modules(package: str, *names: str) -> list[Any]:
    """Each is imported when one of its names is first read. importlib's LazyLoader is not thread-safe before 3.12."""
    return [_LazyModule(f"{package}.{name}") for name in names]
