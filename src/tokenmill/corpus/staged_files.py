"""Files that appear whole or not at all."""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from tokenmill.corpus.manifest import FileEntry

STAGED_SUFFIX = ".tmp"
_WRITE_BACK_BYTES = 8 << 20


class StagedFile(AbstractContextManager["StagedFile"]):
    """Written under a name of its own in `staging`, so that two attempts at one file never meet.

    Leaving the `with` block before `publish` removes it.
    """

    def __init__(self, path: str, staging: str) -> None:
        self._path = path
        self._staged = os.path.join(staging, os.urandom(12).hex() + STAGED_SUFFIX)
        self._size = self._written_back = self._crc = 0
        with self._naming_the_file():
            self._file = open(self._staged, "xb")  # noqa: SIM115

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            self._file.close()
        with suppress(OSError):
            os.unlink(self._staged)

    @property
    def closed(self) -> bool:
        """PyArrow asks."""
        return self._file.closed

    def write(self, data: Any) -> None:
        with self._naming_the_file():
            self._size += self._file.write(data)
        self._crc = zlib.crc32(data, self._crc)
        if self._size - self._written_back >= _WRITE_BACK_BYTES and hasattr(os, "posix_fadvise"):
            # Starts the disk now, so that `publish` has little to wait for.
            with suppress(OSError):
                os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            self._written_back = self._size

    def publish(self) -> FileEntry:
        with self._naming_the_file():
            self._file.flush()
            os.fsync(self._file.fileno())
            self._file.close()
            os.replace(self._staged, self._path)
        return {"name": os.path.basename(self._path), "size": self._size, "crc32": f"{self._crc:08x}"}

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OSError(error.errno, error.strerror, self._path) from None


def write_json(path: str, staging: str, value: object) -> None:
    with StagedFile(path, staging) as file:
        file.write(json.dumps(value, indent=1).encode() + b"\n")
        file.publish()


def sync_names(folder: str) -> None:
    """Makes the renames so far outlast a power cut, where the system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
