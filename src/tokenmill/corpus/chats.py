"""Encodes chat records: their ids, and the loss mask that says which of those are trained."""

from __future__ import annotations

import hashlib
import inspect
import json
import sys
from typing import Any

import numpy as np

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.chat.control_tokens import control_tokens, templates_of
from tokenmill.chat.inputs import Message, strings_in
from tokenmill.corpus.boundary_tokens import begin_tokens
from tokenmill.corpus.chat_records import Chat, TextPair, read_record
from tokenmill.corpus.documents import DocumentEncoder, Encoded, TokenRules
from tokenmill.corpus.json_values import to_json
from tokenmill.corpus.layouts import Array
from tokenmill.corpus.records import NOT_UTF8, Batch, BatchBuilder, ReadOptions
from tokenmill.corpus.string_arrays import string_array
from tokenmill.state import State, state_of

# A record may set a template's variables, but not these, which would change what is encoded or how.
_OPTIONS = {*inspect.signature(Tokenizer.apply_chat_template).parameters} - {"documents", "variables"}
# Added to a message, to see whether the template prints it. Escaping and lowercasing leave it as it is.
_MARKER = "0451x7919x"


class ChatEncoder:
    """Threads may share it."""

    def __init__(self, state: State, allow_special: bool, options: ReadOptions) -> None:
        # The engine has the ids. "transformers" would also copy that library's masks, which can be wrong or all 0.
        self._tokenizer = make_tokenizer(state.engine, {**state.settings(), "follow": "auto"})
        self._tokenizer.model_max_length = sys.maxsize  # a long chat is no cause for a warning here
        self._allow_special, self._field = allow_special, options.chat_field
        self._templates = "\n".join(templates_of(state))
        self._begin, self._end = begin_tokens(state.engine, None), state.special_tokens["eos_token"]
        self._end_id = state.special_token_id("eos_token")
        control_ids = frozenset(() if allow_special else control_tokens(state).values())
        self._texts = DocumentEncoder(state.engine, TokenRules((), (), control_ids, allow_special))

    def encode(self, batch: Batch, file: str) -> Encoded:
        """The result's batch has the text of each good record, and the others among its bad ones."""
        builder, rows, masks, lost_calls = BatchBuilder(file), [], [], 0
        for line, record in batch.records:
            try:
                chat = read_record(record, self._field, self._templates)
                text = _text_of(chat)
                ids, mask = self._encode_chat(chat) if isinstance(chat, Chat) else self._encode_pair(chat)
            except ValueError as error:
                builder.reject(line, str(error))
            except RecursionError:
                builder.reject(line, "the record is nested too deeply")
            else:
                builder.add(line, text)
                rows.append(ids)
                masks.append(mask)
                lost_calls += isinstance(chat, Chat) and self._loses_calls(chat)
        good = builder.take(batch.input_bytes, batch.lines)
        ids = np.concatenate([np.zeros(0, np.int64), *rows])
        return Encoded(
            good._replace(bad=sorted([*batch.bad, *good.bad])),
            ids,
            np.cumsum([len(row) for row in rows], dtype=np.int64),
            self._texts.unknown.count(good.texts, ids),
            np.concatenate([np.zeros(0, np.bool_), *masks]).view(np.uint8),
            lost_calls,
        )

    def _loses_calls(self, chat: Chat) -> bool:
        return "tool_calls" not in self._templates and any("tool_calls" in message for message in chat.messages)

    def _encode_chat(self, chat: Chat) -> tuple[Array, Array]:
        if not self._templates:
            raise ValueError("the tokenizer has no chat template: give --chat-template, or set its chat_template")
        if options := _OPTIONS.intersection(chat.variables):
            raise ValueError(f"chat_template_kwargs holds {min(options)!r}, which is not a variable of the template")
        is_reply = [message["role"] == "assistant" for message in chat.messages]
        is_partial = is_reply != chat.is_trained
        messages, encoded = self._apply_template(chat, is_partial)
        self._check_none_left_out(chat._replace(messages=messages))
        mask = encoded["assistant_masks"][0].astype(np.bool_)
        if is_partial:
            owners = encoded["message_ids"][0][mask]
            if not np.array([*is_reply, False])[owners].all():  # -1 stands for no message
                raise ValueError("the template marks text outside the replies, so some replies cannot be left out")
            mask[mask.copy()] = np.array(chat.is_trained)[owners]
        if not mask.any():
            raise ValueError("the chat template gives the assistant no token to train on")
        return encoded["input_ids"][0], mask

    def _apply_template(self, chat: Chat, with_message_ids: bool) -> tuple[list[Message], Any]:
        """The messages in the form that the template took, and their encoding."""
        errors = []
        for reshape in (None, _with_content, _with_text_arguments):
            try:
                messages = list(map(reshape, chat.messages)) if reshape else chat.messages
                return messages, self._tokenizer.apply_chat_template(
                    messages,
                    tools=chat.tools,
                    sanitize_control_tokens=not self._allow_special,
                    return_assistant_tokens_mask=True,
                    return_message_ids=with_message_ids,
                    return_tensors="np",
                    **chat.variables,
                )
            except MemoryError:
                raise
            except Exception as error:  # a template is a program, and can raise anything
                errors.append(str(error))
            # Templates disagree on the form of a message with tool calls, and fail on the other forms.
            if not any("tool_calls" in message for message in chat.messages):
                break
        raise ValueError(f"the chat template fails: {errors[0].rstrip('.')}")

    def _check_none_left_out(self, chat: Chat) -> None:
        """Many templates skip a message that they do not expect, and its reply would be trained without it."""
        markers = {
            index: f"{_MARKER}{index}x"
            for index, message in enumerate(chat.messages)
            if message["role"] != "assistant" and message.get("content")
        }
        marked = [_with_marker(each, markers[at]) if at in markers else each for at, each in enumerate(chat.messages)]
        try:
            text = self._tokenizer.apply_chat_template(marked, tools=chat.tools, tokenize=False, **chat.variables)
        except MemoryError:
            raise
        except Exception:  # the template checks the contents, and it accepted the real ones
            return
        for index, marker in markers.items():
            if marker not in text:
                raise ValueError(
                    f"message {index}: the chat template leaves out this {chat.messages[index]['role']!r} message:"
                    " remove it, or give another --chat-template"
                )

    def _encode_pair(self, pair: TextPair) -> tuple[Array, Array]:
        """As TRL does it: the texts are encoded as one, and the loss starts where that differs from the prompt."""
        if self._end is None or self._end_id is None:
            raise ValueError("the tokenizer has no eos_token to end a completion with")
        prompt, completion = pair.prompt, pair.completion.removesuffix(self._end)
        if self._allow_special:
            prompt = prompt.removeprefix("".join(token.text for token in self._begin))
        both, ends, _ = self._texts.encode(string_array([prompt.encode(), (prompt + completion).encode()]), 1)
        alone, joined = both[: ends[0]], both[ends[0] :]
        shared = min(len(alone), len(joined))
        shared = int(np.flatnonzero(alone[:shared] != joined[:shared]).min(initial=shared))
        ids = np.concatenate([np.array([token.id for token in self._begin], np.int64), joined, [self._end_id]])
        return ids, np.arange(len(ids)) >= len(self._begin) + shared


def encoder_for(tokenizer: Tokenizer, rules: TokenRules, options: ReadOptions) -> DocumentEncoder | ChatEncoder:
    state = state_of(tokenizer)
    return ChatEncoder(state, rules.allow_special, options) if options.chat else DocumentEncoder(state.engine, rules)


def template_fingerprint(state: State) -> str:
    """A hash of what decides a chat's ids beside the tokenizer's fingerprint. Manifests hold it."""
    begin_ids = [token.id for token in begin_tokens(state.engine, None)]
    content = [state.chat_template, state.special_tokens_map(), state.split_special_tokens, begin_ids]
    return "sha256:" + hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _text_of(chat: Chat | TextPair) -> str:
    """All that the record says, without what a template adds."""
    if isinstance(chat, TextPair):
        text = chat.prompt + chat.completion
    else:
        values = [value for message in chat.messages for key, value in message.items() if key != "role"]
        text = "".join(strings_in([*values, chat.tools, *chat.variables.values()]))
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError(f"{NOT_UTF8}, or has half of a surrogate pair") from None
    return text


def _with_marker(message: Message, marker: str) -> Message:
    content = message["content"]
    more = marker if isinstance(content, str) else [{"type": "text", "text": marker}]
    return message | {"content": content + more}


def _with_content(message: Message) -> Message:
    return {"content": ""} | message


def _with_text_arguments(message: Message) -> Message:
    calls = [
        call | {"function": call["function"] | {"arguments": to_json(call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return _with_content(message) | {"tool_calls": calls} if calls else message
