"""Everything that decides a tokenizer's ids, at one moment."""

from __future__ import annotations

from tokenmill.api.holder import Turns
from tokenmill.lazy import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from tokenmill._core import Plan
    from tokenmill.api.calling import Call
    from tokenmill.engine import Engine

    Value = TypeVar("Value")

_MOST_KEPT = 256


class Snapshot:
    """Never changed, only replaced. A call reads one snapshot, so a change in another thread cannot split it."""

    def __init__(
        self, engine: Engine, roles: dict[str, str | None], extra_tokens: tuple[str, ...], split_special_tokens: bool
    ) -> None:
        self.engine = engine
        self.roles = roles
        self.extra_tokens = extra_tokens
        self.split_special_tokens = split_special_tokens
        self.encode_plans: dict[bool, Plan] = {}  # by `add_special_tokens`; the core's QuickEncode reads this
        self.variants: dict[object, Snapshot] = {}  # the same with another template, for the classes that switch
        self.calls: dict[tuple[Any, ...], Call] = {}  # by their arguments
        self._derived: dict[object, Any] = {}
        self._plans: dict[tuple[Any, ...], Plan] = {}

    def replace(self, **changes: Any) -> Snapshot:
        fields = {name: getattr(self, name) for name in ("engine", "roles", "extra_tokens", "split_special_tokens")}
        return Snapshot(**(fields | changes))

    def plan(self, **options: Any) -> Plan:
        """Takes the arguments of `Engine.plan`, and supplies the padding token and the default for splitting."""
        key = tuple(options.items())
        plan = self._plans.get(key)
        if plan is None:
            if options.get("split_special_tokens") is None:
                options["split_special_tokens"] = self.split_special_tokens
            if options.get("padding"):
                options.update(pad_id=self.pad_id(), pad_token=self.roles["pad_token"])
            with Turns.lock:  # the first plan after a change compiles the engine
                plan = self.engine.plan(**options)
            _keep(self._plans, key, plan)
        return plan

    def derived(self, key: object, make: Callable[[], Value]) -> Value:
        """Keeps what `make` returns. That must not refer to this snapshot: a cycle would delay freeing its tables."""
        value: Value | None = self._derived.get(key)
        if value is None:
            value = make()
            _keep(self._derived, key, value)
        return value

    def new_call(self, arguments: tuple[Any, ...]) -> Call:
        from tokenmill.api.calling import Call

        call = Call(self, *arguments)
        _keep(self.calls, arguments, call)
        return call

    def id_or_unknown(self, token: str) -> int | None:
        try:
            token_id = self.engine.token_to_id(token)
        except TypeError:
            str(token).encode()  # in a token, transformers calls a lone surrogate a UnicodeEncodeError
            raise
        if token_id is None and (unknown := self.roles["unk_token"]) is not None:
            return self.engine.token_to_id(unknown)
        return token_id

    def role_id(self, role: str) -> int | None:
        token = self.roles[role]
        return None if token is None else self.id_or_unknown(token)

    def pad_id(self) -> int:
        pad_id = self.role_id("pad_token")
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
    def named_tokens(self) -> tuple[str, ...]:
        return tuple(token for token in dict.fromkeys((*self.roles.values(), *self.extra_tokens)) if token is not None)

    @cached_property
    def skipped_ids(self) -> frozenset[int]:
        """What `skip_special_tokens` leaves out of a decode: it goes by the flag, not by the names."""
        return frozenset(entry.id for entry in self.engine.added_tokens if entry.special)


def _keep(kept: dict[Any, Any], key: object, value: object) -> None:
    if len(kept) >= _MOST_KEPT:
        kept.clear()
    kept[key] = value
