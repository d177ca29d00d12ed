"""Makes, views and checks Arrow's arrays of strings, in which texts travel from the readers to the core."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def string_array(texts: Sequence[bytes]) -> pa.Array:
    """Does not check the UTF-8. `pa.array` would import pandas where that is installed, which is slow."""
    starts = np.zeros(len(texts) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, texts), np.int64, len(texts)), out=starts[1:])
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(starts), pa.py_buffer(b"".join(texts)))


def text_view(texts: pa.Array) -> NDArray[np.uint8]:
    """The bytes of all the texts, not copied."""
    if not len(texts):
        return np.zeros(0, np.uint8)
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64, texts.offset + len(texts) + 1)
    return np.frombuffer(data or b"", np.uint8)[starts[texts.offset] : starts[-1]]


def is_valid_text(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return not texts.null_count
