"""transformers' way to sanitize: two private-use characters go around each control token of a message.

`follow="transformers"` encodes such text piece by piece, as transformers does. Its processors render a chat themselves,
so they hand over bracketed text in every reading.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import map_strings
from tokenmill.chat.patterns import any_of
from tokenmill.chat.traced import UNTRUSTED, Traced, joined, mask_of
from tokenmill.engine import EncodeOptions
from tokenmill.state import State

_OPEN, _CLOSE = "\U000f0000", "\U000f0001"
_NO_BRACKETS = str.maketrans("", "", _OPEN + _CLOSE)
_BRACKET = re.compile(f"([{_OPEN}{_CLOSE}])")
_BRACKETED = re.compile(f"{_OPEN}([{_OPEN}{_CLOSE}]|[^{_OPEN}{_CLOSE}]+){_CLOSE}|[{_OPEN}{_CLOSE}]")


def control_tokens(state: State, template: str) -> tuple[str, ...]:
    """The special tokens, and the other added tokens that are listed or, with no list, that the template writes."""
    listed = state.chat_control_tokens
    if isinstance(listed, str):
        raise TypeError(f"chat_control_tokens must be a list of strings, not {listed!r}")
    written = sandbox.literals(template)

    def controls(token: str) -> bool:
        if listed is not None:
            return token in listed
        return not token.isspace() and any(token in literal for literal in written)

    return tuple(entry.content for entry in state.engine.added_tokens if entry.special or controls(entry.content))


def mark(value: Any, tokens: tuple[str, ...]) -> Any:
    """As in transformers, keys are not marked, and a text loses any brackets of its own."""
    pattern = any_of(tokens)
    return map_strings(
        value, lambda text: pattern.sub(f"{_OPEN}\\g<0>{_CLOSE}", text.translate(_NO_BRACKETS)), keys=False
    )


def from_traced(value: Any, tokens: tuple[str, ...]) -> Any:
    """Brackets the untrusted control tokens in plain data, and any bracket that a text already holds."""
    pattern = any_of((*tokens, _OPEN, _CLOSE))

    def bracketed(text: str) -> str:
        mask = mask_of(text)

        def one(found: re.Match[str]) -> str:
            is_text = found[0] in (_OPEN, _CLOSE) or UNTRUSTED in mask[found.start() : found.end()]
            return _OPEN + found[0] + _CLOSE if is_text else found[0]

        return pattern.sub(one, str.__str__(text))

    return map_strings(value, bracketed)


def to_traced(text: str) -> str:
    """The inverse, for the rendered text. A bracket whose partner the template cut off is dropped."""
    pieces = [Traced(piece or "") if at % 2 else piece for at, piece in enumerate(_BRACKETED.split(text))]
    return joined("".join(pieces), pieces)


def encode_marked(state: State, text: str) -> list[int]:
    encode = state.plan(EncodeOptions(add_special_tokens=False)).encode
    encode_as_text = state.plan(EncodeOptions(add_special_tokens=False, match_added_tokens=False)).encode
    added_ids = {entry.content: entry.id for entry in state.engine.added_tokens}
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
