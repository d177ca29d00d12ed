"""What a call's options mean together, above all `padding`, `truncation` and `max_length`."""

from __future__ import annotations

from functools import lru_cache
from operator import index
from typing import Any

from tokenmill.api.snapshot import MAX_KEPT_PLANS, PlanOptions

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


@lru_cache(MAX_KEPT_PLANS, typed=True)
def resolve_call(
    add_special_tokens: bool,
    split_special_tokens: bool,
    is_split_into_words: bool,
    truncation: Any,
    max_length: int | None,
    model_max_length: int,
    truncation_side: str,
    stride: int,
    overflow: bool,
    padding: Any,
    multiple: int | None,
    padding_side: str,
    verbose: bool,
) -> tuple[PlanOptions, bool]:
    """Return the options of the call's plan, and whether the call has a length to keep to."""
    pads, truncates, length = resolve_lengths(padding, truncation, max_length, model_max_length, verbose)
    if pads and truncates and multiple and length and length % multiple:
        raise ValueError(f"max_length ({length}) is no multiple of pad_to_multiple_of ({multiple})")
    options = PlanOptions(
        bool(add_special_tokens),
        bool(split_special_tokens),
        bool(is_split_into_words),
        truncates,
        checked_length("max_length", length) if truncates or pads == "max_length" else 0,
        checked_side("truncation_side", truncation_side),
        checked_length("stride", stride) if truncates else 0,
        bool(overflow),
        pads,
        checked_length("pad_to_multiple_of", multiple) if pads else 0,
        checked_side("padding_side", padding_side),
    )
    return options, length is not None


def resolve_lengths(
    padding: Any, truncation: Any, max_length: int | None, model_max_length: int, verbose: bool
) -> tuple[str | None, str | None, int | None]:
    """Return the padding strategy, the truncation strategy and the length that they use."""
    if padding not in _PADDINGS:
        raise ValueError(f"padding must be one of {list(_PADDINGS)}, not {padding!r}")
    if truncation not in _TRUNCATIONS:
        raise ValueError(f"truncation must be one of {list(_TRUNCATIONS)}, not {truncation!r}")
    pads, truncates = _PADDINGS[padding], _TRUNCATIONS[truncation]
    if max_length is not None:
        if padding is False and truncation is None:
            truncates = "longest_first"
        elif padding is True and not truncates and verbose:
            import warnings

            warnings.warn("`max_length` has no effect with padding=True alone: use padding='max_length'", stacklevel=3)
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
