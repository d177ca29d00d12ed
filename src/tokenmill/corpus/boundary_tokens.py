"""Which tokens stand before and after each packed document."""

from __future__ import annotations

from itertools import takewhile
from typing import NamedTuple

from tokenmill.chat.control_tokens import templates_of
from tokenmill.compile.post_processors import compile_templates
from tokenmill.engine import Engine
from tokenmill.state import State

# The likeliest first: Gemma ends texts with `<eos>`, and has `</s>` as an HTML tag.
_ENDS_OF_TEXT = (
    *("<|end_of_text|>", "<|endoftext|>", "<｜end▁of▁sentence｜>", "[|endoftext|]"),
    *("<eos>", "<|eos|>", "<EOS_TOKEN>", "[EOS]", "</s>"),
)
_ENDS_OF_TURN = (
    *("<|eot_id|>", "<|eom_id|>", "<|eot|>", "<|EOT|>", "<|im_end|>", "<|end|>", "<|return|>", "<|role_end|>"),
    *("<end_of_turn>", "<turn|>", "<|end_of_turn|>", "<|END_OF_TURN_TOKEN|>", "<|endofturn|>", "[|endofturn|]"),
)


class Token(NamedTuple):
    text: str
    id: int


def begin_tokens(engine: Engine, chosen: str | None) -> list[Token]:
    """By default, those that `encode` puts before a text."""
    if chosen is not None:
        return _named(engine, chosen, "begin")
    slots = compile_templates(engine.spec.post_processors)["with"]["single"]
    return [Token(slot.text, slot.id) for slot in takewhile(lambda slot: slot.sequence < 0, slots)]


def end_tokens(state: State, chosen: str | None) -> list[Token]:
    """One, or none if `chosen` is empty."""
    if chosen is None and (chosen := _end_of_text(state) or state.special_tokens["sep_token"]) is None:
        raise ValueError("the tokenizer has no eos_token or sep_token to end documents with: give --end-token")
    return _named(state.engine, chosen, "end")


def _end_of_text(state: State) -> str | None:
    """The eos_token, unless that ends a chat turn: Qwen's is <|im_end|>, and its documents end in <|endoftext|>."""
    eos = state.special_tokens["eos_token"]
    if eos is None or eos in _ENDS_OF_TEXT:
        return eos
    if eos not in _ENDS_OF_TURN and not any(eos in template for template in templates_of(state)):
        return eos
    added = {entry.content for entry in state.engine.added_tokens}
    return next((token for token in _ENDS_OF_TEXT if token in added), eos)


def _named(engine: Engine, token: str, which: str) -> list[Token]:
    if not isinstance(token, str):
        raise TypeError(f"the {which} token is given by its text, not as {type(token).__name__}")
    if not token:
        return []
    token_id = engine.token_to_id(token)
    if token_id is None:
        raise ValueError(f"the {which} token {token!r} is not in the vocabulary")
    return [Token(token, token_id)]
