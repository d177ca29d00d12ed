"""Lists, NumPy arrays and Arrow arrays of strings, in a form that the core reads."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from tokenmill._core import PackedTexts


def native_texts(texts: Any) -> list[str] | tuple[str, ...] | PackedTexts:
    if isinstance(texts, (list, tuple)):
        return texts
    if isinstance(texts, (str, bytes, Mapping)):
        raise TypeError(f"expected several texts, such as a list of str, and not one {type(texts).__name__}")
    if isinstance(texts, np.ndarray):
        if texts.ndim != 1:
            raise ValueError(f"an array of texts must have one dimension, not {texts.ndim}")
        return list(texts.tolist())
    arrow = sys.modules.get("pyarrow")
    if arrow is not None and isinstance(texts, (arrow.Array, arrow.ChunkedArray)):
        return _packed(texts, arrow)
    return list(texts)


def _packed(texts: Any, arrow: Any) -> PackedTexts:
    kind = texts.type.value_type if arrow.types.is_dictionary(texts.type) else texts.type
    if kind not in (arrow.string(), arrow.large_string(), arrow.string_view()):
        raise TypeError(f"an Arrow array of texts must hold strings, not {texts.type}")
    if texts.type not in (arrow.string(), arrow.large_string()):
        texts = texts.cast(arrow.large_string())
    if texts.null_count:
        row = texts.is_null().index(True).as_py()
        raise ValueError(f"text {row} is null: drop the nulls, or fill them with `texts.fill_null('')`")
    position_type = np.int32 if texts.type == arrow.string() else np.int64
    chunks = []
    for chunk in filter(len, getattr(texts, "chunks", [texts])):
        _, positions, data = chunk.buffers()
        starts = np.frombuffer(positions, position_type, chunk.offset + len(chunk) + 1)[chunk.offset :]
        chunks.append((np.frombuffer(data or b"", np.uint8), starts))
    return PackedTexts(chunks)
