"""Runs a chat template, which may be hostile, within the limits that docs/chat.md lists."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import Any, NamedTuple

from jinja2 import Template, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context

from tokenmill.chat.sandbox.budget import BASE_SIZE, Budget, current
from tokenmill.chat.sandbox.compiler import Compiler, TracingCompiler
from tokenmill.chat.sandbox.environment import Observer, Sandbox, observer
from tokenmill.chat.sandbox.extensions import ON_GENERATION

MAX_TEMPLATE_LENGTH = 500_000
_FIRST_PIECES = 64  # so few cannot fill the memory, and they are all that a short chat has
_MANY_SEGMENTS = 500_000  # from here on their memory counts
_SANDBOX = Sandbox()

Span = tuple[int, int]
Segment = tuple[int, int, int]  # a start and an end in the text, and the index of a message


class Rendered(NamedTuple):
    text: str
    generated: Sequence[Span] = ()  # of the `{% generation %}` blocks
    misplaces_blocks: bool = False  # a span is right only if its block is written straight to the output
    segments: Sequence[Segment] = ()  # if traced: what the template wrote while a loop was at each message, in order


def run(
    template: str,
    variables: dict[str, Any],
    traced: bool = False,
    observe: Observer | None = None,
    sandbox: Sandbox = _SANDBOX,
) -> Rendered:
    (compiled, context), budget = _compiled(template, sandbox, traced), Budget(variables)
    output: list[str] = []
    blocks: list[tuple[int, str]] = []  # the start and the text of each `{% generation %}` block
    segments: list[Segment] = []
    length, start, owner = 0, 0, -1  # the last two are those of the open segment
    is_simple = context is not None
    if context is None:
        names = {**sandbox.globals, **variables, ON_GENERATION: lambda block: blocks.append((length, block))}
        context = Context(sandbox, names, None, compiled.blocks)
    outer_budget, outer_observer = current.set(budget), observe and observer.set(observe)
    try:
        pieces: Iterator[Any] = compiled.root_render_func(context)
        if is_simple and not traced:  # then nothing asks where a piece is
            output += islice(pieces, _FIRST_PIECES)
            if (length := sum(map(len, output))) > BASE_SIZE:
                budget.check_size(length)
        for text in pieces:
            if type(text) is not int:
                length += len(text)
                if length > BASE_SIZE:
                    budget.check_size(length)
                output.append(text)
            elif text != owner:
                if owner >= 0 and length > start:
                    segments.append((start, length, owner))
                    if len(segments) > _MANY_SEGMENTS:
                        budget.check_size(len(segments) * BASE_SIZE // _MANY_SEGMENTS)
                start, owner = length, text
    except Exception:
        sandbox.handle_exception()  # raises it again, with the template's lines in the traceback
    finally:
        current.reset(outer_budget)
        if outer_observer:
            observer.reset(outer_observer)
    text = sandbox.join(output)
    if segments and len(set(map(itemgetter(2), segments))) < len(segments):
        segments = _tidied(text, segments)
    if not blocks:
        return Rendered(text, (), False, segments)
    is_placed = all(text.startswith(block, at) for at, block in blocks)
    return Rendered(text, [(at, at + len(block)) for at, block in blocks], not is_placed, segments)


def _tidied(text: str, segments: list[Segment]) -> list[Segment]:
    """Joins a message's segments that touch, and drops the white space that an earlier loop wrote at the message."""
    joined: list[Segment] = []
    for start, end, owner in segments:
        touches = joined and joined[-1][1:] == (start, owner)
        joined.append((joined.pop()[0] if touches else start, end, owner))
    last_starts = {owner: start for start, _, owner in joined}
    return [each for each in joined if each[0] == last_starts[each[2]] or not text[each[0] : each[1]].isspace()]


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
def keywords(template: str) -> frozenset[str]:
    """The strings that the template looks for in a text, such as `/no_think`. Plain names are keys, and left out."""
    tree = _parsed(template)
    sought = [node.expr for node in tree.find_all(nodes.Compare) if node.ops[0].op in ("in", "notin")]
    for call in tree.find_all(nodes.Call):
        if isinstance(call.node, nodes.Getattr) and call.node.attr in ("startswith", "endswith"):
            sought += call.args[:1]
    texts = (node.value for node in sought if isinstance(node, nodes.Const) and isinstance(node.value, str))
    return frozenset(text for text in texts if len(text.strip()) > 1 and not text.isidentifier())


@lru_cache(maxsize=64)
def _compiled(template: str, sandbox: Sandbox, traced: bool) -> tuple[Template, Context | None]:
    """Also gives a context that all renderings can share, unless they would read variables from it or change it.

    No budget is current here, so Jinja's attempts to run filters ahead of time fail and are left to `run`.
    """
    tree = _parsed(template)
    tree.set_environment(sandbox)
    compiler = (TracingCompiler if traced else Compiler)(sandbox, None, None, optimized=False)
    compiler.visit(tree)
    needs_own = any(tree.find_all((nodes.Block, nodes.EvalContextModifier, nodes.ExtensionAttribute)))
    return sandbox.load(compiler.stream.getvalue()), None if needs_own else Context(sandbox, {}, None, {})  # type: ignore[attr-defined]


def _parsed(template: str) -> nodes.Template:
    if len(template) > MAX_TEMPLATE_LENGTH:
        raise SecurityError(f"the chat template is longer than the limit of {MAX_TEMPLATE_LENGTH:,} characters")
    return _SANDBOX.parse(template)
