"""Config keys that do not do what they seem to."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from tokenmill.inspection.differences import outcome
from tokenmill.inspection.rules.problem import Problem
from tokenmill.inspection.summary import FLAGS, is_limit
from tokenmill.inspection.visible import literal, quoted
from tokenmill.load.classes import ALIASES
from tokenmill.load.config import is_own_role
from tokenmill.load.folder import MODEL_CONFIG, TOKENIZER_JSON
from tokenmill.load.model_types import GENERIC
from tokenmill.load.options import FOR_EVERY_CLASS
from tokenmill.load.recipes import RECIPES
from tokenmill.load.template_files import TEMPLATE_RECORD
from tokenmill.settings import STANDARD_SPECIAL_TOKENS
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.api.tokenizer import Tokenizer
    from tokenmill.inspection.subject import Subject

# Keys that record where a folder came from, or are meant for other code. Nobody expects an effect of them.
_RECORDS = {
    *("name_or_path", "init_inputs", "auto_map", "local_files_only", "from_slow", "use_fast", "fast_tokenizer_files"),
    *("tokenizer_file", "vocab_file", "merges_file", "special_tokens_map_file", "added_tokens_file"),
    *("model_specific_special_tokens", "split_pattern", "trust_remote_code", "revision", "transformers_version"),
    TEMPLATE_RECORD,
}
# Keys that transformers stores and never applies, with the argument of a call that does the job.
_ARGUMENTS = {
    "max_length": "max_length",
    "stride": "stride",
    "truncation_strategy": "truncation",
    "pad_to_multiple_of": "pad_to_multiple_of",
    "padding": "padding",
    "truncation": "truncation",
    "add_special_tokens": "add_special_tokens",
}
_OF_OLDER_VERSIONS = {"do_basic_tokenize", "never_split", "spaces_between_special_tokens", "pad_token_type_id"}
_OF_OLDER_VERSIONS |= {"id2lang", "lang2id", "sp_model_kwargs", "legacy", "errors", "trim_offsets"}
# Values that ask for what happens anyway. For other keys those are the empty ones.
_NEUTRAL = {"truncation_strategy": "longest_first", "errors": "replace", "legacy": True, "do_basic_tokenize": True}
_NEUTRAL |= {"add_special_tokens": True, "trim_offsets": True}
_CLASS_KEYS = {key for recipe in RECIPES.values() for key in (*recipe.defaults, *recipe.file_keys)}
_KNOWN = {*FOR_EVERY_CLASS, *_RECORDS, *_ARGUMENTS, *_OF_OLDER_VERSIONS, *_CLASS_KEYS}
_SPELT_OUT = {"padding": "pad", "unknown": "unk", "separator": "sep"}
_TOKEN_KEYS = ("content", "__type", "id", *FLAGS)


def _normalized(tokenizer: Tokenizer, text: str) -> str:
    return state_of(tokenizer).engine.normalize(text)


def _adds_prefix_space(tokenizer: Tokenizer) -> bool:
    words = state_of(tokenizer).engine.pre_tokenize(_normalized(tokenizer, "a"))
    return bool(words) and words[0][0].startswith(("Ġ", "▁", " "))


# Switches whose effect can be seen: a text that shows it, and whether the tokenizer has it.
_CLAIMS: dict[str, tuple[str, Callable[[Tokenizer], bool]]] = {
    "do_lower_case": ("A", lambda tokenizer: "a" in _normalized(tokenizer, "A")),
    "do_lowercase_and_remove_accent": ("É", lambda tokenizer: _normalized(tokenizer, "É").endswith("e")),
    "strip_accents": ("é", lambda tokenizer: _normalized(tokenizer, "é").endswith("e")),
    "keep_accents": ("é", lambda tokenizer: not _normalized(tokenizer, "é").endswith("e")),
    "tokenize_chinese_chars": ("中文", lambda tokenizer: "中文" not in _normalized(tokenizer, "中文")),
    "add_prefix_space": ("a", _adds_prefix_space),
    "add_bos_token": ("", lambda tokenizer: tokenizer.encode("")[:1] == [tokenizer.bos_token_id]),
    "add_eos_token": ("a", lambda tokenizer: tokenizer.encode("a")[-1:] == [tokenizer.eos_token_id]),
}


def ignored_key(subject: Subject) -> Iterator[Problem]:
    for key, value in subject.config.items():
        if key in _CLAIMS:
            yield from _unmet_claim(subject, key, value)
        elif key == "clean_up_tokenization_spaces":
            if value and not state_of(subject.tokenizer).clean_up_applies:
                message = f"transformers ignores {key} for BPE models, so decode keeps the spaces before punctuation."
                fix = 'Set it to false, which says what happens; or use follow="files" to have it applied.'
                yield Problem("note", subject.config_file, key, message, fix)
        elif _is_ignored(subject, key, value):
            yield _ignored(subject, key, value)


def _unmet_claim(subject: Subject, key: str, value: Any) -> Iterator[Problem]:
    example, holds = _CLAIMS[key]
    tokenizer, recipe = subject.tokenizer, subject.recipe
    if (
        not subject.has_vocabulary
        or not isinstance(value, bool)
        or outcome(lambda t, _: holds(t), tokenizer, 0) == value
    ):
        return
    if key in ("add_bos_token", "add_eos_token") and TOKENIZER_JSON in subject.files:
        why, fix = f"the template in {TOKENIZER_JSON} wins", f"Change its post_processor, or pass {key} when loading."
    elif key in recipe.file_keys and recipe.pipeline is not None:
        why, fix = f"transformers' {recipe.name} ignores it", 'Use follow="files" to have it applied, or remove it.'
    elif key not in recipe.defaults:
        why, fix = f"{recipe.name} has no such option", f"Remove the key, or change the pipeline in {TOKENIZER_JSON}."
    else:
        return
    gives = outcome(lambda given, text: given.convert_ids_to_tokens(given.encode(text)), tokenizer, example)
    message = f"{key} is {literal(value)}, and the tokenizer does the opposite: {why}."
    yield Problem("warning", subject.config_file, key, message, fix, example, f"gives {literal(gives)}")


def _is_ignored(subject: Subject, key: str, value: Any) -> bool:
    if value is None or (value == _NEUTRAL[key] if key in _NEUTRAL else not value):
        return False
    if key in subject.recipe.defaults or (subject.follow == "files" and _only_files_obey(subject, key)):
        return False
    if not subject.knows_class:
        return key in _ARGUMENTS
    if key in _ARGUMENTS or key in _OF_OLDER_VERSIONS:
        return key != "legacy" or _only_files_obey(subject, key)
    is_role = key in subject.tokenizer.special_tokens_map
    return not (key in FOR_EVERY_CLASS or key in _RECORDS or is_role or _meant(key, value, subject.config))


def _only_files_obey(subject: Subject, key: str) -> bool:
    return key in ("errors", "sp_model_kwargs", *subject.recipe.file_keys)


def _ignored(subject: Subject, key: str, value: Any) -> Problem:
    start = f"{key} is {literal(value, 40)}, and has no effect"
    if _only_files_obey(subject, key):
        fix = 'Use follow="files" to have it applied, or remove it.'
        return Problem("warning", subject.config_file, key, f"{start} in transformers.", fix)
    if key in _ARGUMENTS:
        fix = f"Pass {_ARGUMENTS[key]} to each call."
        return Problem("note", subject.config_file, key, f"{start}: it is stored, and never applied.", fix)
    fix = "Remove it, unless other code reads it."
    return Problem("note", subject.config_file, key, f"{start} on {subject.recipe.name}.", fix)


def _nearest(word: str, known: Collection[str], cutoff: float = 0.82) -> str | None:
    simple = "".join(filter(str.isalnum, word[:100].lower()))
    by_simple = {"".join(filter(str.isalnum, name.lower())): name for name in sorted(known)}
    return next((by_simple[match] for match in get_close_matches(simple, by_simple, 1, cutoff)), None)


def _meant(key: str, value: Any, config: dict[str, Any]) -> str | None:
    """The real key that an unknown one is most likely meant to be."""
    if key in _KNOWN or key.endswith(("_id", "_ids", "_tokens_pattern")):
        return None
    if not (is_own_role(key) and isinstance(value, str | dict)):
        return _nearest(key, _KNOWN)
    # Any such key is a role of the model's own, and real ones are close to the standard ones: boi, eod, eot.
    stem = key.removesuffix("_token").lower()
    letters = set(_SPELT_OUT.get(stem, stem))
    return next(
        (role for role in STANDARD_SPECIAL_TOKENS if role not in config and set(role.split("_")[0]) == letters), None
    )


def misspelt_key(subject: Subject) -> Iterator[Problem]:
    config = subject.config
    found = [(key, key, _meant(key, value, config)) for key, value in config.items()]
    decoder = config.get("added_tokens_decoder")
    tokens = {f"added_tokens_decoder.{key}": value for key, value in decoder.items()} if type(decoder) is dict else {}
    places: dict[str, str] = {}
    for place, token in (tokens | {role: config.get(role) for role in STANDARD_SPECIAL_TOKENS}).items():
        for key in token if isinstance(token, dict) else ():
            places.setdefault(key, f"{place}.{key}")
    found += [(place, key, _nearest(key, _TOKEN_KEYS, 0.75)) for key, place in places.items() if key not in _TOKEN_KEYS]
    for place, key, real in found:
        if real:
            message = f"{quoted(key)} is no key that a tokenizer reads, and {quoted(real)} is."
            yield Problem("warning", subject.config_file, place, message, f"Rename it to {real}.")

    name = config.get("tokenizer_class")
    if isinstance(name, str) and subject.loaded is not None and subject.knows_class and subject.recipe.name == GENERIC:
        plain = name.removesuffix("Fast")
        real = _nearest(plain, RECIPES, 0.92)
        if real and plain not in (*RECIPES, *ALIASES):
            message = f"There is no class {quoted(name)}, so the tokenizer loads as the generic one."
            yield Problem("warning", subject.config_file, "tokenizer_class", message, f"Write {real}.")


def _positions(subject: Subject) -> tuple[str, int] | None:
    """How long an input the model takes, and the key that says so."""
    stated = ((key, subject.model_config.get(key)) for key in ("max_position_embeddings", "n_positions"))
    return next(((key, value) for key, value in stated if type(value) is int and value > 0), None)


def no_length_limit(subject: Subject) -> Iterator[Problem]:
    if not is_limit(subject.tokenizer.model_max_length):
        state = "is so large that it means no limit" if subject.config.get("model_max_length") else "is not set"
        positions = _positions(subject)
        hint = f" {MODEL_CONFIG} has {positions[0]} {positions[1]}." if positions else ""
        yield Problem(
            "note",
            subject.config_file,
            "model_max_length",
            f'model_max_length {state}, so truncation=True cuts nothing and padding="max_length" pads nothing.',
            f"Set it to the length that the model takes, or pass max_length to each call.{hint}",
        )


def length_mismatch(subject: Subject) -> Iterator[Problem]:
    limit, stored = subject.tokenizer.model_max_length, subject.tokenizer.init_kwargs
    does = f"cuts at {limit}" if is_limit(limit) else "cuts nothing"
    for key in ("max_length", "max_len"):
        if type(length := stored.get(key)) is int and length != limit and is_limit(length):
            yield Problem(
                "warning",
                subject.config_file if key in subject.config else subject.label(TOKENIZER_JSON),
                key if key in subject.config or subject.folder is None else "truncation.max_length",
                f"{key} is {length}, but truncation=True goes by model_max_length, and {does}.",
                f"Set model_max_length to {length} if that is meant, and otherwise remove {key}.",
            )
    positions = _positions(subject)
    stretched = subject.model_config.get("rope_scaling") or "relative_attention_num_buckets" in subject.model_config
    if positions and is_limit(limit) and limit > positions[1] and not stretched:
        yield Problem(
            "warning",
            subject.config_file,
            "model_max_length",
            f"truncation=True {does}, but {MODEL_CONFIG} has {positions[0]} {positions[1]}.",
            f"Set model_max_length to at most {positions[1]}.",
        )
