"""The tokenizer that a patched program gets: what tokenmill cannot do, the real library does for it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from operator import methodcaller
from typing import Any, Self

from tokenmill.api.encoding import Encoding
from tokenmill.compat.patching.notices import leave_to
from tokenmill.compat.tokenizers import tokenizer
from tokenmill.compat.tokenizers.arguments import read_entries
from tokenmill.compat.tokenizers.json_text import open_json
from tokenmill.compat.tokenizers.pipeline import real_class, real_tokens
from tokenmill.compat.tokenizers.runner import Runner
from tokenmill.compat.tokenizers.versions import check_installed_version, installed_version
from tokenmill.engine import Engine
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.state import change_lock


def as_real(value: Any) -> Any:
    """The real library's object in place of one of tokenmill's, also inside a list. Anything else stays as it is."""
    if type(value) is Encoding:
        from tokenizers import Encoding as RealEncoding

        encoding = RealEncoding()
        encoding.__setstate__(value.__getstate__())
        return encoding
    if type(value) in (list, tuple) and Encoding in map(type, value):
        return list(map(as_real, value))
    return value._real() if issubclass(type(value), tokenizer.Tokenizer) else value


def taking_ours(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of the real library that also takes tokenmill's tokenizers and encodings."""

    @wraps(function)
    def converting(*arguments: Any, **options: Any) -> Any:
        return function(*map(as_real, arguments), **{name: as_real(value) for name, value in options.items()})

    return converting


def _else_real(method: Callable[..., Any]) -> Any:
    """Repeats a failed call on the real library, which can do it or else raises the error that programs expect."""

    @wraps(method)
    def attempt(self: Tokenizer, /, *arguments: Any, **options: Any) -> Any:
        try:
            if type(self._runner()) is Runner:
                return method(self, *arguments, **options)
        except UnsupportedError as error:
            leave_to("tokenizers", "an edited tokenizer", error)
        except Exception:
            pass
        return taking_ours(getattr(self._real(), method.__name__))(*arguments, **options)

    return attempt


class Tokenizer(tokenizer.Tokenizer):
    encode = _else_real(tokenizer.Tokenizer.encode)
    encode_batch = _else_real(tokenizer.Tokenizer.encode_batch)
    encode_batch_fast = _else_real(tokenizer.Tokenizer.encode_batch_fast)
    post_process = _else_real(tokenizer.Tokenizer.post_process)
    decode = _else_real(tokenizer.Tokenizer.decode)
    decode_batch = _else_real(tokenizer.Tokenizer.decode_batch)
    async_encode = _else_real(tokenizer.Tokenizer.async_encode)
    async_encode_batch = _else_real(tokenizer.Tokenizer.async_encode_batch)
    async_encode_batch_fast = _else_real(tokenizer.Tokenizer.async_encode_batch_fast)
    async_decode_batch = _else_real(tokenizer.Tokenizer.async_decode_batch)

    _refusal = ""  # why the real library runs this tokenizer for good

    def to_str(self, pretty: bool = False) -> str:
        return str(self._real().to_str(pretty))

    def save(self, path: Any, pretty: bool = True) -> None:
        self._real().save(path, pretty)

    def get_added_tokens_decoder(self) -> dict[int, Any]:
        with change_lock():
            entries = list(self._pipeline.entries())
        return dict(zip((entry.id for entry in entries), real_tokens(entries), strict=True))

    def train(self, files: Sequence[str], trainer: Any = None) -> None:
        self._real().train(files, trainer)
        self._note_edit("model", "added_tokens")

    def train_from_iterator(self, iterator: Iterable[Any], trainer: Any = None, length: int | None = None) -> None:
        self._real().train_from_iterator(iterator, trainer, length)
        self._note_edit("model", "added_tokens")

    def __getstate__(self) -> bytes:
        """The text that was loaded while it still holds, so that a copy finds its engine in the compiled cache."""
        with change_lock():
            pipeline = self._pipeline
            is_as_loaded = pipeline.backend is None and not pipeline.additions
            is_as_loaded &= (self._truncation, self._padding) == self._lengths_in_source
            # In tokenizers a copy moves the last bit of some Unigram scores, and with it some ids.
            is_as_loaded = is_as_loaded and pipeline.engine().model_type != "Unigram"
            return pipeline.source if is_as_loaded else self.to_str().encode()

    def __reduce__(self) -> tuple[Any, ...]:
        """Names the real class alone, so it opens without tokenmill. A patched process gets one of this class again."""
        return methodcaller("from_buffer", self.__getstate__()), (real_class(),)

    def __copy__(self) -> Any:
        state = self.__getstate__()
        try:
            return self._open(state, "a copy", self._pipeline.corrected)
        except LoadError as error:
            leave_to("tokenizers", "a tokenizer", error)
            return real_class().from_buffer(state)

    def __deepcopy__(self, _: object) -> Any:
        return self.__copy__()

    def __repr__(self) -> str:
        return repr(self._real())

    def __str__(self) -> str:
        return str(self._real())

    @classmethod
    def _open(cls, source: bytes, name: str, corrected: bool) -> Self:
        """tokenmill reads some files that the real library refuses, so that reads each file too, the first time."""

        def check(engine: Engine) -> None:
            tokens = real_class().from_buffer(source).get_added_tokens_decoder()
            if tokens != dict(zip((e.id for e in engine.added_tokens), real_tokens(engine.added_tokens), strict=True)):
                raise UnsupportedError("the installed version gives its added tokens other ids")
            check_installed_version(engine)

        loaded = open_json(source, name, corrected, f"tokenizers {installed_version()}", check)
        return cls._from_engine(source, corrected, *loaded)

    def _new_runner(self) -> Any:
        """The real tokenizer has all the public methods of a Runner."""
        try:
            if self._refusal:
                raise UnsupportedError(self._refusal)
            runner, derived = super()._new_runner(), self._pipeline.derived
            if "is_checked" not in derived:  # once for each engine, and not for each change of padding
                check_installed_version(runner.engine, self._pipeline.backend)
                derived["is_checked"] = True
        except UnsupportedError as error:
            leave_to("tokenizers", "an edited tokenizer", error)
            return self._real()
        return runner

    def _add(self, tokens: list[Any], special: bool) -> int:
        with change_lock():
            normalized = {entry.content for entry in self._pipeline.entries() if entry.normalized}
            for entry in read_entries(tokens, special):
                if entry.normalized:
                    normalized.add(entry.content)
                elif entry.content in normalized and self._keeps_normalizing(entry.content):
                    self._refusal = f"the added token {entry.content!r} was normalized, and no longer is"
            return super()._add(tokens, special)

    def _keeps_normalizing(self, token: str) -> bool:
        """Whether the real library's results would still show that this added token once had `normalized=True`."""
        runner = self._runner()
        return installed_version() == "0.22" or type(runner) is not Runner or runner.engine.normalize(token) != token
