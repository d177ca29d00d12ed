"""Standard input and output: UTF-8 whatever the locale, exact in a pipe and harmless on a terminal."""

from __future__ import annotations

import os
import re
import sys

# Control characters but tab and newline, and those that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """With Python escapes in place of the characters that a terminal would obey."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def read_text(argument: str | None) -> str:
    """The argument or, with none, all of standard input without its byte order mark."""
    try:
        if argument is not None:
            return os.fsencode(argument).decode("utf-8")
        if sys.stdin is None:
            raise ValueError("standard input is closed")
        return sys.stdin.buffer.read().decode("utf-8").removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        source = "standard input" if argument is None else "the argument"
        raise ValueError(f"{source} is not UTF-8 text (at byte {error.start}); convert it first") from None


def write_text(text: str) -> None:
    """A pipe or file gets exactly the text. A terminal gets control characters as escapes, and a final newline."""
    if sys.stdout is None:
        raise ValueError("standard output is closed")
    if sys.stdout.isatty():
        text = escape_controls(text).removesuffix("\n") + "\n"
    # With `python -u` the stream is raw, and one write may take only some of the bytes.
    unwritten = memoryview(text.encode("utf-8", "surrogateescape"))
    while unwritten:
        unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
    sys.stdout.buffer.flush()


def flush_output() -> None:
    """Raises a failed write, such as a full disk, now. At exit, Python would print "Exception ignored" for it."""
    try:
        if sys.stdout is not None:
            sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def report(message: str) -> None:
    """One line on standard error."""
    print("tokenmill:", escape_controls(" ".join(filter(None, message.split("\n")))), file=sys.stderr)
