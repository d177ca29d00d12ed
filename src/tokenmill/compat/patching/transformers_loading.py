"""Takes over a tokenizer that transformers has just loaded, or says why not."""

from __future__ import annotations

import logging
import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compat.patching.notices import leave_to, say_once
from tokenmill.compat.transformers.mirror import make_backend, watch_edits
from tokenmill.inspection.probes import KINDS, PLAIN_WORDS, outcome, shrink
from tokenmill.load.classes import REFUSED
from tokenmill.load.folder import MODEL_CONFIG
from tokenmill.state import state_of

# The first and last releases whose code for encoding and decoding has been compared with what replaces it.
_VERSIONS = {"transformers": ((4, 57), (5, 27)), "tokenizers": ((0, 22), (0, 23))}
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
    from tokenmill.compat.patching.transformers_methods import CLIP_WRAPS_DECODE, Accelerated, call_state

    if not isinstance(tokenizer, Accelerated) and (reason := _why_refused(type(tokenizer))):
        leave_to("transformers", source, reason)
        return
    own = _default_reading(tokenizer, source, paths, options, follow)
    if own and follow == "auto":
        tokenizer._tokenizer, tokenizer._follow = make_backend(state_of(own).engine), follow
        if hasattr(tokenizer, CLIP_WRAPS_DECODE):
            getattr(tokenizer, CLIP_WRAPS_DECODE)()
    if (state := call_state(tokenizer)) is None:
        return
    if not isinstance(tokenizer, Accelerated):
        tokenizer.__class__ = accelerated(tokenizer.__class__)
    if own and follow != "auto" and not state.engine.is_random:
        _tell_of_other_ids(source, state.encode_plan(True).encode, state_of(own).encode_plan(True).encode)


def _untested_version() -> str | None:
    for library, (first, last) in _VERSIONS.items():
        version = __import__(library).__version__
        if not first <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= last:
            return "{} is at {}, and the patch knows {}.{} to {}.{}".format(library, version, *first, *last)
    return None


def _why_refused(cls: type) -> str | None:
    import transformers

    from tokenmill.compat.patching.transformers_methods import recipe_named

    name = cls.__name__
    if cls.__module__.startswith("transformers_modules"):
        return f"the class {name} is code from the model's folder"
    if not cls.__module__.startswith("transformers.") or getattr(transformers, name, None) is not cls:
        return f"the class {name} is not one of that library's own"
    if reason := REFUSED.get(name.removesuffix("Fast")):
        return f"the class {name} is not supported, because {reason}"
    if not issubclass(cls, transformers.PreTrainedTokenizerFast):
        return f"the class {name} is written in Python"
    return None if recipe_named(name) else f"the class {name} is unknown to it"


def _default_reading(
    tokenizer: Any, source: str, paths: list[str], options: Mapping[str, Any], follow: str
) -> Tokenizer | None:
    """The same files as tokenmill reads them, with the ids that the model was trained on. It asks the Hub nothing."""
    location = source if os.path.isfile(source) or not paths else os.path.dirname(min(paths, key=len))
    options = {name: value for name, value in options.items() if not name.startswith("_") and name != "token"}
    options["local_files_only"] = True
    if not os.path.exists(os.path.join(location, MODEL_CONFIG)):
        options["tokenizer_class"] = type(tokenizer).__name__  # counts only where the folder names none
    try:
        with _quiet():
            return Tokenizer.from_pretrained(location, **options)
    except (OSError, ValueError, TypeError) as error:
        if follow == "auto":
            say_once(f"tokenmill keeps the ids of transformers for {source}, since it cannot read the files: {error}")
        return None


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
