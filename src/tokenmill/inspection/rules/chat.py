"""Rules for chat templates."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tokenmill.chat.turns.rewriting import first_rewrite
from tokenmill.inspection.conversations import QUESTION
from tokenmill.inspection.display import literal, quoted
from tokenmill.inspection.probes import ids_of, outcome
from tokenmill.inspection.rules.context import Location, RuleContext
from tokenmill.inspection.rules.problem import Problem, listed
from tokenmill.inspection.summary import chat_templates
from tokenmill.load.folder import CHAT_TEMPLATE, TEMPLATE_FOLDER

_MARKER = re.compile(r"<[|｜][^<>|｜\s]{1,60}[|｜]>")


def _prompts(context: RuleContext) -> Iterator[tuple[Location, str | None, str | None]]:
    """For each template: where it is, and a prompt or else an error."""
    for name in context.prompts:
        file = CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja"
        key = "chat_template" if name == "default" else f"chat_template.{name}"
        location = (file, None) if file in context.files else (context.config_file, key)
        yield location, *context.prompts[name]


def chat_template_fails(context: RuleContext) -> Iterator[Problem]:
    for location, prompt, error in _prompts(context):
        if prompt is None:
            message = f"It does not render: {error[:300]}" if error else "It renders without the user's message."
            fix = "Mend the template, so that it takes a list of messages with a role and a content."
            yield Problem("error", *location, message, fix)


def chat_double_bos(context: RuleContext) -> Iterator[Problem]:
    tokenizer = context.tokenizer
    bos = tokenizer.bos_token
    if context.has_vocabulary:
        is_added = tokenizer.encode("")[:1] == [tokenizer.bos_token_id]
    else:
        is_added = context.config.get("add_bos_token") is True
    for location, prompt, _ in _prompts(context) if bos else ():
        if prompt and prompt.startswith(bos) and prompt.removeprefix(bos).lstrip().startswith(bos):
            message, effect = f"It writes {quoted(bos)} twice.", f"as a user's message gives {quoted(prompt, 50)}"
            yield Problem("error", *location, message, "Write bos_token once.", QUESTION, effect, [bos])
        elif prompt and prompt.startswith(bos) and is_added:
            yield Problem(
                "warning",
                *location,
                f"It writes {quoted(bos)}, and the tokenizer adds another to a prompt that is encoded afterwards.",
                "Let apply_chat_template tokenize, or encode its text with add_special_tokens=False.",
                bos,
                f"gives {literal([tokenizer.bos_token_id] * 2)}",
                [bos],
            )


def chat_marker_split(context: RuleContext) -> Iterator[Problem]:
    tokenizer, engine = context.tokenizer, context.state.engine
    for location, prompt, _ in _prompts(context):
        markers = dict.fromkeys(_MARKER.findall(prompt or ""))
        if split := [marker for marker in markers if engine.token_to_id(marker) is None]:
            yield Problem(
                "warning",
                *location,
                f"It writes {listed(split)} like control tokens, but the vocabulary has no such tokens.",
                "Use the template that belongs to this vocabulary, or add the markers as special tokens.",
                split[0],
                f"gives {literal(outcome(ids_of, tokenizer, split[0]))}",
                split,
            )


def chat_rewrites_turns(context: RuleContext) -> Iterator[Problem]:
    templates = chat_templates(context.tokenizer)
    for name, (location, prompt, _) in zip(context.prompts, _prompts(context), strict=True):
        if prompt and (rewrite := first_rewrite(context.state, templates[name])):
            yield Problem(
                "note",
                *location,
                f"It rewrites earlier turns: {quoted(rewrite.before, 60)} becomes {quoted(rewrite.after, 60)} "
                f"once {rewrite.cause} follows.",
                "Build the next prompt with extend_chat, which keeps the sampled ids, or train on each turn apart.",
            )
