"""Adding tokens, naming special tokens, and putting those into the post-processor. Each gives the next state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from tokenmill.added import add_entries
from tokenmill.api.added_token import entry_from, is_token
from tokenmill.state import State


def add_tokens(state: State, tokens: Iterable[Any], special: bool) -> tuple[State, int]:
    """Also returns how many tokens were new or changed their flags."""
    engine, new = state.engine, [entry_from(token, special) for token in tokens]
    entries, changed = add_entries(engine.added_tokens, new, engine.vocab_size, engine.id_in_vocab)
    return state.replace(engine=engine.with_added_tokens(entries)) if changed else state, changed


def add_special_tokens(state: State, given: Mapping[str, Any], replace_extra: bool) -> tuple[State, int]:
    given, named, extra = dict(given), dict(state.special_tokens), state.extra_special_tokens
    if "additional_special_tokens" in given and not given.get("extra_special_tokens"):  # transformers 4's name
        given["extra_special_tokens"] = given.pop("additional_special_tokens")
    tokens: list[Any] = []
    for name, value in given.items():
        if name == "extra_special_tokens":
            if not isinstance(value, (list, tuple)) or not all(map(is_token, value)):
                raise ValueError(f"{name} must be a list of str or AddedToken, not {value!r}")
            kept = () if replace_extra and value else extra
            new = [token for token in value if str(token) not in kept]
            extra = (*kept, *map(str, new))
            tokens += new
        elif name not in named:
            raise ValueError(f"{name!r} is no special token. Choose from {[*named, 'extra_special_tokens']}")
        elif is_token(value):
            named[name] = str(value)
            tokens.append(value)
        else:
            raise ValueError(f"{name} must be a str or an AddedToken, not {value!r}")
    return add_tokens(state.replace(special_tokens=named, extra_special_tokens=extra), tokens, True)


def rebuild_post_processor(state: State, options: Mapping[str, Any], *, class_template: bool) -> State:
    """Sets keys of the config, and builds the class's own template, or else the one of `add_bos_token` and the like."""
    from tokenmill.load.post_processors import bos_eos_processors, prefix_processors

    settings = state.settings()
    settings["config"].update(options)
    if class_template:
        processors = prefix_processors(settings, state.id_or_unknown)
    else:
        processors = bos_eos_processors(settings, state.id_or_unknown, state.engine.spec.post_processors)
    state.init_kwargs.update(options)  # only now that the options have proved to be good
    return state.replace(engine=state.engine.with_post_processors(processors))
