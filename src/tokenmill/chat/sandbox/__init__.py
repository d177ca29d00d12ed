"""Runs a chat template, which may be hostile, within the limits that docs/chat.md lists."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from jinja2 import Template, nodes
from jinja2.exceptions import SecurityError

from tokenmill.chat.sandbox.budget import Budget, current
from tokenmill.chat.sandbox.environment import Observer, Sandbox, observer
from tokenmill.chat.sandbox.extensions import ON_GENERATION

MAX_TEMPLATE_LENGTH = 500_000
_SANDBOX = Sandbox()

Span = tuple[int, int]


class Rendered(NamedTuple):
    text: str
    generated: list[Span]  # of the `{% generation %}` blocks
    misplaces_blocks: bool = False  # a span is right only if its block is written straight to the output


def run(
    template: str, variables: dict[str, Any], observe: Observer | None = None, sandbox: Sandbox = _SANDBOX
) -> Rendered:
    compiled, budget = _compiled(template, sandbox), Budget(variables)
    output, length = [], 0
    blocks: list[tuple[int, str]] = []  # the start and the text of each `{% generation %}` block
    recorder = {ON_GENERATION: lambda block: blocks.append((length, block))}
    outer_budget, outer_observer = current.set(budget), observer.set(observe)
    try:
        for text in compiled.generate(variables | recorder):
            length += len(text)
            budget.check_size(length)
            output.append(text)
    finally:
        current.reset(outer_budget)
        observer.reset(outer_observer)
    text = sandbox.join(output)
    is_placed = all(text.startswith(block, start) for start, block in blocks)
    return Rendered(text, [(start, start + len(block)) for start, block in blocks], not is_placed)


@lru_cache(maxsize=32)
def literals(template: str) -> frozenset[str]:
    """The template's string constants, and the text between its tags."""
    tree = _parsed(template)
    constants = (node.value for node in tree.find_all(nodes.Const) if isinstance(node.value, str))
    return frozenset((*constants, *(node.data for node in tree.find_all(nodes.TemplateData))))


@lru_cache(maxsize=32)
def marks_generation(template: str) -> bool:
    return any(node.name == "_record" for node in _parsed(template).find_all(nodes.ExtensionAttribute))


@lru_cache(maxsize=32)
def _compiled(template: str, sandbox: Sandbox) -> Template:
    """No budget is current here, so Jinja's attempts to run filters ahead of time fail and are left to `run`."""
    tree = _parsed(template)
    tree.set_environment(sandbox)
    return sandbox.from_string(tree)


def _parsed(template: str) -> nodes.Template:
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise SecurityError(f"the chat template is longer than the limit of {MAX_TEMPLATE_LENGTH:,} characters")
    return _SANDBOX.parse(template)
