"""Finds special tokens in a text. Each call of tiktoken's chooses its own set of them, so the engine is given none."""

from __future__ import annotations

import functools
import re
from itertools import pairwise

from tokenmill.errors import UnsupportedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import NoReturn


def common_prefix(tokens: Collection[str]) -> str:
    """A text without this holds none of the tokens. For no tokens it is a lone surrogate, which valid text lacks."""
    prefix, last = min(tokens, default="\ud800"), max(tokens, default="\ud800")
    return next((prefix[:at] for at, letter in enumerate(prefix) if letter != last[at]), prefix)


@functools.lru_cache(maxsize=128)
def finder(tokens: frozenset[str]) -> re.Pattern[str]:
    """Matches any of the tokens, the longest first. Its `split` keeps them."""
    prefix = common_prefix(tokens)
    endings = [re.escape(token[len(prefix) :]) for token in sorted(tokens, key=len, reverse=True)]
    return re.compile(f"({re.escape(prefix)}(?:{'|'.join(endings)}))")


def ambiguous(tokens: Iterable[str]) -> dict[str, str]:
    """Each token that starts with another, and the shortest such other one."""
    found: dict[str, str] = {}
    for earlier, token in pairwise(sorted(tokens)):
        if token.startswith(shortest := found.get(earlier, earlier)):
            found[token] = shortest
    return found


def refuse_ambiguous(token: str, shorter: str) -> NoReturn:
    raise UnsupportedError(
        f"the special token {token!r} starts with another, {shorter!r}, and which of them tiktoken finds depends on "
        "the order of its hash table"
    )


def raise_disallowed_special_token(token: str) -> NoReturn:
    # Programs look for the first line.
    raise ValueError(
        f"Encountered text corresponding to disallowed special token {token!r}.\n"
        f"For its special id, pass allowed_special={{{token!r}}}. To encode it as ordinary text, leave it out of "
        "disallowed_special; disallowed_special=() does that for every special token."
    )
