"""Decodes generated ids for the parser.

Only the id of `</think>` may end a region. Where the model wrote that text with ordinary tokens, it is escaped.
"""

from __future__ import annotations

from itertools import groupby
from typing import Any, Protocol

import regex

from tokenmill.chat.control_tokens import control_tokens, templates_of
from tokenmill.chat.patterns import any_of
from tokenmill.chat.sanitizing import markers
from tokenmill.plain_data import plain
from tokenmill.state import State, state_of


class TokenizerLike(Protocol):
    """What parsing needs of a tokenizer."""

    @property
    def _state(self) -> State: ...
    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]: ...
    def decode(self, token_ids: Any) -> Any: ...
    def decode_stream(self) -> Any: ...


# Goes between a token's characters, so that no delimiter matches. Decoded text never holds a lone surrogate.
_ESCAPE = "\udbff"


class IdReader:
    def __init__(self, tokenizer: TokenizerLike) -> None:
        state = state_of(tokenizer)
        if state.follow == "transformers":
            templates = templates_of(state) or ("",)
            tokens = {token for template in templates for token in markers.control_tokens(state, template)}
        else:
            tokens = set(control_tokens(state))
        self._control_ids = {entry.id for entry in state.engine.added_tokens if entry.content in tokens}
        self._spelled = regex.compile(any_of(tuple(sorted(tokens))).pattern)
        self._stream = tokenizer.decode_stream()
        self._waiting = ""  # ordinary text that may be the start of a control token

    def read(self, ids: Any) -> str:
        if isinstance(ids, str):
            raise TypeError("a parser made with token_ids=True is fed ids, not text")
        texts = []
        for is_control, run in groupby(plain(ids), self._control_ids.__contains__):
            text = "".join(map(self._stream.step, run))
            texts.append(self._escaped("", True) + text if is_control else self._escaped(text, False))
        return "".join(texts)

    def finish(self) -> str:
        return self._escaped(self._stream.finish(), True)

    def _escaped(self, text: str, is_last: bool) -> str:
        text = self._waiting + text
        starts = (found.start() for found in self._spelled.finditer(text, partial=True) if found.partial)
        end = len(text) if is_last else next(starts, len(text))
        self._waiting = text[end:]
        return self._spelled.sub(lambda token: _ESCAPE.join(token[0]), text[:end])


def unescaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {unescaped(key): unescaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(unescaped, value))
    return value.replace(_ESCAPE, "") if isinstance(value, str) else value
