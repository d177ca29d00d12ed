"""Keeps an engine in step with a `tokenizers.Tokenizer`, which other libraries inspect and edit but never run."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import replace
from types import GetSetDescriptorType
from typing import Any
from weakref import WeakSet

from tokenmill.added import AddedEntry
from tokenmill.compat.transformers import edit_hooks
from tokenmill.engine import Engine
from tokenmill.engine.loader import open_pipeline
from tokenmill.errors import UnsupportedError
from tokenmill.state import change_lock

# The backend owns its mirror under this name. A pickle or a copy of the backend leaves it out.
ATTRIBUTE = "_tokenmill_mirror"
_mirrors: WeakSet[Mirror] = WeakSet()


def make_backend(engine: Engine) -> Any:
    """A `tokenizers.Tokenizer` with the engine's pipeline, and with a mirror."""
    from tokenmill.load.json_writer import spec_to_text

    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise ImportError("backend_tokenizer is an object of the tokenizers library: install that") from error
    backend = Tokenizer.from_str(spec_to_text(engine.spec))
    Mirror(backend, engine)
    return backend


def mirror_of(backend: Any, corrected: bool = False) -> Mirror:
    """Made on first use. `corrected` asks for the fixes that `follow="auto"` makes to offsets and character maps."""
    with change_lock():
        mirror: Mirror = vars(backend).get(ATTRIBUTE) or Mirror(backend, None, corrected)
        return mirror


class Mirror:
    """Its methods take the backend as an argument: holding it would be a reference cycle, and delay freeing both."""

    def __init__(self, backend: Any, engine: Engine | None, corrected: bool = False) -> None:
        edit_hooks.install(_note_tokenizer_edit, _note_component_edit)
        self.listeners: list[Callable[[], object]] = []  # called after each edit
        self.derived: dict[object, Any] = {}  # for callers to keep things in, until the next edit
        self._engine, self._corrected = engine, corrected
        self._replaced: set[str] = set()  # parts that were assigned or added to since the engine was made
        self._is_current = engine is not None
        self._refusal: UnsupportedError | None = None
        self._known = _fingerprints(backend) if engine else {}
        with change_lock():
            vars(backend)[ATTRIBUTE] = self
            _mirrors.add(self)

    def engine(self, backend: Any) -> Engine:
        """The engine for the backend as it is now. Raises UnsupportedError while tokenmill cannot run that."""
        if not self._is_current:
            with change_lock():
                self._follow(backend)
        if self._refusal or not self._engine:
            raise UnsupportedError(str(self._refusal))
        return self._engine

    def lead(self, backend: Any, engine: Engine) -> None:
        """The other direction: gives the backend what the owner of the engine changed in it."""
        from tokenizers import AddedToken, Tokenizer

        from tokenmill.load.json_writer import spec_to_text
        from tokenmill.spec.models import WordLevel

        before, after = self.engine(backend).spec, engine.spec
        stages = replace(after, model=WordLevel({}, ""), added_tokens=())
        if stages != replace(before, model=stages.model, added_tokens=()):
            source = Tokenizer.from_str(spec_to_text(stages))
            for name in edit_hooks.STAGES:
                setattr(backend, name, getattr(source, name))
        for entry in sorted(set(after.added_tokens) - set(before.added_tokens)):
            backend.add_tokens([AddedToken(**{name: getattr(entry, name) for name in AddedEntry._fields[1:]})])
        self._engine, self._known, self._replaced, self._is_current = engine, _fingerprints(backend), set(), True

    def note_edit(self, parts: tuple[str, ...]) -> None:
        self._replaced.update(parts)
        self._is_current, self.derived = False, {}
        for listener in self.listeners:
            listener()

    def _follow(self, backend: Any) -> None:
        if self._is_current:
            return
        try:
            now = _fingerprints(backend)
            edited = {part for part in now if now[part] != self._known.get(part)}
            edited |= self._replaced - set(edit_hooks.STAGES)
            self._engine = self._with_edits(backend, edited)
            self._known, self._replaced, self._refusal = now, set(), None
        except UnsupportedError as error:
            self._refusal = error.with_traceback(None)
        self._is_current = True

    def _with_edits(self, backend: Any, edited: set[str]) -> Engine:
        engine = self._engine
        if engine is None:
            return open_pipeline(backend.to_str(), self._corrected, "the tokenizer")

        from tokenmill.load.components import POST_PROCESSOR, read_stage
        from tokenmill.load.json_writer import spec_to_json

        # Translation models change the post-processor in every call, and a loop may add tokens one by one.
        if edited <= {"post_processor", "added_tokens"}:
            if "post_processor" in edited:
                described = json.loads(_state_of(backend.post_processor) or "null")
                engine = engine.with_post_processors(read_stage(POST_PROCESSOR, described))
            return engine.with_added_tokens(_added_entries(backend)) if "added_tokens" in edited else engine
        # Only the edited parts are read, because the backend lacks the options that only tokenmill has.
        described = json.loads(backend.to_str())
        merged = spec_to_json(engine.spec) | {part: described[part] for part in edited}
        return open_pipeline(json.dumps(merged), engine.spec.corrected, "the edited tokenizer")


def _note_tokenizer_edit(backend: Any, parts: tuple[str, ...]) -> None:
    if mirror := vars(backend).get(ATTRIBUTE):
        with change_lock():
            mirror.note_edit(parts)


def _note_component_edit() -> None:
    with change_lock():
        for mirror in list(_mirrors):
            mirror.note_edit(())


def _fingerprints(backend: Any) -> dict[str, object]:
    """For each component, a value that changes when one of its attributes is set."""
    model = backend.model
    names = [name for name, member in vars(type(model)).items() if isinstance(member, GetSetDescriptorType)]
    options = {name: getattr(model, name) for name in names}
    if options.get("alpha"):
        raise UnsupportedError("the backend's model samples, and tokenizer.json has no key for that")
    return {name: _state_of(getattr(backend, name)) for name in edit_hooks.STAGES} | {"model": options}


def _state_of(component: Any) -> bytes | None:
    try:
        return None if component is None else bytes(component.__getstate__())
    except Exception as error:  # tokenizers raises nothing narrower
        raise UnsupportedError(f"a component of the pipeline is written in Python ({error})") from None


def _added_entries(backend: Any) -> tuple[AddedEntry, ...]:
    tokens = sorted(backend.get_added_tokens_decoder().items())
    return tuple(AddedEntry(token_id, **token.__getstate__()) for token_id, token in tokens)
