"""The commands show, check and diff."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
