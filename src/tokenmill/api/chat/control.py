"""`sanitize_control_tokens`: a control token that arrives in a message is encoded as ordinary text.

Such tokens are bracketed with two private-use characters before rendering, which tells them from the template's own.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from tokenmill.api.chat import sandbox
from tokenmill.api.snapshot import Snapshot

_OPEN, _CLOSE = "\U000f0000", "\U000f0001"
_NO_BRACKETS = str.maketrans("", "", _OPEN + _CLOSE)
_BRACKET = re.compile(f"([{_OPEN}{_CLOSE}])")


def control_tokens(snapshot: Snapshot, template: str, listed: Sequence[str] | None) -> tuple[str, ...]:
    """The special tokens, and the other added tokens that are listed or, with no list, that the template writes."""
    if isinstance(listed, str):
        raise TypeError(f"chat_control_tokens must be a list of strings, not {listed!r}")
    written = sandbox.literals(template)

    def controls(token: str) -> bool:
        if listed is not None:
            return token in listed
        return not token.isspace() and any(token in literal for literal in written)

    return tuple(entry.content for entry in snapshot.engine.added_tokens if entry.special or controls(entry.content))


def mark(value: Any, tokens: tuple[str, ...]) -> Any:
    pattern = any_of(tokens)

    def marked(part: Any) -> Any:
        if isinstance(part, str):
            return pattern.sub(lambda token: _OPEN + token[0] + _CLOSE, part.translate(_NO_BRACKETS))
        if isinstance(part, dict):
            return {key: marked(item) for key, item in part.items()}
        return [marked(item) for item in part] if isinstance(part, (list, tuple)) else part

    return marked(value)


@lru_cache(maxsize=8)
def any_of(tokens: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(re.escape(token) for token in sorted(tokens, key=lambda token: -len(token))) or "(?!)")


def encode_marked(snapshot: Snapshot, text: str) -> list[int]:
    encode = snapshot.plan(add_special_tokens=False).encode
    encode_as_text = snapshot.plan(add_special_tokens=False, match_added_tokens=False).encode
    added_ids = {entry.content: entry.id for entry in snapshot.engine.added_tokens}
    newline = encode("\n")

    def in_mid_text(encoder: Callable[[str], list[int]], piece: str) -> list[int]:
        """A newline in front keeps the tokenizer from treating the piece as the start of a text."""
        ids = encoder("\n" + piece)
        return ids[len(newline) :] if ids[: len(newline)] == newline else encoder(piece)

    first, *rest = _BRACKET.split(text)
    brackets, pieces = rest[::2], rest[1::2]
    ids = encode(first)
    for before, piece, after in zip(brackets, pieces, [*brackets[1:], None], strict=False):
        if (before, after) == (_OPEN, _CLOSE) and piece in added_ids:
            spelled = in_mid_text(encode_as_text, piece)
            if added_ids[piece] in spelled:
                raise ValueError(f"Cannot sanitize {piece!r}: this tokenizer makes that token from plain text too")
            ids += spelled
        elif piece:
            ids += in_mid_text(encode, piece)
    return ids
