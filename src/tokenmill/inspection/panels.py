"""What `show` finds out about one tokenizer: its summary, or the tokens of a text or a chat."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.engine import OFFSETS, EncodeOptions
from tokenmill.inspection.conversations import rendered
from tokenmill.inspection.highlights import Run, runs
from tokenmill.inspection.results import name_of
from tokenmill.inspection.stages import Stage, text_stages
from tokenmill.inspection.summary import Summary, summarize
from tokenmill.state import State, state_of

Kind = Literal["model", "added", "unknown", "template"]


@dataclass(frozen=True)
class Token:
    id: int
    token: str  # as written in the vocabulary
    span: tuple[int, int] | None  # in characters; None for a token that the post-processor adds
    kind: Kind
    text: str  # what it decodes to in the middle of a text, with \xNN for a byte of an incomplete character
    _decoded: str = field(repr=False)  # `text` with such bytes as surrogates, to tell them from a literal "\xNN"


@dataclass(frozen=True)
class ChatToken(Token):
    trained: bool  # whether it is in the assistant mask
    message: int | None  # the index of the message that it comes from


@dataclass(frozen=True)
class Panel:
    """What is shown of one tokenizer. It has a summary if there is no text, and tokens if there is one."""

    name: str
    follow: str
    summary: Summary | None = None
    tokens: list[Token] | None = None
    stages: list[Stage] | None = None
    _runs: list[Run] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class ChatPanel(Panel):
    """Each tokenizer's template makes its own text of a chat."""

    text: str = ""
    _trained: frozenset[int] = field(default=frozenset(), repr=False)  # the positions of the trained tokens


def make_chat_panel(tokenizer: Tokenizer, arguments: dict[str, Any], most_characters: int) -> ChatPanel:
    name, state = name_of(tokenizer), state_of(tokenizer)
    text = rendered(tokenizer, arguments)
    if len(text) > most_characters:
        raise ValueError(f"the chat has {len(text):,} characters; show takes at most {most_characters:,}")
    options = {"return_offsets_mapping": True, "verbose": False}
    row = tokenizer.apply_chat_template(
        **arguments | {"return_assistant_tokens_mask": True, "return_message_ids": True, "tokenizer_kwargs": options}
    )
    plain = _described(state, text, row["input_ids"], row["offset_mapping"], [0] * len(row["input_ids"]))
    tokens: list[Token] = [
        ChatToken(**vars(token), trained=bool(trained), message=None if message < 0 else message)
        for token, trained, message in zip(plain, row["assistant_masks"], row["message_ids"], strict=True)
    ]
    trained_at = frozenset(position for position, trained in enumerate(row["assistant_masks"]) if trained)
    highlights = runs(text, _untrimmed_spans(state, text, tokens))
    return ChatPanel(name, state.follow, None, tokens, None, highlights, text, trained_at)


def make_panel(tokenizer: Tokenizer, text: str | None, with_stages: bool, add_special_tokens: bool) -> Panel:
    name, state = name_of(tokenizer), state_of(tokenizer)
    if text is None:
        return Panel(name, state.follow, summarize(tokenizer))
    tokens = _tokens(state, text, add_special_tokens)
    stages = None
    if with_stages:
        stages = [
            *text_stages(state, text),
            Stage("model", state.engine.model_type, [token.token for token in tokens if token.kind != "template"]),
            Stage("post_processor", "Template", [token.token for token in tokens]),
            Stage("decoder", "decode", [tokenizer.decode([token.id for token in tokens])]),
        ]
    return Panel(name, state.follow, None, tokens, stages, runs(text, _untrimmed_spans(state, text, tokens)))


def _tokens(state: State, text: str, add_special_tokens: bool) -> list[Token]:
    engine = state.engine
    options = EncodeOptions(add_special_tokens=add_special_tokens, split_special_tokens=state.split_special_tokens)
    rows = engine.plan(options).rows([text], None, OFFSETS)
    columns = (rows.lists(column)[0] for column in ("input_ids", "offset_mapping", "special_tokens_mask"))
    return _described(state, text, *columns)


def _described(state: State, text: str, *columns: list[Any]) -> list[Token]:
    """The columns are the ids, their offsets, and whether the post-processor added each."""
    engine = state.engine
    added, unknown = {entry.id for entry in engine.added_tokens}, state.special_tokens["unk_token"]
    tokens = []
    for token_id, (start, end), in_template in zip(*columns, strict=True):
        token, data = engine.id_to_token(token_id) or "", engine.token_bytes(token_id) or b""
        kind: Kind = "template" if in_template else "added" if token_id in added else "model"
        if token == unknown and not in_template and token not in text[start:end]:
            kind = "unknown"
        shown, decoded = data.decode("utf-8", "backslashreplace"), data.decode("utf-8", "surrogateescape")
        tokens.append(Token(token_id, token, None if in_template else (start, end), kind, shown, decoded))
    return tokens


def _untrimmed_spans(state: State, text: str, tokens: list[Token]) -> dict[int, tuple[int, int]]:
    """The spans before `trim_offsets`, so that a space is tinted with the token that holds it."""
    spans = {position: token.span for position, token in enumerate(tokens) if token.span}
    if state.engine.is_random:  # a second run would give other tokens
        return spans
    plan = state.engine.with_post_processors(()).plan(EncodeOptions(split_special_tokens=state.split_special_tokens))
    untrimmed = plan.rows([text], None, OFFSETS).lists("offset_mapping")[0]
    return dict(zip(spans, untrimmed, strict=True)) if len(untrimmed) == len(spans) else spans
