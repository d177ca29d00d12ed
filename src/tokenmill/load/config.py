"""Merge tokenizer_config.json, the older token files and the caller's arguments, in transformers' order."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tokenmill.load.checks import checked_id, checked_text, checked_token, in_file, short_repr, wrong_type
from tokenmill.load.files import read_object, read_text
from tokenmill.load.folder import ADDED_TOKENS, CHAT_TEMPLATE, CONFIG, SPECIAL_TOKENS_MAP, TEMPLATE_FOLDER, Folder
from tokenmill.load.logins import is_login
from tokenmill.load.template_files import TEMPLATE_RECORD
from tokenmill.load.tokens import Token, as_special, read_text_or_token, read_token
from tokenmill.settings import STANDARD_SPECIAL_TOKENS

EXTRA = "extra_special_tokens"
# transformers 4's name for EXTRA. A class puts its own tokens here, and they count only if EXTRA is absent.
ADDITIONAL = "additional_special_tokens"
# Keeps the real class of a tokenizer that had to be saved under the generic class's name.
ORIGINAL_CLASS = "original_tokenizer_class"
_MODEL_SPECIFIC = "model_specific_special_tokens"
# Keys that describe where a folder once was, or which the reader resolves by itself. No path in them is ever opened.
DROPPED = frozenset(
    {
        *("tokenizer_class", "name_or_path", "init_inputs", "fast_tokenizer_files", "added_tokens_decoder"),
        *(ORIGINAL_CLASS, TEMPLATE_RECORD),
        *("tokenizer_file", "vocab_file", "merges_file", "special_tokens_map_file", "added_tokens_file"),
    }
)

Options = dict[str, Any]


@dataclass
class Config:
    path: str  # the file to name in an error about an option
    options: Options  # with tokens as `str` or `Token`
    model_specific: dict[str, str | Token]  # special tokens beyond the standard seven, such as image_token
    added: dict[int, Token]  # by the id that the files state
    states_ids: bool  # whether `added` is the config's added_tokens_decoder


def merge_config(
    folder: Folder, stored: Options, arguments: Mapping[str, Any], file_tokens: list[tuple[int, Token]] | None
) -> Config:
    """`stored` is tokenizer_config.json, and `file_tokens` are tokenizer.json's added tokens if there is that file."""
    path = folder.files.get(CONFIG, folder.name)
    if file_tokens is not None:  # Its post-processor decides on BOS and EOS, so these two keys are ignored.
        stored = {key: value for key, value in stored.items() if key not in ("add_bos_token", "add_eos_token")}
    merged = stored | _template_files(folder) | dict(arguments)
    states_ids = "added_tokens_decoder" in merged
    with in_file(path):
        options = {key: _with_tokens(key, value) for key, value in merged.items() if not _is_dropped(key, value)}
        added = _read_decoder(merged["added_tokens_decoder"]) if states_ids else {}
    if ADDITIONAL in options and not options.get(EXTRA):
        options[EXTRA] = options.pop(ADDITIONAL)
    stored_specific = options.pop(_MODEL_SPECIFIC, None) or {}
    model_specific = {
        key: options.pop(key) for key in list(options) if is_model_specific(key) and isinstance(options[key], str)
    }
    if isinstance(options.get(EXTRA), dict):
        model_specific |= options.pop(EXTRA)

    config = Config(path, options, model_specific or stored_specific, added, states_ids)
    if not states_ids:
        mapped = read_object(folder.files.get(SPECIAL_TOKENS_MAP))
        with in_file(folder.files.get(SPECIAL_TOKENS_MAP, path)):
            _apply_special_tokens_map(config, mapped, arguments)
        _apply_added_tokens(config, folder.files.get(ADDED_TOKENS), replaced={*mapped, *arguments})
        added.update(file_tokens or ())
    by_content = {token.content: token for token in added.values()}
    for name in STANDARD_SPECIAL_TOKENS:
        if options.get(name) is not None:
            options[name] = by_content.get(str(options[name]), options[name])
    return config


def _is_dropped(key: str, value: Any) -> bool:
    """Some versions of transformers saved the login that a tokenizer was loaded with."""
    return key in DROPPED or is_login(key, value)


def is_model_specific(key: str) -> bool:
    return key.endswith("_token") and key not in STANDARD_SPECIAL_TOKENS


def _with_tokens(key: str, value: Any) -> Any:
    """The value, with any tokens in it checked and read."""
    if value is None:
        return None
    if key in (EXTRA, ADDITIONAL, _MODEL_SPECIFIC):
        if isinstance(value, dict):
            return {name: read_text_or_token(token, f"{key}[{short_repr(name)}]") for name, token in value.items()}
        if key == _MODEL_SPECIFIC or not isinstance(value, list | tuple):
            raise wrong_type(key, "an object of tokens" if key == _MODEL_SPECIFIC else "a list of tokens", value)
        return [read_text_or_token(token, f"{key}[{index}]") for index, token in enumerate(value)]
    is_token = isinstance(value, str) or (isinstance(value, dict) and "content" in value)
    if key in STANDARD_SPECIAL_TOKENS or (is_token and (is_model_specific(key) or key == "mask_token_sent")):
        return read_text_or_token(value, key)
    return value


def _read_decoder(decoder: object) -> dict[int, Token]:
    if not isinstance(decoder, dict):
        raise wrong_type("added_tokens_decoder", "an object of ids and tokens", decoder)
    added = {}
    for key, value in decoder.items():
        number = int(key) if isinstance(key, str) and key.isdecimal() and len(key) < 20 else key
        token_id = checked_id(number, "a key of added_tokens_decoder")
        token = read_text_or_token(value, f"added_tokens_decoder[{token_id}]")
        added[token_id] = Token(token) if isinstance(token, str) else token
    return added


def _apply_special_tokens_map(config: Config, mapped: Options, arguments: Mapping[str, Any]) -> None:
    options = config.options
    for key, stored in mapped.items():
        if arguments.get(key) or _is_dropped(key, stored):
            continue
        if isinstance(stored, dict) and key not in (EXTRA, ADDITIONAL):
            options[key] = as_special(read_token(stored, key))
            continue
        value = _with_tokens(key, stored)
        if isinstance(value, list) and key in (EXTRA, ADDITIONAL):
            value = [token if isinstance(token, str) else as_special(token) for token in value]
            if key == EXTRA:
                value = list(dict.fromkeys([*(options.get(EXTRA) or ()), *value]))
        options[key] = value
    if isinstance(options.get(EXTRA), dict):
        config.model_specific |= options.pop(EXTRA)


def _apply_added_tokens(config: Config, path: str | None, replaced: set[str]) -> None:
    """Read added_tokens.json. `replaced` are the keys that an argument or special_tokens_map.json has set."""
    if path is None:
        return
    tokens = [(name, config.options.get(name)) for name in STANDARD_SPECIAL_TOKENS]
    tokens += [(EXTRA, token) for token in config.options.get(EXTRA) or ()]
    # As in transformers, a special token that the config writes as an object is not recognized here.
    special = {str(token) for key, token in tokens if token and (isinstance(token, str) or key in replaced)}
    with in_file(path):
        for content, token_id in read_object(path).items():
            token = Token(checked_token(content, "a token"), normalized=content not in special)
            config.added[checked_id(token_id, f"the id of {short_repr(content)}")] = token._replace(
                special=content in special
            )


def _template_files(folder: Folder) -> Options:
    paths = {"default": folder.files[CHAT_TEMPLATE]} if CHAT_TEMPLATE in folder.files else {}
    for name, path in folder.files.items():
        if name.startswith(f"{TEMPLATE_FOLDER}/"):
            paths[name.partition("/")[2].removesuffix(".jinja")] = path
    templates = {name: read_text(path).replace("\r\n", "\n").replace("\r", "\n") for name, path in paths.items()}
    if not templates:
        return {}
    return {"chat_template": templates["default"] if list(templates) == ["default"] else templates}


def read_chat_template(value: Any) -> str | dict[str, str] | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        value = {checked_text(row.get("name"), "a chat template's name"): row.get("template") for row in value}
    if not isinstance(value, dict):
        raise wrong_type("chat_template", "a string or a list of named templates", value)
    return {name: checked_text(text, f"chat_template[{short_repr(name)}]") for name, text in value.items()}
