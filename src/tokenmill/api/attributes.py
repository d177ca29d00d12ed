"""The Tokenizer's attributes that read or change its state, and the subclasses that have more of them."""

from __future__ import annotations

from functools import cache

from tokenmill.api.added_token import is_token
from tokenmill.state import change_lock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tokenmill.state import State

_TOKEN_NAMES = "SPECIAL_TOKENS_ATTRIBUTES"


class Setting:
    """An attribute such as `padding_side`. It has no `__get__`, so reading it is as quick as reading any attribute."""

    def __init__(self, convert: Callable[[Any], Any] | None = None) -> None:
        self._convert = convert

    def __set_name__(self, _: type, name: str) -> None:
        self._name = name

    def __set__(self, tokenizer: Any, value: Any) -> None:
        value = self._convert(value) if self._convert else value
        if isinstance(value, (str, int)) and vars(tokenizer).get(self._name) is value:
            return  # pipelines and trainers set `padding_side` for every batch, and a change drops the cached plans
        with change_lock():
            tokenizer._change(**{self._name: value})
            vars(tokenizer)[self._name] = value


setting: Any = Setting  # untyped, so that the attribute's own annotation gives its type


class SpecialToken:
    """An attribute such as `pad_token`. Setting it names a token, and adds none."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, tokenizer: Any, _: type | None = None) -> Any:
        return self if tokenizer is None else tokenizer._state.special_tokens[self._name]

    def __set__(self, tokenizer: Any, token: Any) -> None:
        if token is not None and not is_token(token):
            raise ValueError(f"Cannot set a non-string value as the {self._name}")
        with change_lock():
            named = tokenizer._state.special_tokens | {self._name: None if token is None else str(token)}
            tokenizer._change(special_tokens=named)


class SpecialTokenId(SpecialToken):
    """An attribute such as `pad_token_id`."""

    def __get__(self, tokenizer: Any, _: type | None = None) -> Any:
        return self if tokenizer is None else tokenizer._state.special_token_id(self._name)

    def __set__(self, tokenizer: Any, token_id: Any) -> None:
        super().__set__(tokenizer, None if token_id is None else tokenizer.convert_ids_to_tokens(token_id))


def class_for(state: State, base: type, cls: type) -> type:
    """`cls`, which is `base` or a user's subclass of it, with all that this tokenizer has beyond it."""
    methods: type | None = None
    if state.template_rule or state.decode_rule not in (None, "end_of_word"):
        from tokenmill.load.recipes import RECIPES

        recipe = RECIPES[state.tokenizer_class]
        methods = recipe.methods
        if recipe.runs_in_python:
            from tokenmill.api.python_backend import with_backend

            methods = with_backend(recipe.name)
    return _subclass(base, cls, methods, tuple(state.special_tokens))


@cache
def _subclass(base: type, cls: type, methods: type | None, token_names: tuple[str, ...]) -> type:
    """Adds a recipe's methods, and attributes such as `image_token`. A `__getattr__` would slow every other one."""
    if methods is not None and not issubclass(cls, methods):
        extended = type(
            methods.__name__.replace("Methods", "Tokenizer"), (methods, base), {"__module__": base.__module__}
        )
        cls = extended if cls is base else type(cls.__name__, (cls, extended), {})
    # A subclass's own `padding_side = "left"` would hide the Setting, and a later assignment would then do nothing.
    members: dict[str, Any] = {
        name: member
        for name, member in vars(base).items()
        if isinstance(member, Setting) and getattr(cls, name) is not member
    }
    if list(token_names) != getattr(cls, _TOKEN_NAMES):
        members[_TOKEN_NAMES] = list(token_names)
    for name in token_names:
        if not (name.startswith("_") or hasattr(cls, name) or hasattr(cls, f"{name}_id")):
            members |= {name: SpecialToken(name), f"{name}_id": SpecialTokenId(name)}
    return type(cls.__name__, (cls,), members | {"__module__": cls.__module__}) if members else cls
