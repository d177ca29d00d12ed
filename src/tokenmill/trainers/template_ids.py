"""Finds and changes the special tokens that post-processors insert, such as [CLS] and its id."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from tokenmill.spec.post_processors import (
    BertProcessing,
    PostProcessor,
    RobertaProcessing,
    SequenceSlot,
    SpecialSlot,
    TemplateProcessing,
)

# From a token's text and id to the new ones.
Change = Callable[[str, int], tuple[str, int]]


def renumbered(processors: Iterable[PostProcessor], change: Change) -> tuple[PostProcessor, ...]:
    def slot(old: SequenceSlot | SpecialSlot) -> SequenceSlot | SpecialSlot:
        if isinstance(old, SequenceSlot):
            return old
        changed = list(map(change, old.tokens, old.ids))
        tokens, ids = tuple(token for token, _ in changed), tuple(token_id for _, token_id in changed)
        return SpecialSlot(tokens[0] if old.tokens == (old.id,) else old.id, ids, tokens, old.type_id)

    def processor(old: PostProcessor) -> PostProcessor:
        if isinstance(old, BertProcessing | RobertaProcessing):
            return replace(old, sep=change(*old.sep), cls=change(*old.cls))
        if isinstance(old, TemplateProcessing):
            return TemplateProcessing(tuple(map(slot, old.single)), tuple(map(slot, old.pair)))
        return old

    return tuple(map(processor, processors))


def template_tokens(processors: Iterable[PostProcessor]) -> dict[int, str]:
    """The ids that the post-processors insert, each with its text there."""
    found: dict[int, str] = {}
    renumbered(processors, lambda token, token_id: (found.setdefault(token_id, token), token_id))
    return found
