"""Chat templates."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokenmill.inspection.chats import QUESTION
from tokenmill.inspection.differences import ids_of, outcome
from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.inspection.visible import literal, quoted
from tokenmill.load.folder import CHAT_TEMPLATE, TEMPLATE_FOLDER
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.inspection.subject import Subject

_MARKER = re.compile(r"<[|｜][^<>|｜\s]{1,60}[|｜]>")

Place = tuple[str | None, str | None]


def _prompts(subject: Subject) -> Iterator[tuple[Place, str | None, str | None]]:
    """For each template: where it is, and a prompt or else an error."""
    for name in subject.prompts:
        file = CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja"
        key = "chat_template" if name == "default" else f"chat_template.{name}"
        place = (file, None) if file in subject.files else (subject.config_file, key)
        yield place, *subject.prompts[name]


def chat_template_fails(subject: Subject) -> Iterator[Problem]:
    for place, prompt, error in _prompts(subject):
        if prompt is None:
            message = f"It does not render: {error[:300]}" if error else "It renders without the user's message."
            fix = "Mend the template, so that it takes a list of messages with a role and a content."
            yield Problem("error", *place, message, fix)


def chat_double_bos(subject: Subject) -> Iterator[Problem]:
    tokenizer = subject.tokenizer
    bos = tokenizer.bos_token
    if subject.has_vocabulary:
        is_added = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
    else:
        is_added = subject.config.get("add_bos_token") is True
    for place, prompt, _ in _prompts(subject) if bos else ():
        if prompt and prompt.startswith(bos) and prompt.removeprefix(bos).lstrip().startswith(bos):
            message, effect = f"It writes {quoted(bos)} twice.", f"as a user's message gives {quoted(prompt, 50)}"
            yield Problem("error", *place, message, "Write bos_token once.", QUESTION, effect, [bos])
        elif prompt and prompt.startswith(bos) and is_added:
            yield Problem(
                "warning",
                *place,
                f"It writes {quoted(bos)}, and the tokenizer adds another to a prompt that is encoded afterwards.",
                "Let apply_chat_template tokenize, or encode its text with add_special_tokens=False.",
                bos,
                f"gives {literal([tokenizer.bos_token_id] * 2)}",
                [bos],
            )


def chat_marker_split(subject: Subject) -> Iterator[Problem]:
    tokenizer = subject.tokenizer
    engine = state_of(tokenizer).engine
    for place, prompt, _ in _prompts(subject):
        markers = dict.fromkeys(_MARKER.findall(prompt or ""))
        if split := [marker for marker in markers if engine.token_to_id(marker) is None]:
            yield Problem(
                "warning",
                *place,
                f"It writes {listed(split)} like control tokens, but the vocabulary has no such tokens.",
                "Use the template that belongs to this vocabulary, or add the markers as special tokens.",
                split[0],
                f"gives {literal(outcome(ids_of, tokenizer, split[0]))}",
                split,
            )
