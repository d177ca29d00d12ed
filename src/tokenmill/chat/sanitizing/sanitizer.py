"""Decides which strings of a chat are untrusted, and renders it so that their control tokens can be told apart."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tokenmill.chat import sandbox
from tokenmill.chat.control_tokens import find_control_tokens, templates_of
from tokenmill.chat.inputs import ASSISTANT_ROLES, REASONING, Message, are_switches, map_strings, strings_in
from tokenmill.chat.patterns import any_of
from tokenmill.chat.sandbox import Rendered
from tokenmill.chat.sanitizing.aliases import TokenAliases
from tokenmill.chat.sanitizing.edit_detector import EditDetector
from tokenmill.chat.sanitizing.taint_sandbox import run_tainted
from tokenmill.chat.sanitizing.tainted import Tainted, trusting_only
from tokenmill.chat.sanitizing.token_finder import TokenFinder
from tokenmill.lazy import cached_property
from tokenmill.state import State

# Placeholders such as `<image_soft_token>` stay tokens in any message.
_MEDIA = re.compile(r"(?:(?<![a-z])|of)(?:image|img|vision|video|audio|media)|^[be]o[ia]_token$", re.IGNORECASE)
_NAMES_A_TURN = re.compile(
    r"system|developer|user|assistant|turn|observation|tool.?(?:response|result|output)|end.?of.?text|eo[mt]_id",
    re.IGNORECASE,
)
# Tokens such as `<think>`: a template may write them around every reply, but the model writes them too.
_NAMES_REPLY_MARKUP = re.compile(r"think|thought|reason|answer|(?:tool|function).?call", re.IGNORECASE)
_ASSISTANT_TEXT = ("content", *REASONING)
_PLAIN_ROLE = re.compile(r"[\w-]*", re.ASCII)  # trusted, as templates write '<|' + role + '|>'
# Filters and methods that turn `&lt;`, `\\x3c` or a number into `<`.
_UNESCAPES = re.compile(r"striptags|unescape|\.decode|\.translate|%c|:c}")
_SAMPLE_CHATS = ("system user assistant user", "user assistant user assistant", "user assistant tool assistant", "user")
_SAMPLE_TEXT = "Sample text"


def sanitizer_for(state: State, template: str, *others: str) -> Sanitizer:
    """`others` are more templates whose tokens count, beside the tokenizer's own."""
    listed = state.chat_control_tokens
    listed = listed if listed is None or isinstance(listed, str) else tuple(listed)
    key = (template, templates_of(state) + others, listed)
    return state.derived((Sanitizer, *key), lambda: Sanitizer(state, *key))


class Sanitizer:
    """For one tokenizer and one template. The state caches it, so it must not keep the state."""

    def __init__(self, state: State, template: str, others: tuple[str, ...], listed: Sequence[str] | None) -> None:
        engine = state.engine
        self._template = template
        self._special_tokens = state.special_tokens_map()
        placeholders = {token for name, token in self._special_tokens.items() if _MEDIA.search(name)}
        ids = {
            token: token_id
            for token, token_id in find_control_tokens(state, (template, *others), listed).items()
            if token in (listed or ()) or not (token in placeholders or _MEDIA.search(token))
        }
        self.tokens = tuple(ids)
        self.aliases = TokenAliases(engine, ids)

        self.finder = TokenFinder(engine, self.tokens, sandbox.literals(template))
        self._unescapes = bool(_UNESCAPES.search(template))
        self._taints_all = self._unescapes or self.finder.template_begins_token

    def may_be_in_token(self, text: str, variables: dict[str, Any]) -> bool:
        """`text` is all the strings of a chat. If this is false, as it mostly is, the chat needs no `render`."""
        if not are_switches(variables):
            text = "\n".join((text, *strings_in(_untrusted_variables(variables).values())))
        return self._taints_all or self.finder.may_begin_token(text)

    def render(
        self, chat: list[Message], variables: dict[str, Any], special_tokens: dict[str, Any], traced: bool
    ) -> Rendered:
        """The text is tainted if a control token in it may be made of untrusted characters."""
        if not self._needs_taint(chat, variables):
            edits = EditDetector(self.finder)
            rendered = sandbox.run(
                self._template, {**special_tokens, **variables, "messages": chat}, traced, edits.observe
            )
            if not edits.needs_taint:
                return rendered
        tainted = {**special_tokens, **self.taint_variables(variables), "messages": self.taint_chat(chat)}
        return run_tainted(self._template, tainted, traced, self.finder)

    def taint_chat(self, chat: list[Message]) -> list[Message]:
        """Taints the untrusted strings that could be in a control token."""
        return [self._taint_message(message) for message in chat]

    def taint_variables(self, variables: dict[str, Any]) -> dict[str, Any]:
        """The same for tools, documents and the template's other variables."""
        tainted = {
            name: map_strings(value, self._taint)
            for name, value in _untrusted_variables(variables).items()
            # A lone string may be a setting that the template builds a token from, as in '<|' + language + '|>'.
            if not isinstance(value, str) or self.finder.may_begin_token(value)
        }
        return variables | tainted

    def _needs_taint(self, chat: list[Message], variables: dict[str, Any]) -> bool:
        if self._unescapes:
            return True
        given = strings_in(_untrusted_variables(variables).values())
        for message in chat:
            role = message.get("role")
            for key, value in message.items():
                if type(value) is not str:
                    given += strings_in((key, value))
                elif role in ASSISTANT_ROLES and key in _ASSISTANT_TEXT and self.finder.has_first_character(value):
                    given += self._reply_tokens.split(value)
                elif key != "role" or not _PLAIN_ROLE.fullmatch(value):
                    given += (key, value) if type(key) is str else strings_in((key, value))
        return self.finder.has_token_or_fragment(given)

    def _taint_message(self, message: Message) -> Message:
        role, tainted = message.get("role"), {}
        for key, value in message.items():
            is_reply = role in ASSISTANT_ROLES and key in _ASSISTANT_TEXT
            tainted[map_strings(key, self._taint)] = map_strings(value, self._taint_reply if is_reply else self._taint)
        if isinstance(role, str) and _PLAIN_ROLE.fullmatch(role):
            tainted["role"] = role
        return tainted

    def _taint(self, text: str) -> str:
        return Tainted(text) if self._taints_all or self.finder.may_begin_token(text) else text

    def _taint_reply(self, text: str) -> str:
        return trusting_only(self._reply_tokens, text) if self.finder.tokens.search(text) else self._taint(text)

    @cached_property
    def _reply_tokens(self) -> re.Pattern[str]:
        """Finds the control tokens that an assistant may write: all but those that open or close a turn."""
        between_turns = {
            token
            for text in self._sample_renderings()
            for token in self.finder.tokens.findall(text.partition(_SAMPLE_TEXT)[2])
            if not _NAMES_REPLY_MARKUP.search(token)
        }
        turn_tokens = {*between_turns, *filter(_NAMES_A_TURN.search, self.tokens)}
        turn_tokens.update(
            token for name, token in self._special_tokens.items() if not _NAMES_REPLY_MARKUP.search(name + token)
        )
        return any_of(tuple(token for token in self.tokens if token not in turn_tokens))

    def _sample_renderings(self) -> list[str]:
        """Sample chats, rendered to see which tokens the template writes between turns."""
        texts = []
        for roles in _SAMPLE_CHATS:
            chat = [{"role": role, "content": "Rules" if role == "system" else _SAMPLE_TEXT} for role in roles.split()]
            for tools in (None, ()):
                with suppress(Exception):  # a template may refuse a chat in any way
                    variables = {"messages": chat, "tools": tools, "documents": None, "add_generation_prompt": False}
                    texts.append(sandbox.run(self._template, self._special_tokens | variables).text)
                    break
        return texts


def _untrusted_variables(variables: dict[str, Any]) -> dict[str, Any]:
    """Those that can hold text, but not one such as `bos_token`, which is meant as a token."""
    texts = (str, list, tuple, dict)
    return {name: value for name, value in variables.items() if type(value) in texts and not name.endswith("_token")}
