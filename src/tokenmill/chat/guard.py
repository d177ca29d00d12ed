"""Decides which text of a chat is untrusted, and renders the chat so that its control tokens can be told apart.

Most chats spell no token, and render as if unguarded. In the others, every untrusted character is traced to the output.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tokenmill.chat import sandbox
from tokenmill.chat.control_tokens import find_control_tokens, templates_of
from tokenmill.chat.inputs import REASONING, Message, map_strings, strings_in
from tokenmill.chat.patterns import any_of
from tokenmill.chat.spellings import Spellings
from tokenmill.chat.stand_ins import StandIns
from tokenmill.chat.traced import Traced
from tokenmill.chat.tracing import trusting
from tokenmill.chat.watching import Watch
from tokenmill.lazy import cached_property

if TYPE_CHECKING:
    from tokenmill.chat.sandbox import Rendered
    from tokenmill.state import State

_MEDIA = re.compile(r"(?:(?<![a-z])|of)(?:image|img|vision|video|audio|media)|^[be]o[ia]_token$", re.IGNORECASE)
_NAMES_A_TURN = re.compile(
    r"system|developer|user|assistant|turn|observation|tool.?(?:response|result|output)|end.?of.?text|eo[mt]_id",
    re.IGNORECASE,
)
# Templates write these around every reply, but the model writes them too.
_NAMES_A_REPLY_PART = re.compile(r"think|thought|reason|answer|(?:tool|function).?call", re.IGNORECASE)
_ASSISTANT_ROLES = ("assistant", "model")
_ASSISTANT_TEXT = ("content", *REASONING)
_PLAIN_ROLE = re.compile(r"[\w-]*", re.ASCII)  # trusted, as templates write '<|' + role + '|>'
# Filters and methods that turn `&lt;`, `\\x3c` or a number into `<`.
_UNESCAPES = re.compile(r"striptags|unescape|\.decode|\.translate|%c|:c}")
_SAMPLE_CHATS = ("system user assistant user", "user assistant user assistant", "user assistant tool assistant", "user")
_SAMPLE_TEXT = "Sample text"


def guard_of(state: State, template: str, *others: str) -> Guard:
    """`others` are more templates whose tokens count, beside the tokenizer's own."""
    listed = state.chat_control_tokens
    listed = listed if listed is None or isinstance(listed, str) else tuple(listed)
    key = (template, templates_of(state) + others, listed)
    return state.derived((Guard, *key), lambda: Guard(state, *key))


class Guard:
    """For one tokenizer and one template. The state caches it, so it must not keep the state."""

    def __init__(self, state: State, template: str, others: tuple[str, ...], listed: Sequence[str] | None) -> None:
        engine = state.engine
        self._template = template
        self._named = state.special_tokens_map()
        placeholders = {token for role, token in self._named.items() if _MEDIA.search(role)}
        ids = {
            token: token_id
            for token, token_id in find_control_tokens(state, (template, *others), listed).items()
            if token in (listed or ()) or not (token in placeholders or _MEDIA.search(token))
        }
        self.tokens = tuple(ids)
        self.stand_ins = StandIns(engine, ids)

        self.spellings = Spellings(engine, self.tokens, sandbox.literals(template))
        self._unescapes = bool(_UNESCAPES.search(template))
        self._traces_all = self._unescapes or self.spellings.template_begins_token

    def render(self, chat: list[Message], variables: dict[str, Any], special_tokens: dict[str, Any]) -> Rendered:
        """The text is traced if a control token in it may be made of untrusted characters."""
        if not self._needs_tracing(chat, variables):
            watch = Watch(self.spellings)
            rendered = sandbox.run(self._template, {**special_tokens, **variables, "messages": chat}, watch)
            if not watch.needs_tracing or not self._may_be_in_token(chat, variables):
                return rendered
        marked = {**special_tokens, **self.mark_variables(variables), "messages": self.mark_chat(chat)}
        return sandbox.run_traced(self._template, marked, self.spellings)

    def mark_chat(self, chat: list[Message]) -> list[Message]:
        """Traces the untrusted strings that could be part of a control token."""
        return [self._mark_message(message) for message in chat]

    def mark_variables(self, variables: dict[str, Any]) -> dict[str, Any]:
        """The same for tools, documents and the template's other variables."""
        marked = {
            name: map_strings(value, self._mark)
            for name, value in _untrusted_variables(variables).items()
            # A lone string may be a setting that the template builds a token from, as in '<|' + language + '|>'.
            if not isinstance(value, str) or self.spellings.may_begin_token(value)
        }
        return variables | marked

    def _needs_tracing(self, chat: list[Message], variables: dict[str, Any]) -> bool:
        if self._unescapes:
            return True
        given = strings_in(_untrusted_variables(variables).values())
        for message in chat:
            role = message.get("role")
            for key, value in message.items():
                if type(value) is not str:
                    given += strings_in((key, value))
                elif role in _ASSISTANT_ROLES and key in _ASSISTANT_TEXT and self.spellings.has_first_character(value):
                    given += self._markup.split(value)
                elif key != "role" or not _PLAIN_ROLE.fullmatch(value):
                    given += (key, value) if type(key) is str else strings_in((key, value))
        return self.spellings.spell_a_token(given)

    def _may_be_in_token(self, chat: list[Message], variables: dict[str, Any]) -> bool:
        return self._traces_all or self.spellings.may_begin_token("\n".join(strings_in((chat, variables))))

    def _mark_message(self, message: Message) -> Message:
        role, marked = message.get("role"), {}
        for key, value in message.items():
            is_reply = role in _ASSISTANT_ROLES and key in _ASSISTANT_TEXT
            marked[map_strings(key, self._mark)] = map_strings(value, self._mark_reply if is_reply else self._mark)
        if isinstance(role, str) and _PLAIN_ROLE.fullmatch(role):
            marked["role"] = role
        return marked

    def _mark(self, text: str) -> str:
        return Traced(text) if self._traces_all or self.spellings.may_begin_token(text) else text

    def _mark_reply(self, text: str) -> str:
        return trusting(self._markup, text) if self.spellings.tokens.search(text) else self._mark(text)

    @cached_property
    def _markup(self) -> re.Pattern[str]:
        """Finds the control tokens that an assistant may write: all but those that open or close a turn."""
        between_turns = {
            token
            for text in self._sample_renderings()
            for token in self.spellings.tokens.findall(text.partition(_SAMPLE_TEXT)[2])
            if not _NAMES_A_REPLY_PART.search(token)
        }
        turn_tokens = {*between_turns, *filter(_NAMES_A_TURN.search, self.tokens)}
        turn_tokens.update(token for role, token in self._named.items() if not _NAMES_A_REPLY_PART.search(role + token))
        return any_of(tuple(token for token in self.tokens if token not in turn_tokens))

    def _sample_renderings(self) -> list[str]:
        texts = []
        for roles in _SAMPLE_CHATS:
            chat = [{"role": role, "content": "Rules" if role == "system" else _SAMPLE_TEXT} for role in roles.split()]
            for tools in (None, ()):
                with suppress(Exception):  # a template may refuse a chat in any way
                    variables = {"messages": chat, "tools": tools, "documents": None, "add_generation_prompt": False}
                    texts.append(sandbox.run(self._template, self._named | variables).text)
                    break
        return texts


def _untrusted_variables(variables: dict[str, Any]) -> dict[str, Any]:
    """One such as `bos_token` is meant as a token."""
    texts = (str, list, tuple, dict)
    return {name: value for name, value in variables.items() if type(value) in texts and not name.endswith("_token")}
