"""The output folder: one run at a time, one recipe for good, and a manifest once all is there."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tokenmill.corpus import manifest
from tokenmill.corpus.manifest import Manifest, Recipe
from tokenmill.corpus.shards import SHARD_NAME
from tokenmill.corpus.staging import STAGED_SUFFIX, sync_names, write_json

UNFINISHED = ".unfinished"
_LOCK = ".lock"


class OutputFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._manifest = os.path.join(path, manifest.NAME)
        self._unfinished = os.path.join(path, UNFINISHED)
        self._recipe = os.path.join(self._unfinished, "recipe")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process ends, however it ends."""
        import filelock

        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise NotADirectoryError(f"{self.path} is a file, and the output needs a folder")
        os.makedirs(self.path, exist_ok=True)
        if not os.path.exists(os.path.join(self.path, _LOCK)):
            self._earlier_recipe()  # leaves no lock file in a folder that is someone else's
        try:
            held = filelock.FileLock(os.path.join(self.path, _LOCK)).acquire(blocking=False)
        except filelock.Timeout:
            raise BlockingIOError(f"another run is writing to {self.path}") from None
        with held:
            yield

    def adopt(self, recipe: Recipe) -> Recipe:
        """The recipe to go on with. A run that left no shard, as after a wrong --field, binds no later one."""
        earlier = self._earlier_recipe()
        if earlier is None:
            return recipe
        difference = manifest.difference(earlier, recipe)
        if difference is None:
            return {**recipe, "tokenizer": earlier["tokenizer"]}
        if self.has_output():
            raise ValueError(f"{self.path} holds the output of {difference}: use another folder, or remove this one")
        return recipe

    def has_output(self) -> bool:
        return os.path.exists(self._manifest) or any(map(SHARD_NAME.fullmatch, os.listdir(self.path)))

    def stored_recipe(self) -> Recipe | None:
        for path in (self._manifest, self._recipe):
            if os.path.exists(path):
                recipe: Recipe = manifest.read_versioned(path, Recipe)
                return recipe
        return None

    def finished(self) -> Manifest | None:
        """The manifest, if every file that it lists has its checksum."""
        if not os.path.exists(self._manifest):
            return None
        found: Manifest = manifest.read_versioned(self._manifest, Manifest)
        return found if all(manifest.is_intact(self.path, file) for file in manifest.files_of(found)) else None

    def begin(self, recipe: Recipe) -> str:
        """Returns the folder for staged files and receipts.

        Each recipe has its own, so a cluster's task that outlives its run can publish nothing under a later recipe.
        """
        earlier = self._earlier_recipe()
        staging = os.path.join(self._unfinished, _name_of(recipe))
        if earlier is None or manifest.difference(earlier, recipe):
            self.tidy()
        elif not os.path.exists(staging):  # as when the earlier recipe has a login in an input's name
            with suppress(FileNotFoundError):
                os.rename(os.path.join(self._unfinished, _name_of(earlier)), staging)
        os.makedirs(staging, exist_ok=True)
        for entry in list(os.scandir(staging)):
            if entry.name.endswith(STAGED_SUFFIX):
                os.unlink(entry.path)
        write_json(self._recipe, staging, recipe)
        sync_names(self._unfinished)
        if os.path.exists(self._manifest):  # some of its files are gone or damaged
            os.unlink(self._manifest)
        return staging

    def finish(self, content: Manifest) -> None:
        write_json(self._manifest, self._unfinished, content)
        sync_names(self.path)
        self.tidy()

    def tidy(self) -> None:
        shutil.rmtree(self._unfinished, ignore_errors=True)

    def _earlier_recipe(self) -> Recipe | None:
        if (recipe := self.stored_recipe()) is not None:
            return recipe
        if others := sorted(name for name in os.listdir(self.path) if name[0] != "." and name != "lost+found"):
            raise ValueError(f"{self.path} already holds other files, such as {others[0]}: use an empty or new folder")
        return None


def _name_of(recipe: Recipe) -> str:
    options = {name: value for name, value in recipe["options"].items() if name != "skip_bad"}
    return hashlib.sha256(json.dumps({**recipe, "options": options}, sort_keys=True).encode()).hexdigest()[:16]
