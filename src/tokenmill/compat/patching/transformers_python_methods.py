"""The methods that let tokenmill encode for a class that transformers runs as Python.

Such a class has no pipeline to mirror. So tokenmill's own tokenizer for the same files answers its calls, as long as
the object stays as it was loaded, but for a few settings. Decoding stays the class's own.
"""

from __future__ import annotations

import copy
from typing import Any

from transformers import BatchEncoding

from tokenmill.compat.patching.notices import leave_to
from tokenmill.compat.patching.transformers_methods import warn_of_length
from tokenmill.errors import UnsupportedError

# These are passed on when they change.
_SETTINGS = ("padding_side", "truncation_side", "model_max_length", "model_input_names", "split_special_tokens")
_LANGUAGES = ("src_lang", "tgt_lang")
_FROM_LANGUAGES = ("_src_lang", "_tgt_lang", "cur_lang_id", "cur_lang_code", "prefix_tokens", "suffix_tokens")
_NOT_FOR_ENCODING = (
    *("name_or_path", "chat_template", "verbose", "_processor_class", "total_vocab_size"),
    *("clean_up_tokenization_spaces", "_decode_use_source_tokenizer"),
)
_MAY_CHANGE = frozenset((*_SETTINGS, *_LANGUAGES, *_FROM_LANGUAGES, *_NOT_FOR_ENCODING))
_WATCHED_CONTAINERS = (
    *("_added_tokens_decoder", "_special_tokens_map", "_extra_special_tokens", "model_input_names", "prefix_tokens"),
)


def _from_delegate(name: str) -> property:
    def get(tokenizer: Any) -> Any:
        if (own := _current_delegate(tokenizer)) is None:
            raise UnsupportedError(f"{name} needs a tokenizer that tokenmill runs, and this one has been changed")
        return getattr(own, name)

    return property(get)


class Delegating:
    # What tokenmill's own class has beyond transformers', and what `tokenmill.pack` and the other tools read.
    chunk, count, encode_batch, decode_stream, token_bytes, _state = map(
        _from_delegate, ("chunk", "count", "encode_batch", "decode_stream", "token_bytes", "_state")
    )
    _delegate: tuple[Any, dict[str, Any]] | None = None  # tokenmill's tokenizer, and the attributes that it matches

    def __call__(self: Any, *arguments: Any, **options: Any) -> Any:
        if (result := _delegated(self, "__call__", arguments, options)) is None:
            return super().__call__(*arguments, **options)  # type: ignore[misc]
        warn_of_length(self, result["input_ids"], options.get("max_length"), options.get("verbose", True))
        return BatchEncoding(result.data)

    def encode(self: Any, *arguments: Any, **options: Any) -> Any:
        # A call sets a translation model to its source language, but `encode` takes it as it finds it.
        ids = None if hasattr(type(self), "_switch_to_input_mode") else _delegated(self, "encode", arguments, options)
        if ids is None:
            return super().encode(*arguments, **options)  # type: ignore[misc]
        warn_of_length(self, ids, options.get("max_length"), options.get("verbose", True))
        return ids

    def _runs_on_tokenmill(self) -> bool:
        return _current_delegate(self) is not None


def set_delegate(tokenizer: Any, own: Any) -> None:
    """Raises UnsupportedError if `own` could give other ids."""
    added = tokenizer.added_tokens_encoder
    if own.get_added_vocab() != added or own.all_special_ids != tokenizer.all_special_ids:
        raise UnsupportedError("it reads other added tokens from the files")
    tails = "\0".join(token[1:] for token in added)
    if inner := next((token for token in added if token in tails), None):
        raise UnsupportedError(f"the added token {inner!r} lies inside another, where transformers may miss it")
    tokenizer._delegate = own, _attributes(tokenizer)


def _attributes(tokenizer: Any) -> dict[str, Any]:
    return {
        name: copy.copy(value)
        for name, value in vars(tokenizer).items()
        if name in _WATCHED_CONTAINERS or isinstance(value, str | int | None)
    }


def _delegated(tokenizer: Any, method: str, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """None if transformers must answer this call."""
    own = _current_delegate(tokenizer)
    if own is None or options.get("sanitize_control_tokens") or options.get("return_tensors") == "mlx":
        return None
    try:
        return getattr(own, method)(*arguments, **options | {"verbose": False})
    except UnsupportedError as error:
        leave_to("transformers", f"some calls of {tokenizer.name_or_path}", error)
        return None


def _current_delegate(tokenizer: Any) -> Any:
    if tokenizer._delegate is None:
        return None
    own, known = tokenizer._delegate
    if known.items() <= vars(tokenizer).items():
        return own
    changed = {name for name, value in known.items() if vars(tokenizer).get(name) != value}
    if changed <= _MAY_CHANGE:
        own = copy.copy(own)  # a shallow copy of the tokenizer shares the old one
        for name in (*_SETTINGS, *_LANGUAGES):
            if (value := getattr(tokenizer, name, None)) is not None and value != getattr(own, name, value):
                setattr(own, name, copy.copy(value))
        is_reset_by_calls = hasattr(type(tokenizer), "_switch_to_input_mode")
        if is_reset_by_calls or own.build_inputs_with_special_tokens([]) == tokenizer.build_inputs_with_special_tokens(
            []
        ):
            tokenizer._delegate = own, _attributes(tokenizer)
            return own
    leave_to("transformers", tokenizer.name_or_path, f"{min(changed - _MAY_CHANGE or changed)} changed after loading")
    tokenizer._delegate = None
    return None
