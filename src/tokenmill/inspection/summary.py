"""What a tokenizer is made of, as data and as rows to print."""

from __future__ import annotations

import dataclasses
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compile.post_processors import compile_templates
from tokenmill.inspection.display import counted, escaped, literal, quoted
from tokenmill.load.components import write_component
from tokenmill.settings import NO_LENGTH_LIMIT
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Lookup, Model
from tokenmill.spec.normalizers import Precompiled, Translate
from tokenmill.state import state_of

FLAGS = ("special", "normalized", "single_word", "lstrip", "rstrip")
_LARGE_FIELDS = ("vocab", "merges", "unmatched_ids", "undivided")
_MOST_ALIKE = 3  # a longer series of added tokens such as <extra_0>, <extra_1>, ... is folded into one row
_MOST_ROWS = 24  # of neighbouring added tokens with the same flags; those in the middle are folded

Row = tuple[str, ...]


@dataclass(frozen=True)
class Component:
    stage: str  # normalizer, pre_tokenizer, model, post_processor or decoder
    type: str
    options: dict[str, Any]

    def __str__(self) -> str:
        options = ", ".join(f"{key}={_option(value)}" for key, value in self.options.items())
        return f"{self.type}({options})" if options else self.type


@dataclass(frozen=True)
class Summary:
    tokenizer_class: str
    pipeline: list[Component]
    sizes: dict[str, int]
    settings: dict[str, Any]
    special_tokens: dict[str, dict[str, Any]]  # by name, such as "pad_token"
    extra_special_tokens: list[str]
    added_tokens: list[dict[str, Any]]
    chat_templates: list[str]  # their names


def summarize(tokenizer: Tokenizer) -> Summary:
    state = state_of(tokenizer)
    engine, spec, special = state.engine, state.engine.spec, state.special_tokens_map()
    sizes = {"total": len(tokenizer), "vocabulary": engine.vocab_size, "added": len(spec.added_tokens)}
    return Summary(
        state.tokenizer_class,
        pipeline_of(spec),
        sizes | ({"merges": len(spec.model.merges)} if isinstance(spec.model, BPE) else {}),
        call_settings(tokenizer),
        {name: {"id": engine.token_to_id(text), "content": text} for name, text in special.items()},
        list(state.extra_special_tokens),
        [entry._asdict() for entry in spec.added_tokens],
        list(chat_templates(tokenizer)),
    )


def call_settings(tokenizer: Tokenizer) -> dict[str, Any]:
    """What shapes the result of a call, apart from the pipeline."""
    limit = tokenizer.model_max_length
    return {
        "model_max_length": limit if is_limit(limit) else None,
        "padding_side": tokenizer.padding_side,
        "truncation_side": tokenizer.truncation_side,
        "model_input_names": list(tokenizer.model_input_names),
        "split_special_tokens": tokenizer.split_special_tokens,
    }


def is_limit(length: int) -> bool:
    return length < min(NO_LENGTH_LIMIT, 2**31 - 1)  # some files write the largest 32-bit or 64-bit integer


def chat_templates(tokenizer: Tokenizer) -> dict[str, str]:
    template = tokenizer.chat_template
    return {"default": template} if isinstance(template, str) else dict(template or {})


def pipeline_of(spec: Spec) -> list[Component]:
    return [
        *(component("normalizer", step) for step in spec.normalizers),
        *(component("pre_tokenizer", step) for step in spec.pre_tokenizers),
        model_component(spec.model),
        *([template_component(spec)] if spec.post_processors else []),
        *(component("decoder", step) for step in spec.decoders or ()),
    ]


def component(stage: str, step: Any) -> Component:
    options = write_component(step)
    kind = options.pop("type")
    if isinstance(step, Precompiled):
        options["precompiled_charsmap"] = f"sha256:{hashlib.sha256(step.charsmap).hexdigest()[:12]}"
    if isinstance(step, Translate):
        options = {
            "characters": len(step.images),
            "sha256": hashlib.sha256(ascii(step.images).encode()).hexdigest()[:12],
        }
    if kind == "ByteLevel":  # one class serves three stages, and each ignores some of its options
        options = {key: options[key] for key in ("add_prefix_space", "use_regex") if stage == "pre_tokenizer"}
    return Component(stage, kind, options)


def model_component(model: Model) -> Component:
    """Without the vocabulary, and without the options that are off."""
    values = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    if isinstance(model, Lookup) and not isinstance(model.divider, str):
        values["divider"] = type(model.divider).__name__
    options = {
        name: vars(value).copy() if name == "sampling" else value
        for name, value in values.items()
        if name not in _LARGE_FIELDS and (value or type(value) is int)
    }
    return Component("model", type(model).__name__, options)


def template_component(spec: Spec) -> Component:
    """The post-processors as one template, so that BertProcessing and the same TemplateProcessing compare equal."""
    compiled = compile_templates(spec.post_processors)
    options: dict[str, Any] = {
        kind: " ".join(
            (slot.text if slot.sequence < 0 else f"${'AB'[slot.sequence]}") + f":{slot.type_id}" * bool(slot.type_id)
            for slot in slots
        )
        for kind, slots in compiled["with"].items()
    }
    return Component("post_processor", "Template", options | ({"trim_offsets": True} if compiled["trims"] else {}))


def _option(value: Any) -> str:
    if isinstance(value, dict) and list(value) == ["Regex"]:
        return f"/{escaped(value['Regex'])}/"
    return literal(value["String"] if isinstance(value, dict) and list(value) == ["String"] else value, 200)


def flags_of(token: dict[str, Any]) -> list[str]:
    return [flag for flag in FLAGS if token[flag]]


def summary_tables(summary: Summary) -> list[tuple[str, list[Row]]]:
    """Titled tables, which the terminal and the page both show."""
    stages = groupby(summary.pipeline, lambda step: step.stage)
    special: list[Row] = [
        (escaped(name), literal(token["id"]), quoted(token["content"]))
        for name, token in summary.special_tokens.items()
    ]
    if summary.extra_special_tokens:
        special.append(("extra", "", literal(summary.extra_special_tokens, 24)))
    settings = summary.settings | {"chat_templates": summary.chat_templates}
    tables: dict[str, list[Row]] = {
        "Pipeline": [("" if at else stage, str(step)) for stage, steps in stages for at, step in enumerate(steps)],
        "Sizes": [(name, f"{size:,}") for name, size in summary.sizes.items()],
        "Settings": [(name, literal(value)) for name, value in settings.items()],
        "Special tokens": special,
        "Added tokens": list(_added_rows(summary.added_tokens)),
    }
    return [(title, rows) for title, rows in tables.items() if rows]


def _added_rows(tokens: Sequence[dict[str, Any]]) -> Iterator[Row]:
    for flags, flagged in groupby(tokens, flags_of):
        runs: list[list[dict[str, Any]]] = []
        for _, alike in groupby(enumerate(flagged), lambda item: (item[1]["id"] - item[0], _shape(item[1]["content"]))):
            run = [token for _, token in alike]
            runs += [run] if len(run) > _MOST_ALIKE else [[token] for token in run]
        if len(runs) > _MOST_ROWS:
            kept = _MOST_ROWS // 2
            runs[kept:-kept] = [[token for run in runs[kept:-kept] for token in run]]
        for run in runs:
            ids, text = str(run[0]["id"]), quoted(run[0]["content"])
            if len(run) > 1:
                ids += f"–{run[-1]['id']}"
                text += f" … {quoted(run[-1]['content'])} ({counted(len(run), 'token')})"
            yield ids, text, " ".join(flags)


def _shape(content: str) -> str:
    """The same for tokens that differ only in a number or in the length of a run."""
    return re.sub(r"(?s)(.)\1+", r"\1", re.sub(r"\d+", "0", content))
