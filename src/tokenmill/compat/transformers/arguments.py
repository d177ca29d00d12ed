"""Keyword arguments that tokenmill has no use for. Each is ignored if transformers ignores it, and refused if not."""

from __future__ import annotations

from functools import lru_cache

from tokenmill.engine import EncodeOptions, open_engine
from tokenmill.errors import UnsupportedError, UnusedArgumentsError
from tokenmill.plain_data import as_json
from tokenmill.state import State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any

    from tokenmill.load.folder import Folder
    from tokenmill.settings import Follow

# Servers and scripts pass these to every `from_pretrained`, and they mean nothing to a tokenizer. So do private names.
_FOR_OTHERS = frozenset(
    {
        *("code_revision", "tokenizer_revision", "download_dir", "resume_download", "user_agent", "name_or_path"),
        *("from_slow", "special_tokens_map_file", "added_tokens_file", "max_loras", "tokenizer_mode"),
        *("device", "device_map", "dtype", "torch_dtype", "attn_implementation", "quantization_config"),
        *("low_cpu_mem_usage", "use_safetensors"),
    }
)
# In transformers these replace a part of the folder, as do names such as `vocab_file` and `source_spm`.
_PARTS = ("vocab", "merges", "tokenizer_object", "post_processor", "tokenizer_padding", "tokenizer_truncation")
_PATH_SUFFIXES = ("_file", "_spm")
# Keywords of encoding and decoding that some class of transformers acts on, each with what to do in its place.
_NOT_IGNORED = {
    "padding_strategy": "call the tokenizer with padding=",
    "truncation_strategy": "call the tokenizer with truncation=",
    "truncate_before_pattern": "cut the decoded text yourself",
}


def take_load_arguments(arguments: dict[str, Any]) -> None:
    """Removes the arguments of `from_pretrained` that could never be a key of a config."""
    if arguments.pop("mistral_format", None):
        raise UnsupportedError("mistral_format=True asks for the classes of mistral-common, which tokenmill never runs")
    if arguments.pop("proxies", None):
        _log("from_pretrained() ignores proxies, as huggingface_hub does: set HTTPS_PROXY")
    for name in [name for name in arguments if name in _FOR_OTHERS or name.startswith("_")]:
        del arguments[name]
    for name in [name for name in arguments if name in _PARTS or name.endswith(_PATH_SUFFIXES)]:
        if arguments.pop(name) is not None:
            raise TypeError(f"from_pretrained() reads only the folder that it is given, and cannot obey {name!r}")


def open_state(folder: Folder, follow: Follow, arguments: Mapping[str, Any]) -> State:
    """Loads without the arguments that mean nothing to the folder. One may be a secret, so none of them is kept."""
    overrides, not_json = {}, {}
    for name, value in arguments.items():
        try:
            overrides[name] = as_json(value)
        except TypeError as error:  # no fault, if the argument turns out to be unused
            overrides[name], not_json[name] = f"<{type(value).__name__}>", error
    try:
        opened = open_engine(folder, follow, overrides)
    except UnusedArgumentsError as unused:  # raised before anything is cached
        _log(f"{unused}. That is ignored, as in transformers.")
        return open_state(folder, follow, {name: arguments[name] for name in arguments if name not in unused.names})
    for name, failure in not_json.items():
        raise TypeError(f"the argument {name!r}: {failure}")
    return State(*opened, (folder, overrides))


def check_ignored(keywords: Mapping[str, Any]) -> None:
    """`keywords` are those that a method was given and does not name."""
    for name, value in keywords.items():
        if name in _NOT_IGNORED and value is not None:
            raise TypeError(f"tokenmill cannot obey {name}: {_NOT_IGNORED[name]}")


def options_of_call(call: Callable[..., Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the `options` that the tokenizer's `call` does not ignore."""
    check_ignored(options)
    known = _keywords_of(getattr(call, "__func__", call))
    return {name: value for name, value in options.items() if name in known}


@lru_cache(maxsize=32)
def _keywords_of(function: Callable[..., Any]) -> frozenset[str]:
    from inspect import signature

    return frozenset((*signature(function).parameters, *EncodeOptions._fields)) - {"self"}


def _log(message: str) -> None:
    import logging

    logging.getLogger("tokenmill").warning(message)
