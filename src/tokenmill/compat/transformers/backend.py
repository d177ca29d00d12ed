"""A `tokenizers.Tokenizer` that mirrors an engine.

Other libraries edit this object, as in `tokenizer.backend_tokenizer.normalizer = ...`, and expect different ids
afterwards. Its class allows no subclass that could report an edit, so its parts are compared instead.
"""

from __future__ import annotations

import json
import sys
from typing import Any

from tokenmill.engine import Engine
from tokenmill.load.json_reader import spec_from_own_json
from tokenmill.load.json_writer import spec_to_json, spec_to_text

_STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")


class Backend:
    def __init__(self, engine: Engine) -> None:
        try:
            from tokenizers import Tokenizer
        except ImportError as error:
            raise ImportError("backend_tokenizer is an object of the tokenizers library: install that") from error

        self.engine = engine
        self.tokenizer = Tokenizer.from_str(spec_to_text(engine.spec))
        self._own_references = sys.getrefcount(self.tokenizer)
        self._remember()

    def is_held(self) -> bool:
        """Whether somebody else could still edit it."""
        return sys.getrefcount(self.tokenizer) > self._own_references

    def take_edits(self) -> bool:
        """Make `engine` follow the mirror, and return whether that changed it."""
        edited = [part for part, mark in self._marks().items() if mark != self._known[part]]
        if not edited:
            return False
        # Only the edited parts are read back, because the mirror lacks the options that only tokenmill has.
        theirs = json.loads(self.tokenizer.to_str())
        merged = spec_to_json(self.engine.spec) | {part: theirs[part] for part in edited}
        self.engine = Engine.from_spec(spec_from_own_json(merged, self.engine.spec.corrected))
        self._remember()
        return True

    def _remember(self) -> None:
        self._next_id = max(self.tokenizer.get_vocab().values(), default=-1) + 1
        self._known = self._marks()

    def _marks(self) -> dict[str, Any]:
        """For each part of tokenizer.json, something cheap that changes when the part does."""
        stages = {name: getattr(self.tokenizer, name) for name in _STAGES}
        model = self.tokenizer.model
        return {name: None if stage is None else stage.__getstate__() for name, stage in stages.items()} | {
            "model": (type(model), getattr(model, "dropout", None), self.tokenizer.get_vocab_size(False)),
            "added_tokens": self.tokenizer.id_to_token(self._next_id),
        }
