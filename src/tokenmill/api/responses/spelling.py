"""Turns generated ids into text in which a control token that was spelled with ordinary tokens is no delimiter."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Any

import regex

from tokenmill.api.chat import brackets
from tokenmill.api.chat.patterns import any_of
from tokenmill.api.control_tokens import control_tokens, templates_of
from tokenmill.api.tensors import plain

if TYPE_CHECKING:
    from tokenmill.api.tokenizer import Tokenizer

# Put between the characters of what must not match a delimiter. No decoded text holds a lone surrogate of its own.
_DISARMED = "\udbff"


class IdReader:
    def __init__(self, tokenizer: Tokenizer) -> None:
        snapshot, listed = tokenizer._snapshot, tokenizer.chat_control_tokens
        if tokenizer._follows_transformers:
            templates = templates_of(tokenizer) or ("",)
            tokens = {token for template in templates for token in brackets.control_tokens(snapshot, template, listed)}
        else:
            tokens = set(control_tokens(tokenizer))
        self._control_ids = {entry.id for entry in snapshot.engine.added_tokens if entry.content in tokens}
        self._spelled = regex.compile(any_of(tuple(sorted(tokens))).pattern)
        self._stream = tokenizer.decode_stream()
        self._waiting = ""  # ordinary text that may be the start of a control token

    def read(self, ids: Any) -> str:
        if isinstance(ids, str):
            raise TypeError("a parser made with token_ids=True is fed ids, not text")
        pieces = []
        for is_control, run in groupby(plain(ids), self._control_ids.__contains__):
            text = "".join(map(self._stream.step, run))
            pieces.append(self._released("", True) + text if is_control else self._released(text, False))
        return "".join(pieces)

    def finish(self) -> str:
        return self._released(self._stream.finish(), True)

    def _released(self, text: str, is_last: bool) -> str:
        text = self._waiting + text
        starts = (found.start() for found in self._spelled.finditer(text, partial=True) if found.partial)
        end = len(text) if is_last else next(starts, len(text))
        self._waiting = text[end:]
        return self._spelled.sub(lambda token: _DISARMED.join(token[0]), text[:end])


def rearmed(value: Any) -> Any:
    if isinstance(value, dict):
        return {rearmed(key): rearmed(part) for key, part in value.items()}
    if isinstance(value, list):
        return list(map(rearmed, value))
    return value.replace(_DISARMED, "") if isinstance(value, str) else value
