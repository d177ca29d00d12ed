"""Lets other libraries take tokenmill's objects for those of transformers.

They test with `isinstance`, which asks an object's `__class__` when its real type does not match. Once the program has
loaded transformers' tokenizer classes, ours answers with a subclass of both. Nothing here encodes or decodes.
"""

from __future__ import annotations

import sys
from functools import cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

# Nobody can hold one of the classes to test against before this module is loaded.
_BASE_MODULE = "transformers.tokenization_utils_base"


def passes_for(their_name: str) -> Any:
    """A `__class__` property that also makes the object an instance of `transformers.<their_name>`."""

    def get_class(instance: object) -> type:
        ours: type = type(instance)
        if not hasattr(sys.modules.get(_BASE_MODULE), "PreTrainedTokenizerBase"):
            return ours
        return _joined(ours, getattr(sys.modules["transformers"], their_name))

    # vLLM assigns a subclass of what `get_class` returned.
    return property(get_class, vars(object)["__class__"].__set__)


@cache
def _joined(ours: type, theirs: type) -> type:
    if issubclass(ours, theirs):
        return ours
    # A real instance of the joined class must not fall into transformers' handling of attributes.
    members = {
        "__module__": ours.__module__,
        "__setattr__": object.__setattr__,
        "__getattr__": getattr(ours, "__getattr__", _no_attribute),
    }
    return type(ours.__name__, (ours, theirs), members)


def _no_attribute(instance: object, name: str) -> NoReturn:
    raise AttributeError(f"{type(instance).__name__!r} object has no attribute {name!r}")
