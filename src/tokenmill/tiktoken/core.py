"""In place of `tiktoken.core`."""

from tokenmill.compat.tiktoken.encoding import Encoding
from tokenmill.compat.tiktoken.special_tokens import raise_disallowed_special_token

__all__ = ["Encoding", "raise_disallowed_special_token"]
