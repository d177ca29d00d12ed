"""Parse the keys and values at the start of a GGUF file. The weights come after them, and are never read."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from tokenmill.load.checks import BadFile, Unsupported, short_repr, wrong_type
from tokenmill.load.files import refuse_failed_download
from tokenmill.load.folder import GGUF_MAGIC, MAX_FILE_BYTES
from tokenmill.load.limits import MAX_GGUF_KEYS, MAX_GGUF_STRINGS

T = TypeVar("T")

_VERSIONS = (2, 3)
_STRING, _ARRAY = 8, 9
# By a value's type, its code for `struct`.
_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_KINDS = {str: "a string", bool: "true or false", int: "a whole number", list: "a list of strings"}
_READ_AHEAD = 1 << 18


class Numbers(NamedTuple):
    """An array of numbers, still packed: most are never looked at."""

    order: str
    code: str
    data: bytes

    @property
    def length(self) -> int:
        return len(self.data) // struct.calcsize(self.order + self.code)

    def __repr__(self) -> str:
        return f"an array of {self.length:,} numbers"


class Metadata(dict[str, Any]):
    """Bytes of a string that are not UTF-8 stand as lone surrogates."""

    def typed(self, key: str, kind: type, default: T) -> T:
        if key in self and type(self[key]) is not kind:
            raise wrong_type(key, _KINDS[kind], self[key])
        value: T = self.get(key, default)
        return value

    def text(self, key: str) -> str:
        text = self.typed(key, str, "")
        _check_utf8(text, key)
        return text

    def texts(self, key: str) -> list[str]:
        texts: list[str] = self.typed(key, list, [])
        _check_utf8(" ".join(texts), key)
        return texts

    def packed(self, key: str, codes: str) -> Numbers | None:
        """`codes` are the types that the numbers may have."""
        value = self.get(key)
        if value is not None and not (isinstance(value, Numbers) and value.code in codes):
            raise BadFile(f"{key} has the wrong type")
        return value

    def for_each_token(self, key: str, codes: str, count: int, default: T) -> list[T]:
        if (numbers := self.packed(key, codes)) is None:
            return [default] * count
        if numbers.length < count:
            raise BadFile(f"{key} has {numbers.length:,} entries, but there are {count:,} tokens")
        return list(struct.unpack_from(f"{numbers.order}{count}{numbers.code}", numbers.data))


def _check_utf8(text: str, key: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise BadFile(f"{key} holds text that is not UTF-8") from None


def read_metadata(read: Callable[[int], bytes]) -> tuple[Metadata, bytes]:
    """The metadata, and the start of the file that holds it. `read` gives the file's next bytes."""
    parser = _Parser(read)
    return parser.metadata(), parser.consumed()


class _Parser:
    def __init__(self, read: Callable[[int], bytes]) -> None:
        self._read, self._data, self._at = read, bytearray(read(_READ_AHEAD)), 0
        self._order, self._place, self._strings_left = "<", "the header", MAX_GGUF_STRINGS

    def consumed(self) -> bytes:
        return bytes(memoryview(self._data)[: self._at])

    def metadata(self) -> Metadata:
        if not self._data.startswith(GGUF_MAGIC):
            refuse_failed_download(bytes(self._data))
            raise BadFile("not a GGUF file: it does not start with GGUF" if self._data else "the file is empty")
        self._at = len(GGUF_MAGIC)
        version = self._take(4)
        if version.startswith(b"\0\0"):  # Only the version shows the byte order.
            self._order = ">"
        if (number := struct.unpack(f"{self._order}I", version)[0]) not in _VERSIONS:
            raise Unsupported(f"GGUF version {number} is not supported, only 2 and 3")
        _tensor_count, key_count = self._number("Q"), self._number("Q")
        if key_count > MAX_GGUF_KEYS:
            raise BadFile(f"the header announces {key_count:,} keys; the limit is {MAX_GGUF_KEYS:,}")
        metadata = Metadata()
        for index in range(1, key_count + 1):
            self._place = f"key number {index}"
            (key,) = self._strings(1)
            self._place = short_repr(key)
            if key in metadata:
                raise BadFile(f"the key {self._place} is there twice")
            metadata[key] = self._value()
        return metadata

    def _value(self) -> Any:
        kind = self._number("I")
        if kind != _ARRAY:
            return self._strings(1)[0] if kind == _STRING else self._number(self._code(kind))
        kind, count = self._number("I"), self._number("Q")
        if kind == _STRING:
            return self._strings(count)
        code = self._code(kind)
        return Numbers(self._order, code, self._take(count * struct.calcsize(self._order + code)))

    def _code(self, kind: int) -> str:
        if kind not in _NUMBERS:
            cause = "is an array of arrays" if kind == _ARRAY else f"has the unknown type {kind}"
            raise BadFile(f"{self._place} {cause}")
        return _NUMBERS[kind]

    def _number(self, code: str) -> Any:
        layout = self._order + code
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]

    def _strings(self, count: int) -> list[str]:
        """Nearly all of the work is in this loop, so it does not go through `_take`."""
        self._strings_left -= count
        if self._strings_left < 0:
            raise BadFile(f"{self._place} has {count:,} strings; the limit for the file is {MAX_GGUF_STRINGS:,}")
        length_at, data, end, strings = struct.Struct(f"{self._order}Q").unpack_from, self._data, self._at, []
        for _ in range(count):
            if (start := end + 8) > len(data):
                self._read_up_to(start)
            if (end := start + length_at(data, end)[0]) > len(data):
                self._read_up_to(end)
            strings.append(data[start:end].decode("utf-8", "surrogateescape"))
        self._at = end
        return strings

    def _take(self, size: int) -> bytes:
        start, self._at = self._at, self._at + size
        self._read_up_to(self._at)
        return bytes(self._data[start : self._at])

    def _read_up_to(self, end: int) -> None:
        if end > MAX_FILE_BYTES:
            raise BadFile(f"{self._place} ends at byte {end:,}; the limit for metadata is {MAX_FILE_BYTES:,}")
        while len(self._data) < end:
            if not (more := self._read(_READ_AHEAD)):
                raise BadFile(f"the file ends inside {self._place}, at byte {len(self._data):,}; it looks cut short")
            self._data += more
