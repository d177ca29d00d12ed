"""Encodings by name and by model: OpenAI's, and those of the plugins in the namespace package `tiktoken_ext`."""

from __future__ import annotations

import copyreg
import functools
import threading
from importlib import import_module

from tokenmill.compat.tiktoken.encoding import Encoding
from tokenmill.compat.tiktoken.published import MODEL_PREFIX_TO_ENCODING, MODEL_TO_ENCODING, PUBLISHED, Published

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

ENCODINGS: dict[str, Encoding] = {}
ENCODING_CONSTRUCTORS: dict[str, Callable[[], dict[str, Any]]] = {each.name: each for each in PUBLISHED}
_TIKTOKENS_OWN_PLUGIN = "tiktoken_ext.openai_public"
_lock = threading.RLock()  # so that threads do not each compile the same encoding


def get_encoding(encoding_name: str) -> Encoding:
    """The same object for every call with a name. An unknown name raises ValueError."""
    if not isinstance(encoding_name, str):
        raise ValueError(f"Expected a string in get_encoding, got {type(encoding_name)}")
    if encoding_name in ENCODINGS:
        return ENCODINGS[encoding_name]
    if encoding_name not in ENCODING_CONSTRUCTORS and encoding_name not in list_encoding_names():
        raise ValueError(f"Unknown encoding {encoding_name}.\nThese are known: {', '.join(ENCODING_CONSTRUCTORS)}")
    constructor = ENCODING_CONSTRUCTORS[encoding_name]
    with _lock:
        if encoding_name not in ENCODINGS:
            ENCODINGS[encoding_name] = (
                constructor.open() if isinstance(constructor, Published) else Encoding(**constructor())
            )
        return ENCODINGS[encoding_name]


def list_encoding_names() -> list[str]:
    _find_constructors()
    return list(ENCODING_CONSTRUCTORS)


def encoding_name_for_model(model_name: str) -> str:
    """An unknown model raises KeyError."""
    by_prefix = (name for prefix, name in MODEL_PREFIX_TO_ENCODING.items() if model_name.startswith(prefix))
    if name := MODEL_TO_ENCODING.get(model_name) or next(by_prefix, None):
        return name
    raise KeyError(f"Could not automatically map {model_name} to a tokeniser. Name its encoding in get_encoding.")


def encoding_for_model(model_name: str) -> Encoding:
    return get_encoding(encoding_name_for_model(model_name))


@functools.cache
def _find_constructors() -> None:
    import pkgutil
    from importlib.util import find_spec

    package = find_spec("tiktoken_ext")
    found = {}
    for _, plugin, _ in pkgutil.iter_modules((package and package.submodule_search_locations) or [], "tiktoken_ext."):
        if plugin == _TIKTOKENS_OWN_PLUGIN:
            continue
        if (constructors := getattr(import_module(plugin), "ENCODING_CONSTRUCTORS", None)) is None:
            raise ValueError(f"tiktoken plugin {plugin} does not define ENCODING_CONSTRUCTORS")
        for name, constructor in constructors.items():
            if name in found or any(each.name == name for each in PUBLISHED):
                raise ValueError(f"Duplicate encoding name {name} in tiktoken plugin {plugin}")
            found[name] = constructor
    ENCODING_CONSTRUCTORS.update(found | ENCODING_CONSTRUCTORS)


def _reduce(encoding: Encoding) -> str | tuple[Any, ...]:
    """The pickle of a registered encoding holds only its name."""
    is_registered = ENCODINGS.get(encoding.name) is encoding
    return (get_encoding, (encoding.name,)) if is_registered else encoding.__reduce_ex__(2)


copyreg.pickle(Encoding, _reduce)
