"""Compiled tables on disk. The cache is disposable: a file that is missing, damaged or unwritable is only a miss.

The checksum detects damage, not forgery, so a folder or a file that other users can write to is a miss as well.

A file is a checksum of all that follows, the length of a JSON index, that index, and the tables at aligned offsets.
"""

from __future__ import annotations

import contextlib
import json
import mmap
import os

from tokenmill import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

    from tokenmill._core import Table
    from tokenmill.compile.tables import Tables

MAX_CACHE_BYTES = 2 << 30
_SUFFIX = ".tables"
_WORD = 8
_ALIGNMENT = 64
_WRITABLE_BY_OTHERS = 0o022


def cache_folder() -> str | None:
    """None when the cache is switched off."""
    if (chosen := os.environ.get("TOKENMILL_CACHE_DIR")) is not None:
        return chosen or None
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tokenmill")


def map_file(path: str) -> memoryview:
    with open(path, "rb") as file:
        return _mapped(file)


def _mapped(file: BinaryIO) -> memoryview:
    if os.fstat(file.fileno()).st_size == 0:
        return memoryview(b"")
    return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def _path(folder: str, key: str) -> str:
    return os.path.join(folder, f"{_core.checksum(key.encode()):016x}{_SUFFIX}")


def _aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


def _check_private(status: os.stat_result) -> None:
    """Only this user and root may be able to write. Windows keeps that in access lists, which `stat` does not show."""
    if os.name == "posix" and (status.st_uid not in (0, os.geteuid()) or status.st_mode & _WRITABLE_BY_OTHERS):
        raise PermissionError("other users can write here")


def has(folder: str, key: str) -> bool:
    return os.path.exists(_path(folder, key))


def read(folder: str, key: str) -> Tables | None:
    try:
        _check_private(os.stat(folder))
        with open(_path(folder, key), "rb") as file:
            _check_private(os.fstat(file.fileno()))  # of the open file, since a parent folder may be swapped meanwhile
            data = _mapped(file)
    except OSError:
        return None
    if len(data) < 2 * _WORD or int.from_bytes(data[:_WORD], "little") != _core.checksum(data[_WORD:]):
        return None
    index_end = 2 * _WORD + int.from_bytes(data[_WORD : 2 * _WORD], "little")
    index = json.loads(bytes(data[2 * _WORD : index_end]))
    body = data[_aligned(index_end) :]
    return {name: body[start:end] for name, (start, end) in index["tables"].items()} if index["key"] == key else None


def write(folder: str, key: str, tables: Tables) -> None:
    parts: list[Table] = []
    spans: dict[int, tuple[int, int]] = {}  # a table that has several names is stored once
    end = 0
    for table in tables.values():
        if id(table) not in spans:
            parts += bytes(_aligned(end) - end), table
            start, end = _aligned(end), _aligned(end) + len(table)
            spans[id(table)] = start, end
    index = json.dumps({"key": key, "tables": {name: spans[id(table)] for name, table in tables.items()}}).encode()
    head = (len(index).to_bytes(_WORD, "little") + index).ljust(_aligned(2 * _WORD + len(index)) - _WORD)
    body = b"".join([head, *parts])

    temporary = f"{_path(folder, key)}.{os.urandom(8).hex()}{_SUFFIX}"
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        _check_private(os.stat(folder))
        with open(
            temporary, "xb", opener=lambda path, flags: os.open(path, flags, 0o666 & ~_WRITABLE_BY_OTHERS)
        ) as file:
            file.write(_core.checksum(body).to_bytes(_WORD, "little"))
            file.write(body)
        os.replace(temporary, _path(folder, key))
        _drop_oldest(folder)
    except OSError:
        with contextlib.suppress(OSError):
            os.remove(temporary)


def _drop_oldest(folder: str) -> None:
    files = [entry for entry in os.scandir(folder) if entry.name.endswith(_SUFFIX)]
    total = 0
    for entry in sorted(files, key=lambda entry: -entry.stat().st_mtime):
        total += entry.stat().st_size
        if total > MAX_CACHE_BYTES:
            os.remove(entry.path)
