"""`tokenizers.Tokenizer`'s interface for running a tokenizer."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from operator import index
from typing import Any, NoReturn, Self, TypeVar

from tokenmill.api.added_token import AddedToken
from tokenmill.api.encoding import Encoding, ignore_options
from tokenmill.compat.tokenizers.arguments import flag, id_rows, read_batch, read_entries, read_sample
from tokenmill.compat.tokenizers.json_text import open_json, write_json
from tokenmill.compat.tokenizers.lengths import Padding, Truncation
from tokenmill.compat.tokenizers.pipeline import Pipeline, real_class, token_fields
from tokenmill.compat.tokenizers.runner import Call, Offsets, Runner
from tokenmill.compat.transformers.mirror import ATTRIBUTE
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.state import change_lock

Result = TypeVar("Result")
Text = str | Sequence[str]  # with `is_pretokenized`, a list of words


def _component(name: str) -> Any:
    def assign(tokenizer: Tokenizer, component: object) -> None:
        setattr(tokenizer._real(), name, component)
        tokenizer._note_edit(name)

    return property(lambda tokenizer: getattr(tokenizer._real(), name), assign)


class Tokenizer:
    """Runs a tokenizer.json as it is written, with its padding and truncation."""

    # `isinstance` asks this when the real type does not match.
    __class__ = property(lambda self: getattr(sys.modules.get("tokenizers"), "Tokenizer", type(self)))

    # Objects of the tokenizers library, which they need. The engine follows each edit.
    model = _component("model")
    normalizer = _component("normalizer")
    pre_tokenizer = _component("pre_tokenizer")
    post_processor = _component("post_processor")
    decoder = _component("decoder")

    def __init__(self, model: Any) -> None:
        self._start(Pipeline(b"", None, False), None, None)
        self._pipeline.attach(real_class()(model))

    # Loading and saving

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        from tokenmill.load.files import read_bytes

        name = os.fspath(path)
        return _raising(Exception, lambda: cls._open(read_bytes(name), name, False))

    @classmethod
    def from_str(cls, json: str) -> Self:
        return _raising(Exception, lambda: cls._open(str.encode(json), "the JSON", False))

    @classmethod
    def from_buffer(cls, buffer: bytes) -> Self:
        if not isinstance(buffer, bytes):
            raise TypeError(f"buffer must be bytes, not {type(buffer).__name__}")
        return _raising(ValueError, lambda: cls._open(buffer, "the buffer", False))

    @classmethod
    def from_pretrained(cls, identifier: str, revision: str = "main", token: str | None = None) -> Self:
        """The tokenizer.json of a repository on the Hub."""
        return cls.from_file(download(identifier, revision, token))

    def to_str(self, pretty: bool = False) -> str:
        with change_lock():
            pipeline = self._pipeline
            if pipeline.backend is not None:
                return str(self._real().to_str(pretty))
            data = write_json(pipeline.engine(), pipeline.source, self._truncation, self._padding)
        layout: dict[str, Any] = {"indent": 2} if flag(pretty) else {"separators": (",", ":")}
        return json.dumps(data, ensure_ascii=False, **layout)

    def save(self, path: str | os.PathLike[str], pretty: bool = True) -> None:
        data = self.to_str(pretty).encode()
        try:
            with open(os.fspath(path), "wb") as file:
                file.write(data)
        except OSError as error:
            raise Exception(str(error)) from error  # as tokenizers does

    # Encoding and decoding

    def encode(
        self, sequence: Text, pair: Text | None = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Encoding:
        return self._runner().encode(sequence, pair, is_pretokenized, add_special_tokens)

    def encode_batch(
        self, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """Each item is a text or a pair of texts."""
        return self._runner().encode_batch(input, is_pretokenized, add_special_tokens)

    def encode_batch_fast(
        self, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        """As `encode_batch`, with zeros for offsets and empty strings for tokens."""
        return self._runner().encode_batch_fast(input, is_pretokenized, add_special_tokens)

    def post_process(
        self, encoding: Encoding, pair: Encoding | None = None, add_special_tokens: bool = True
    ) -> Encoding:
        """Truncates, runs the post-processor, and pads."""
        return self._runner().post_process(encoding, pair, add_special_tokens)

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = True) -> str:
        return self._runner().decode(ids, skip_special_tokens)

    def decode_batch(self, sequences: Sequence[Sequence[int]], skip_special_tokens: bool = True) -> list[str]:
        return self._runner().decode_batch(sequences, skip_special_tokens)

    def async_encode(
        self, sequence: Text, pair: Text | None = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Awaitable[Encoding]:
        """As in tokenizers, the offsets of this method alone count bytes of UTF-8."""
        runner, sample = self._runner(), read_sample(sequence, pair, is_pretokenized)
        return _in_thread(lambda: Encoding(Call(runner, sample, is_pretokenized, add_special_tokens, "bytes"), 0))

    def async_encode_batch(
        self, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Awaitable[list[Encoding]]:
        return self._encode_in_thread(input, is_pretokenized, add_special_tokens, "chars")

    def async_encode_batch_fast(
        self, input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Awaitable[list[Encoding]]:
        return self._encode_in_thread(input, is_pretokenized, add_special_tokens, "none")

    def async_decode_batch(
        self, sequences: Sequence[Sequence[int]], skip_special_tokens: bool = True
    ) -> Awaitable[list[str]]:
        runner, rows = self._runner(), list(map(list, id_rows(sequences)))
        return _in_thread(lambda: runner.decode_batch(rows, skip_special_tokens))

    # Options

    def enable_truncation(
        self, max_length: int, stride: int = 0, strategy: str = "longest_first", direction: str = "right", **others: Any
    ) -> None:
        ignore_options(others)
        truncation = Truncation(max_length, stride, strategy, direction).checked()
        if stride and 0 <= (room := max_length - self.num_special_tokens_to_add(False)) < stride:
            raise ValueError(f"stride {stride} must be less than the {room} tokens that max_length leaves to the text")
        self._set(_truncation=truncation)

    def no_truncation(self) -> None:
        self._set(_truncation=None)

    @property
    def truncation(self) -> dict[str, Any] | None:
        return self._truncation._asdict() if self._truncation else None

    def enable_padding(
        self,
        direction: str = "right",
        pad_id: int = 0,
        pad_type_id: int = 0,
        pad_token: str = "[PAD]",
        length: int | None = None,
        pad_to_multiple_of: int | None = None,
        **others: Any,
    ) -> None:
        """With no `length`, the rows of a batch are padded to the longest."""
        length = others.pop("max_length", length)  # its former name
        ignore_options(others)
        self._set(_padding=Padding(length, pad_to_multiple_of, pad_id, pad_token, pad_type_id, direction).checked())

    def no_padding(self) -> None:
        self._set(_padding=None)

    @property
    def padding(self) -> dict[str, Any] | None:
        return self._padding._asdict() if self._padding else None

    @property
    def encode_special_tokens(self) -> bool:
        """Whether the text of a special token is encoded as any other text is."""
        return self._splits_special_tokens

    @encode_special_tokens.setter
    def encode_special_tokens(self, value: bool) -> None:
        self._set(_splits_special_tokens=flag(value))

    # The vocabulary

    def token_to_id(self, token: str) -> int | None:
        return (self._pipeline.derived.get(Runner) or self._runner()).token_to_id(token)

    def id_to_token(self, id: int) -> str | None:
        return (self._pipeline.derived.get(Runner) or self._runner()).id_to_token(index(id))

    def get_vocab(self, with_added_tokens: bool = True) -> dict[str, int]:
        return self._runner().get_vocab(with_added_tokens)

    def get_vocab_size(self, with_added_tokens: bool = True) -> int:
        return self._runner().get_vocab_size(with_added_tokens)

    def num_special_tokens_to_add(self, is_pair: bool) -> int:
        return self._runner().num_special_tokens_to_add(is_pair)

    def get_added_tokens_decoder(self) -> dict[int, AddedToken]:
        with change_lock():
            return {entry.id: AddedToken(**token_fields(entry)) for entry in self._pipeline.entries()}

    def add_tokens(self, tokens: list[Any]) -> int:
        """Returns how many were new or changed their flags."""
        return self._add(tokens, False)

    def add_special_tokens(self, tokens: list[Any]) -> int:
        return self._add(tokens, True)

    def train(self, files: Sequence[str], trainer: Any = None) -> None:
        _refuse_training()

    def train_from_iterator(self, iterator: Iterable[Any], trainer: Any = None, length: int | None = None) -> None:
        _refuse_training()

    # Copies

    def __getstate__(self) -> bytes:
        return self.to_str().encode()

    def __setstate__(self, state: bytes) -> None:
        former = self._pipeline
        vars(self).update(vars(self._open(state, "the state", former.corrected)))
        former.derived = {}
        self._note_edit("model", "added_tokens")

    def __reduce__(self) -> tuple[Any, ...]:
        """With the text that was loaded where that still holds, so that a copy finds its engine in the cache."""
        with change_lock():
            pipeline = self._pipeline
            source = pipeline.source if pipeline.backend is None else self.to_str().encode()
            additions = [list(map(token_fields, entries)) for entries in pipeline.additions]
            return restore, (source, pipeline.corrected, additions, self.truncation, self.padding)

    def __repr__(self) -> str:
        if self._pipeline.backend is not None:
            return repr(self._pipeline.backend)
        return f"Tokenizer(truncation={self.truncation}, padding={self.padding})"

    # Internals

    @classmethod
    def _open(cls, source: bytes, name: str, corrected: bool) -> Self:
        return cls._from_engine(source, corrected, *open_json(source, name, corrected, "tokenizers", lambda _: None))

    @classmethod
    def _from_engine(cls, source: bytes, corrected: bool, engine: Any, *lengths: Any) -> Self:
        tokenizer = object.__new__(cls)
        tokenizer._start(Pipeline(source, engine, corrected), *lengths)
        return tokenizer

    def _start(self, pipeline: Pipeline, truncation: Truncation | None, padding: Padding | None) -> None:
        self._pipeline, self._truncation, self._padding = pipeline, truncation, padding
        self._lengths_in_source, self._splits_special_tokens = (truncation, padding), False

    def _set(self, **options: Any) -> None:
        with change_lock():
            vars(self).update(options)
            self._pipeline.derived.pop(Runner, None)
            if self._pipeline.backend is not None:
                self._copy_options_to(self._pipeline.backend)

    def _runner(self) -> Runner:
        runner: Runner | None = self._pipeline.derived.get(Runner)
        if runner is None:
            with change_lock():
                runner = self._new_runner()
                self._pipeline.derived[Runner] = runner
        return runner

    def _new_runner(self) -> Runner:
        derived = self._pipeline.derived
        engine = derived["engine"] = derived.get("engine") or self._pipeline.running_engine()
        return Runner(engine, self._truncation, self._padding, self._splits_special_tokens)

    def _encode_in_thread(
        self, batch: Any, is_pretokenized: bool, add_special_tokens: bool, offsets: Offsets
    ) -> Awaitable[list[Encoding]]:
        runner, samples = self._runner(), read_batch(batch, is_pretokenized)
        return _in_thread(lambda: Call(runner, samples, is_pretokenized, add_special_tokens, offsets).encodings())

    def _add(self, tokens: list[Any], special: bool) -> int:
        with change_lock():
            changed = self._pipeline.add(read_entries(tokens, special))
            self._note_edit("added_tokens")
            return changed

    def _real(self) -> Any:
        """The same tokenizer as an object of the tokenizers library."""
        with change_lock():
            if self._pipeline.backend is None:
                self._copy_options_to(self._pipeline.real())
            return self._pipeline.backend

    def _copy_options_to(self, backend: Any) -> None:
        if (truncation := self.truncation) != backend.truncation:
            backend.enable_truncation(**truncation) if truncation else backend.no_truncation()
        if (padding := self.padding) != backend.padding:
            backend.enable_padding(**padding) if padding else backend.no_padding()
        backend.encode_special_tokens = self._splits_special_tokens

    def _note_edit(self, *parts: str) -> None:
        """Tells the mirror that this object has once it is the `_tokenizer` of a tokenizer for transformers."""
        if mirror := vars(self).get(ATTRIBUTE):
            with change_lock():
                mirror.note_edit(parts, has_new_tokens=True)


def restore(source: bytes, corrected: bool, additions: list[list[Any]], truncation: Any, padding: Any) -> Tokenizer:
    """Pickles name this function, so it keeps its name and its arguments."""
    tokenizer = Tokenizer._open(source, "the pickle", corrected)
    for tokens in additions:
        tokenizer.add_tokens([AddedToken(**fields) for fields in tokens])
    tokenizer._set(_truncation=truncation and Truncation(**truncation), _padding=padding and Padding(**padding))
    return tokenizer


def download(identifier: str, revision: str, token: str | None) -> str:
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repo_id=identifier, filename="tokenizer.json", revision=revision, token=token)


def _raising(kind: type[Exception], load: Callable[[], Result]) -> Result:
    """A broken file raises the class of error that it does in tokenizers."""
    try:
        return load()
    except UnsupportedError:
        raise
    except LoadError as error:
        raise kind(str(error)) from None


def _in_thread(work: Callable[[], Result]) -> Awaitable[Result]:
    import asyncio

    return asyncio.get_running_loop().run_in_executor(None, work)


def _refuse_training() -> NoReturn:
    raise NotImplementedError("this class only runs a tokenizer: train with tokenmill.train, or with tokenizers itself")
