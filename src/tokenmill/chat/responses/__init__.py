"""Parses what a model generated back into a chat message, as a `response_template` describes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tokenmill.chat.responses.id_reader import IdReader, TokenizerLike
from tokenmill.chat.responses.parser import ResponseParser
from tokenmill.chat.responses.template import ResponseTemplate
from tokenmill.plain_data import plain
from tokenmill.state import state_of


def open_parser(
    tokenizer: TokenizerLike, description: Any, prefix: Any, tools: Sequence[Any] | None, reads_ids: bool
) -> ResponseParser:
    return _parser(tokenizer, _template(tokenizer, description, prefix, tools), plain(prefix), reads_ids)


def parse_responses(
    tokenizer: TokenizerLike, response: Any, description: Any, prefix: Any, tools: Sequence[Any] | None
) -> Any:
    template = _template(tokenizer, description, prefix, tools)
    response, prefix = plain(response), plain(prefix)
    is_batch = response == [] or _is_batch(response)
    responses = response if is_batch else [response]
    prefixes = prefix if _is_batch(prefix) else [prefix] * len(responses)
    if len(prefixes) != len(responses):
        raise ValueError(f"{len(responses)} responses need one prefix or as many, not {len(prefixes)}")

    messages = []
    for generated, prompt in zip(responses, prefixes, strict=True):
        parser = _parser(tokenizer, template, prompt, reads_ids=not isinstance(generated, str))
        parser.feed(generated)
        messages.append(parser.finalize()[0])
    return messages if is_batch else messages[0]


def _is_batch(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], (str, list))


def _template(tokenizer: TokenizerLike, description: Any, prefix: Any, tools: Sequence[Any] | None) -> ResponseTemplate:
    if description is None and (description := state_of(tokenizer).response_template) is None:
        raise AttributeError("this tokenizer has no response_template to parse a response with")
    if prefix is None:
        raise ValueError("pass the prompt as `prefix`, since it may begin the message, or else pass ''")
    return ResponseTemplate(description, tools)


def _parser(tokenizer: TokenizerLike, template: ResponseTemplate, prompt: Any, reads_ids: bool) -> ResponseParser:
    if _is_batch(prompt):
        raise ValueError("a parser reads one response, so `prefix` is one text or one sequence of ids")
    if not reads_ids:
        return ResponseParser(template, prompt if isinstance(prompt, str) else tokenizer.decode(prompt), None)
    ids = tokenizer.encode(prompt, add_special_tokens=False) if isinstance(prompt, str) else prompt
    reader = IdReader(tokenizer)
    return ResponseParser(template, reader.read(ids) + reader.finish(), IdReader(tokenizer))
