"""Keeps the token ids in a model's config files true when the tokenizer beside them is replaced."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokenmill.load.files import read_object, write_text
from tokenmill.load.folder import MODEL_CONFIG

# From a key and a token's old id to its new id, or to None if the token is gone.
NewId = Callable[[str, int], int | None]

_FILES = (MODEL_CONFIG, "generation_config.json")
_ID_ENDINGS = (
    "_token_id",
    "_token_ids",
    "_token_index",
    "suppress_tokens",
    "bad_words_ids",
    "lang_to_id",
    "task_to_id",
)
_ID_KEYS = ("bos_index", "eos_index", "pad_index", "unk_index", "mask_index")  # XLM's names
# Nested configs that describe a model of text. Others, such as audio_config, have vocabularies of their own.
_TEXT_CONFIGS = ("text_config", "llm_config", "language_config", "thinker_config", "encoder", "decoder")


def read_model_configs(folder: Path) -> dict[str, dict[str, Any]]:
    return {name: read_object(str(folder / name)) for name in _FILES if (folder / name).is_file()}


def named_ids(configs: Mapping[str, dict[str, Any]]) -> set[int]:
    """The ids under keys such as eos_token_id, but not those in lists to avoid, such as suppress_tokens."""
    found = set()

    def note(key: str, token_id: int) -> int:
        if key.endswith(("_id", "_index", "_token_ids", "decoder_ids")):
            found.add(token_id)
        return token_id

    for config in configs.values():
        with_new_ids(config, note)
    return found


def write_changed(folder: Path, configs: Mapping[str, dict[str, Any]], new_id: NewId) -> list[str]:
    """Write those of the configs in which an id changes, and return their names."""
    changed = {name: new for name, config in configs.items() if (new := with_new_ids(config, new_id)) != config}
    for name, config in changed.items():
        write_text(folder / name, json.dumps(config, ensure_ascii=False, indent=2) + "\n")
    return list(changed)


def with_new_ids(config: dict[str, Any], new_id: NewId) -> dict[str, Any]:
    def ids(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: new for name, old in value.items() if (new := ids(key, old)) is not None}
        if not isinstance(value, list):
            return new_id(key, value) if type(value) is int and value >= 0 else value
        if key == "forced_decoder_ids":  # pairs of a position and an id
            return [[*pair[:1], *(ids(key, old) for old in pair[1:])] for pair in value if isinstance(pair, list)]
        if key == "bad_words_ids":  # A word that lost a token cannot be generated, so it is dropped.
            words = ([ids(key, old) for old in word] for word in value if isinstance(word, list))
            return [word for word in words if None not in word]
        return [new for old in value if (new := ids(key, old)) is not None]

    changed = dict(config)
    for key, value in config.items():
        if key.endswith(_ID_ENDINGS) or key in (*_ID_KEYS, "forced_decoder_ids"):
            changed[key] = ids(key, value)
        elif key in _TEXT_CONFIGS and isinstance(value, dict):
            changed[key] = with_new_ids(value, new_id)
    return changed
