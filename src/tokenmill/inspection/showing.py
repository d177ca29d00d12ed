"""`show`: what a tokenizer is made of, or what it makes of a text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.engine import OFFSETS, EncodeOptions
from tokenmill.inspection import page, terminal
from tokenmill.inspection.results import Result, Source, loaded, name_of
from tokenmill.inspection.stages import Stage, text_stages
from tokenmill.inspection.summary import Summary, summarize
from tokenmill.inspection.tinting import Run, runs
from tokenmill.state import state_of

if TYPE_CHECKING:
    from rich.text import Text

MAX_CHARACTERS = 100_000

Kind = Literal["model", "added", "unknown", "template"]


@dataclass(frozen=True)
class Token:
    id: int
    token: str  # as the vocabulary spells it
    span: tuple[int, int] | None  # in characters; None for a token of the template
    kind: Kind
    text: str  # what it decodes to in the middle of a text, with \xNN for a part of a character
    _decoded: str = field(repr=False)  # the same with surrogates, which cannot be mistaken for a backslash in the text


@dataclass(frozen=True)
class Panel:
    """One tokenizer's part of a view."""

    name: str
    follow: str
    summary: Summary | None = None
    tokens: list[Token] | None = None
    stages: list[Stage] | None = None
    _runs: list[Run] = field(default_factory=list, repr=False)


@dataclass(frozen=True, repr=False)
class View(Result):
    text: str | None
    tokenizers: list[Panel]

    def to_html(self) -> str:
        """A whole page, which loads nothing."""
        return page.render(self, whole=True)

    def _repr_html_(self) -> str:
        return page.render(self, whole=False)

    def __rich__(self) -> Text:
        return terminal.view_text(self)


def show(
    tokenizer: Source | Sequence[Source],
    text: str | None = None,
    *,
    stages: bool = False,
    add_special_tokens: bool = True,
) -> View:
    """What one or several tokenizers are made of or, with a text, its tokens. In Jupyter the result is a picture."""
    sources = [tokenizer] if isinstance(tokenizer, str) or not isinstance(tokenizer, Sequence) else tokenizer
    if not sources:
        raise ValueError("there is no tokenizer to show")
    if text is None and (stages or not add_special_tokens):
        raise ValueError("stages and add_special_tokens are about a text: give one")
    if not isinstance(text, str | None):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    if text is not None and len(text) > MAX_CHARACTERS:
        raise ValueError(f"the text has {len(text):,} characters; show takes at most {MAX_CHARACTERS:,}")
    return View(text, [_panel(loaded(source), text, stages, add_special_tokens) for source in sources])


def _panel(tokenizer: Tokenizer, text: str | None, with_stages: bool, add_special_tokens: bool) -> Panel:
    name, follow = name_of(tokenizer), state_of(tokenizer).follow
    if text is None:
        return Panel(name, follow, summarize(tokenizer))
    tokens = _tokens(tokenizer, text, add_special_tokens)
    stages = None
    if with_stages:
        model = state_of(tokenizer).engine.model_type
        stages = [
            *text_stages(tokenizer, text),
            Stage("model", model, [token.token for token in tokens if token.kind != "template"]),
            Stage("post_processor", "Template", [token.token for token in tokens]),
            Stage("decoder", "decode", [tokenizer.decode([token.id for token in tokens])]),
        ]
    return Panel(name, follow, None, tokens, stages, runs(text, _covered(tokenizer, text, tokens)))


def _tokens(tokenizer: Tokenizer, text: str, add_special_tokens: bool) -> list[Token]:
    engine = state_of(tokenizer).engine
    plan = engine.plan(
        EncodeOptions(add_special_tokens=add_special_tokens, split_special_tokens=tokenizer.split_special_tokens)
    )
    rows = plan.rows([text], None, OFFSETS)
    added, unknown = {entry.id for entry in engine.added_tokens}, tokenizer.unk_token
    tokens = []
    columns = (rows.lists(column)[0] for column in ("input_ids", "offset_mapping", "special_tokens_mask"))
    for token_id, (start, end), in_template in zip(*columns, strict=True):
        token, data = engine.id_to_token(token_id) or "", engine.token_bytes(token_id) or b""
        kind: Kind = "template" if in_template else "added" if token_id in added else "model"
        if token == unknown and not in_template and token not in text[start:end]:
            kind = "unknown"
        shown, decoded = data.decode("utf-8", "backslashreplace"), data.decode("utf-8", "surrogateescape")
        tokens.append(Token(token_id, token, None if in_template else (start, end), kind, shown, decoded))
    return tokens


def _covered(tokenizer: Tokenizer, text: str, tokens: list[Token]) -> dict[int, tuple[int, int]]:
    """The spans before `trim_offsets`, so that a space is tinted with the token that holds it."""
    spans = {position: token.span for position, token in enumerate(tokens) if token.span}
    engine = state_of(tokenizer).engine
    if engine.is_random:  # a second run would give other tokens
        return spans
    plan = engine.with_post_processors(()).plan(EncodeOptions(split_special_tokens=tokenizer.split_special_tokens))
    untrimmed = plan.rows([text], None, OFFSETS).lists("offset_mapping")[0]
    return dict(zip(spans, untrimmed, strict=True)) if len(untrimmed) == len(spans) else spans
