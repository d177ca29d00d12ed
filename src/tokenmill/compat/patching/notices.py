"""What a patched program is told."""

from __future__ import annotations

import sys

from tokenmill.errors import warn

_said: set[str] = set()


def say_once(message: str) -> None:
    if message in _said:
        return
    _said.add(message)
    try:
        warn(message)
    except Warning:  # under `-W error`, a program that runs unpatched must still run
        print(message, file=sys.stderr)


def leave_to(library: str, what: object, reason: object) -> None:
    say_once(f"tokenmill leaves {what} to {library}: {reason}")
