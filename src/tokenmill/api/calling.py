"""One combination of a call's options, worked out once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.api.encoding import EncodedCall
from tokenmill.api.lengths import checked_length, checked_side, resolve_lengths
from tokenmill.api.samples import read_samples
from tokenmill.api.tensors import check_tensor_type, tensor_of, tensor_of_column
from tokenmill.engine import IDS, OFFSETS, TOKENS

if TYPE_CHECKING:
    from tokenmill.api.snapshot import Snapshot

_FRAMES_TO_USER = 5


class Call:
    """Its snapshot keeps it, so it keeps no snapshot: a cycle would hold a dropped tokenizer's memory."""

    def __init__(
        self,
        snapshot: Snapshot,
        add_special_tokens: bool,
        split_special_tokens: bool | None,
        is_split_into_words: bool,
        truncation: bool | str | None,
        max_length: int | None,
        model_max_length: int,
        truncation_side: str,
        stride: int,
        overflow: bool,
        padding: bool | str,
        multiple: int | None,
        padding_side: str,
        with_type_ids: bool,
        with_attention_mask: bool,
        with_special_tokens_mask: bool,
        with_offsets: bool,
        with_length: bool,
        tensor_type: str | None,
        verbose: bool,
        target_length: int | None = None,
    ) -> None:
        if tensor_type is not None:
            check_tensor_type(tensor_type)
        blamed = _FRAMES_TO_USER if verbose else None
        pads, truncates, length = resolve_lengths(padding, truncation, max_length, model_max_length, blamed)
        if pads and truncates and multiple and length and length % multiple:
            raise ValueError(f"max_length ({length}) is no multiple of pad_to_multiple_of ({multiple})")
        self.may_be_too_long = verbose and length is None
        length = length if target_length is None else checked_length("max_target_length", target_length)
        self.options: dict[str, Any] = {
            "add_special_tokens": add_special_tokens,
            "split_special_tokens": split_special_tokens,
            "is_split_into_words": is_split_into_words,
            "truncation": truncates,
            "max_length": checked_length("max_length", length) if truncates or pads == "max_length" else 0,
            "truncation_side": checked_side("truncation_side", truncation_side),
            "stride": checked_length("stride", stride) if truncates else 0,
            "overflow": overflow,
            "padding": pads,
            "pad_to_multiple_of": checked_length("pad_to_multiple_of", multiple) if pads else 0,
            "padding_side": checked_side("padding_side", padding_side),
        }
        wanted = {
            "input_ids": True,
            "token_type_ids": with_type_ids,
            "attention_mask": with_attention_mask,
            "special_tokens_mask": with_special_tokens_mask,
            "offset_mapping": with_offsets,
        }
        self._columns = [column for column, is_wanted in wanted.items() if is_wanted]
        self._plan = snapshot.plan(**self.options)
        # Look-ups encode again, unless a second run would draw other tokens.
        self._detail = TOKENS if snapshot.engine.is_random else OFFSETS if with_offsets else IDS
        self._reads_words, self._overflow = is_split_into_words, overflow
        self._with_length, self._tensor_type = with_length, tensor_type

    def run(self, snapshot: Snapshot, text: Any, text_pair: Any) -> tuple[BatchEncoding, int]:
        """The result, and the length of its longest row if nothing limits that."""
        texts, pairs, is_batch = read_samples(text, text_pair, self._reads_words)
        rows, tensor_type = self._plan.rows(texts, pairs, self._detail), self._tensor_type
        result = BatchEncoding(None, EncodedCall(snapshot, self.options, self._detail, rows))
        data = result.data
        for column in self._columns:
            if tensor_type is not None:
                data[column] = tensor_of_column(rows, column, tensor_type)
            else:
                data[column] = rows.lists(column) if is_batch or self._overflow else rows.lists(column)[0]
        if self._with_length:
            data["length"] = tensor_of(rows.lengths(), "length", tensor_type)
        if self._overflow:
            data["overflow_to_sample_mapping"] = tensor_of(rows.samples(), "overflow_to_sample_mapping", tensor_type)
        return result, max(rows.lengths()) if self.may_be_too_long and texts else 0
