"""Tells from a file's first bytes that it is not text: an archive, a PDF, UTF-16, a Git LFS pointer."""

from __future__ import annotations

import codecs
import re

from tokenmill.corpus.sources import Source

START_BYTES, POINTER_BYTES = 8192, 1024

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_POINTERS = {
    "a Git LFS pointer, not the data: run `git lfs pull`": rb"version https://\S+\s+(ext-.*\s+)*oid sha256:",
    "a git-annex pointer, not the data: run `git annex get`": rb"/annex/objects/\S+\s*$",
}
_NOT_TEXT = re.compile(
    rb"(?P<archive>PK\x03\x04|7z\xbc\xaf|Rar!\x1a|!<arch>\n|.{257}ustar(?:\0|  \0))"
    rb"|(?P<compressed>\x1f\x8b|\xfd7zXZ|\x28\xb5\x2f\xfd|BZh[1-9]1AY&SY|\x04\x22\x4d\x18)"
    rb"|(?P<table>PAR1\x15|ARROW1\0)"
    rb"|(?P<pdf>%PDF-\d)",
    re.DOTALL,
)
_ADVICE = {
    "archive": "an archive: unpack it first",
    "compressed": "compressed, which its name must say with .gz, .zst, .xz or .bz2",
    "table": "Parquet or Arrow: say so with its name or --input-format",
    "pdf": "a PDF file: extract its text first",
}
_MOST_STRAY_ZEROS = 8


def refuse_pointer(file: str, content: bytes) -> None:
    for what, pattern in _POINTERS.items():
        if re.match(pattern, content):
            raise ValueError(f"{file} is {what}")


def describe_non_text(source: Source, start: bytes, separator: str = "") -> str | None:
    """What a file with these first bytes is, or None if it may be text. Raises for text that is marked as UTF-16."""
    if start.startswith(_WIDE_MARKS):
        raise ValueError(f"{source.name} is UTF-16 or UTF-32 text: convert it to UTF-8 first")
    if not source.is_checked:
        return None
    if found := _NOT_TEXT.match(start):
        return _ADVICE[str(found.lastgroup)]
    if "\0" not in separator and _has_binary_zeros(source, start[:START_BYTES]):
        return "binary or UTF-16, since it holds zero bytes: only UTF-8 text can be read"
    return None


def _has_binary_zeros(source: Source, start: bytes) -> bool:
    """Zero bytes mean a binary file, but for stray ones in what looks like JSON, or below a CSV header."""
    if source.format == "jsonl":
        return start.count(0) > _MOST_STRAY_ZEROS and b'{"' not in start
    return b"\0" in (start if source.format == "text" else start.partition(b"\n")[0])


def refuse_non_text(source: Source, start: bytes, separator: str = "") -> None:
    if what := describe_non_text(source, start, separator):
        raise ValueError(f"{source.name} is {what}")
