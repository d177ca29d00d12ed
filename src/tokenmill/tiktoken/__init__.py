"""tiktoken's interface on tokenmill's engine: `import tokenmill.tiktoken as tiktoken`."""

from tokenmill.tiktoken import core, load, model, registry
from tokenmill.tiktoken.core import Encoding
from tokenmill.tiktoken.model import encoding_for_model, encoding_name_for_model
from tokenmill.tiktoken.registry import get_encoding, list_encoding_names

__version__ = "0.14.0"  # of the tiktoken that this follows
__all__ = [
    "Encoding",
    "core",
    "encoding_for_model",
    "encoding_name_for_model",
    "get_encoding",
    "list_encoding_names",
    "load",
    "model",
    "registry",
]
