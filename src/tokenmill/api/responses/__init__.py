"""Parses what a model generated back into a chat message, as a `response_template` describes."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

from tokenmill.api.chat.control import any_of, control_tokens
from tokenmill.api.responses.regions import DISARMED, ResponseTemplate
from tokenmill.api.tensors import plain

if TYPE_CHECKING:
    from tokenmill.api.tokenizer import Tokenizer


def parse_responses(
    tokenizer: Tokenizer, response: Any, description: dict[str, Any], prefix: Any, tools: Sequence[Any] | None
) -> Any:
    template = ResponseTemplate(description, tools)
    response, prefix = plain(response), plain(prefix)
    is_batch = response == [] or _is_batch(response)
    responses = response if is_batch else [response]
    prefixes = prefix if _is_batch(prefix) else [prefix] * len(responses)
    if len(prefixes) != len(responses):
        raise ValueError(f"{len(responses)} responses need one prefix or as many, not {len(prefixes)}")

    messages = []
    for generated, prompt in zip(responses, prefixes, strict=True):
        if isinstance(generated, str):
            messages.append(template.parse(prompt if isinstance(prompt, str) else tokenizer.decode(prompt), generated))
        else:
            prompt_ids = tokenizer.encode(prompt, add_special_tokens=False) if isinstance(prompt, str) else prompt
            messages.append(template.parse(_disarmed(tokenizer, prompt_ids), _disarmed(tokenizer, generated)))
    return messages if is_batch else messages[0]


def _is_batch(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], (str, list))


def _disarmed(tokenizer: Tokenizer, ids: list[int]) -> str:
    """The text, in which a control token that was spelled out with ordinary tokens can match no delimiter."""
    snapshot, own = tokenizer._snapshot, tokenizer.chat_template
    templates = own.values() if isinstance(own, dict) else [own or ""]
    tokens = {token for each in templates for token in control_tokens(snapshot, each, tokenizer.chat_control_tokens)}
    control_ids = {entry.id for entry in snapshot.engine.added_tokens if entry.content in tokens}
    spelled, stream = any_of(tuple(sorted(tokens))), tokenizer.decode_stream()
    pieces = []
    for is_control, run in groupby(ids, control_ids.__contains__):
        text = "".join(map(stream.step, run))
        pieces.append(text if is_control else spelled.sub(lambda token: DISARMED.join(token[0]), text))
    return "".join(pieces) + stream.finish()
