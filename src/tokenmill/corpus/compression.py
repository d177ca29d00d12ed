"""Decompresses a file to its very end.

A file may hold several streams, with zeros between or after them. `lzma.open` and `bz2.open` stop in silence where a
later stream does not start well, and Arrow's reader refuses the zeros and zstd's long windows.
"""

from __future__ import annotations

import bz2
import io
import lzma
import sys
import zlib
from collections.abc import Iterator
from typing import IO, Any

_READ_BYTES, _OUTPUT_BYTES = 256 << 10, 1 << 20


def decompressed(stored: IO[bytes], compression: str) -> io.BufferedReader:
    """Reading it raises OSError or EOFError where the file is damaged or cut short."""
    return io.BufferedReader(_Chunks(_decompress(stored, compression)))


def _new_decompressor(compression: str) -> tuple[Any, type[Exception]]:
    """One for a single stream, and the error that it raises."""
    if compression == "gzip":
        return zlib.decompressobj(32 + zlib.MAX_WBITS), zlib.error
    if compression == "xz":
        return lzma.LZMADecompressor(), lzma.LZMAError
    if compression == "bz2":
        return bz2.BZ2Decompressor(), OSError
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    window = zstd.DecompressionParameter.window_log_max
    return zstd.ZstdDecompressor(options={window: window.bounds()[1]}), zstd.ZstdError


def _decompress(stored: IO[bytes], compression: str) -> Iterator[bytes]:
    data = stored.read(_READ_BYTES)
    while data:
        stream, fault = _new_decompressor(compression)
        while True:
            try:
                output = stream.decompress(data, _OUTPUT_BYTES)
            except fault as error:
                raise OSError(str(error)) from None
            if output:
                yield output
            if stream.eof:
                break
            # zlib hands back the input that it has not used. The others keep it.
            data = getattr(stream, "unconsumed_tail", b"")
            needs_input = getattr(stream, "needs_input", not data and len(output) < _OUTPUT_BYTES)
            if needs_input and not (data := stored.read(_READ_BYTES)):
                raise EOFError("the file is cut short")
        data = stream.unused_data.lstrip(b"\0")
        while not data and (more := stored.read(_READ_BYTES)):
            data = more.lstrip(b"\0")


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(rest), len(buffer))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
