"""Turns the columns of a result into NumPy arrays or PyTorch tensors."""

from __future__ import annotations

from typing import Any

from tokenmill._core import Rows

_SEQUENCES = (list, tuple)


def tensor_of_column(rows: Rows, column: str, tensor_type: str) -> Any:
    try:
        array = rows.array(column)
    except ValueError:  # rows of different lengths
        array = None
    if array is None or not array.size:
        return tensor_of(rows.lists(column), column, tensor_type)
    if tensor_type == "np":
        return array.view("int64")  # the core's is C's long long, which NumPy tells apart
    import torch

    return torch.from_numpy(array)


def tensor_of(value: Any, key: str, tensor_type: str | None) -> Any:
    if tensor_type is None:
        return value
    try:
        return _numpy_array(value) if tensor_type == "np" else _torch_tensor(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(
            f"Unable to create a tensor from `{key}`. Its rows must be numbers, all of one length: "
            "try padding=True and truncation=True."
        ) from error


def _numpy_array(value: Any) -> Any:
    import numpy as np

    if isinstance(value, np.ndarray):
        return value
    has_rows = isinstance(value, _SEQUENCES) and value and isinstance(value[0], (*_SEQUENCES, np.ndarray))
    if has_rows and len(set(map(len, value))) > 1:
        return np.asarray([np.asarray(row) for row in value], dtype=object)
    return np.asarray(value, dtype=np.int64 if _holds_nothing(value) else None)


def _torch_tensor(value: Any) -> Any:
    import numpy as np
    import torch

    if torch.is_tensor(value):
        return value
    if isinstance(value, list) and value and isinstance(value[0], np.ndarray):
        return torch.from_numpy(np.stack(value))
    if isinstance(value, list) and value and isinstance(value[0], list) and value[0] and type(value[0][0]) is int:
        array = np.array(value)  # several times quicker than PyTorch at reading lists
        if array.dtype == np.int64:
            return torch.from_numpy(array)
    return torch.tensor(value, dtype=torch.int64 if _holds_nothing(value) else None)


def _holds_nothing(value: Any) -> bool:
    return isinstance(value, _SEQUENCES) and all(map(_holds_nothing, value))
