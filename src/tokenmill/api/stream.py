"""Decodes a generation as its ids arrive."""

from __future__ import annotations

import codecs
from collections.abc import Container, Iterable
from operator import index

from tokenmill.api.decoding import END_OF_WORD
from tokenmill.state import State


class DecodeStream:
    """Made by `Tokenizer.decode_stream`. What `step` and `finish` return joins into the text that `decode` gives.

    A decoder looks at most one token back, so a token of whole characters is decoded after its neighbour alone.
    A token that holds part of a character goes through an incremental UTF-8 decoder.
    """

    def __init__(self, state: State, skipped: Container[int | None], prompt_ids: Iterable[int]) -> None:
        self._engine = state.engine
        self._skipped = skipped
        self._collapses_repeats, self._previous_id = state.decode_rule == "ctc", -1
        self._context: list[int] | None = []  # the token before, or None if that was not whole characters
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        for token_id in prompt_ids:
            self.step(token_id)
        self._utf8.errors = state.errors

    def step(self, token_id: int) -> str:
        """The text that this id completes, which is empty in the middle of a character."""
        token_id = index(token_id)
        is_repeat, self._previous_id = self._collapses_repeats and token_id == self._previous_id, token_id
        data = None if is_repeat or token_id in self._skipped else self._engine.token_bytes(token_id)
        if data is None:
            return ""
        is_whole = not self._utf8.getstate()[0] and _is_utf8(data)
        context, self._context = self._context, [token_id] if is_whole else None
        if context is None or not is_whole:
            return self._utf8.decode(data)
        return self._engine.decode([*context, token_id], False)[len(self._engine.decode(context, False)) :]

    def finish(self) -> str:
        """What is left when the ids end in the middle of a character: U+FFFD, or else nothing."""
        return self._utf8.decode(b"", final=True)


class _EndOfWordStream(DecodeStream):
    """For CLIP, whose `decode` turns each end-of-word suffix into a space and strips the text."""

    _has_begun = False
    _spaces = ""

    def step(self, token_id: int) -> str:
        return self._trimmed(super().step(token_id).replace(END_OF_WORD, " "))

    def finish(self) -> str:
        return self._trimmed(super().finish())

    def _trimmed(self, text: str) -> str:
        """Whitespace waits until something follows it."""
        if not text.strip():
            self._spaces += text
            return ""
        shown = self._spaces + text.rstrip() if self._has_begun else text.strip()
        self._has_begun, self._spaces = True, text[len(text.rstrip()) :]
        return shown


def open_stream(state: State, skipped: Container[int | None], prompt_ids: Iterable[int]) -> DecodeStream:
    return (_EndOfWordStream if state.decode_rule == "end_of_word" else DecodeStream)(state, skipped, prompt_ids)


def _is_utf8(data: bytes) -> bool:
    return len(data.decode("utf-8", "ignore").encode()) == len(data)
