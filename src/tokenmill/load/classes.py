"""Choose the class that transformers would load a folder with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from tokenmill.load.checks import Unsupported, checked_text, in_file, short_repr
from tokenmill.load.config import ORIGINAL_CLASS
from tokenmill.load.files import read_object
from tokenmill.load.folder import CONFIG, MODEL_CONFIG, TOKENIZER_JSON, Folder
from tokenmill.load.model_types import CLASS_BY_TYPE, GENERIC, OVERRULING_TYPES, TOKENIZER_ONLY_TYPES
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe

MODEL_KEYS = ("model_type", "tokenizer_class", "model_name")
ALIASES = {alias: recipe.name for recipe in RECIPES.values() for alias in recipe.aliases}
# Repositories that load as the generic class whatever they say.
_GENERIC_REPOSITORIES = (
    "deepseek-ai/deepseek-r1-distill-llama-*",
    "deepseek-ai/deepseek-coder-*",
    "allenai/dolma2-tokenizer",
    "google/umt5-small",
    "naver-clova-ix/donut-*",
    "salesforce/blip2-opt-*",
    "salesforce/blip2-flan-t5-*",
    "salesforce/instructblip-flan-t5-*",
    "stepfun-ai/step-3.7-*",
)
_REASONS = {
    "its calls need boxes or page structure": ("LayoutLMv2", "LayoutLMv3", "LayoutXLM", "MarkupLM", "Udop"),
    "its calls handle entities": ("Luke", "MLuke"),
    "its calls take tables": ("Tapas",),
    "its calls take questions, titles and passages": ("DPRReader",),
    "it splits words with jieba": ("RoFormer", "Cpm", "CpmAnt"),
    "it splits words with MeCab or the like": ("BertJapanese",),
    "it splits words with Moses": ("BioGpt", "Flaubert", "FSMT", "XLM"),
    "it needs a phonemizer": ("Wav2Vec2PhonemeCTC", "FastSpeech2Conformer"),
    "it is only a part of another class": ("Basic", "Wordpiece", "Character", "Mecab"),
    "it takes notes, and not text": ("Pop2Piano",),
    "it holds two tokenizers": ("Rag",),
}
_REFUSABLE = {
    **dict.fromkeys((*CLASS_BY_TYPE.values(), "MistralCommonBackend"), "it has rules of its own, written in Python"),
    **{f"{family}Tokenizer": reason for reason, families in _REASONS.items() for family in families},
}
REFUSED = {name: reason for name, reason in _REFUSABLE.items() if name not in RECIPES and name not in ALIASES}


def choose_recipe(
    folder: Folder, config: Mapping[str, Any], overrides: Mapping[str, Any], is_byte_level: Callable[[], bool]
) -> Recipe:
    """`config` is tokenizer_config.json, and `is_byte_level` tells whether tokenizer.json mentions ByteLevel."""
    if (tokenizer_type := overrides.get("tokenizer_type")) is not None:
        if tokenizer_type not in CLASS_BY_TYPE:
            raise ValueError(f"tokenizer_type {short_repr(tokenizer_type)} is not a model type that has a tokenizer")
        name = CLASS_BY_TYPE[tokenizer_type]
    else:
        given = any(key in overrides for key in MODEL_KEYS)
        model = overrides if given else _read_model_config(folder)
        with in_file(folder.files.get(CONFIG, folder.name)):
            name = _class_name(folder.name, config, model, is_byte_level)
    known = _known(name) or GENERIC
    if known in REFUSED:
        hint = "; to run its tokenizer.json as written, load that file" if TOKENIZER_JSON in folder.files else ""
        with in_file(folder.files.get(CONFIG) or folder.files.get(MODEL_CONFIG, folder.name)):
            raise Unsupported(f"the class {known} is not supported, because {REFUSED[known]}{hint}")
    original = RECIPES.get(str(config.get(ORIGINAL_CLASS)))
    if known == GENERIC and original and not original.runs_in_python:
        return original.on_own_files()
    return RECIPES[known]


def _read_model_config(folder: Folder) -> dict[str, Any]:
    model = read_object(folder.files.get(MODEL_CONFIG))
    with in_file(folder.files.get(MODEL_CONFIG, folder.name)):
        for key in MODEL_KEYS[:2]:
            if model.get(key) is not None:
                checked_text(model[key], key)
    return model


def _known(name: str) -> str | None:
    for spelling in (name, name.removesuffix("Fast")):
        if spelling in RECIPES or spelling in REFUSED or spelling in ALIASES:
            return ALIASES.get(spelling, spelling)
    return None


def _class_name(
    source: str, config: Mapping[str, Any], model: Mapping[str, Any], is_byte_level: Callable[[], bool]
) -> str:
    if config.get("tokenizer_class") is not None:
        checked_text(config["tokenizer_class"], "tokenizer_class")
    declared: str = config.get("tokenizer_class") or model.get("tokenizer_class") or ""
    plain = declared.removesuffix("Fast")
    model_type = model.get("model_type") or ""
    registered = CLASS_BY_TYPE.get(model_type)
    overrules = model_type in OVERRULING_TYPES or str(model.get("model_name")) in OVERRULING_TYPES
    is_listed = model_type and any(fnmatchcase(source.lower(), pattern) for pattern in _GENERIC_REPOSITORIES)

    auto_map = config.get("auto_map")
    if auto_map.get("AutoTokenizer") if isinstance(auto_map, dict) else auto_map:
        has_architecture = registered is not None and model_type not in TOKENIZER_ONLY_TYPES
        if not (has_architecture or _known(plain) or model_type in OVERRULING_TYPES):
            raise Unsupported(
                f"the class {short_repr(declared)} is code in the model's folder, which tokenmill never runs"
            )
    elif is_listed or (plain == "LlamaTokenizer" and not overrules and is_byte_level()):
        return GENERIC
    elif declared and registered and registered != plain:
        return registered if overrules or registered == GENERIC else declared

    if declared:
        return plain
    if model_type == "encoder-decoder" and isinstance(model.get("encoder"), dict):
        model_type = str(model["encoder"].get("model_type"))
    if model_type == "gpt-sw3":  # transformers goes by the architecture here, and that is GPT-2's.
        model_type = "gpt2"
    return GENERIC if model_type in TOKENIZER_ONLY_TYPES else CLASS_BY_TYPE.get(model_type, GENERIC)
