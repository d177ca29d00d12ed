"""What `patch` replaces in tiktoken: the globals through which `get_encoding` makes and keeps its encodings.

The function itself stays, so it acts alike under any imported name, and the installed plugins still say what each
encoding is.
"""

from __future__ import annotations

import copyreg
import threading
from collections.abc import Iterator, MutableMapping
from types import ModuleType
from typing import Any, NoReturn

import tiktoken

from tokenmill.compat.patching import notices
from tokenmill.compat.tiktoken import encoding, special_tokens as special
from tokenmill.errors import UnsupportedError

_set_state = tiktoken.Encoding.__setstate__
_SINGLE_BYTES = {bytes([byte]): byte for byte in range(256)}
# Unicode 16, whose tables the engine has, added the first letter, and Unicode 17 the second.
_NEWEST_LETTER, _FUTURE_LETTER = "\u1c89", "\ua7ce"


def replacements(module: ModuleType, follow: str) -> Iterator[tuple[object, str, object]]:
    yield module.registry, "Encoding", Encoding
    yield module.registry, "ENCODINGS", _Encodings(module.registry.ENCODINGS)
    yield module.Encoding, "__setstate__", _set_state_by_name


class Encoding(encoding.Encoding, tiktoken.Encoding):  # type: ignore[override]
    """Calling this gives tiktoken's own Encoding where tokenmill cannot run the arguments."""

    def __new__(cls, name: str, **arguments: Any) -> Any:
        self = object.__new__(cls)
        try:
            ordered: dict[str, Any] = {"special_tokens": _checked(arguments["special_tokens"])}
            encoding.Encoding.__init__(self, name, **arguments | ordered)
        except Exception as reason:
            original = tiktoken.Encoding(name, **arguments)  # raises tiktoken's error if the arguments are wrong
            notices.leave_to("tiktoken", f"the encoding {name!r}", reason)
            return original
        self._special_tokens = arguments["special_tokens"]
        return self

    def __init__(self, name: str, **arguments: Any) -> None:
        """`__new__` has done the work."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles as tiktoken's class, so that a process without tokenmill can read it."""
        registered = tiktoken.registry.ENCODINGS.get(self.name)
        state = self.name if getattr(registered, "__dict__", None) is vars(self) else self.__getstate__()
        return copyreg._reconstructor, (tiktoken.Encoding, object, None), state  # type: ignore[attr-defined]

    def _refuse(self, token: str) -> NoReturn:
        tiktoken.core.raise_disallowed_special_token(token)


def _checked(special_tokens: dict[str, int]) -> dict[str, int]:
    """Raises if the installed tiktoken could give other results. Else puts first the tokens that it decodes to."""
    for token, shorter in special.ambiguous(special_tokens).items():
        special.refuse_ambiguous(token, shorter)
    probe = tiktoken.Encoding("probe", pat_str=r"\p{L}", mergeable_ranks=_SINGLE_BYTES, special_tokens=special_tokens)
    if probe.decode(probe.encode_ordinary(_NEWEST_LETTER + _FUTURE_LETTER)) != _NEWEST_LETTER:
        raise UnsupportedError("this tiktoken was built with another version of Unicode than 16")
    # An id may have several names, and a hash table picks among them.
    decoded = {probe.decode([token_id]) for token_id in special_tokens.values()}
    return dict(sorted(special_tokens.items(), key=lambda entry: entry[0] not in decoded))


def _set_state_by_name(self: Any, state: object) -> None:
    """Unpickled by name, an encoding shares the registered one's attributes, so it needs that one's class too."""
    _set_state(self, state)
    if isinstance(state, str) and type(self) is tiktoken.Encoding:
        self.__class__ = type(tiktoken.registry.get_encoding(state))


class _Encodings(MutableMapping[str, Any]):
    """A view of tiktoken's dict of loaded encodings. It keeps tokenmill's apart, so `unpatch` drops only those."""

    def __init__(self, originals: dict[str, Any]) -> None:
        self._originals = originals
        self._ours: dict[str, Any] = {}
        self._lock = threading.RLock()
        constructors = tiktoken.registry.ENCODING_CONSTRUCTORS or {}
        self._loaded_earlier = {name: originals[name] for name in constructors if name in originals}

    def __getitem__(self, name: str) -> Any:
        if name not in self._originals:
            return self._ours[name]
        original = self._originals[name]
        if original is not self._loaded_earlier.get(name) or type(original) is not tiktoken.Encoding:
            return original
        with self._lock:
            if name not in self._ours:
                self._ours[name] = Encoding(
                    original.name,
                    pat_str=original._pat_str,
                    mergeable_ranks=original._mergeable_ranks,
                    special_tokens=original._special_tokens,
                )
            return self._ours[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._originals.pop(name, None)
        self._ours.pop(name, None)
        (self._ours if isinstance(value, Encoding) else self._originals)[name] = value

    def __delitem__(self, name: str) -> None:
        if name not in self._originals | self._ours:
            raise KeyError(name)
        self._originals.pop(name, None)
        self._ours.pop(name, None)

    def __iter__(self) -> Iterator[str]:
        return iter(self._originals | self._ours)

    def __len__(self) -> int:
        return len(self._originals | self._ours)

    def copy(self) -> dict[str, Any]:
        return dict(self)
