"""Pads samples that are already encoded, as data collators do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.api.tensors import plain

_SEQUENCES = (list, tuple)


class Padder(NamedTuple):
    main_column: str
    strategy: str | None
    length: int
    multiple: int
    side: str
    pad_id: int
    with_mask: bool

    def pad(self, samples: Any, tensor_type: str | None) -> BatchEncoding:
        if isinstance(samples, _SEQUENCES):
            samples = {key: [sample[key] for sample in samples] for key in samples[0]} if samples else {}
        if not isinstance(samples, Mapping) or self.main_column not in samples:
            found = list(samples) if isinstance(samples, Mapping) else type(samples).__name__
            raise ValueError(f"pad() needs encodings that include {self.main_column}, but was given {found}")
        columns = dict(samples)
        ids = columns[self.main_column]
        if ids is None or not len(ids):
            return BatchEncoding(columns | ({"attention_mask": []} if self.with_mask else {}))

        square_masks = _take_square_masks(columns)
        tensor_type = tensor_type or _tensor_type_of(ids)
        columns = {key: plain(column) for key, column in columns.items()}
        if isinstance(columns[self.main_column][0], list):
            columns = self._pad_rows(columns)
        else:
            one_row = self._pad_rows({key: [column] for key, column in columns.items()})
            columns = {key: rows[0] for key, rows in one_row.items()}
        return BatchEncoding(columns | square_masks, tensor_type=tensor_type)

    def _pad_rows(self, columns: dict[str, Any]) -> dict[str, Any]:
        lengths = [len(row) for row in columns[self.main_column]]
        for key, rows in columns.items():
            if len(rows) != len(lengths):
                raise ValueError(f"`{key}` has {len(rows)} rows, but `{self.main_column}` has {len(lengths)}")
        fillers = {self.main_column: self.pad_id, "token_type_ids": 0, "special_tokens_mask": 1}
        if self.with_mask:
            fillers["attention_mask"] = 0
            if "attention_mask" not in columns:
                columns["attention_mask"] = [[1] * length for length in lengths]
        if self.strategy is None:
            return columns

        width = max(lengths) if self.strategy == "longest" else self.length
        width += -width % (self.multiple or 1)
        for key in fillers.keys() & columns.keys():
            pads = ([fillers[key]] * (width - length) for length in lengths)
            pairs = zip(columns[key], pads, strict=True)
            columns[key] = [row + pad if self.side == "right" else pad + row for row, pad in pairs]
        return columns


def _take_square_masks(columns: dict[str, Any]) -> dict[str, Any]:
    """Masks of two or more dimensions a sample are stacked as they are."""
    masks = columns.get("attention_mask")
    if not isinstance(masks, list) or not masks or getattr(masks[0], "ndim", 0) < 2:
        return {}
    del columns["attention_mask"]
    if _tensor_type_of(masks) == "pt":
        import torch

        return {"attention_mask": torch.stack(masks)}
    import numpy as np

    return {"attention_mask": np.stack(masks)}


def _tensor_type_of(ids: Any) -> str | None:
    """Tensors in give tensors out."""
    first = ids[0]
    if isinstance(first, _SEQUENCES):
        first = next((row[0] for row in ids if len(row)), first)
    if isinstance(first, (int, *_SEQUENCES)):
        return None
    libraries = {kind.__module__.partition(".")[0] for kind in type(first).__mro__}
    if not libraries & {"numpy", "torch"}:
        raise ValueError(f"ids must be ints, NumPy arrays or PyTorch tensors, not {type(first).__name__}")
    return "pt" if "torch" in libraries else "np"
