"""The interface of the tokenizers library for running a tokenizer: `from tokenmill.tokenizers import Tokenizer`."""

from tokenmill.api.added_token import AddedToken
from tokenmill.api.encoding import Encoding
from tokenmill.compat.tokenizers.stream import DecodeStream
from tokenmill.compat.tokenizers.tokenizer import Tokenizer

__all__ = ["AddedToken", "DecodeStream", "Encoding", "Tokenizer"]
