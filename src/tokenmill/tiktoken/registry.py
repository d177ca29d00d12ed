"""In place of `tiktoken.registry`."""

from tokenmill.compat.tiktoken.registry import (
    ENCODING_CONSTRUCTORS,
    ENCODINGS,
    _find_constructors,
    get_encoding,
    list_encoding_names,
)

__all__ = ["ENCODINGS", "ENCODING_CONSTRUCTORS", "_find_constructors", "get_encoding", "list_encoding_names"]
