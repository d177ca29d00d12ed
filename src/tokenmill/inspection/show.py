"""`show`: what a tokenizer is made of, or what it makes of a text or a chat."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rich.text import Text

from tokenmill.inspection import page, terminal
from tokenmill.inspection.chat_files import chat_arguments
from tokenmill.inspection.panels import Panel, make_chat_panel, make_panel
from tokenmill.inspection.results import Result, Source, as_tokenizer

MAX_CHARACTERS = 100_000


@dataclass(frozen=True, repr=False)
class View(Result):
    text: str | None
    tokenizers: list[Panel]

    def to_html(self) -> str:
        """A whole page, which loads nothing."""
        return page.render(self.text, self.tokenizers, whole=True)

    def _repr_html_(self) -> str:
        return page.render(self.text, self.tokenizers, whole=False)

    def _lines(self) -> Iterator[Text]:
        for position, panel in enumerate(self.tokenizers):
            if position:
                yield Text()
            yield from terminal.panel_lines(panel, self.text or "")


def show(
    tokenizer: Source | Sequence[Source],
    text: str | None = None,
    *,
    chat: Sequence[Any] | dict[str, Any] | None = None,
    stages: bool = False,
    add_special_tokens: bool = True,
) -> View:
    """What one or several tokenizers are made of or, with a text, its tokens. In Jupyter the result is a picture.

    `chat` is a list of messages, or a dict with `messages` and `tools`. Its trained tokens are marked.
    """
    sources = [tokenizer] if isinstance(tokenizer, str) or not isinstance(tokenizer, Sequence) else tokenizer
    if not sources:
        raise ValueError("there is no tokenizer to show")
    if text is None and (stages or not add_special_tokens):
        raise ValueError("stages and add_special_tokens are about a text: give one")
    if chat is not None:
        if text is not None:
            raise ValueError("give either a text or a chat")
        arguments = chat_arguments(chat)
        return View(None, [make_chat_panel(as_tokenizer(source), arguments, MAX_CHARACTERS) for source in sources])
    if not isinstance(text, str | None):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    if text is not None and len(text) > MAX_CHARACTERS:
        raise ValueError(f"the text has {len(text):,} characters; show takes at most {MAX_CHARACTERS:,}")
    return View(text, [make_panel(as_tokenizer(source), text, stages, add_special_tokens) for source in sources])
