"""`tokenizers.decoders.DecodeStream` on tokenmill's engine."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

from tokenmill._core import Stream, TableDecoding
from tokenmill.api.stored_row import natural
from tokenmill.compat.tokenizers.arguments import as_list, checked_ids, flag
from tokenmill.compat.tokenizers.pipeline import real_class
from tokenmill.compat.tokenizers.runner import Runner
from tokenmill.compat.tokenizers.tokenizer import Tokenizer
from tokenmill.compat.tokenizers.versions import check_installed_version
from tokenmill.compat.transformers.mirror import ATTRIBUTE
from tokenmill.engine import Engine
from tokenmill.errors import UnsupportedError
from tokenmill.state import change_lock

_NO_TOKENIZER = object()


class DecodeStream:
    """Decodes a generation as its ids arrive. `ids` is the prompt, whose text is not returned."""

    __slots__ = ("_decoding", "_derived", "_owner", "_real", "_skips", "_stream", "_tokenizer")

    def __init__(self, ids: Sequence[int] | None = None, skip_special_tokens: bool | None = False) -> None:
        self._skips = skip_special_tokens is not None and flag(skip_special_tokens)
        try:
            self._stream = Stream(() if ids is None else as_list(ids), self._skips)
        except TypeError:
            self._stream = Stream(checked_ids(ids), self._skips)  # says what is wrong, or reads tensors' items
        # `_decoding` holds for this tokenizer, until an edit gives `_owner` another dict as its `derived`.
        self._decoding: Any = None
        self._tokenizer: Any = _NO_TOKENIZER
        self._owner: Any = None
        self._derived: Any = None
        self._real: Any = None

    def step(self, tokenizer: Any, id: int | Sequence[int]) -> str | None:
        """The text that the id or ids complete, or None while there is none."""
        if tokenizer is not self._tokenizer or self._owner.derived is not self._derived:
            if self._real is None:
                self._follow(tokenizer)
            if self._real is not None:
                return self._real.step(tokenizer, id)  # type: ignore[no-any-return]
        if type(id) is int and not id >> 32:
            return self._stream.step(self._decoding, id)
        return self._stream.step_many(self._decoding, _read_ids(id))

    def _follow(self, tokenizer: Any) -> None:
        """Turns to this tokenizer as it is now, or hands over to the real library's stream."""
        owner: Any
        if issubclass(type(tokenizer), Tokenizer):
            owner = tokenizer._pipeline
        elif type(tokenizer) is not real_class():
            raise TypeError(f"tokenizer must be a Tokenizer, not {type(tokenizer).__name__}")
        elif (owner := vars(tokenizer).get(ATTRIBUTE)) is None:
            if self._owner is None:
                from tokenizers.tokenizers import decoders  # the native module, which `patch` leaves alone

                self._real = decoders.DecodeStream(self._stream.ids(), self._skips)
                return
            owner = SimpleNamespace(derived={DecodeStream: None})
        with change_lock():
            if DecodeStream not in owner.derived:
                engine = _engine_of(tokenizer, owner)
                owner.derived[DecodeStream] = engine and _decoding_of(engine)
            self._tokenizer, self._owner, self._derived = tokenizer, owner, owner.derived
            self._decoding = owner.derived[DecodeStream] or tokenizer.decode

    def __copy__(self) -> DecodeStream:
        twin = DecodeStream()
        for name in self.__slots__:
            setattr(twin, name, getattr(self, name))
        twin._stream, twin._real = self._stream.copy(), self._real and self._real.__copy__()
        return twin

    def __deepcopy__(self, _: object) -> DecodeStream:
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a DecodeStream")


def _read_ids(given: Any) -> tuple[int, ...]:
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


def _decoding_of(engine: Engine) -> Any:
    """What the core's stream decodes with: its tables if it needs no Python, else `engine.decode`."""
    from tokenmill.spec.decoders import Strip

    count = engine._decoding[1]
    if count == 0:
        return TableDecoding(engine._decoder, "", 0)
    if count == 1 and isinstance(last := (engine._decoders or ())[-1], Strip) and not last.stop:
        # U+FFFD may stand for broken bytes, which the core compares before it replaces them.
        return engine.decode if last.content == "\ufffd" else TableDecoding(engine._decoder, last.content, last.start)
    return engine.decode
