"""The options of an encoding call, and what they mean together."""

from __future__ import annotations

from functools import lru_cache
from operator import index

from tokenmill.errors import warn
from tokenmill.lazy import NamedTuple

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# A `model_max_length` above this stands for "no limit".
_LARGEST_REAL_LIMIT = 10**20
# No row can be this long, so a greater length truncates alike.
_LONGEST_ROW = 2**31 - 1

# transformers' enumerations are also strings, so they find their entries.
_PADDINGS = {False: False, "do_not_pad": False, True: "longest", "longest": "longest", "max_length": "max_length"}
_TRUNCATIONS = {None: None, False: None, "do_not_truncate": None, True: "longest_first"} | {
    name: name for name in ("longest_first", "only_first", "only_second")
}


class EncodeOptions(NamedTuple):
    """The arguments of `tokenizer(...)` beside the texts, under the same names. The core reads them by name.

    None leaves a choice to the tokenizer. The core takes the `resolved` form, where `padding=True` is "longest".
    """

    add_special_tokens: bool = True
    split_special_tokens: bool | None = None
    is_split_into_words: bool = False
    padding: Any = False
    truncation: Any = None
    max_length: int | None = None
    max_target_length: int | None = None
    stride: int = 0
    pad_to_multiple_of: int | None = None
    padding_side: str | None = None
    return_tensors: str | None = None
    return_token_type_ids: bool | None = None
    return_attention_mask: bool | None = None
    return_overflowing_tokens: bool = False
    return_special_tokens_mask: bool = False
    return_offsets_mapping: bool = False
    return_length: bool = False
    verbose: bool = True
    # No call has these as arguments.
    truncation_side: str | None = None
    pad_type_id: int = 0
    match_added_tokens: bool = True
    single_threaded: bool = False

    def resolved(
        self, model_max_length: int, padding_side: str, truncation_side: str, split_special_tokens: bool
    ) -> EncodeOptions:
        """Checked, and completed with a tokenizer's defaults. `max_length` stays None only if nothing limits a row."""
        check_tensor_type(self.return_tensors)
        padding, truncation, length = self._strategies(model_max_length)
        multiple = self.pad_to_multiple_of
        if padding and truncation and multiple and length and length % multiple:
            raise ValueError(f"max_length ({length}) is no multiple of pad_to_multiple_of ({multiple})")
        if length is not None:
            length = length if self.max_target_length is None else _length("max_target_length", self.max_target_length)
            length = _length("max_length", length) if truncation or padding == "max_length" else 0
        splits = self.split_special_tokens
        return self._replace(
            split_special_tokens=split_special_tokens if splits is None else splits,
            padding=padding,
            truncation=truncation,
            max_length=length,
            stride=_length("stride", self.stride) if truncation else 0,
            pad_to_multiple_of=_length("pad_to_multiple_of", multiple) if padding else 0,
            padding_side=_side("padding_side", padding_side if self.padding_side is None else self.padding_side),
            truncation_side=_side("truncation_side", self.truncation_side or truncation_side),
        )

    def _strategies(self, model_max_length: int) -> tuple[Any, Any, int | None]:
        """How to pad, how to truncate, and to what length."""
        for name, choices in (("padding", _PADDINGS), ("truncation", _TRUNCATIONS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {list(choices)}, not {getattr(self, name)!r}")
        padding, truncation = _PADDINGS[self.padding], _TRUNCATIONS[self.truncation]
        if self.max_length is not None:
            if not self.padding and self.truncation is None:
                truncation = "longest_first"
            elif self.padding is True and not truncation and self.verbose:
                warn("`max_length` has no effect with padding=True alone: use 'max_length'")
        elif truncation or padding == "max_length":
            if model_max_length <= _LARGEST_REAL_LIMIT:
                return padding, truncation, model_max_length
            return padding == "longest" and padding, None, None
        return padding, truncation, self.max_length


DEFAULT_OPTIONS = EncodeOptions()
cached_options = lru_cache(256)(EncodeOptions)  # making one anew would take a third of a short call


def check_tensor_type(tensor_type: str | None) -> None:
    if tensor_type not in ("np", "pt", None):
        raise ValueError(f"return_tensors must be 'np', 'pt' or None, not {tensor_type!r}")


def _length(name: str, value: int | None) -> int:
    length = 0 if value is None else index(value)
    if length < 0:
        raise OverflowError(f"{name} cannot be negative, and is {length}")
    return min(length, _LONGEST_ROW)


def _side(name: str, side: str) -> str:
    if side not in ("left", "right"):
        raise ValueError(f"{name} must be 'left' or 'right', not {side!r}")
    return side
