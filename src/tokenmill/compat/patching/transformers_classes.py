"""For each tokenizer class of transformers, a subclass of the same name that runs on tokenmill's engine.

Pickles name these classes as attributes of this module, so it keeps its path.
"""

from __future__ import annotations

import inspect
from functools import cache, update_wrapper, wraps
from typing import Any

import transformers

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compat.patching.transformers_methods import Accelerated, Accelerated4, Accelerated5
from tokenmill.compat.patching.transformers_python_methods import Delegating

BASE: Any = transformers.PreTrainedTokenizerFast
Tokenizer.register(Accelerated)
Tokenizer.register(Delegating)
for _name in ("__call__", "encode"):  # other libraries read their signatures
    update_wrapper(vars(Delegating)[_name], getattr(BASE, _name))


def __getattr__(name: str) -> type:
    theirs = getattr(transformers, name, None) if name[0].isupper() else None
    if not (isinstance(theirs, type) and issubclass(theirs, transformers.PreTrainedTokenizerBase)):
        raise AttributeError(f"transformers {transformers.__version__} has no tokenizer class {name!r}")
    return accelerated(theirs)  # type: ignore[arg-type]  # mypy doubts that such a class is hashable


@cache
def accelerated(theirs: type) -> type:
    if not issubclass(theirs, BASE):
        return type(theirs.__name__, (Delegating, theirs), {"__module__": __name__})
    if theirs is not BASE:
        return type(theirs.__name__, (theirs, accelerated(BASE)), {"__module__": __name__})
    methods = Accelerated4 if hasattr(BASE, "_batch_encode_plus") else Accelerated5
    for name in ("__call__", "encode", "decode", "batch_decode"):  # other libraries read their signatures
        if method := vars(methods).get(name) or vars(Accelerated).get(name):
            update_wrapper(method, getattr(BASE, name))
    members = {"__module__": __name__, "apply_chat_template": _apply_chat_template}
    return type(BASE.__name__, (methods, BASE), members)


_CHAT_SIGNATURE = inspect.signature(BASE.apply_chat_template)


@wraps(BASE.apply_chat_template)
def _apply_chat_template(tokenizer: Any, *arguments: Any, **options: Any) -> Any:
    """Under `follow="auto"` a chat's ids are tokenmill's, where no message can spell a control token."""
    if tokenizer._follow == "auto":
        given = _CHAT_SIGNATURE.bind(tokenizer, *arguments, **options)
        given.apply_defaults()  # they differ between versions
        named = {name: value for name, value in given.arguments.items() if name not in ("self", "kwargs")}
        if named["tokenize"] and tokenizer._runs_on_tokenmill():
            return Tokenizer.apply_chat_template(tokenizer, **named, **given.arguments["kwargs"])
    return BASE.apply_chat_template(tokenizer, *arguments, **options)
