"""The part of a tokenizer that holds its current snapshot."""

from __future__ import annotations

import os
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.api.backend import Backend
    from tokenmill.api.snapshot import Snapshot
    from tokenmill.settings import Settings


class Turns:
    """Changes take turns, so that none undoes another, and so does compiling. Calls need no lock."""

    lock = RLock()

    @classmethod
    def forget_other_threads(cls) -> None:
        cls.lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=Turns.forget_other_threads)


class _UpToDate:
    """Runs only while the instance has no attribute of the same name, so a settled tokenizer pays nothing for it."""

    def __get__(self, holder: Holder | None, _: type | None = None) -> Snapshot:
        return self if holder is None else holder._settle()  # type: ignore[return-value]


class Holder:
    _snapshot = _UpToDate()
    _latest: Snapshot
    _loaded: Settings  # as at loading; what can change since then lives in attributes and in the snapshot
    _backend: Backend | None = None

    @property
    def backend_tokenizer(self) -> Any:
        """The same pipeline as a `tokenizers.Tokenizer`, for libraries that inspect or edit one. It never encodes."""
        from tokenmill.api.backend import Backend

        with self._changing():
            engine = self._snapshot.engine
            if self._backend is None:
                self._backend = Backend(engine)
            vars(self).pop("_snapshot", None)  # the next use looks for edits
            return self._backend.tokenizer

    @property
    def _tokenizer(self) -> Any:
        """Private in transformers too, but much code reaches for it."""
        return self.backend_tokenizer

    def _changing(self) -> RLock:
        return Turns.lock

    def _change(self, **changes: Any) -> None:
        with self._changing():
            self._latest = self._snapshot.replace(**changes)
            vars(self).pop("_snapshot", None)

    def _settle(self) -> Snapshot:
        with self._changing():
            if self._backend is not None and self._backend.engine is not self._latest.engine:
                self._backend = None
            if self._backend is not None and self._backend.take_edits():
                self._latest = self._latest.replace(engine=self._backend.engine)
            if self._backend is None or not self._backend.is_held():
                vars(self)["_snapshot"] = self._latest
            return self._latest
