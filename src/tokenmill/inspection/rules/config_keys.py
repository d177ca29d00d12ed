"""Rules for config keys that do not do what they seem to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from typing import Any

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.inspection.display import literal, quoted
from tokenmill.inspection.probes import outcome
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem
from tokenmill.inspection.summary import FLAGS, is_limit
from tokenmill.load.classes import ALIASES
from tokenmill.load.config import is_model_specific
from tokenmill.load.folder import MODEL_CONFIG, TOKENIZER_JSON
from tokenmill.load.model_types import GENERIC
from tokenmill.load.options import FOR_EVERY_CLASS
from tokenmill.load.recipes import RECIPES
from tokenmill.load.template_files import TEMPLATE_RECORD
from tokenmill.settings import STANDARD_SPECIAL_TOKENS
from tokenmill.state import state_of

# Keys that record where a folder came from, or are meant for other code. Nobody expects them to have an effect.
_METADATA_KEYS = {
    *("name_or_path", "init_inputs", "auto_map", "local_files_only", "from_slow", "use_fast", "fast_tokenizer_files"),
    *("tokenizer_file", "vocab_file", "merges_file", "special_tokens_map_file", "added_tokens_file"),
    *("model_specific_special_tokens", "split_pattern", "trust_remote_code", "revision", "transformers_version"),
    TEMPLATE_RECORD,
}
# Keys that transformers stores and never applies, with the argument of a call that does the job.
_CALL_ARGUMENTS = {
    "max_length": "max_length",
    "stride": "stride",
    "truncation_strategy": "truncation",
    "pad_to_multiple_of": "pad_to_multiple_of",
    "padding": "padding",
    "truncation": "truncation",
    "add_special_tokens": "add_special_tokens",
}
_OBSOLETE_KEYS = {"do_basic_tokenize", "never_split", "spaces_between_special_tokens", "pad_token_type_id"}
_OBSOLETE_KEYS |= {"id2lang", "lang2id", "sp_model_kwargs", "legacy", "errors", "trim_offsets"}
# Values that ask for what happens anyway, and so are not reported. For other keys, any falsy value is neutral.
_NEUTRAL = {"truncation_strategy": "longest_first", "errors": "replace", "legacy": True, "do_basic_tokenize": True}
_NEUTRAL |= {"add_special_tokens": True, "trim_offsets": True}
_CLASS_KEYS = {key for recipe in RECIPES.values() for key in (*recipe.defaults, *recipe.file_keys)}
_KNOWN = {*FOR_EVERY_CLASS, *_METADATA_KEYS, *_CALL_ARGUMENTS, *_OBSOLETE_KEYS, *_CLASS_KEYS}
_ABBREVIATIONS = {"padding": "pad", "unknown": "unk", "separator": "sep"}
_TOKEN_KEYS = ("content", "__type", "id", *FLAGS)


def _normalized(tokenizer: Tokenizer, text: str) -> str:
    return state_of(tokenizer).engine.normalize(text)


def _adds_prefix_space(tokenizer: Tokenizer) -> bool:
    words = state_of(tokenizer).engine.pre_tokenize(_normalized(tokenizer, "a"))
    return bool(words) and words[0][0].startswith(("Ġ", "▁", " "))


# Switches whose effect can be seen: a text that shows the effect, and a test of whether the tokenizer has it.
_SWITCHES: dict[str, tuple[str, Callable[[Tokenizer], bool]]] = {
    "do_lower_case": ("A", lambda tokenizer: "a" in _normalized(tokenizer, "A")),
    "do_lowercase_and_remove_accent": ("É", lambda tokenizer: _normalized(tokenizer, "É").endswith("e")),
    "strip_accents": ("é", lambda tokenizer: _normalized(tokenizer, "é").endswith("e")),
    "keep_accents": ("é", lambda tokenizer: not _normalized(tokenizer, "é").endswith("e")),
    "tokenize_chinese_chars": ("中文", lambda tokenizer: "中文" not in _normalized(tokenizer, "中文")),
    "add_prefix_space": ("a", _adds_prefix_space),
    "add_bos_token": ("", lambda tokenizer: tokenizer.encode("")[:1] == [tokenizer.bos_token_id]),
    "add_eos_token": ("a", lambda tokenizer: tokenizer.encode("a")[-1:] == [tokenizer.eos_token_id]),
}


def ignored_key(context: RuleContext) -> Iterator[Problem]:
    for key, value in context.config.items():
        if key in _SWITCHES:
            yield from _ineffective_switch(context, key, value)
        elif key == "clean_up_tokenization_spaces":
            if value and not context.state.clean_up_applies:
                message = f"transformers ignores {key} for BPE models, so decode keeps the spaces before punctuation."
                fix = 'Set it to false, which says what happens; or use follow="files" to have it applied.'
                yield Problem("note", context.config_file, key, message, fix)
        elif _is_ignored(context, key, value):
            yield _ignored(context, key, value)


def _ineffective_switch(context: RuleContext, key: str, value: Any) -> Iterator[Problem]:
    example, holds = _SWITCHES[key]
    tokenizer, recipe = context.tokenizer, context.recipe
    if not context.has_vocabulary or not isinstance(value, bool) or outcome(holds, tokenizer) == value:
        return
    if key in ("add_bos_token", "add_eos_token") and TOKENIZER_JSON in context.files:
        why, fix = f"the template in {TOKENIZER_JSON} wins", f"Change its post_processor, or pass {key} when loading."
    elif key in recipe.file_keys and recipe.pipeline is not None:
        why, fix = f"transformers' {recipe.name} ignores it", 'Use follow="files" to have it applied, or remove it.'
    elif key not in recipe.defaults:
        why, fix = f"{recipe.name} has no such option", f"Remove the key, or change the pipeline in {TOKENIZER_JSON}."
    else:
        return
    gives = outcome(lambda: tokenizer.convert_ids_to_tokens(tokenizer.encode(example)))
    message = f"{key} is {literal(value)}, and the tokenizer does the opposite: {why}."
    yield Problem("warning", context.config_file, key, message, fix, example, f"gives {literal(gives)}")


def _is_ignored(context: RuleContext, key: str, value: Any) -> bool:
    if value is None or (value == _NEUTRAL[key] if key in _NEUTRAL else not value):
        return False
    if key in context.recipe.defaults or (context.follow == "files" and _only_files_obey(context, key)):
        return False
    if not context.knows_class:
        return key in _CALL_ARGUMENTS
    if key in _CALL_ARGUMENTS or key in _OBSOLETE_KEYS:
        return key != "legacy" or _only_files_obey(context, key)
    names_a_token = key in context.tokenizer.special_tokens_map
    return not (
        key in FOR_EVERY_CLASS or key in _METADATA_KEYS or names_a_token or _intended_key(key, value, context.config)
    )


def _only_files_obey(context: RuleContext, key: str) -> bool:
    return key in ("errors", "sp_model_kwargs", *context.recipe.file_keys)


def _ignored(context: RuleContext, key: str, value: Any) -> Problem:
    start = f"{key} is {literal(value, 40)}, and has no effect"
    if _only_files_obey(context, key):
        fix = 'Use follow="files" to have it applied, or remove it.'
        return Problem("warning", context.config_file, key, f"{start} in transformers.", fix)
    if key in _CALL_ARGUMENTS:
        fix = f"Pass {_CALL_ARGUMENTS[key]} to each call."
        return Problem("note", context.config_file, key, f"{start}: it is stored, and never applied.", fix)
    fix = "Remove it, unless other code reads it."
    return Problem("note", context.config_file, key, f"{start} on {context.recipe.name}.", fix)


def _nearest(word: str, known: Collection[str], cutoff: float = 0.82) -> str | None:
    simple = "".join(filter(str.isalnum, word[:100].lower()))
    by_simple = {"".join(filter(str.isalnum, name.lower())): name for name in sorted(known)}
    return next((by_simple[match] for match in get_close_matches(simple, by_simple, 1, cutoff)), None)


def _intended_key(key: str, value: Any, config: dict[str, Any]) -> str | None:
    """The real key that an unknown one is most likely meant to be."""
    if key in _KNOWN or key.endswith(("_id", "_ids", "_tokens_pattern")):
        return None
    if not (is_model_specific(key) and isinstance(value, str | dict)):
        return _nearest(key, _KNOWN)
    # A model may name its own special tokens, and real names such as eot_token are close to the standard ones.
    # So only the same letters in another order (maks_token) or a word in full (padding_token) count as a mistake.
    stem = key.removesuffix("_token").lower()
    letters = set(_ABBREVIATIONS.get(stem, stem))
    return next(
        (name for name in STANDARD_SPECIAL_TOKENS if name not in config and set(name.split("_")[0]) == letters), None
    )


def misspelt_key(context: RuleContext) -> Iterator[Problem]:
    config = context.config
    found = [(key, key, _intended_key(key, value, config)) for key, value in config.items()]
    decoder = config.get("added_tokens_decoder")
    tokens = {f"added_tokens_decoder.{key}": value for key, value in decoder.items()} if type(decoder) is dict else {}
    locations: dict[str, str] = {}
    for location, token in (tokens | {name: config.get(name) for name in STANDARD_SPECIAL_TOKENS}).items():
        for key in token if isinstance(token, dict) else ():
            locations.setdefault(key, f"{location}.{key}")
    found += [
        (location, key, _nearest(key, _TOKEN_KEYS, 0.75))
        for key, location in locations.items()
        if key not in _TOKEN_KEYS
    ]
    for location, key, real in found:
        if real:
            message = f"{quoted(key)} is no key that a tokenizer reads, and {quoted(real)} is."
            yield Problem("warning", context.config_file, location, message, f"Rename it to {real}.")

    name = config.get("tokenizer_class")
    if isinstance(name, str) and context.loaded is not None and context.knows_class and context.recipe.name == GENERIC:
        plain = name.removesuffix("Fast")
        real = _nearest(plain, RECIPES, 0.92)
        if real and plain not in (*RECIPES, *ALIASES):
            message = f"There is no class {quoted(name)}, so the tokenizer loads as the generic one."
            yield Problem("warning", context.config_file, "tokenizer_class", message, f"Write {real}.")


def _positions(context: RuleContext) -> tuple[str, int] | None:
    """How long an input the model takes, and the key that says so."""
    stated = ((key, context.model_config.get(key)) for key in ("max_position_embeddings", "n_positions"))
    return next(((key, value) for key, value in stated if type(value) is int and value > 0), None)


def no_length_limit(context: RuleContext) -> Iterator[Problem]:
    if not is_limit(context.tokenizer.model_max_length):
        status = "is so large that it means no limit" if context.config.get("model_max_length") else "is not set"
        positions = _positions(context)
        hint = f" {MODEL_CONFIG} has {positions[0]} {positions[1]}." if positions else ""
        yield Problem(
            "note",
            context.config_file,
            "model_max_length",
            f'model_max_length {status}, so truncation=True truncates nothing and padding="max_length" pads nothing.',
            f"Set it to the length that the model takes, or pass max_length to each call.{hint}",
        )


def length_mismatch(context: RuleContext) -> Iterator[Problem]:
    limit, stored = context.tokenizer.model_max_length, context.tokenizer.init_kwargs
    does = f"truncates at {limit}" if is_limit(limit) else "truncates nothing"
    for key in ("max_length", "max_len"):
        if type(length := stored.get(key)) is int and length != limit and is_limit(length):
            yield Problem(
                "warning",
                context.config_file if key in context.config else context.real_name(TOKENIZER_JSON),
                key if key in context.config or context.folder is None else "truncation.max_length",
                f"{key} is {length}, but truncation=True goes by model_max_length, and {does}.",
                f"Set model_max_length to {length} if that is meant, and otherwise remove {key}.",
            )
    positions = _positions(context)
    takes_longer = context.model_config.get("rope_scaling") or "relative_attention_num_buckets" in context.model_config
    if positions and is_limit(limit) and limit > positions[1] and not takes_longer:
        yield Problem(
            "warning",
            context.config_file,
            "model_max_length",
            f"truncation=True {does}, but {MODEL_CONFIG} has {positions[0]} {positions[1]}.",
            f"Set model_max_length to at most {positions[1]}.",
        )
