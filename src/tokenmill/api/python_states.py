"""The next state of a class that transformers runs as Python. Its pipeline and template follow its attributes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tokenmill.engine import Engine
from tokenmill.engine.loader import open_pipeline
from tokenmill.errors import UnsupportedError
from tokenmill.load import python_json
from tokenmill.load.checks import Unsupported
from tokenmill.load.python_reader import class_template, with_tokens
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.spec.python_class import PythonClass
from tokenmill.state import State


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise UnsupportedError(str(error)) from None


def class_of(state: State) -> PythonClass:
    rules = state.engine.spec.python_class
    assert rules is not None
    return rules


def numbering_of(state: State) -> Numbering:
    return python_json.recipe_of(state.tokenizer_class).numbering(state.engine.spec, list(state.all_special_tokens))


def renumbered(state: State, change: Callable[[Numbering], Any]) -> tuple[State, Any]:
    """With other added tokens. A special one among them joins the extra special tokens."""
    numbering = numbering_of(state)
    result = change(numbering)
    with _refusals():
        entries = with_tokens(state.engine.spec, python_json.recipe_of(state.tokenizer_class), numbering).added_tokens
    extra = (*state.extra_special_tokens, *numbering.special_tokens[len(state.all_special_tokens) :])
    return state.replace(engine=state.engine.with_added_tokens(entries), extra_special_tokens=extra), result


def rebuilt(state: State, options: Mapping[str, Any]) -> Engine:
    """The engine for other options of the pipeline, through the compiled cache."""
    rules, spec = class_of(state), state.engine.spec
    if options.items() <= rules.options.items():
        return state.engine
    described = python_json.to_json(replace(spec, python_class=replace(rules, options=rules.options | dict(options))))
    with _refusals():
        return open_pipeline(json.dumps(described), spec.corrected, state.tokenizer_class)


def with_template(state: State, options: Mapping[str, Any], target: bool = False) -> Engine:
    """`options` are keys of the config that are about to change."""
    settings = state.settings()
    settings["config"].update(options)
    with _refusals():
        processors = class_template(state.engine.spec, python_json.recipe_of(state.tokenizer_class), settings, target)
    is_same = processors == state.engine.spec.post_processors
    return state.engine if is_same else state.engine.with_post_processors(processors)


def _built_in(state: State) -> dict[str, Any]:
    return {
        "unk_token": state.special_tokens["unk_token"],
        "special_tokens": list(state.all_special_tokens),
        "split_special_tokens": state.split_special_tokens,
    }


def following(state: State, before: State) -> State:
    """`state`, with the pipeline and the template that its special tokens call for."""
    now = _built_in(state)
    if now == _built_in(before) and state.special_tokens == before.special_tokens and state.engine is before.engine:
        return state
    engine = rebuilt(state, {key: now[key] for key in python_json.recipe_of(state.tokenizer_class).builds_in})
    if engine is not state.engine and engine.spec.model.vocab != state.engine.spec.model.vocab:
        raise UnsupportedError("the unk_token is part of this class's vocabulary: pass it to from_pretrained")
    state = state.replace(engine=engine)
    return state.replace(engine=with_template(state, {}))


def with_options(state: State, options: Mapping[str, Any]) -> State:
    """For one call."""
    if not options:
        return state
    key = ("options", *options.items())
    return state.variant(key, lambda: state.derived(key, lambda: rebuilt(state, options)))
