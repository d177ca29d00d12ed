"""Writes a new tokenizer's folder whole or not at all, and over an old tokenizer only with --force."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.engine import Engine
from tokenmill.errors import LoadError
from tokenmill.load.folder import (
    ADDED_TOKENS,
    CHAT_TEMPLATE,
    CONFIG,
    SPECIAL_TOKENS_MAP,
    TEMPLATE_FOLDER,
)
from tokenmill.load.formats import COMPANIONS, FORMATS
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.source import locate
from tokenmill.load.writer import check_beside_model, files_below, stage
from tokenmill.settings import Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import ids_by_token
from tokenmill.state import state_of
from tokenmill.trainers.blueprint import refuse_python_class
from tokenmill.trainers.progress import notice
from tokenmill.training.model_configs import named_ids, read_model_configs, write_changed

NEW_TOKENS, ID_MAP = "new_tokens.json", "id_map.json"
_TOKENIZER_FILES = {CONFIG, SPECIAL_TOKENS_MAP, ADDED_TOKENS, NEW_TOKENS, ID_MAP, *COMPANIONS}
_TOKENIZER_FILES |= {name for row in FORMATS for name in row.names if "*" not in name}
_RECORD_VERSION = 1
# Further JSON files for the folder, such as {"id_map.json": {"old_to_new": ...}}.
Records = Mapping[str, Mapping[str, Any]]


class Destination:
    """The folder --out. It is checked at once, so that no training is wasted, and again before writing."""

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
        self._model_configs = read_model_configs(self.path)

    def _old_files(self) -> list[str]:
        """The old tokenizer's files, to remove. `stage_templates` decides about its chat templates."""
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

    def _model_vocabulary(self, source: Spec | None) -> dict[int, str]:
        """What the ids in the model's configs stand for: tokens of the folder's old tokenizer, or else of `source`."""
        spec = (self._old_spec or source) if self._model_configs else None
        return {token_id: text for text, token_id in _vocabulary_of(spec).items()} if spec else {}

    def model_tokens(self, source: Spec) -> set[str]:
        """The tokens that the model's configs name, as by eos_token_id."""
        vocabulary = self._model_vocabulary(source)
        return {vocabulary[token_id] for token_id in named_ids(self._model_configs) & vocabulary.keys()}

    def renumber_model(self, folder: Path, spec: Spec, settings: Settings, source: Spec | None) -> None:
        """Write to `folder` those of the model's configs whose token ids differ in the new `spec`."""
        if not self._model_configs:
            return
        old, new, special_tokens = self._model_vocabulary(source), _vocabulary_of(spec), settings["special_tokens"]

        def new_id(key: str, old_id: int) -> int | None:
            if old.get(old_id) in new:
                return new[old[old_id]]
            name = key.removesuffix("_id").replace("_index", "_token")  # eos_token, for eos_token_id or eos_index
            if old and old_id not in old and name not in special_tokens:
                return old_id  # No token has this id: it is an embedding row that the model has beyond the vocabulary.
            return new.get(special_tokens.get(name, ""))

        if names := write_changed(folder, self._model_configs, new_id):
            notice(f"the token ids in {' and '.join(names)} now follow the new vocabulary; vocab_size is unchanged")

    def save(self, spec: Spec, settings: Settings, source: Spec | None, records: Records) -> None:
        """`source` is the tokenizer that the new one was made from."""

        def fill(folder: Path) -> list[str]:
            obsolete = stage(folder, self.path, spec, settings).obsolete
            for name, fields in records.items():
                write_record(folder / name, fields)
            self.renumber_model(folder, spec, settings, source)
            return obsolete

        self.write(fill)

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
    """If one move fails or Ctrl-C comes, the earlier ones are undone."""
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


def _vocabulary_of(spec: Spec) -> dict[str, int]:
    return ids_by_token(spec.model) | {entry.content: entry.id for entry in spec.added_tokens}


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    path.write_bytes(json.dumps({"version": _RECORD_VERSION, **fields}, ensure_ascii=False).encode() + b"\n")


def make_and_save(
    spec: Spec, settings: Settings, destination: Destination | None, source: Spec | None, records: Records
) -> Tokenizer:
    tokenizer = make_tokenizer(Engine.from_spec(spec, lazy=True), settings)
    if destination:
        destination.save(spec, settings, source, records)
    return tokenizer


def destination_for(out: str | os.PathLike[str] | None, force: bool) -> Destination | None:
    return None if out is None else Destination(out, force)


def spec_and_settings(tokenizer: Tokenizer | str | os.PathLike[str]) -> tuple[Spec, Settings]:
    state = state_of(tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer.from_pretrained(tokenizer))
    refuse_python_class(state.engine.spec)
    return state.engine.spec, state.settings()
