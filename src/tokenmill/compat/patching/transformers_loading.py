"""Takes over a tokenizer that transformers has just loaded, or says why not."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compat.patching.notices import leave_to, say_once
from tokenmill.compat.transformers.mirror import make_backend, watch_edits
from tokenmill.errors import UnsupportedError
from tokenmill.inspection.probes import KINDS, PLAIN_WORDS, outcome, shrink
from tokenmill.load.classes import REFUSED
from tokenmill.load.folder import MODEL_CONFIG
from tokenmill.settings import Follow
from tokenmill.state import state_of

# The first and last releases whose code for encoding and decoding has been compared with what replaces it.
_VERSIONS = {"transformers": ((4, 57), (5, 27)), "tokenizers": ((0, 22), (0, 23))}
_LOAD_ERRORS = (OSError, ValueError, TypeError)
_PROBES = (PLAIN_WORDS, *KINDS.values(), *map("".join, product(" a1\n.", repeat=3)))


def before_loading() -> None:
    if not _untested_version():
        watch_edits()


def accelerate(tokenizer: Any, source: str, paths: list[str], options: Mapping[str, Any], follow: str) -> None:
    """Changes the object's class in place. It was read from `paths`, with these keyword arguments."""
    if reason := _untested_version():
        leave_to("transformers", "every tokenizer", reason)
        return
    from tokenmill.compat.patching.transformers_classes import accelerated

    def load(reading: Follow) -> Tokenizer:
        return _load(type(tokenizer), source, paths, options, reading)

    # `type(tokenizer).from_pretrained(...)` makes an object that has its class already.
    is_ours = type(tokenizer).__module__ == accelerated.__module__
    try:
        if not is_ours:
            _check_class(type(tokenizer))
        if not tokenizer.is_fast:
            _delegate(tokenizer, load)
        elif not _mirror(tokenizer, source, load, follow):
            return
    except _LOAD_ERRORS as reason:
        leave_to("transformers", source, reason)
        return
    if not is_ours:
        tokenizer.__class__ = accelerated(tokenizer.__class__)


def _mirror(tokenizer: Any, source: str, load: Callable[[Follow], Tokenizer], follow: str) -> bool:
    """For a class that is built on tokenizers. Returns whether the engine can run its pipeline."""
    from tokenmill.compat.patching.transformers_methods import CLIP_WRAPS_DECODE, call_state

    try:
        own = state_of(load("auto"))
    except _LOAD_ERRORS as error:
        if follow == "auto":
            say_once(f"tokenmill keeps the ids of transformers for {source}, since it cannot read the files: {error}")
        return call_state(tokenizer) is not None
    if follow == "auto":
        tokenizer._tokenizer, tokenizer._follow = make_backend(own.engine), follow
        if hasattr(tokenizer, CLIP_WRAPS_DECODE):
            getattr(tokenizer, CLIP_WRAPS_DECODE)()
    state = call_state(tokenizer)
    if state and follow != "auto" and not state.engine.is_random:
        _tell_of_other_ids(source, state.encode_plan(True).encode, own.encode_plan(True).encode)
    return state is not None


def _delegate(tokenizer: Any, load: Callable[[Follow], Tokenizer]) -> None:
    """For a class that is written in Python."""
    from tokenmill.compat.patching.transformers_python_methods import set_delegate

    name = type(tokenizer).__name__
    if _release("transformers") != _VERSIONS["transformers"][1]:
        raise UnsupportedError(f"the class {name} is written in Python, and this version's may differ from the recipe")
    own = load("transformers")
    if state_of(own).tokenizer_class != name:
        raise UnsupportedError(f"the folder names another class than {name}")
    set_delegate(tokenizer, own)


def _release(library: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", __import__(library).__version__)[:2]))


def _untested_version() -> str | None:
    for library, (first, last) in _VERSIONS.items():
        if not first <= (release := _release(library)) <= last:
            return "{} is at {}.{}, and the patch knows {}.{} to {}.{}".format(library, *release, *first, *last)
    return None


def _check_class(cls: type) -> None:
    import transformers

    from tokenmill.compat.patching.transformers_methods import recipe_named

    name = cls.__name__
    if cls.__module__.startswith("transformers_modules"):
        raise UnsupportedError(f"the class {name} is code from the model's folder")
    if not cls.__module__.startswith("transformers.") or getattr(transformers, name, None) is not cls:
        raise UnsupportedError(f"the class {name} is not one of that library's own")
    if reason := REFUSED.get(name.removesuffix("Fast")):
        raise UnsupportedError(f"the class {name} is not supported, because {reason}")
    if not recipe_named(name):
        raise UnsupportedError(f"the class {name} is unknown to it")


def _load(cls: type, source: str, paths: list[str], options: Mapping[str, Any], follow: Follow) -> Tokenizer:
    """The same files as tokenmill reads them. It asks the Hub nothing."""
    location = os.path.dirname(min(paths, key=len)) if paths and not os.path.isfile(source) else source
    options = {name: value for name, value in options.items() if not name.startswith("_") and name != "token"}
    options.update(follow=follow, local_files_only=True)
    if not os.path.exists(os.path.join(location, MODEL_CONFIG)):
        options["tokenizer_class"] = cls.__name__  # counts only where the folder names none
    with _quiet():
        return Tokenizer.from_pretrained(location, **options)


@contextmanager
def _quiet() -> Iterator[None]:
    """The program did not ask for this load, so what it has to say of the arguments and files is noise."""
    logger = logging.getLogger("tokenmill")
    logger.addFilter(drop := lambda _: False)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logger.removeFilter(drop)


def _tell_of_other_ids(source: Any, theirs: Any, own: Any) -> None:
    def differs(text: str) -> bool:
        return bool(outcome(theirs, text) != outcome(own, text))

    if probe := next(filter(differs, _PROBES), None):
        text = shrink(probe, differs)
        say_once(
            f"transformers does not give {source} the ids that its own files describe: {text!r} is "
            f"{outcome(theirs, text)}, and not {outcome(own, text)}. tokenmill follows transformers. To correct the "
            'ids, use patch(follow="auto") or `tokenmill run --follow auto`.'
        )
