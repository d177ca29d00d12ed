"""Which tokens are control tokens.

A control token gives a model's input its structure: it ends a document, opens a turn or closes a tool call. Other added
tokens, such as runs of spaces, HTML tags and new words, are ordinary text.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from tokenmill.state import State

# Forms that only control tokens have. They catch what no template shows: a base model has none, and some templates
# build their tokens, as in `'<|' + role + '|>'`.
_CONTROL_FORM = re.compile(
    r"<[|｜].+>|<.+[|｜]>|[<\[]/?(system|developer|user|assistant|inst|think|tool(_(call|response|result)s?)?)[>\]]",
    re.IGNORECASE,
)
# Words, white space and single ASCII characters, which templates write as ordinary text.
_ORDINARY_FORM = re.compile(r"([^\W_]|[\s▁])*|[!-~]")


def control_tokens(state: State) -> dict[str, int]:
    """The id of each control token, by its text.

    They are the special tokens and the added tokens that `chat_control_tokens` lists. Without that list, they are the
    special tokens, the added tokens that a chat template writes, and those of a form such as `<|User|>` or `<think>`.
    """
    return find_control_tokens(state, templates_of(state), state.chat_control_tokens)


def templates_of(state: State) -> tuple[str, ...]:
    own = state.chat_template
    return tuple(own.values()) if isinstance(own, dict) else (own,) if own else ()


def find_control_tokens(state: State, templates: Iterable[str], listed: Sequence[str] | None) -> dict[str, int]:
    if isinstance(listed, str):
        raise TypeError(f"chat_control_tokens must be a list of strings, not {listed!r}")
    engine = state.engine
    tokens = [entry.content for entry in engine.added_tokens if entry.special or entry.content in (listed or ())]
    tokens += [token for token in state.all_special_tokens if not _ORDINARY_FORM.fullmatch(token)]
    if listed is None:
        others = [e.content for e in engine.added_tokens if not e.special and not _ORDINARY_FORM.fullmatch(e.content)]
        written = "\0".join(map(_written_by, templates)) if others else ""
        tokens += [token for token in others if token in written or _CONTROL_FORM.fullmatch(token)]
    return {token: token_id for token in tokens if (token_id := engine.token_to_id(token)) is not None}


def _written_by(template: str) -> str:
    from jinja2 import TemplateError

    from tokenmill.chat.sandbox import literals

    try:
        return "\0".join(literals(template))
    except (TemplateError, RecursionError):  # a broken template must not stop work that never renders it
        return template
