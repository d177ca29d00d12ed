"""The commands train, extend, prune and convert."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
