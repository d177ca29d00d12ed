"""The panels of `show` as HTML: a whole page, or a fragment for a notebook."""

from __future__ import annotations

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from tokenmill.inspection.display import escaped, quoted
from tokenmill.inspection.highlights import TINTS, Run, split_drawable
from tokenmill.inspection.panels import ChatToken, Panel, Token
from tokenmill.inspection.summary import summary_tables

if TYPE_CHECKING:
    from jinja2 import Template

_MOST_STRIPES = 16


def _asset(name: str) -> str:
    return (files("tokenmill.inspection") / "assets" / name).read_text(encoding="utf-8")


@cache
def _template() -> Template:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.globals.update(
        summary_tables=summary_tables, split_drawable=split_drawable, escaped=escaped, quoted=quoted, TINTS=TINTS
    )
    environment.globals.update(stripes=_stripes, tip=_tip)
    return environment.from_string(_asset("view.html"))


def render(text: str | None, panels: list[Panel], *, whole: bool) -> str:
    script = _asset("view.js")
    return _template().render(
        text=text,
        panels=panels,
        whole=whole,
        style=_asset("view.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        size=len((text or "").encode()),
        most_tokens=max(len(panel.tokens or ()) for panel in panels) or 1,
    )


def _stripes(run: Run) -> str:
    """The colour stops for a character that several tokens share: a stripe for each."""
    shown = run.tokens[:_MOST_STRIPES]
    return ",".join(f"var(--t{token % TINTS}) 0 {at / len(shown):.0%}" for at, token in enumerate(shown, 1))


def _tip(tokens: list[Token], positions: list[int]) -> str:
    """The tooltip for the tokens at these positions."""
    lines = []
    for token in (tokens[position] for position in positions[:_MOST_STRIPES]):
        span = "span {}–{}".format(*token.span) if token.span else "from the template"
        decoded = f" → {quoted(token._decoded)}" if token._decoded.strip() != token.token else ""
        lines.append(f"id {token.id} · {span} · {quoted(token.token)}{decoded}")
        if isinstance(token, ChatToken):
            lines[-1] += ("" if token.message is None else f" · message {token.message}") + " · trained" * token.trained
    rest = len(positions) - len(lines)
    return "\n".join(lines) + (f"\nand {rest:,} more" if rest else "")
