"""A tokenizer's state: its engine and its settings, at one moment.

Code outside `api` gets one with `state_of(tokenizer)`, and makes a tokenizer with `make_tokenizer(engine, settings)`.
"""

from __future__ import annotations

import os
from _thread import RLock

from tokenmill.engine import EncodeOptions
from tokenmill.lazy import cached_property
from tokenmill.plain_data import as_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any, Protocol, TypeVar

    from tokenmill._core import Plan
    from tokenmill.engine import Engine
    from tokenmill.load.folder import Folder
    from tokenmill.settings import Settings

    Value = TypeVar("Value")

    class HasState(Protocol):
        @property
        def _state(self) -> State: ...


# As in settings.py, which a cached load does not import.
_STANDARD_SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")
_MOST_CACHED = 256
# Attributes of a State that are keys of its Settings too.
_SETTINGS = (
    *("model_max_length", "padding_side", "truncation_side", "model_input_names", "split_special_tokens"),
    *("clean_up_tokenization_spaces", "chat_template"),
)
_MADE_FROM_TOKENS = (
    *("size", "added_rows", "unknown_id", "skipped_ids"),
    *("all_special_tokens", "all_special_ids", "all_special_id_set"),
)
_change_lock = RLock()


def change_lock() -> RLock:
    """Held while any tokenizer changes or compiles, so that no change undoes another. Calls need no lock."""
    return _change_lock


if hasattr(os, "register_at_fork"):  # the thread that held the lock does not exist in a child
    os.register_at_fork(after_in_child=lambda: globals().update(_change_lock=RLock()))


def state_of(tokenizer: HasState) -> State:
    return tokenizer._state


class State:
    """Never changed, only replaced. A call reads one state, so a change in another thread cannot split the call.

    Nothing that a state caches may refer back to it: the reference cycle would delay freeing the engine's tables.
    """

    # Each of these is the Tokenizer's attribute of the same name.
    model_max_length: int
    padding_side: str
    truncation_side: str
    model_input_names: list[str]
    split_special_tokens: bool
    clean_up_tokenization_spaces: bool
    clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output: bool
    chat_template: str | dict[str, str] | None
    chat_control_tokens: Sequence[str] | None
    sanitize_control_tokens: bool
    response_template: dict[str, Any] | None

    def __init__(self, engine: Engine, settings: Settings, origin: tuple[Folder, dict[str, Any]] | None = None) -> None:
        """`origin` is the files and the arguments that it was loaded from, to read them again. No pickle holds it."""
        self.engine, self.origin = engine, origin
        self._settings: Any = settings
        self.follow, self.tokenizer_class, self.errors = (
            settings["follow"],
            settings["tokenizer_class"],
            settings["errors"],
        )
        self.clean_up_applies = settings["clean_up_applies"]
        self.decode_rule, self.template_rule = settings.get("decode_rule"), settings.get("template_rule")
        # By name, such as "pad_token". A standard one that is not set is None.
        self.special_tokens: dict[str, str | None] = (
            dict.fromkeys(_STANDARD_SPECIAL_TOKENS) | settings["special_tokens"]
        )
        self.extra_special_tokens = tuple(settings["extra_special_tokens"])
        self.init_kwargs = dict(settings["config"])
        self.deprecation_warnings: dict[str, bool] = {}
        vars(self).update(as_json({name: value for name, value in settings.items() if name in _SETTINGS}))
        vars(self).update({name: self.init_kwargs.get(name, value) for name, value in self._config_defaults().items()})
        self._derived: dict[object, Any] = {}
        self._clear_plans()

    def _config_defaults(self) -> dict[str, Any]:
        """The attributes that are saved in the config only if it had them, or if they differ from these."""
        return {
            "chat_control_tokens": None,
            "sanitize_control_tokens": self.follow != "transformers",
            "response_template": None,
            "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": False,
        }

    def _clear_plans(self) -> None:
        self.encode_plans: dict[bool, Plan] = {}  # by `add_special_tokens`, for core/python/quick_encode.cpp
        self._resolved: dict[object, EncodeOptions] = {}
        self._plans: dict[object, tuple[EncodeOptions, Plan]] = {}
        self._variants: dict[object, State] = {}

    def settings(self) -> Settings:
        """A copy of the settings as they are now, to save or to make another state from."""
        config = dict(self.init_kwargs)
        for name, default in self._config_defaults().items():
            if name in config or getattr(self, name) != default:
                config[name] = getattr(self, name)
        current = {name: getattr(self, name) for name in (*_SETTINGS, "extra_special_tokens")}
        settings: Settings = as_json(
            self._settings | current | {"special_tokens": self.special_tokens_map(), "config": config}
        )
        return settings

    def copy(self) -> State:
        """For another tokenizer: it shares nothing but the engine, which never changes."""
        return State(self.engine, self.settings(), self.origin)

    def replace(self, **changes: Any) -> State:
        """The next state of the same tokenizer."""
        state = object.__new__(type(self))
        vars(state).update(vars(self), **changes)
        state._clear_plans()
        if not changes.keys().isdisjoint(("engine", "special_tokens", "extra_special_tokens")):
            state._derived = {}
            for name in _MADE_FROM_TOKENS:
                vars(state).pop(name, None)
        return state

    # What is cached

    def resolve(self, options: EncodeOptions) -> EncodeOptions:
        if (resolved := self._resolved.get(options)) is None:
            defaults = (self.model_max_length, self.padding_side, self.truncation_side, self.split_special_tokens)
            resolved = _cache(self._resolved, options, options.resolved(*defaults))
        return resolved

    def prepare(self, options: EncodeOptions) -> tuple[EncodeOptions, Plan]:
        """The resolved options and the core's plan for them, worked out once for each combination."""
        if (prepared := self._plans.get(options)) is None:
            resolved = self.resolve(options)
            pad = (self.special_tokens["pad_token"] or "", self.pad_id()) if resolved.padding else ("", 0)
            with change_lock():  # the first plan after a change compiles the engine
                prepared = _cache(self._plans, options, (resolved, self.engine.plan(resolved, *pad)))
        return prepared

    def plan(self, options: EncodeOptions) -> Plan:
        return self.prepare(options)[1]

    def encode_plan(self, add_special_tokens: bool) -> Plan:
        """For a text with no other option. From then on the core finds the plan by itself."""
        return self.encode_plans.setdefault(add_special_tokens, self.plan(EncodeOptions(add_special_tokens)))

    def variant(self, key: object, make_engine: Callable[[], Engine]) -> State:
        """This state with another engine, such as one whose post-processor is for target texts."""
        return self._variants.get(key) or _cache(self._variants, key, self.replace(engine=make_engine()))

    def derived(self, key: object, make: Callable[[], Value]) -> Value:
        """Keeps what `make` returns until the engine or the special tokens change."""
        value: Value | None = self._derived.get(key)
        return _cache(self._derived, key, make()) if value is None else value

    # Tokens

    def id_or_unknown(self, token: str) -> int | None:
        token_id = self.engine.token_to_id(token)
        return self.unknown_id if token_id is None else token_id

    def shown_tokens(self, tokens: list[str]) -> list[str]:
        """The engine's tokens as the user knows them. A subclass for chats gives its control tokens other texts."""
        return tokens

    def special_tokens_map(self) -> dict[str, str]:
        return {name: token for name, token in self.special_tokens.items() if token is not None}

    def special_token_id(self, name: str) -> int | None:
        token = self.special_tokens[name]
        return None if token is None else self.id_or_unknown(token)

    def pad_id(self) -> int:
        pad_id = self.special_token_id("pad_token")
        if pad_id is None:
            raise ValueError(
                "Asking to pad but the tokenizer does not have a padding token. Choose one, as in "
                "`tokenizer.pad_token = tokenizer.eos_token`, or add one with "
                "`tokenizer.add_special_tokens({'pad_token': '[PAD]'})`."
            )
        return pad_id

    @cached_property
    def size(self) -> int:
        engine = self.engine
        return engine.vocab_size + sum(engine.id_in_vocab(entry.content) is None for entry in engine.added_tokens)

    @cached_property
    def added_rows(self) -> tuple[tuple[Any, ...], ...]:
        """The added entries as plain tuples, which unpack more quickly."""
        return tuple(map(tuple, self.engine.added_tokens))

    @cached_property
    def unknown_id(self) -> int | None:
        unknown = self.special_tokens["unk_token"]
        return None if unknown is None else self.engine.token_to_id(unknown)

    @cached_property
    def all_special_tokens(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.special_tokens_map().values(), *self.extra_special_tokens)))

    @cached_property
    def all_special_ids(self) -> tuple[int | None, ...]:
        return tuple(map(self.id_or_unknown, self.all_special_tokens))

    @cached_property
    def all_special_id_set(self) -> frozenset[int | None]:
        return frozenset(self.all_special_ids)

    @cached_property
    def skipped_ids(self) -> frozenset[int]:
        """What `skip_special_tokens` leaves out of a decode: added tokens with the `special` flag, named or not."""
        return frozenset(entry.id for entry in self.engine.added_tokens if entry.special)


def _cache(cache: dict[object, Value], key: object, value: Value) -> Value:
    if len(cache) >= _MOST_CACHED:
        cache.clear()
    cache[key] = value
    return value
