"""Lists the files that a path, a folder, a glob or a URL names."""

from __future__ import annotations

import glob
import os
import re
import stat
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from tokenmill.corpus.urls import describe, is_url, split_chain, without_secrets

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# The names under which file systems tell one version of a file from another, best first.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "updated", "created")


class FileStatus(NamedTuple):
    size: int
    version: str
    identity: Hashable  # equal for two names of one file


class ListedFile(NamedTuple):
    location: str  # an absolute path or a URL
    below: str  # "en/a.txt" for data/en/a.txt, found by `data` or `data/*/*.txt`; empty if it was named in full
    is_from_folder: bool
    status: Callable[[], FileStatus]  # called only for files to read; others may be broken links or sockets


def as_strings(paths: Paths) -> list[str]:
    strings = [os.fspath(each) for each in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]
    if not strings:
        raise ValueError("no input file was given")
    return strings


def list_files(path: str, outside: str | None) -> list[ListedFile]:
    """Sorted by location. Hidden folders and the folder `outside` are not entered."""
    files = sorted(_list_remote(path) if is_url(path) else _list_local(path), key=lambda file: file[:3])
    if files and outside is not None:
        inside = os.path.join(os.path.realpath(outside), "")
        files = [file for file in files if not os.path.realpath(_as_path(file.location)).startswith(inside)]
        if not files:
            raise ValueError(f"{without_secrets(path)} is inside the output folder, which must be a folder of its own")
    return files


def local_status(path: str) -> FileStatus:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path} is not a regular file: save it as one first")
    size, version = status.st_size, str(status.st_mtime_ns)
    # Some mounted file systems have no inode numbers, or repeat them.
    is_linked = status.st_nlink > 1 and status.st_ino
    return FileStatus(
        size, version, (status.st_dev, status.st_ino, size, version) if is_linked else os.path.realpath(path)
    )


def remote_error(error: Exception, url: str) -> Exception:
    """Raise it `from None`, since the traceback of `error` may show the URL's secrets."""
    name, reason = without_secrets(url), describe(error, url)
    if isinstance(error, ImportError):
        return ValueError(f"{name} needs another package: {reason}")
    if isinstance(error, FileNotFoundError):
        return FileNotFoundError(f"{name} was not found{reason.removeprefix(name) and ': ' + reason}")
    kind = next((kind for kind in (PermissionError, ValueError) if isinstance(error, kind)), OSError)
    return kind(f"{name} cannot be read: {reason}")


def _as_path(location: str) -> str:
    return location.removeprefix("file://")


def _fixed_part(pattern: str) -> str:
    """The folder before a glob's first wildcard."""
    return os.path.dirname(re.split(r"[*?[]", pattern)[0])


def _list_local(path: str) -> Iterator[ListedFile]:
    is_pattern = glob.has_magic(path) and not os.path.lexists(path)
    path = os.path.expanduser(path)
    top = os.path.join(os.path.abspath(_fixed_part(path) if is_pattern else path), "")
    for match in glob.glob(path, recursive=True) if is_pattern else [path]:
        is_folder = stat.S_ISDIR(os.stat(match).st_mode) if not is_pattern else os.path.isdir(match)
        for file in _files_under(match) if is_folder else [match]:
            location = os.path.abspath(file)
            yield ListedFile(
                location, location[len(top) :].replace(os.sep, "/"), is_folder, partial(local_status, file)
            )


def _files_under(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in parents:  # a link back to a folder above
        return
    for entry in list(os.scandir(folder)):
        if not entry.is_dir():
            yield entry.path
        elif not entry.name.startswith("."):
            yield from _files_under(entry.path, (*parents, real))


def _list_remote(url: str) -> list[ListedFile]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
        # A web server has no folders, and its `?` is no wildcard.
        is_pattern = glob.has_magic(path) and not split_chain(url)[1].startswith(("http://", "https://"))
        matches = system.glob(path, detail=True) if is_pattern else {path: system.info(path)}
        files = {name: (info, False) for name, info in matches.items() if info["type"] != "directory"}
        for folder in matches.keys() - files.keys():
            for name, info in system.find(folder, detail=True).items():
                is_hidden = any(part.startswith(".") for part in name[len(folder) :].split("/")[:-1])
                if not is_hidden and not name.endswith("/"):  # object stores mark folders with empty files
                    files.setdefault(name, (info, True))
    except Exception as error:  # each protocol's library has errors of its own
        raise remote_error(error, url) from None
    top = (_fixed_part(path) if is_pattern else path).strip("/")
    listed = []
    for name, (info, is_from_folder) in files.items():
        location = url if name == path else _url_of(name, url, system)
        below = name.strip("/")[len(top) :].lstrip("/")
        listed.append(
            ListedFile(location, below, is_from_folder, partial(_remote_status, location, (system, name), info))
        )
    return listed


def _remote_status(url: str, identity: Hashable, info: dict[str, Any]) -> FileStatus:
    if info.get("size") is None:
        raise ValueError(f"the server does not tell the size of {without_secrets(url)}: download it first")
    if url.startswith("file:///"):
        identity = local_status(_as_path(url)).identity
    return FileStatus(info["size"], next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), ""), identity)


def _url_of(name: str, url: str, system: Any) -> str:
    """A file that was found under `url`, with the same cache, host, login and enclosing archive."""
    before, named, after = split_chain(url)
    host = re.match(r"\w+://[^/]+", named)
    if host and name.startswith("/") and host[0].partition("://")[2] != name.split("/")[1]:
        return before + host[0] + name + after
    return f"{before}{(system.fs if before else system).unstrip_protocol(name)}{after}"
