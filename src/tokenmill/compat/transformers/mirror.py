"""Keeps an engine in step with a `tokenizers.Tokenizer`, which other libraries inspect and edit but never run."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import GetSetDescriptorType
from typing import Any
from weakref import WeakSet

from tokenmill.added import AddedEntry
from tokenmill.compat.transformers import edit_hooks
from tokenmill.engine import Engine
from tokenmill.engine.loader import open_pipeline
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.state import change_lock

# The backend owns its mirror under this name. A pickle or a copy of the backend leaves it out.
ATTRIBUTE = "_tokenmill_mirror"
_FINGERPRINTED = (*edit_hooks.STAGES, "model")
_MOST_VERSIONS = 8
_mirrors: WeakSet[Mirror] = WeakSet()


def watch_edits() -> None:
    """A mirror does this itself. Call it sooner to see what is done to a backend before it has one."""
    edit_hooks.install(_note_tokenizer_edit, _note_component_edit)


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


def check_added_tokens(backend: Any, engine: Engine) -> None:
    """For callers that promise the backend's very results. Raises UnsupportedError where the engine's would differ.

    tokenizers normalizes an added token when it is added, and may miss a later edit of the normalizer. Version 0.22
    also decodes such a token to its first text, where 0.23 and the engine give the normalized one.
    """
    from tokenizers import __version__

    for entry in engine.added_tokens:
        if not entry.normalized:
            continue
        is_same = backend.id_to_token(entry.id) == engine.id_to_token(entry.id)
        if is_same and __version__.startswith("0.22."):  # it has no other way to show the text that it looks for
            is_same = entry.id in backend.encode(entry.content, add_special_tokens=False).ids
        if not is_same:
            raise UnsupportedError(f"tokenizers {__version__} normalizes the added token {entry.content!r} otherwise")


class Mirror:
    """Its methods take the backend as an argument: holding it would be a reference cycle, and delay freeing both."""

    def __init__(self, backend: Any, engine: Engine | None, corrected: bool = False) -> None:
        watch_edits()
        self.listeners: list[Callable[[], object]] = []  # called after each edit
        self.derived: dict[object, Any] = {}  # callers keep here what holds for the present engine
        self._corrected = corrected
        self._engine: Engine | None = None
        self._known: dict[str, object] = {}  # the fingerprints that go with the engine
        self._suspect = set(_FINGERPRINTED)  # the parts whose fingerprints may have changed since
        self._new_tokens: set[str] = set()  # "model" or "added_tokens", whose tokens no fingerprint covers
        self._refusal: str | None = None
        # Some classes switch between a few pipelines in every call, so each is kept, by its fingerprints.
        self._versions: dict[tuple[object, ...], tuple[Engine, dict[object, Any]]] = {}
        with change_lock():
            if engine:
                self._settle(_fingerprints(backend, _FINGERPRINTED), lambda: engine)
            vars(backend)[ATTRIBUTE] = self
            _mirrors.add(self)

    def engine(self, backend: Any) -> Engine:
        """The engine for the backend as it is now. Raises UnsupportedError while tokenmill cannot run that."""
        return self.version(backend)[0]

    def version(self, backend: Any) -> tuple[Engine, dict[object, Any]]:
        """That engine, and the `derived` that goes with it."""
        with change_lock():
            if (self._suspect or self._new_tokens) and not self._refusal:
                try:
                    now = self._known | _fingerprints(backend, self._suspect)
                    self._settle(now, lambda: self._with_edits(backend, now))
                except LoadError as error:
                    self._refusal = str(error)
            if self._refusal or not self._engine:
                raise UnsupportedError(self._refusal)
            return self._engine, self.derived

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
        self._versions.clear()
        self._settle(self._known | _fingerprints(backend, self._suspect), lambda: engine)

    def note_edit(self, parts: Iterable[str], has_new_tokens: bool) -> None:
        self._suspect.update(part for part in parts if part in _FINGERPRINTED)
        self._new_tokens.update(part for part in parts if has_new_tokens and part not in edit_hooks.STAGES)
        self._refusal, self.derived = None, {}
        for listener in self.listeners:
            listener()

    def _settle(self, fingerprints: dict[str, object], make_engine: Callable[[], Engine]) -> None:
        key = tuple(fingerprints[part] for part in _FINGERPRINTED)
        if self._new_tokens or len(self._versions) > _MOST_VERSIONS:
            self._versions.clear()
        if key not in self._versions:
            self._versions[key] = (make_engine(), {})
        self._engine, self.derived = self._versions[key]
        self._known, self._suspect, self._new_tokens = fingerprints, set(), set()

    def _with_edits(self, backend: Any, fingerprints: dict[str, object]) -> Engine:
        engine = self._engine
        if engine is None:
            return _with_added_tokens(open_pipeline(backend.to_str(), self._corrected, "the tokenizer"), backend)
        edited = self._new_tokens | {part for part in fingerprints if fingerprints[part] != self._known[part]}

        from tokenmill.load.components import POST_PROCESSOR, read_stage
        from tokenmill.load.json_writer import spec_to_json

        # These two need no compiling.
        if edited <= {"post_processor", "added_tokens"}:
            if "post_processor" in edited:
                described = json.loads(_state_of(backend.post_processor) or "null")
                engine = engine.with_post_processors(read_stage(POST_PROCESSOR, described))
            return _with_added_tokens(engine, backend) if "added_tokens" in edited else engine
        # Only the edited parts are read, because the backend lacks the options that only tokenmill has.
        described = json.loads(backend.to_str())
        merged = spec_to_json(engine.spec) | {part: described[part] for part in edited}
        return _with_added_tokens(open_pipeline(json.dumps(merged), engine.spec.corrected, "the tokenizer"), backend)


def _note_tokenizer_edit(backend: Any, parts: tuple[str, ...]) -> None:
    if mirror := vars(backend).get(ATTRIBUTE):
        with change_lock():
            mirror.note_edit(parts, has_new_tokens=True)


def _note_component_edit() -> None:
    with change_lock():
        for mirror in list(_mirrors):
            mirror.note_edit(_FINGERPRINTED, has_new_tokens=False)


def _fingerprints(backend: Any, parts: Iterable[str]) -> dict[str, object]:
    """For each of these components, a value that changes when one of its attributes is set."""
    return {part: (_options_of if part == "model" else _state_of)(getattr(backend, part)) for part in parts}


def _options_of(model: Any) -> tuple[object, ...]:
    if getattr(model, "alpha", None):
        raise UnsupportedError("the backend's model samples, and tokenizer.json has no key for that")
    names = (name for name, member in vars(type(model)).items() if isinstance(member, GetSetDescriptorType))
    return tuple(getattr(model, name) for name in names)


def _state_of(component: Any) -> bytes | None:
    try:
        return None if component is None else bytes(component.__getstate__())
    except Exception as error:  # tokenizers raises nothing narrower
        raise UnsupportedError(f"a component of the pipeline is written in Python ({error})") from None


def _with_added_tokens(engine: Engine, backend: Any) -> Engine:
    tokens, special = sorted(backend.get_added_tokens_decoder().items()), edit_hooks.once_special(backend)
    listed = (AddedEntry(token_id, **token.__getstate__()) for token_id, token in tokens)
    entries = tuple(entry._replace(special=True) if entry.content in special else entry for entry in listed)
    return engine if entries == engine.added_tokens else engine.with_added_tokens(entries)
