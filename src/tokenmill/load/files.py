"""Read bytes, text and JSON, allowing for byte-order marks and pasting, and recognize a failed download."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenmill.load.checks import BadFile, in_file, wrong_type
from tokenmill.load.folder import check_file
from tokenmill.load.limits import MAX_JSON_PARTS, MAX_LINES, MAX_NESTING

_LFS_POINTER = re.compile(rb"(\xef\xbb\xbf)?version https://git-lfs")
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(<!doctype html|<html[^\n]*<head|<html[^>\n]*>\s*<head)", re.IGNORECASE)
# A title, an opening code fence or both. Lines with quotes or brackets are more likely the remains of broken JSON.
_PASTED_HEADING = re.compile(r'(?:[^\r\n{}\[\]"]*[\r\n]){1,20}[ \t]*(?=\{)')
_PASTED_ENDING = re.compile(r"\s*(?:(?:`{3,}|~{3,})\s*)?")
_TOO_DEEP = f"the JSON is nested more than {MAX_NESTING} levels deep"


def read_bytes(path: str) -> bytes:
    check_file(path)
    with in_file(path):
        try:
            with open(path, "rb") as file:
                data = file.read()
        except OSError as error:
            raise BadFile(error.strerror) from error
        refuse_failed_download(data)
        return data


def refuse_failed_download(start: bytes) -> None:
    if _LFS_POINTER.match(start):
        raise BadFile("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
    if _WEB_PAGE.match(start[:2000]):
        raise BadFile("this is a saved web page, not the file itself; download the raw file")


def read_text(path: str) -> str:
    with in_file(path):
        try:
            return read_bytes(path).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            if error.reason == "unexpected end of data":
                raise BadFile("the file ends inside a character; it looks cut short") from None
            line = error.object.count(b"\n", 0, error.start) + 1
            raise BadFile(f"line {line} is not UTF-8; save the file in that encoding") from None


def split_lines(text: str) -> list[str]:
    """The lines without their ends. Only newlines divide them: tokens may hold any other separator."""
    end = "\n" if "\n" in text else "\r"
    if (count := text.count(end)) > MAX_LINES:
        raise BadFile(f"the file has {count:,} lines; the limit is {MAX_LINES:,}")
    lines = text.replace("\r\n", "\n").split(end)
    return lines if lines[-1] else lines[:-1]


def parse_object(text: str, path: str, parse_float: Callable[[str], float] | None = None) -> dict[str, Any]:
    """The JSON object in `text`, which may stand under a title or in a code fence."""
    heading = _PASTED_HEADING.match(text)
    start = heading.end() if heading else re.match(r"\s*", text).end()  # type: ignore[union-attr]
    with in_file(path):
        if start == len(text):
            raise BadFile("the file is empty")
        # Three bytes of JSON can become 64 in memory.
        if len(text) > MAX_JSON_PARTS and sum(map(text.count, ",[{")) > MAX_JSON_PARTS:
            raise BadFile(f"the JSON has too many parts; the limit is {MAX_JSON_PARTS:,} commas and opening brackets")
        try:
            value, end = json.JSONDecoder(parse_float=parse_float).raw_decode(text, start)
            if not _PASTED_ENDING.fullmatch(text, end):
                raise json.JSONDecodeError("More text after the JSON", text, end)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            if error.msg.startswith("Unterminated") or re.fullmatch(r"[\w\\.+-]*\s*", text[error.pos :]):
                raise BadFile(f"the JSON breaks off at {place}; the file looks cut short") from None
            has_last_comma = text[error.pos] in "]}" and text[: error.pos].rstrip().endswith(",")
            cause = "Illegal trailing comma" if has_last_comma else error.msg.removesuffix(" at")
            raise BadFile(f"not valid JSON at {place}: {cause}") from None
        except RecursionError:
            raise BadFile(_TOO_DEEP) from None
        except ValueError:
            raise BadFile("a number has too many digits") from None
        if not isinstance(value, dict):
            raise wrong_type("the JSON", "an object", value)
        return value


def read_object(path: str | None) -> dict[str, Any]:
    """A small JSON file's object; empty where there is no file."""
    if path is None:
        return {}
    value = parse_object(read_text(path), path)
    with in_file(path):
        check_nesting(value)
    return value


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return
    raise BadFile(_TOO_DEEP)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(errors="backslashreplace"))  # A lone surrogate becomes JSON's \ud800.
