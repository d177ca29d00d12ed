"""What huggingface_hub's cache knows of a repository while the Hub cannot be asked.

The cache holds whichever files some program once fetched. A file that is not there may still exist on the Hub, so
only a list of the commit's files, or a mark that the Hub answered 404, shows that a cached tokenizer is whole.
"""

from __future__ import annotations

import contextlib
import json
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import constants
from huggingface_hub.file_download import repo_folder_name

from tokenmill.errors import LoadError
from tokenmill.load.folder import (
    ADDED_TOKENS,
    CONFIG,
    MODEL_CONFIG,
    SETTINGS_FILES,
    SPECIAL_TOKENS_MAP,
    SPELLINGS,
    TOKENIZER_JSON,
    Folder,
    is_template,
)
from tokenmill.load.formats import needed_files, vocabulary_files

COMMIT = re.compile(r"[0-9a-f]{40}")


class CachedRepository:
    def __init__(self, name: str, subfolder: str, cache_dir: str | None) -> None:
        self._name, self._subfolder = name, subfolder
        cache = Path(cache_dir or constants.HF_HUB_CACHE).expanduser().resolve()
        self._root = cache / repo_folder_name(repo_id=name, repo_type="model")
        # In snapshots/ and refs/, other programs would take the start of a GGUF file for the whole.
        self._gguf_root = self._root / "tokenmill" / "gguf"

    def directory(self, commit: str) -> Path:
        return self._root / "snapshots" / commit / self._subfolder

    def commit_of(self, revision: str) -> str | None:
        """The commit that a branch or tag had when it was last fetched."""
        return _commit_in(self._root / "refs" / revision, revision)

    def set_commit(self, revision: str, commit: str) -> None:
        if self.commit_of(revision) != commit:
            _write(self._root / "refs" / revision, commit.encode())

    def listing(self, commit: str) -> list[str] | None:
        """All paths in the commit, as we or huggingface_hub's `snapshot_download` recorded them."""
        for recorder in ("tokenmill", "trees"):
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
                return list(json.loads((self._root / recorder / f"{commit}.json").read_bytes())["files"])
        return None

    def set_listing(self, commit: str, paths: list[str]) -> None:
        if self.listing(commit) != paths:
            _write(self._root / "tokenmill" / f"{commit}.json", json.dumps({"files": paths}).encode())

    def tokenizer_files(self, paths: list[str], commit: str) -> list[str]:
        """Those of a commit's paths that belong to the tokenizer, relative to the subfolder. Configs may add some."""
        return needed_files(self.in_subfolder(paths), str(self.directory(commit)))

    def in_subfolder(self, paths: list[str]) -> list[str]:
        prefix = posixpath.join(self._subfolder, "")
        return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

    def files_to_fetch(self, paths: list[str], commit: str) -> Iterator[str]:
        """`tokenizer_files`, for a caller that fetches each before it takes the next."""
        first = self.tokenizer_files(paths, commit)
        yield from first
        yield from (name for name in self.tokenizer_files(paths, commit) if name not in first)

    def missing(self, commit: str) -> list[str]:
        """The files that a load would read, and that are neither cached nor known not to exist."""
        directory, paths = self.directory(commit), self.listing(commit)
        if paths is not None:
            names = self.tokenizer_files(paths, commit)
        else:
            absent = self._root / ".no_exist" / commit / self._subfolder
            names = [name for name in (*SETTINGS_FILES, TOKENIZER_JSON) if not (absent / name).exists()]
        cached = {name: str(directory / name) for name in names if (directory / name).is_file()}
        missing = [name for name in names if name not in cached]
        # Without both configs, there is no telling which of the other files a load would read.
        if not missing or CONFIG in missing or MODEL_CONFIG in missing:
            return missing
        read = _files_read(Folder(self._name, cached), names)
        return [name for name in missing if name in read]

    def gguf(self, commit: str, path: str) -> str | None:
        """The whole file, if another program has downloaded it, or else our copy of its metadata."""
        places = (self._root / "snapshots" / commit / path, self._gguf_root / commit / path)
        return next((str(place) for place in places if place.is_file()), None)

    def gguf_of_revision(self, revision: str, path: str) -> str | None:
        commits = (_commit_in(self._gguf_root / "refs" / path / revision, revision), self.commit_of(revision))
        return next((found for commit in commits if commit and (found := self.gguf(commit, path))), None)

    def set_gguf(self, commit: str, path: str, metadata: bytes) -> None:
        _write(self._gguf_root / commit / path, metadata)
        with contextlib.suppress(OSError):  # huggingface_hub calls a repository without this folder corrupted
            (self._root / "snapshots").mkdir(exist_ok=True)

    def set_gguf_commit(self, revision: str, path: str, commit: str) -> None:
        if _commit_in(record := self._gguf_root / "refs" / path / revision, revision) != commit:
            _write(record, commit.encode())


def _commit_in(record: Path, revision: str) -> str | None:
    with contextlib.suppress(OSError, ValueError):
        revision = record.read_text().strip()
    return revision if COMMIT.fullmatch(revision) else None


def _files_read(cached: Folder, names: list[str]) -> set[str]:
    """Those of `names` that loading opens, given the cached configs."""
    from tokenmill.load.classes import choose_recipe
    from tokenmill.load.files import read_object

    try:
        config = read_object(cached.files.get(CONFIG))
        recipe = choose_recipe(cached, config, {}, lambda: False)
    except LoadError:  # A later commit may have fixed the config.
        return set(names)
    read = {*SETTINGS_FILES, TOKENIZER_JSON, *recipe.files, *filter(is_template, names)}
    if recipe.decode_rule == "whisper":
        read.add(SPELLINGS)
    if "added_tokens_decoder" in config:
        read -= {SPECIAL_TOKENS_MAP, ADDED_TOKENS}
    if isinstance(versions := config.get("fast_tokenizer_files"), list):
        read.update(map(str, versions))
    if TOKENIZER_JSON not in names:
        read.update(vocabulary_files(names, recipe.vocab_file, is_generic=recipe.pipeline is None))
    return read


def _write(path: Path, data: bytes) -> None:
    """Other processes see the old content or the new. A read-only cache still serves the files that it has."""
    draft = path.with_name(f".{os.urandom(8).hex()}.tmp")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
