"""`tokenizers.decoders.DecodeStream` on tokenmill's engine."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import dropwhile
from types import SimpleNamespace
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from tokenmill.api.stored_row import natural
from tokenmill.compat.tokenizers.arguments import checked_ids, flag
from tokenmill.compat.tokenizers.pipeline import real_class
from tokenmill.compat.tokenizers.runner import Runner
from tokenmill.compat.tokenizers.tokenizer import Tokenizer
from tokenmill.compat.tokenizers.versions import check_installed_version
from tokenmill.compat.transformers.mirror import ATTRIBUTE
from tokenmill.engine import Engine
from tokenmill.errors import UnsupportedError
from tokenmill.state import change_lock

Ids = tuple[int, ...]
# What `step` returns, the steps that may follow, the ids still held back, and the new context with its text if any.
Step = tuple[str | None, dict[int, Any], Ids, tuple[Ids, str] | None]

_INCOMPLETE = "\ufffd"
_MOST_STEPS = 300_000  # some 100 MB
_MOST_HELD_BACK = 8
_NO_STEPS: dict[int, Step] = {}


class _KnownSteps:
    """The steps that an engine's streams have taken after a whole character, as a trie of ids."""

    def __init__(self) -> None:
        self.first: dict[int, Step] = {}
        self.room = _MOST_STEPS


_known_steps: WeakKeyDictionary[Engine, dict[bool, _KnownSteps]] = WeakKeyDictionary()


class DecodeStream:
    """Decodes a generation as its ids arrive. `ids` is the prompt, whose text is not returned.

    A step decodes the ids that are held back behind their context, which is the ids that last gave text, and returns
    what they add to the context's text. For most decoders that does not depend on the context, so it is remembered.
    """

    __slots__ = ("_context", "_derived", "_held_back", "_next", "_owner", "_real", "_skip", "_tokenizer")

    def __init__(self, ids: Sequence[int] | None = None, skip_special_tokens: bool | None = False) -> None:
        self._skip = skip_special_tokens is not None and flag(skip_special_tokens)
        self._context: tuple[Ids, str] = (), ""
        self._held_back: Ids = () if ids is None else checked_ids(ids)
        # `_next` is for this tokenizer, until an edit gives `_owner` another dict as its `derived`.
        self._next = _NO_STEPS
        self._tokenizer: Any = _NO_STEPS
        self._owner: Any = None
        self._derived: Any = None
        self._real: Any = None

    def step(self, tokenizer: Any, id: int | Sequence[int]) -> str | None:
        """The text that the id or ids complete, or None while there is none."""
        if tokenizer is self._tokenizer and type(id) is int and self._owner.derived is self._derived:
            if known := self._next.get(id):
                text, self._next, self._held_back, context = known
                if context:
                    self._context = context
                return text
        elif self._real is not None:
            return self._real.step(tokenizer, id)  # type: ignore[no-any-return]
        return self._decode_step(tokenizer, id)

    def _decode_step(self, tokenizer: Any, given: Any) -> str | None:
        new = (given,) if type(given) is int and not given >> 32 else _read_ids(given)
        is_followed = tokenizer is self._tokenizer and self._owner.derived is self._derived
        if not is_followed and not self._follow(tokenizer):
            return self._real.step(tokenizer, given)  # type: ignore[no-any-return]
        steps, self._next = self._next, _NO_STEPS
        engine, known = self._derived[DecodeStream, self._skip]
        text, context = self._advance((engine or tokenizer).decode, new)
        if known is None:
            return text
        # Where a broken character was returned, a run of byte tokens may reach back into the context.
        remembers = steps is not _NO_STEPS and len(new) == 1 and known.room > 0 and _INCOMPLETE not in (text or "")
        if context:
            self._next = known.first if context[1] and context[1][-1] != _INCOMPLETE else _NO_STEPS
        elif remembers := remembers and len(self._held_back) <= _MOST_HELD_BACK:
            self._next = {}
        if remembers:
            known.room -= 1
            steps[new[0]] = text, self._next, self._held_back, context
        return text

    def _advance(self, decode: Callable[[Ids, bool], str], new: Ids) -> tuple[str | None, tuple[Ids, str] | None]:
        """The text, and the new context if there is text."""
        context, before = self._context
        prompt = () if before else context + self._held_back
        if prompt and not (text := decode(prompt, self._skip)).endswith(_INCOMPLETE):
            context, before = self._context = prompt, text
            self._held_back = ()
        self._held_back = held_back = self._held_back + new
        text = decode(context + held_back, self._skip)
        if text == before or text.endswith(_INCOMPLETE):
            return None, None
        if not text.startswith(before):
            if len(text.encode()) <= len(before.encode()):
                return None, None
            raise Exception(  # servers look for the first words
                f"Invalid prefix encountered while decoding stream. Token ID: {(context + held_back)[-1]}, "
                f"Expected prefix: '{before}', Actual string: '{text}'"
            )
        self._context, self._held_back = (held_back, decode(held_back, self._skip)), ()
        return text[len(before) :], self._context

    def _follow(self, tokenizer: Any) -> bool:
        """Turns to this tokenizer as it is now. False if the real library's stream has taken over."""
        owner: Any
        if issubclass(type(tokenizer), Tokenizer):
            owner = tokenizer._pipeline
        elif type(tokenizer) is not real_class():
            raise TypeError(f"tokenizer must be a Tokenizer, not {type(tokenizer).__name__}")
        elif (owner := vars(tokenizer).get(ATTRIBUTE)) is None:
            if self._owner is None:
                from tokenizers.tokenizers import decoders  # the native module, which `patch` leaves alone

                self._real = decoders.DecodeStream(self._held_back, self._skip)
                return False
            owner = SimpleNamespace(derived={(DecodeStream, self._skip): (None, None)})
        with change_lock():
            if (DecodeStream, self._skip) not in owner.derived:
                engine = _engine_of(tokenizer, owner)
                owner.derived[DecodeStream, self._skip] = engine, engine and _steps_of(engine, self._skip)
            derived = owner.derived
        self._tokenizer, self._owner, self._derived, self._next = tokenizer, owner, derived, _NO_STEPS
        return True

    def __copy__(self) -> DecodeStream:
        twin = DecodeStream()
        for name in self.__slots__:
            setattr(twin, name, getattr(self, name))
        twin._real = self._real and self._real.__copy__()
        return twin

    def __deepcopy__(self, _: object) -> DecodeStream:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a DecodeStream")


def _read_ids(given: Any) -> Ids:
    with suppress(TypeError, OverflowError):
        return (natural(given, 32),)
    with suppress(TypeError, OverflowError):
        return checked_ids(given)
    raise TypeError("id must be a token's id or a list of them, each from 0 to 4,294,967,295")


def _engine_of(tokenizer: Any, owner: Any) -> Engine | None:
    """None where only the tokenizer's own `decode` will do."""
    if issubclass(type(tokenizer), Tokenizer):
        runner = tokenizer._runner()
        return runner.engine if type(runner) is Runner else None
    try:
        engine: Engine = owner.engine(tokenizer)
        check_installed_version(engine, tokenizer)
    except UnsupportedError:
        return None
    return engine


def _steps_of(engine: Engine, skip_special_tokens: bool) -> _KnownSteps | None:
    """None unless a token adds the same text behind any text that ends in a whole character.

    That holds for decoders that rewrite each token alone, then join the tokens, then strip the start of the result.
    """
    from tokenmill.spec import decoders as d

    token_wise = (d.Replace, d.Strip, d.Metaspace, d.WordPiece)
    rest = list(dropwhile(lambda step: isinstance(step, token_wise), engine._decoders or ()))
    if rest and isinstance(rest[0], d.ByteFallback):
        del rest[0]
    if rest and not isinstance(rest[0], d.Fuse | d.ByteLevel):
        return None
    if not all(isinstance(step, d.Fuse) or (isinstance(step, d.Strip) and not step.stop) for step in rest[1:]):
        return None
    return _known_steps.setdefault(engine, {}).setdefault(skip_special_tokens, _KnownSteps())
