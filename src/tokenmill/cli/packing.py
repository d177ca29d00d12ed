"""The commands pack and count."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
