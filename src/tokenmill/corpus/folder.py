"""The output folder of `pack`: its lock, the state of an unfinished run, and the manifest, which comes last."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tokenmill.corpus import manifest
from tokenmill.corpus.manifest import Manifest, PackConfig
from tokenmill.corpus.shards import SHARD_NAME
from tokenmill.corpus.staged_files import STAGED_SUFFIX, sync_names, write_json

UNFINISHED = ".unfinished"
_LOCK = ".lock"


class OutputFolder:
    def __init__(self, path: str) -> None:
        self.path = path
        self._manifest = os.path.join(path, manifest.NAME)
        self._unfinished = os.path.join(path, UNFINISHED)
        self._config = os.path.join(self._unfinished, "recipe")  # the PackConfig, until there is a manifest

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock when its process ends, however it ends."""
        import filelock

        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise NotADirectoryError(f"{self.path} is a file, and the output needs a folder")
        os.makedirs(self.path, exist_ok=True)
        if not os.path.exists(os.path.join(self.path, _LOCK)):
            self._earlier_config()  # raises for a folder of other files, before a lock file is left there
        try:
            held = filelock.FileLock(os.path.join(self.path, _LOCK)).acquire(blocking=False)
        except filelock.Timeout:
            raise BlockingIOError(f"another run is writing to {self.path}") from None
        with held:
            yield

    def adopt(self, config: PackConfig) -> PackConfig:
        """The config to go on with. It must match an earlier run's, unless that run left no shard."""
        earlier = self._earlier_config()
        if earlier is None:
            return config
        difference = manifest.difference(earlier, config)
        if difference is None:
            return {**config, "tokenizer": earlier["tokenizer"]}
        if self.has_output():
            raise ValueError(f"{self.path} holds the output of {difference}: use another folder, or remove this one")
        return config

    def has_output(self) -> bool:
        return os.path.exists(self._manifest) or any(map(SHARD_NAME.fullmatch, os.listdir(self.path)))

    def stored_config(self) -> PackConfig | None:
        for path in (self._manifest, self._config):
            if os.path.exists(path):
                config: PackConfig = manifest.read_versioned(path, PackConfig)
                return config
        return None

    def finished(self) -> Manifest | None:
        """The manifest, if every file that it lists has its checksum."""
        if not os.path.exists(self._manifest):
            return None
        found: Manifest = manifest.read_versioned(self._manifest, Manifest)
        return found if all(manifest.is_intact(self.path, file) for file in manifest.files_of(found)) else None

    def begin(self, config: PackConfig) -> str:
        """Returns the folder for staged files and receipts.

        Each config has its own. So a Ray task that outlives its run finds its folder gone, and cannot add a shard to
        a later run with other options.
        """
        earlier = self._earlier_config()
        staging = os.path.join(self._unfinished, _name_of(config))
        if earlier is None or manifest.difference(earlier, config):
            self.tidy()
        elif not os.path.exists(staging):  # as when the earlier config has a login in an input's name
            with suppress(FileNotFoundError):
                os.rename(os.path.join(self._unfinished, _name_of(earlier)), staging)
        os.makedirs(staging, exist_ok=True)
        for entry in list(os.scandir(staging)):
            if entry.name.endswith(STAGED_SUFFIX):
                os.unlink(entry.path)
        write_json(self._config, staging, config)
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

    def _earlier_config(self) -> PackConfig | None:
        if (config := self.stored_config()) is not None:
            return config
        if others := sorted(name for name in os.listdir(self.path) if name[0] != "." and name != "lost+found"):
            raise ValueError(f"{self.path} already holds other files, such as {others[0]}: use an empty or new folder")
        return None


def _name_of(config: PackConfig) -> str:
    options = {name: value for name, value in config["options"].items() if name != "skip_bad"}
    return hashlib.sha256(json.dumps({**config, "options": options}, sort_keys=True).encode()).hexdigest()[:16]
