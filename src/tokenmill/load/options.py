"""Check a tokenizer's options, and resolve them into its settings."""

from __future__ import annotations

from collections.abc import Container, Mapping
from typing import Any

from tokenmill.errors import UnusedArgumentsError
from tokenmill.load.checks import wrong_type
from tokenmill.load.classes import MODEL_KEYS
from tokenmill.load.config import ADDITIONAL, DROPPED, EXTRA, Options, is_model_specific, read_chat_template
from tokenmill.load.logins import may_be_secret
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.special_tokens import SpecialTokens
from tokenmill.load.tokens import Token
from tokenmill.settings import NO_LENGTH_LIMIT, STANDARD_SPECIAL_TOKENS, Follow, Settings, Side

CLASS_CHOICE = ("tokenizer_type", *MODEL_KEYS)
FORCE_CLEAN_UP = "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output"
_SWITCHES = (
    *("add_bos_token", "add_eos_token", "clean_up_tokenization_spaces", FORCE_CLEAN_UP),
    *("split_special_tokens", "sanitize_control_tokens", "fix_mistral_regex"),
)
_KEPT_ONLY = (
    *("max_length", "stride", "truncation_strategy", "pad_to_multiple_of", "pad_token_type_id"),
    *("id2lang", "lang2id", "backend", "is_local", "processor_class", "verbose"),
)
# Scripts pass these whatever the model is, so they are never refused. A class with no use for one ignores it.
_PASSED_TO_ANY_CLASS = ("add_prefix_space", "do_lower_case", "legacy", "trim_offsets", "sp_model_kwargs")
FOR_EVERY_CLASS = frozenset(
    {
        *_PASSED_TO_ANY_CLASS,
        *(*CLASS_CHOICE, *STANDARD_SPECIAL_TOKENS, *_SWITCHES, *_KEPT_ONLY, EXTRA, ADDITIONAL, "added_tokens_decoder"),
        *("model_max_length", "max_len", "padding_side", "truncation_side", "model_input_names", "errors"),
        *("chat_template", "response_template", "chat_control_tokens"),
    }
)
# A tokenizer ignores these, but transformers' processors take them from its `init_kwargs` as the defaults of a call.
_FOR_PROCESSORS = (
    *("padding", "truncation", "is_split_into_words", "return_tensors", "return_token_type_ids"),
    *("return_attention_mask", "return_overflowing_tokens", "return_special_tokens_mask", "return_offsets_mapping"),
    *("return_length", "return_mm_token_type_ids"),
)
_NULLABLE_SWITCHES = ("add_prefix_space", "strip_accents", "legacy", "do_lowercase_and_remove_accent")
_ERROR_HANDLERS = ("replace", "ignore", "strict", "backslashreplace", "surrogateescape", "surrogatepass")
_TEXTS = ("src_lang", "tgt_lang", "language", "task", "wordpieces_prefix")


def check_overrides(
    overrides: Mapping[str, Any], stored: Options, recipe: Recipe, follow: Follow, format_options: tuple[str, ...]
) -> None:
    """Refuse the arguments that are neither options of the class nor keys of the `stored` config."""
    known = {*FOR_EVERY_CLASS, *recipe.defaults, *recipe.file_keys, *format_options, *(stored.keys() - DROPPED)}
    known |= {*_FOR_PROCESSORS, "model_specific_special_tokens"}
    if follow == "files":
        known.add("seed")
    tokens = {
        key for key, value in overrides.items() if is_model_specific(key) and isinstance(value, str | dict | None)
    }
    if unused := sorted(overrides.keys() - known - tokens):
        listed = ", ".join(map(repr, unused))
        error = UnusedArgumentsError(f"from_pretrained() got {listed}, which means nothing to {recipe.name}")
        error.names = tuple(unused)
        raise error


def refuse_secrets(
    overrides: Mapping[str, Any], stored: Options, recipe: Recipe, *known_tokens: Container[str]
) -> None:
    """An argument such as `wandb_token` would be saved as a special token. The message leaves out its value."""
    for key, value in overrides.items():
        is_new_name = is_model_specific(key) and key not in recipe.defaults and key not in stored
        if is_new_name and may_be_secret(value) and not any(value in tokens for tokens in known_tokens):
            raise TypeError(
                f"the argument {key!r} may be a secret, and would be saved as a token of the vocabulary. Pass a login "
                f"for the Hub as token=, and a new special token as {key}=AddedToken(...)"
            )


def check_types(options: Options, recipe: Recipe) -> None:
    """Check the keys that have an effect. Others may hold anything."""
    for key in (*_SWITCHES, *recipe.defaults, *recipe.file_keys):
        value = options.get(key)
        is_switch = key in _SWITCHES or key in _NULLABLE_SWITCHES or isinstance(recipe.defaults.get(key), bool)
        if is_switch and not isinstance(value, bool | None):
            raise wrong_type(key, "true or false", value)
        if key in _TEXTS and not isinstance(value, str | None):
            raise wrong_type(key, "a string", value)
        if key.endswith(("_token", "_token_sent")) and not is_switch and not isinstance(value, str | Token | None):
            raise wrong_type(key, "a token", value)


def resolve_settings(options: Options, special: SpecialTokens, recipe: Recipe, follow: Follow, bpe: bool) -> Settings:
    rest = {key: str(value) if isinstance(value, Token) else value for key, value in options.items()}
    follows_files = follow == "files"
    extra = list(map(str, special.extra))
    input_names = recipe.file_input_names if follows_files and recipe.file_input_names else recipe.input_names
    settings = Settings(
        tokenizer_class=recipe.name,
        follow=follow,
        special_tokens={name: str(token) for name, token in special.named.items()},
        extra_special_tokens=extra + [text for text in recipe.always_extra if text not in extra],
        model_max_length=_length_limit(rest.pop("model_max_length", rest.get("max_len"))),
        padding_side=_side(rest, "padding_side", recipe.padding_side),
        truncation_side=_side(rest, "truncation_side", "right"),
        model_input_names=_texts(rest.pop("model_input_names", input_names), "model_input_names"),
        clean_up_tokenization_spaces=bool(rest.pop("clean_up_tokenization_spaces", False)),
        clean_up_applies=follows_files or not bpe or bool(rest.get(FORCE_CLEAN_UP)),
        split_special_tokens=bool(rest.pop("split_special_tokens", False)),
        errors=_error_handler(rest.get("errors")) if follows_files else "replace",
        chat_template=read_chat_template(rest.pop("chat_template", None)),
        config=rest,
    )
    if rest.get("chat_control_tokens") is not None:
        _texts(rest["chat_control_tokens"], "chat_control_tokens")
    if recipe.decode_rule:
        settings["decode_rule"] = recipe.decode_rule
    if recipe.template_rule:
        settings["template_rule"] = recipe.template_rule
    return settings


def _length_limit(value: Any) -> int:
    if value is None or value == float("inf"):
        return NO_LENGTH_LIMIT
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise wrong_type("model_max_length", "a whole number", value)


def _side(options: Options, key: str, default: Side) -> Side:
    side: Side = options.pop(key, default)
    if side not in ("left", "right"):
        raise wrong_type(key, '"left" or "right"', side)
    return side


def _texts(value: Any, key: str) -> list[str]:
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise wrong_type(key, "a list of strings", value)
    return list(value)


def _error_handler(name: Any) -> str:
    if name not in (None, *_ERROR_HANDLERS):
        raise wrong_type("errors", f"one of {', '.join(_ERROR_HANDLERS)}", name)
    return str(name or "replace")
