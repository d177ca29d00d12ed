"""What `padding`, `truncation` and `max_length` mean together."""

from __future__ import annotations

from operator import index
from typing import Any

# A `model_max_length` above this stands for "no limit".
_LARGEST_REAL_LIMIT = 10**20
# No row can be this long, so a greater length truncates alike.
_LONGEST_ROW = 2**31 - 1

# transformers' enumerations are also strings, so they find their entries.
_PADDINGS = {False: None, "do_not_pad": None, True: "longest", "longest": "longest", "max_length": "max_length"}
_TRUNCATIONS = {
    None: None,
    False: None,
    "do_not_truncate": None,
    True: "longest_first",
    "longest_first": "longest_first",
    "only_first": "only_first",
    "only_second": "only_second",
}


def resolve_lengths(
    padding: Any, truncation: Any, max_length: int | None, model_max_length: int, blamed: int | None = None
) -> tuple[str | None, str | None, int | None]:
    """Return the padding strategy, the truncation strategy and the length that they use.

    `blamed` is the stack level of a warning, or None for silence.
    """
    if padding not in _PADDINGS:
        raise ValueError(f"padding must be one of {list(_PADDINGS)}, not {padding!r}")
    if truncation not in _TRUNCATIONS:
        raise ValueError(f"truncation must be one of {list(_TRUNCATIONS)}, not {truncation!r}")
    pads, truncates = _PADDINGS[padding], _TRUNCATIONS[truncation]
    if max_length is not None:
        if not padding and truncation is None:
            truncates = "longest_first"
        elif padding is True and not truncates and blamed:
            import warnings

            warnings.warn("`max_length` has no effect with padding=True alone: use 'max_length'", stacklevel=blamed)
    elif truncates or pads == "max_length":
        if model_max_length <= _LARGEST_REAL_LIMIT:
            return pads, truncates, model_max_length
        return "longest" if pads == "longest" else None, None, None
    return pads, truncates, max_length


def checked_length(name: str, value: int | None) -> int:
    """A length as the engine takes it, with 0 for None."""
    length = 0 if value is None else index(value)
    if length < 0:
        raise OverflowError(f"{name} cannot be negative, and is {length}")
    return min(length, _LONGEST_ROW)


def checked_side(name: str, side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f"{name} must be 'left' or 'right', not {side!r}")
    return side
