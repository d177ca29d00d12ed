"""Write a folder that tokenmill and transformers 4 and 5 all load with the same ids."""

from __future__ import annotations

import json
import os
import re
import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from tokenmill.errors import LoadError
from tokenmill.load.config import ADDITIONAL, EXTRA
from tokenmill.load.folder import CHAT_TEMPLATE, CONFIG, TEMPLATE_FOLDER, TOKENIZER_JSON, locate
from tokenmill.load.model_types import GENERIC
from tokenmill.load.obeying import BERT_FIELDS
from tokenmill.load.options import FORCE_CLEAN_UP
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.templates import Lookup, bos_eos
from tokenmill.load.write_json import spec_to_text, with_pinned_ids
from tokenmill.settings import STANDARD_ROLES, Settings
from tokenmill.spec import Spec, post_processors
from tokenmill.spec.models import BPE, Unigram, ids_by_token
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.pre_tokenizers import ByteLevel

_GENERIC_NAME = "PreTrainedTokenizerFast"  # the one that both versions know
_PLAIN_FILE_NAME = re.compile(r"\w[\w .+-]{0,100}")

# What transformers 4 does with a class, by the class's name without "Tokenizer".
_UNKNOWN_TO_4 = ("Ergo", "Esmc", "Lasr", "Qwen3_5", "Siglip2", "Tipsv2", "VideoPrism")
_TEMPLATE_FROM_KEYS_IN_4 = ("CodeLlama", "Cohere", "Gemma", "GPTNeoX", "Llama")
_PREFIX_KEY_NEEDS_MODEL_FILE_IN_4 = ("Llama", "T5")
_FIXED_TOKENS_IN_4 = {"Pegasus": ("pad_token", "eos_token", "unk_token")}


def write_folder(
    directory: str | os.PathLike[str],
    spec: Spec,
    settings: Settings,
    *,
    filename_prefix: str | None = None,
    save_jinja_files: bool = True,
) -> tuple[str, ...]:
    """Return the paths written. Each file is complete before any replaces an older one."""
    target, prefix = Path(directory), f"{filename_prefix}-" if filename_prefix else ""
    target.mkdir(parents=True, exist_ok=True)
    templates = _template_files(settings["chat_template"]) if save_jinja_files else {}
    config = _config(spec, settings, with_template=not templates)

    with tempfile.TemporaryDirectory(dir=target, prefix=".saving-") as temporary:
        staging = Path(temporary)
        _write(staging / TOKENIZER_JSON, spec_to_text(spec))
        for name, text in templates.items():
            _write(staging / name, text)
        if not _write_as_own_class(staging, config, spec, settings):
            _write_config(staging, config, _GENERIC_NAME)

        written = []
        for name in (CONFIG, *templates, TOKENIZER_JSON):
            written.append(target / f"{prefix}{name}")
            written[-1].parent.mkdir(exist_ok=True)
            os.replace(staging / name, written[-1])

    # Template files beat the config, so those of an earlier save would come back on loading.
    for path in (target / f"{prefix}{CHAT_TEMPLATE}", *(target / f"{prefix}{TEMPLATE_FOLDER}").glob("*.jinja")):
        if path not in written:
            path.unlink(missing_ok=True)
    return tuple(map(str, written))


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode(errors="backslashreplace"))  # In JSON, that is how a lone surrogate is spelled.


def _write_config(folder: Path, config: dict[str, Any], class_name: str) -> None:
    ordered = dict(sorted((config | {"tokenizer_class": class_name}).items()))
    _write(folder / CONFIG, json.dumps(ordered, ensure_ascii=False, indent=2) + "\n")


def _template_files(template: str | dict[str, str] | None) -> dict[str, str]:
    """Empty if any name would not do as a file's: the config then holds the templates."""
    named = {"default": template} if isinstance(template, str) else template or {}
    if not all(map(_PLAIN_FILE_NAME.fullmatch, named)) or len(set(map(str.lower, named))) < len(named):
        return {}
    return {
        CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja": text for name, text in named.items()
    }


def _config(spec: Spec, settings: Settings, with_template: bool) -> dict[str, Any]:
    recipe, named = RECIPES[settings["tokenizer_class"]], settings["special_tokens"]
    own_roles = {role: text for role, text in named.items() if role not in STANDARD_ROLES}
    config: dict[str, Any] = {
        **settings["config"],
        **{role: None for role in STANDARD_ROLES if role in recipe.defaults},  # or the class's default comes back
        **{role: text for role, text in named.items() if role.endswith("_token")},
        ADDITIONAL: settings["extra_special_tokens"],
        "added_tokens_decoder": {
            str(entry.id): {key: value for key, value in entry._asdict().items() if key != "id"}
            for entry in spec.added_tokens
        },
        "model_max_length": settings["model_max_length"],
        "padding_side": settings["padding_side"],
        "truncation_side": settings["truncation_side"],
        "model_input_names": settings["model_input_names"],
        "clean_up_tokenization_spaces": settings["clean_up_tokenization_spaces"],
        "split_special_tokens": settings["split_special_tokens"],
    }
    if unknown_roles := {role: text for role, text in own_roles.items() if role not in recipe.defaults}:
        config[EXTRA] = unknown_roles
    if settings["clean_up_tokenization_spaces"] and settings["clean_up_applies"] and isinstance(spec.model, BPE):
        config[FORCE_CLEAN_UP] = True
    if isinstance(spec.model, Unigram) and "unk_id" in recipe.defaults:
        config["unk_id"] = spec.model.unk_id  # such a class does not look for it
    if len(spec.pre_tokenizers) == 1 and isinstance(spec.pre_tokenizers[0], ByteLevel):
        config["add_prefix_space"] = spec.pre_tokenizers[0].add_prefix_space  # transformers 4 imposes this key
    template = settings["chat_template"]
    if with_template and isinstance(template, dict):
        config["chat_template"] = [{"name": name, "template": text} for name, text in template.items()]
    elif with_template and template is not None:
        config["chat_template"] = template
    return config


def _write_as_own_class(staging: Path, config: dict[str, Any], spec: Spec, settings: Settings) -> bool:
    """Write the config with the tokenizer's class, and tell whether that class builds the same pipeline again."""
    recipe = RECIPES[settings["tokenizer_class"]]
    if recipe.name == GENERIC:
        return False
    ids = ids_by_token(spec.model) | {entry.content: entry.id for entry in spec.added_tokens}
    if any(ids.get(config[role], assumed) != assumed for role, assumed in recipe.fixed_ids.items()):
        return False
    own_config = _for_version_4(recipe, config, spec, ids)
    if own_config is None:
        return False
    _write_config(staging, own_config, recipe.name)
    try:
        reloaded, _ = read_tokenizer(locate(staging), "transformers", {})
    except LoadError:
        return False
    return _essence(reloaded) == _essence(with_pinned_ids(spec))


def _for_version_4(recipe: Recipe, config: dict[str, Any], spec: Spec, ids: dict[str, int]) -> dict[str, Any] | None:
    """The config with which transformers 4's class of this name leaves tokenizer.json as it is, if there is one."""
    family = recipe.name.removesuffix("Tokenizer")
    if family in _UNKNOWN_TO_4 or any(
        config[key] != recipe.defaults[key] for key in _FIXED_TOKENS_IN_4.get(family, ())
    ):
        return None
    if family in _PREFIX_KEY_NEEDS_MODEL_FILE_IN_4:
        config = {key: value for key, value in config.items() if key != "add_prefix_space"}
    if family == "Splinter":  # It makes that list itself, and fails on a second one.
        return None if config[ADDITIONAL] else {key: value for key, value in config.items() if key != ADDITIONAL}
    if len(spec.normalizers) == 1 and isinstance(normalizer := spec.normalizers[0], BertNormalizer):
        imposed = {key: fields[0] for key, fields in BERT_FIELDS.items() if key in recipe.defaults}
        config = config | {key: getattr(normalizer, field) for key, field in imposed.items()}
    if family not in _TEMPLATE_FROM_KEYS_IN_4:
        return config
    templates = [step for step in spec.post_processors if not isinstance(step, post_processors.ByteLevel)]
    for bos, eos in product((False, True), repeat=2):
        keyed = config | {"add_bos_token": bos, "add_eos_token": eos}
        if not templates or templates == [bos_eos(Lookup(keyed, ids.get))]:
            return keyed
    return None


def _essence(spec: Spec) -> Spec:
    """The spec without the fields that change no result."""
    model = spec.model
    if isinstance(model, BPE):
        prefix, suffix = model.continuing_subword_prefix, model.end_of_word_suffix
        model = replace(model, continuing_subword_prefix=prefix or None, end_of_word_suffix=suffix or None)
    splitters = (
        replace(step, trim_offsets=True) if isinstance(step, ByteLevel) else step for step in spec.pre_tokenizers
    )
    decoders = spec.decoders and tuple(ByteLevel() if isinstance(step, ByteLevel) else step for step in spec.decoders)
    return replace(spec, model=model, pre_tokenizers=tuple(splitters), decoders=decoders)
