"""Decodes a generation as its ids arrive."""

from __future__ import annotations

import codecs
from operator import index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Iterable

    from tokenmill.engine import Engine


class DecodeStream:
    """Made by `Tokenizer.decode_stream`. What `step` and `finish` return joins into the text that `decode` gives.

    A decoder looks at most one token back, so a token of whole characters is decoded after its neighbour alone.
    A token that holds part of a character goes through an incremental UTF-8 decoder.
    """

    def __init__(self, engine: Engine, skipped: Container[int | None], errors: str, prompt_ids: Iterable[int]) -> None:
        self._engine = engine
        self._skipped = skipped
        self._context: list[int] | None = []  # the token before, or None if that was not whole characters
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        for token_id in prompt_ids:
            self.step(token_id)
        self._utf8.errors = errors

    def step(self, token_id: int) -> str:
        """The text that this id completes, which is empty in the middle of a character."""
        token_id = index(token_id)
        piece = None if token_id in self._skipped else self._engine.token_bytes(token_id)
        if piece is None:
            return ""
        is_whole = not self._utf8.getstate()[0] and _is_utf8(piece)
        context, self._context = self._context, [token_id] if is_whole else None
        if context is None or not is_whole:
            return self._utf8.decode(piece)
        return self._engine.decode([*context, token_id], False)[len(self._engine.decode(context, False)) :]

    def finish(self) -> str:
        """What is left when the ids end in the middle of a character: U+FFFD, or else nothing."""
        return self._utf8.decode(b"", final=True)


def _is_utf8(piece: bytes) -> bool:
    return len(piece.decode("utf-8", "ignore").encode()) == len(piece)
