"""`patch` and `unpatch`: which libraries are patched, and what was replaced in them."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from tokenmill.compat.patching.import_hook import ImportHook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from types import ModuleType
    from typing import Literal

    PatchFollow = Literal["transformers", "auto"]

# Each library is patched once this module of it is imported, by `replacements(module, follow)` in the file
# `<library>_patch.py`. That yields `(owner, name, value)` for each attribute to replace.
_MODULE_OF = {
    "transformers": "transformers.tokenization_utils_base",
    "tiktoken": "tiktoken",
    "tokenizers": "tokenizers",
}
LIBRARIES = tuple(_MODULE_OF)
_INHERITED = object()

_patched: dict[str, PatchFollow] = {}
_originals: dict[str, list[tuple[object, str, object]]] = {}


class Patch:
    """What `patch` returns. Leaving a `with` block on it puts back what was patched before that call."""

    def __init__(self, before: Mapping[str, PatchFollow]) -> None:
        self._before = dict(before)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        _switch_to(self._before)


def patch(*libraries: str, follow: PatchFollow = "transformers") -> Patch:
    """From now on, the loaders of transformers, tiktoken and tokenizers (or those named) give tokenmill's objects.

    It imports none of them, and may come before or after their imports. No result changes, unless `follow="auto"`
    asks for the ids that a model was trained on where transformers gives others.
    """
    if follow not in ("transformers", "auto"):
        raise ValueError(f"follow must be 'transformers' or 'auto', not {follow!r}")
    undo = Patch(_patched)
    _switch_to(_patched | dict.fromkeys(chosen(libraries), follow))
    return undo


def unpatch(*libraries: str) -> None:
    """Undo `patch`, for all libraries or those named. Tokenizers that are already loaded stay tokenmill's."""
    dropped = chosen(libraries)
    _switch_to({library: follow for library, follow in _patched.items() if library not in dropped})


def is_accelerated(tokenizer: object) -> bool:
    """Whether tokenmill runs this tokenizer, and not the library that was asked for it."""
    is_ours = any(cls.__module__.startswith("tokenmill.") for cls in type(tokenizer).__mro__)
    # An edit can give a patched tokenizer a pipeline that only its own library runs.
    check = getattr(type(tokenizer), "_runs_on_tokenmill", None)
    return is_ours and (check is None or bool(check(tokenizer)))


def patch_if_asked() -> None:
    """Patches if TOKENMILL_PATCH is 1. The plugin of vLLM and SGLang, and what `tokenmill run` starts Python with."""
    if os.environ.get("TOKENMILL_PATCH") == "1":
        libraries = filter(None, os.environ.get("TOKENMILL_PATCH_LIBRARIES", "").split(","))
        patch(*libraries, follow=os.environ.get("TOKENMILL_PATCH_FOLLOW") or "transformers")  # type: ignore[arg-type]


def chosen(libraries: tuple[str, ...]) -> tuple[str, ...]:
    for library in libraries:
        if library not in LIBRARIES:
            raise ValueError(f"tokenmill patches {', '.join(LIBRARIES)}, and not {library!r}")
    return libraries or LIBRARIES


def _switch_to(wanted: Mapping[str, PatchFollow]) -> None:
    for library, name in _MODULE_OF.items():
        if wanted.get(library) == _patched.get(library):
            continue
        _restore(library)
        _patched.pop(library, None)
        if library in wanted:
            _patched[library] = wanted[library]
            if sys.modules.get(name):
                _replace_in(import_module(name))  # waits, if another thread is still importing it
    if _patched and _hook not in sys.meta_path:
        sys.meta_path.insert(0, _hook)
    elif not _patched and _hook in sys.meta_path:
        sys.meta_path.remove(_hook)


def _replace_in(module: ModuleType) -> None:
    library = module.__name__.partition(".")[0]
    if library not in _patched:
        return
    _restore(library)  # a module that is reloaded comes here twice
    replacements = import_module(f"{__package__}.{library}_patch").replacements
    for owner, name, value in list(replacements(module, _patched[library])):
        _originals.setdefault(library, []).append((owner, name, vars(owner).get(name, _INHERITED)))
        setattr(owner, name, value)


def _restore(library: str) -> None:
    for owner, name, original in reversed(_originals.pop(library, [])):
        if original is _INHERITED:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


_hook = ImportHook(set(_MODULE_OF.values()), _replace_in)
