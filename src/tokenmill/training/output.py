"""Writes a new tokenizer's folder whole or not at all, and never over another unasked."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.engine import Engine
from tokenmill.load.folder import (
    MODEL_CONFIG,
    MODEL_FILES,
    SETTINGS_FILES,
    TEMPLATE_FOLDER,
    TEXT_VOCABULARIES,
    TOKENIZER_JSON,
)
from tokenmill.load.saving import write_folder
from tokenmill.settings import Settings
from tokenmill.spec import Spec

NEW_TOKENS, ID_MAP, RANKS, RANKS_SETTINGS = "new_tokens.json", "id_map.json", "ranks.tiktoken", "tiktoken.json"
_TOKENIZER_FILES = {*SETTINGS_FILES, *TEXT_VOCABULARIES, *MODEL_FILES, TOKENIZER_JSON, TEMPLATE_FOLDER} - {MODEL_CONFIG}
_TOKENIZER_FILES |= {NEW_TOKENS, ID_MAP, RANKS, RANKS_SETTINGS, "tekken.json"}
_RECORD_VERSION = 1


class Destination:
    """Checks the folder when it is made, so that no training is wasted, and again before it writes."""

    def __init__(self, path: str | os.PathLike[str], force: bool) -> None:
        if not os.fspath(path):
            raise ValueError("--out is empty")
        self._name, self._path, self._force = os.fspath(path), Path(path).expanduser().resolve(), force
        self._old_files()
        nearest = next(folder for folder in (self._path, *self._path.parents) if folder.exists())
        if not nearest.is_dir():
            raise NotADirectoryError(f"{nearest} is a file, and --out needs a folder")
        if not os.access(nearest, os.W_OK | os.X_OK):
            raise PermissionError(f"{nearest} cannot be written to")

    def _old_files(self) -> list[str]:
        names = sorted(_TOKENIZER_FILES.intersection(os.listdir(self._path))) if self._path.is_dir() else []
        if names and not self._force:
            raise FileExistsError(f"{self._name} already holds a tokenizer ({', '.join(names)}); --force replaces it")
        return names

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder, whose files go to the destination if the block ends well."""
        exists = self._path.is_dir()
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._path if exists else self._path.parent, prefix=".making-") as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            yield new
            if exists:
                old.mkdir()
                moves = [(self._path / name, old / name) for name in self._old_files()]
                _move_all(moves + [(path, self._path / path.name) for path in new.iterdir()])
            else:
                new.rename(self._path)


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


def write_record(path: Path, fields: Mapping[str, Any]) -> None:
    path.write_bytes(json.dumps({"version": _RECORD_VERSION, **fields}, ensure_ascii=False).encode() + b"\n")


class Made(NamedTuple):
    spec: Spec
    settings: Settings

    def save(self, destination: Destination | None, records: Mapping[str, Mapping[str, Any]] | None = None) -> None:
        """`records` are further JSON files, by name."""
        if destination is None:
            return
        with destination.staging() as folder:
            write_folder(folder, self.spec, self.settings)
            for name, fields in (records or {}).items():
                write_record(folder / name, fields)

    def tokenizer(self) -> Tokenizer:
        return Tokenizer._from_parts(Engine.from_spec(self.spec, lazy=True), self.settings)


def destination_for(out: str | os.PathLike[str] | None, force: bool) -> Destination | None:
    return None if out is None else Destination(out, force)


def parts_of(tokenizer: Tokenizer | str | os.PathLike[str]) -> Made:
    engine, settings = (
        tokenizer if isinstance(tokenizer, Tokenizer) else Tokenizer.from_pretrained(tokenizer)
    )._parts()
    return Made(engine.spec, settings)
