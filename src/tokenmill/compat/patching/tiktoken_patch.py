"""What `patch` replaces in tiktoken."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import ModuleType


def replacements(module: ModuleType, follow: str) -> Iterator[tuple[object, str, object]]:
    yield from ()
