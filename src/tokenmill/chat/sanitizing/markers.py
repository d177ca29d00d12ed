"""transformers' way to sanitize: two private-use characters, the markers, go around each control token of a message.

`follow="transformers"` encodes such text from marker to marker, as transformers does. transformers' processors render
a chat themselves, so they hand over marked text whatever `follow` is.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tokenmill.chat import sandbox
from tokenmill.chat.inputs import map_strings
from tokenmill.chat.patterns import any_of
from tokenmill.chat.sanitizing.tainted import UNTRUSTED, Tainted, join_tainted, mask_of
from tokenmill.engine import EncodeOptions
from tokenmill.state import State

_OPEN, _CLOSE = "\U000f0000", "\U000f0001"
_NO_MARKERS = str.maketrans("", "", _OPEN + _CLOSE)
_MARKER = re.compile(f"([{_OPEN}{_CLOSE}])")
_MARKED = re.compile(f"{_OPEN}([{_OPEN}{_CLOSE}]|[^{_OPEN}{_CLOSE}]+){_CLOSE}|[{_OPEN}{_CLOSE}]")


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
    """As in transformers, keys are not marked, and a text loses any markers of its own."""
    pattern = any_of(tokens)
    return map_strings(
        value, lambda text: pattern.sub(f"{_OPEN}\\g<0>{_CLOSE}", text.translate(_NO_MARKERS)), keys=False
    )


def from_tainted(value: Any, tokens: tuple[str, ...]) -> Any:
    """Marks the untrusted control tokens in plain data, and any marker that a text already holds."""
    pattern = any_of((*tokens, _OPEN, _CLOSE))

    def marked(text: str) -> str:
        mask = mask_of(text)

        def one(found: re.Match[str]) -> str:
            is_text = found[0] in (_OPEN, _CLOSE) or UNTRUSTED in mask[found.start() : found.end()]
            return _OPEN + found[0] + _CLOSE if is_text else found[0]

        return pattern.sub(one, str.__str__(text))

    return map_strings(value, marked)


def to_tainted(text: str) -> str:
    """The inverse of `from_tainted`, for the rendered text. A marker whose partner the template removed is dropped."""
    runs = [Tainted(run or "") if at % 2 else run for at, run in enumerate(_MARKED.split(text))]
    return join_tainted(runs)


def encode_marked(state: State, text: str) -> list[int]:
    encode = state.plan(EncodeOptions(add_special_tokens=False)).encode
    encode_as_text = state.plan(EncodeOptions(add_special_tokens=False, match_added_tokens=False)).encode
    added_ids = {entry.content: entry.id for entry in state.engine.added_tokens}
    newline = encode("\n")

    def in_mid_text(encoder: Callable[[str], list[int]], run: str) -> list[int]:
        """A newline in front keeps the tokenizer from treating this as the start of a text."""
        ids = encoder("\n" + run)
        return ids[len(newline) :] if ids[: len(newline)] == newline else encoder(run)

    first, *rest = _MARKER.split(text)
    markers, runs = rest[::2], rest[1::2]
    ids = encode(first)
    for before, run, after in zip(markers, runs, [*markers[1:], None], strict=False):
        if (before, after) == (_OPEN, _CLOSE) and run in added_ids:
            spelled = in_mid_text(encode_as_text, run)
            if added_ids[run] in spelled:
                raise ValueError(f"Cannot sanitize {run!r}: this tokenizer makes that token from plain text too")
            ids += spelled
        elif run:
            ids += in_mid_text(encode, run)
    return ids
