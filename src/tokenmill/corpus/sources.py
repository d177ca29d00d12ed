"""Finds the files that paths, folders, globs and URLs name, and opens them."""

from __future__ import annotations

import glob
import io
import lzma
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any, NamedTuple

import pyarrow as pa

from tokenmill.corpus.records import InputFormat, ReadOptions

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_COMPRESSION_OF = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz"}
_FORMAT_OF: dict[str, InputFormat] = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "json": "jsonl",
    "parquet": "parquet",
    "arrow": "arrow",
    "feather": "arrow",
    "csv": "csv",
    "tsv": "tsv",
    "txt": "text",
}
# What `datasets` writes beside its Arrow files.
_NOT_DATA = frozenset({"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json"})
# The names under which file systems tell one version of a file from another, best first.
_VERSION_KEYS = ("ETag", "etag", "blob_id", "mtime", "LastModified", "last_modified", "updated", "created")
_REMOTE_BUFFER = 4 << 20


class Source(NamedTuple):
    location: str  # an absolute path or a URL
    size: int
    version: str
    format: InputFormat
    compression: str | None

    @property
    def name(self) -> str:
        """For messages and manifests, so without a URL's password or signature."""
        return _without_secrets(self.location)


class Piece(NamedTuple):
    """The records that start in a range of a file's bytes."""

    source: Source
    start: int
    stop: int


class _Found(NamedTuple):
    location: str
    size: int
    version: str


def find_sources(paths: Paths, options: ReadOptions, *, outside: str | None = None) -> list[Source]:
    """In the order given, and by name within a folder or a glob. Nothing under the folder `outside` is taken."""
    sources = []
    for path in [os.fspath(each) for each in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]:
        everything = options.input_format == "text"
        found = sorted(_find_remote(path, everything) if "://" in path else _find_local(path, everything))
        if found and outside is not None:
            inside = os.path.join(os.path.realpath(outside), "")
            if not (found := [file for file in found if not os.path.realpath(file.location).startswith(inside)]):
                raise ValueError(f"{path} is inside the output folder: the output needs a folder of its own")
        if not found:
            raise FileNotFoundError(
                f"{_without_secrets(path)} names no input file. A folder gives those that end in "
                f".{', .'.join(_FORMAT_OF)}, or all with --input-format text"
            )
        for file in found:
            named_format, compression = _kind_of(file.location)
            sources.append(Source(*file, options.input_format or named_format or "text", compression))
    if not sources:
        raise ValueError("no input file was given")
    return sources


def _without_secrets(location: str) -> str:
    if "://" not in location:
        return location
    return re.sub(r"(?<=://)([^/:@]*):[^/]*@", r"\1@", location).partition("?")[0]


def _kind_of(location: str) -> tuple[InputFormat | None, str | None]:
    """Also of names such as `train.jsonl-00001-of-00008.gz`."""
    name = os.path.basename(_without_secrets(location).partition("::")[0]).lower()
    suffixes = re.findall(r"\.([a-z0-9]+)(?:-[-0-9of]+)?(?=\.|$)", name)
    compression = _COMPRESSION_OF.get(suffixes[-1]) if suffixes else None
    words = [suffix for suffix in suffixes[: -1 if compression else None] if not suffix.isdigit()]
    return _FORMAT_OF.get(words[-1]) if words else None, compression


def _is_data(relative: str, everything: bool) -> bool:
    parts = relative.replace(os.sep, "/").split("/")
    if any(part.startswith(".") for part in parts):
        return False
    return everything or (parts[-1] not in _NOT_DATA and _kind_of(relative)[0] is not None)


def _find_local(path: str, everything: bool) -> set[_Found]:
    is_pattern = glob.has_magic(path) and not os.path.lexists(path)
    matches = glob.glob(os.path.expanduser(path), recursive=True) if is_pattern else [os.path.expanduser(path)]
    files: list[str] = []
    for match in matches:
        files += _files_under(match, everything) if os.path.isdir(match) else [match]
    found = set()
    for file in files:
        status = os.stat(file)
        if not stat.S_ISREG(status.st_mode):
            raise ValueError(f"{file} is not a regular file: save it as one first")
        found.add(_Found(os.path.abspath(file), status.st_size, str(status.st_mtime_ns)))
    return found


def _files_under(folder: str, everything: bool, parents: tuple[str, ...] = ()) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in parents:  # a link back to a folder above
        return
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            if not entry.name.startswith("."):
                yield from _files_under(entry.path, everything, (*parents, real))
        elif _is_data(entry.name, everything):
            yield entry.path


def _find_remote(url: str, everything: bool) -> Iterator[_Found]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(url)
    except ImportError as error:
        raise ValueError(f"{_without_secrets(url)} needs another package: {error}") from None
    if url.startswith(("http://", "https://")):  # a server has no folders, and its `?` is no wildcard
        matches = {path: system.info(path)}
    else:
        matches = system.glob(path, detail=True) if glob.has_magic(path) else {path: system.info(path)}
    files = {name: info for name, info in matches.items() if info["type"] != "directory"}
    for folder in matches.keys() - files.keys():
        inside = system.find(folder, detail=True)
        files |= {name: inside[name] for name in inside if _is_data(name[len(folder) :], everything)}
    for name, info in files.items():
        if info.get("size") is None:
            raise ValueError(f"the server does not tell the size of {_without_secrets(url)}: download it first")
        version = next((str(info[key]) for key in _VERSION_KEYS if info.get(key)), "")
        yield _Found(url if name == path else _url_of(name, url, system), info["size"], version)


def _url_of(name: str, url: str, system: Any) -> str:
    """A file that was found under `url`, with the same host, login and enclosing archive."""
    first, chain, rest = url.partition("::")
    host = re.match(r"\w+://[^/]+", first)
    if host and name.startswith("/") and host[0].partition("://")[2] != name.split("/")[1]:
        return host[0] + name + chain + rest
    return f"{system.unstrip_protocol(name)}{chain}{rest}"


class Opened:
    """A source's content, decompressed."""

    def __init__(self, content: IO[bytes], stored: IO[bytes], position: int) -> None:
        self.content = content
        self._stored = stored
        self._position = position

    def advance(self, limit: int) -> int:
        """How many stored bytes before `limit` were read since the last call."""
        before, self._position = self._position, max(self._position, min(self._stored.tell(), limit))
        return self._position - before


@contextmanager
def open_piece(piece: Piece) -> Iterator[Opened]:
    source = piece.source
    with ExitStack() as stack:
        stored: Any
        if "://" in source.location:
            import fsspec

            system, path = fsspec.core.url_to_fs(source.location)
            stored = stack.enter_context(system.open(path, "rb"))
            if isinstance(stored, io.BytesIO):  # `memory://` hands every reader the same file, with one position
                stored = io.BytesIO(stored.getvalue())
            elif source.format != "parquet":  # fsspec's own `readline` reads far ahead, goes back, and fetches again
                stored = io.BufferedReader(stored, _REMOTE_BUFFER)
        else:
            stored = stack.enter_context(open(source.location, "rb"))
            _check_unchanged(source)
        content = stored
        if source.compression == "xz":
            content = stack.enter_context(lzma.open(stored))
        elif source.compression:
            content = stack.enter_context(io.BufferedReader(pa.CompressedInputStream(stored, source.compression)))
        try:
            yield Opened(content, stored, piece.start)
        except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
            kind = OSError if getattr(error, "errno", None) else ValueError
            what = " in ".join(filter(None, (source.format, source.compression)))
            raise kind(f"{source.name} cannot be read as {what}: {error}") from error
        if "://" not in source.location:
            _check_unchanged(source)


def _check_unchanged(source: Source) -> None:
    status = os.stat(source.location)
    if (status.st_size, str(status.st_mtime_ns)) != (source.size, source.version):
        raise ValueError(f"{source.name} changed during the run")
