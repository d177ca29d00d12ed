"""A tokenizer's components and added tokens: an engine and, once they are asked for, the real library's objects."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any
from weakref import ref

from tokenmill.added import AddedEntry, add_entries
from tokenmill.compat.tokenizers.json_text import plain_json
from tokenmill.compat.transformers.mirror import Mirror
from tokenmill.engine import Engine


class Pipeline:
    """The caller of each method holds the change lock."""

    def __init__(self, source: bytes, engine: Engine | None, corrected: bool) -> None:
        """`source` is the tokenizer.json of `engine`. Without an engine, `attach` must follow."""
        self.source, self.corrected, self._engine = source, corrected, engine
        self.additions: list[tuple[AddedEntry, ...]] = []  # to `source`, one item for each call that added tokens
        self.backend: Any = None
        self.derived: dict[object, Any] = {}  # for callers to keep things in, until the next edit
        self._once_special: set[str] = set()

    def engine(self) -> Engine:
        """Raises UnsupportedError while tokenmill cannot run the components."""
        if self.backend is not None:
            return self._mirror.engine(self.backend)
        assert self._engine
        return self._engine

    def running_engine(self) -> Engine:
        """tokenizers goes on treating a token as special after it was added again without that flag."""
        engine, texts = self.engine(), self._once_special
        if not texts:
            return engine
        entries = (entry._replace(special=True) if entry.content in texts else entry for entry in engine.added_tokens)
        return engine.with_added_tokens(tuple(entries))

    def entries(self) -> Iterable[AddedEntry]:
        if self.backend is None:
            return self.engine().added_tokens
        tokens = self.backend.get_added_tokens_decoder()
        return [AddedEntry(token_id, **token.__getstate__()) for token_id, token in tokens.items()]

    def add(self, new: tuple[AddedEntry, ...]) -> int:
        """Returns how many tokens were new or changed their flags."""
        plain = {entry.content for entry in new if not entry.special}
        self._once_special |= plain & {entry.content for entry in (*self.entries(), *new) if entry.special}
        if self.backend is not None:
            return int(self.backend.add_tokens(real_tokens(new)))
        engine = self.engine()
        entries, changed = add_entries(engine.added_tokens, new, engine.vocab_size, engine.id_in_vocab)
        if changed:
            self._engine, self.derived = engine.with_added_tokens(entries), {}
            self.additions.append(new)
        return changed

    def real(self) -> Any:
        """The `tokenizers.Tokenizer` that holds the components. From now on the engine follows its edits."""
        if self.backend is None:
            backend = real_class().from_buffer(plain_json(self.source))
            for entries in self.additions:
                backend.add_tokens(real_tokens(entries))
            self.attach(backend)
        return self.backend

    def attach(self, backend: Any) -> None:
        alive = ref(self)
        self._mirror = Mirror(backend, self._engine, self.corrected)
        self._mirror.listeners.append(lambda: (pipeline := alive()) and vars(pipeline).update(derived={}))
        self.backend, self.source, self.additions, self._engine = backend, b"", [], None


def real_class() -> Any:
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise ImportError("a tokenizer's components are objects of the tokenizers library: install that") from error
    return Tokenizer


def real_tokens(entries: Iterable[AddedEntry]) -> list[Any]:
    from tokenizers import AddedToken

    return [AddedToken(**token_fields(entry)) for entry in entries]


def token_fields(entry: AddedEntry) -> dict[str, Any]:
    return dict(zip(AddedEntry._fields[1:], entry[1:], strict=True))
