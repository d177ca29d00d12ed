"""Writes a new tokenizer's folder whole or not at all, and never over another unasked."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.engine import Engine
from tokenmill.errors import LoadError
from tokenmill.load.folder import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    CONFIG,
    MODEL_FILES,
    RANKS,
    RANKS_SETTINGS,
    SPECIAL_TOKENS_MAP,
    TEMPLATE_FOLDER,
    TEXT_VOCABULARIES,
    TOKENIZER_JSON,
    locate,
)
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.saving import check_beside_model, files_below, stage
from tokenmill.settings import Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import ids_by_token
from tokenmill.state import state_of
from tokenmill.trainers.progress import notice
from tokenmill.training.model_configs import named_ids, read_model_configs, write_changed

NEW_TOKENS, ID_MAP = "new_tokens.json", "id_map.json"
_TOKENIZER_FILES = {CONFIG, SPECIAL_TOKENS_MAP, ADDED_TOKENS, TOKENIZER_JSON, *TEXT_VOCABULARIES, *MODEL_FILES}
_TOKENIZER_FILES |= {NEW_TOKENS, ID_MAP, RANKS, RANKS_SETTINGS, "tekken.json"}
_RECORD_VERSION = 1


class Destination:
    """Checks the folder when it is made, so that no training is wasted, and again before it writes."""

    def __init__(self, path: str | os.PathLike[str], force: bool) -> None:
        if not os.fspath(path):
            raise ValueError("--out is empty")
        self._name, self.path, self._force = os.fspath(path), Path(path).expanduser().resolve(), force
        self._old_files()
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file, and --out needs a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise PermissionError(f"{nearest} cannot be written to")
        self.model_configs = read_model_configs(self.path)

    def _old_files(self) -> list[str]:
        """Without the chat templates: which of those go is decided as in any save."""
        present = os.listdir(self.path) if self.path.is_dir() else []
        names = sorted({*_TOKENIZER_FILES, CHAT_TEMPLATE, TEMPLATE_FOLDER}.intersection(present))
        if names and not self._force:
            raise FileExistsError(f"{self._name} already holds a tokenizer ({', '.join(names)}); --force replaces it")
        return [name for name in names if name in _TOKENIZER_FILES and not (self.path / name).is_dir()]

    @cached_property
    def _old_spec(self) -> Spec | None:
        try:
            return read_tokenizer(locate(self.path), "auto", {})[0]
        except LoadError:
            return None

    def model_vocabulary(self, source: Spec | None) -> dict[int, str]:
        """The tokens that the ids in the model's configs stand for: the folder's own, or else those of the source."""
        spec = (self._old_spec or source) if self.model_configs else None
        return {token_id: text for text, token_id in vocabulary_of(spec).items()} if spec else {}

    def model_tokens(self, source: Spec) -> set[str]:
        """The tokens that the model's configs give a job."""
        vocabulary = self.model_vocabulary(source)
        return {vocabulary[token_id] for token_id in named_ids(self.model_configs) & vocabulary.keys()}

    def write(self, fill: Callable[[Path], list[str]]) -> None:
        """`fill` writes the new files to an empty folder, and returns the template files that they make obsolete."""
        exists = self.path.is_dir()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.path if exists else self.path.parent, prefix=".making-") as scratch:
            new = Path(scratch, "new")
            new.mkdir()
            obsolete = fill(new)
            if not exists:
                new.rename(self.path)
                return
            check_beside_model(new, self.path, ["auto", "transformers"])
            names = files_below(new)
            replaced = {*self._old_files(), *obsolete, *(name for name in names if (self.path / name).is_file())}
            for name in names:
                (self.path / name).parent.mkdir(exist_ok=True)
            moves = [(self.path / name, Path(scratch, str(number))) for number, name in enumerate(sorted(replaced))]
            _move_all(moves + [(new / name, self.path / name) for name in names])


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    begun = []
    try:
        for source, target in moves:
            begun.append((source, target))
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(begun):
            if not os.path.lexists(source):
                os.replace(target, source)
        raise


def vocabulary_of(spec: Spec) -> dict[str, int]:
    return ids_by_token(spec.model) | {entry.content: entry.id for entry in spec.added_tokens}


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    path.write_bytes(json.dumps({"version": _RECORD_VERSION, **fields}, ensure_ascii=False).encode() + b"\n")


class Made(NamedTuple):
    spec: Spec
    settings: Settings

    def save(
        self,
        destination: Destination | None,
        source: Spec | None,
        records: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> None:
        """`source` is the tokenizer that this one was made from, and `records` are further JSON files, by name."""
        if destination is None:
            return

        def fill(folder: Path) -> list[str]:
            obsolete = stage(folder, destination.path, self.spec, self.settings).obsolete
            for name, fields in (records or {}).items():
                write_record(folder / name, fields)
            self.renumber_model(folder, destination, source)
            return obsolete

        destination.write(fill)

    def renumber_model(self, folder: Path, destination: Destination, source: Spec | None) -> None:
        """Write to `folder` the destination's model configs with this tokenizer's ids, where those differ."""
        if not destination.model_configs:
            return
        old, new = destination.model_vocabulary(source), vocabulary_of(self.spec)
        roles = self.settings["special_tokens"]

        def new_id(key: str, old_id: int) -> int | None:
            if old.get(old_id) in new:
                return new[old[old_id]]
            role = key.removesuffix("_id").replace("_index", "_token")
            if old and old_id not in old and role not in roles:
                return old_id  # It is no token's id, but a row that the model has beyond the vocabulary.
            return new.get(roles.get(role, ""))

        if names := write_changed(folder, destination.model_configs, new_id):
            notice(f"the token ids in {' and '.join(names)} now follow the new vocabulary; vocab_size is unchanged")

    def tokenizer(self) -> Tokenizer:
        return make_tokenizer(Engine.from_spec(self.spec, lazy=True), self.settings)


def destination_for(out: str | os.PathLike[str] | None, force: bool) -> Destination | None:
    return None if out is None else Destination(out, force)


def parts_of(tokenizer: Tokenizer | str | os.PathLike[str]) -> Made:
    state = state_of(tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer.from_pretrained(tokenizer))
    return Made(state.engine.spec, state.settings())
