"""Everything that decides a tokenizer's ids, at one moment."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from tokenmill._core import Plan
    from tokenmill.engine import Engine

MAX_KEPT_PLANS = 256


class PlanOptions(NamedTuple):
    """The arguments of `Engine.plan`, less the padding id, which the snapshot knows."""

    add_special_tokens: bool = True
    split_special_tokens: bool = False
    is_split_into_words: bool = False
    truncation: str | None = None
    max_length: int = 0
    truncation_side: str = "right"
    stride: int = 0
    overflow: bool = False
    padding: str | None = None
    pad_to_multiple_of: int = 0
    padding_side: str = "right"
    match_added_tokens: bool = True


class Snapshot:
    """Never changed, only replaced. A call reads one snapshot, so a change in another thread cannot split it."""

    def __init__(
        self, engine: Engine, roles: dict[str, str | None], extra_tokens: tuple[str, ...], split_special_tokens: bool
    ) -> None:
        self.engine = engine
        self.roles = roles
        self.extra_tokens = extra_tokens
        self.split_special_tokens = split_special_tokens
        self.encoders: dict[bool, Callable[[str], list[int]]] = {}  # by `add_special_tokens`, filled on first use
        self.variants: dict[object, Snapshot] = {}  # the same with another template, for the classes that switch
        self._plans: dict[PlanOptions, Plan] = {}

    def replace(self, **changes: Any) -> Snapshot:
        fields = {name: getattr(self, name) for name in ("engine", "roles", "extra_tokens", "split_special_tokens")}
        return Snapshot(**(fields | changes))

    def plan(self, options: PlanOptions) -> Plan:
        plan = self._plans.get(options)
        if plan is None:
            arguments = options._asdict()
            if options.padding:
                arguments.update(pad_id=self.pad_id(), pad_token=self.roles["pad_token"])
            plan = self.engine.plan(**arguments)
            if len(self._plans) >= MAX_KEPT_PLANS:
                self._plans.clear()
            self._plans[options] = plan
        return plan

    def encoder(self, add_special_tokens: bool) -> Callable[[str], list[int]]:
        options = PlanOptions(add_special_tokens, self.split_special_tokens)
        self.encoders[add_special_tokens] = encode = self.plan(options).encode
        return encode

    def id_or_unknown(self, token: str) -> int | None:
        token_id = self.engine.token_to_id(token)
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
