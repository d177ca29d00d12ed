"""Pads samples that are already encoded, as data collators do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tokenmill.api.batch_encoding import BatchEncoding
from tokenmill.engine import EncodeOptions
from tokenmill.plain_data import plain
from tokenmill.state import State

_SEQUENCES = (list, tuple)


def pad(state: State, options: EncodeOptions, samples: Any) -> BatchEncoding:
    options = state.resolve(options if options.truncation is False else options._replace(truncation=False))
    main_column, pad_id = state.model_input_names[0], state.pad_id() if options.padding else 0
    with_mask = options.return_attention_mask
    with_mask = "attention_mask" in state.model_input_names if with_mask is None else with_mask
    fillers = {main_column: pad_id, "token_type_ids": 0, "special_tokens_mask": 1}
    if with_mask:
        fillers["attention_mask"] = 0

    if isinstance(samples, _SEQUENCES):
        samples = {key: [sample[key] for sample in samples] for key in samples[0]} if samples else {}
    if not isinstance(samples, Mapping) or main_column not in samples:
        found = list(samples) if isinstance(samples, Mapping) else type(samples).__name__
        raise ValueError(f"pad() needs encodings that include {main_column}, but was given {found}")
    columns = dict(samples)
    ids = columns[main_column]
    if ids is None or not len(ids):
        return BatchEncoding(columns | ({"attention_mask": []} if with_mask else {}))

    square_masks = _take_square_masks(columns)
    tensor_type = options.return_tensors or _tensor_type_of(ids)
    columns = {key: plain(column) for key, column in columns.items()}
    if isinstance(columns[main_column][0], list):
        columns = _pad_rows(columns, fillers, options)
    else:
        one_row = _pad_rows({key: [column] for key, column in columns.items()}, fillers, options)
        columns = {key: rows[0] for key, rows in one_row.items()}
    return BatchEncoding(columns | square_masks, tensor_type=tensor_type)


def _pad_rows(columns: dict[str, Any], fillers: dict[str, int], options: EncodeOptions) -> dict[str, Any]:
    """`fillers` has the padding value of each column, the main one first."""
    main_column = next(iter(fillers))
    lengths = [len(row) for row in columns[main_column]]
    for key, rows in columns.items():
        if len(rows) != len(lengths):
            raise ValueError(f"`{key}` has {len(rows)} rows, but `{main_column}` has {len(lengths)}")
    if "attention_mask" in fillers and "attention_mask" not in columns:
        columns["attention_mask"] = [[1] * length for length in lengths]
    if not options.padding:
        return columns

    width = max(lengths) if options.padding == "longest" else options.max_length or 0
    width += -width % (options.pad_to_multiple_of or 1)
    for key in fillers.keys() & columns.keys():
        pads = ([fillers[key]] * (width - length) for length in lengths)
        pairs = zip(columns[key], pads, strict=True)
        columns[key] = [row + pad if options.padding_side == "right" else pad + row for row, pad in pairs]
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
