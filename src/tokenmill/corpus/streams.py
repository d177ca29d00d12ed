"""Opens a source, and gives every fault in reading it a message that names the file."""

from __future__ import annotations

import io
import lzma
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

import pyarrow as pa

from tokenmill.corpus.compression import decompressed
from tokenmill.corpus.paths import remote_error
from tokenmill.corpus.signatures import POINTER_BYTES, refuse_pointer
from tokenmill.corpus.sources import Segment, Source
from tokenmill.corpus.urls import describe, is_url

_REMOTE_BUFFER = 4 << 20


class Stream:
    """A source's content, decompressed."""

    def __init__(self, content: IO[bytes], stored: IO[bytes], position: int) -> None:
        self.content = content
        self.is_compressed = content is not stored
        self._stored = stored
        self._position = position

    def advance(self, limit: int) -> int:
        """How many stored bytes before `limit` were read since the last call."""
        before, self._position = self._position, max(self._position, min(self._stored.tell(), limit))
        return self._position - before


@contextmanager
def open_segment(segment: Segment) -> Iterator[Stream]:
    source, is_remote = segment.source, is_url(segment.source.location)
    with ExitStack() as stack:
        if is_remote:
            stored = _open_remote(source, stack)
        else:
            stored = stack.enter_context(open(source.location, "rb"))
            _check_unchanged(source)
        try:
            yield Stream(_content(source, stored), stored, segment.start)
        except (OSError, EOFError, lzma.LZMAError, pa.ArrowException) as error:
            kind = OSError if getattr(error, "errno", None) else ValueError
            what = " in ".join(filter(None, (source.format, source.compression)))
            raise kind(f"{source.name} cannot be read as {what}: {describe(error, source.location)}") from None
        except Exception as error:
            # Our own messages start with the file's name. Those of a protocol's library may show the URL's secrets.
            if not is_remote or (
                type(error) is ValueError and str(error).startswith((f"{source.name} ", f"{source.name}:"))
            ):
                raise
            raise remote_error(error, source.location) from None
        if not is_remote:
            _check_unchanged(source)


def _open_remote(source: Source, stack: ExitStack) -> IO[bytes]:
    import fsspec

    try:
        system, path = fsspec.core.url_to_fs(source.location)
        stack.callback(lambda: system)  # keeps it alive: an archive's file system closes the archive when it is freed
        stored: Any = stack.enter_context(system.open(path, "rb"))
    except Exception as error:
        raise remote_error(error, source.location) from None
    if isinstance(stored, io.BytesIO):  # `memory://` hands every reader the same file, with one position
        return io.BytesIO(stored.getvalue())
    # fsspec's own `readline` reads far ahead, goes back, and fetches again.
    buffered: IO[bytes] = stored if source.format == "parquet" else io.BufferedReader(stored, _REMOTE_BUFFER)
    return buffered


def _content(source: Source, stored: IO[bytes]) -> IO[bytes]:
    if source.is_checked and source.size <= POINTER_BYTES:
        refuse_pointer(source.name, _start_of(stored, POINTER_BYTES))
    # pandas' manual gives the name `.parquet.gzip` to files that are compressed only on the inside.
    if not source.compression or (source.format == "parquet" and _start_of(stored, 4) == b"PAR1"):
        return stored
    if source.compression == "xz" and not source.is_checked:
        return lzma.open(stored)
    return decompressed(stored, source.compression)


def _start_of(stored: IO[bytes], size: int) -> bytes:
    start = stored.read(size)
    stored.seek(0)
    return start


def _check_unchanged(source: Source) -> None:
    status = os.stat(source.location)
    if (status.st_size, str(status.st_mtime_ns)) != (source.size, source.version):
        raise ValueError(f"{source.name} changed during the run")
