"""Write the tokenizer_config.json with which tokenmill and transformers 4 and 5 all load the same ids."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

from tokenmill.errors import LoadError
from tokenmill.load.config import ADDITIONAL, EXTRA, ORIGINAL_CLASS
from tokenmill.load.files import write_text
from tokenmill.load.folder import CONFIG
from tokenmill.load.json_writer import with_pinned_ids
from tokenmill.load.model_types import GENERIC
from tokenmill.load.options import FORCE_CLEAN_UP
from tokenmill.load.pipeline_keys import BERT_FIELDS
from tokenmill.load.python_json import recipe_of
from tokenmill.load.python_reader import keys_to_save
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.templates import TemplateContext, bos_eos
from tokenmill.load.source import locate
from tokenmill.settings import STANDARD_SPECIAL_TOKENS, Settings
from tokenmill.spec import Spec, comparable_spec, post_processors
from tokenmill.spec.models import BPE, Unigram, ids_by_token
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.pre_tokenizers import ByteLevel

_GENERIC_NAME = "PreTrainedTokenizerFast"  # the one that both versions know
_SAVED_AS_THEY_ARE = (
    *("model_max_length", "padding_side", "truncation_side", "model_input_names"),
    *("clean_up_tokenization_spaces", "split_special_tokens"),
)


def write_config(staging: Path, spec: Spec, settings: Settings, with_template: bool) -> None:
    """`staging` must hold the other files already: it is loaded, to see if the tokenizer's class can be named."""
    config = _config(spec, settings, with_template)
    if spec.python_class:
        _write_as_python_class(staging, config, spec)
        return
    if _write_as_own_class(staging, config, spec, settings):
        return
    recipe = RECIPES[settings["tokenizer_class"]]
    if recipe.template_rule or recipe.decode_rule:  # The generic class would forget, say, what `src_lang` means.
        _write_config(staging, config | {ORIGINAL_CLASS: recipe.name}, _GENERIC_NAME)
        if _reads_back(staging, spec, only_tokens=True):
            return
    _write_config(staging, config, _GENERIC_NAME)


def _write_config(folder: Path, config: dict[str, Any], class_name: str) -> None:
    ordered = dict(sorted((config | {"tokenizer_class": class_name}).items()))
    write_text(folder / CONFIG, json.dumps(ordered, ensure_ascii=False, indent=2) + "\n")


def _config(spec: Spec, settings: Settings, with_template: bool) -> dict[str, Any]:
    recipe, named = RECIPES[settings["tokenizer_class"]], settings["special_tokens"]
    model_specific = {name: text for name, text in named.items() if name not in STANDARD_SPECIAL_TOKENS}
    config: dict[str, Any] = {
        **settings["config"],
        **recipe.unset_tokens(),
        **{name: text for name, text in named.items() if name.endswith("_token")},
        ADDITIONAL: settings["extra_special_tokens"],
        "added_tokens_decoder": {
            str(entry.id): {key: value for key, value in entry._asdict().items() if key != "id"}
            for entry in spec.added_tokens
        },
        **{key: value for key, value in settings.items() if key in _SAVED_AS_THEY_ARE},
    }
    if unknown_to_class := {name: text for name, text in model_specific.items() if name not in recipe.defaults}:
        config[EXTRA] = unknown_to_class
    if settings["clean_up_tokenization_spaces"] and settings["clean_up_applies"] and isinstance(spec.model, BPE):
        config[FORCE_CLEAN_UP] = True
    if isinstance(spec.model, Unigram) and "unk_id" in recipe.defaults:
        config["unk_id"] = spec.model.unk_id  # such a class takes the id from this key, and does not search
    if len(spec.pre_tokenizers) == 1 and isinstance(spec.pre_tokenizers[0], ByteLevel):
        config["add_prefix_space"] = spec.pre_tokenizers[0].add_prefix_space  # or transformers 4 would reset it
    template = settings["chat_template"]
    if with_template and isinstance(template, dict):
        config["chat_template"] = [{"name": name, "template": text} for name, text in template.items()]
    elif with_template and template is not None:
        config["chat_template"] = template
    return config


def _write_as_python_class(staging: Path, config: dict[str, Any], spec: Spec) -> None:
    assert spec.python_class is not None
    recipe, options = recipe_of(spec.python_class.name), spec.python_class.options
    _write_config(staging, config | keys_to_save(spec, recipe), recipe.name)
    # Some classes start their vocabulary with the special tokens that the config names.
    is_renamed = any(config.get(name) != options[name] for name in STANDARD_SPECIAL_TOKENS if name in options)
    if is_renamed and not _keeps_ids(spec, read_tokenizer(locate(staging), "transformers", {})[0]):
        raise ValueError(f"with these special tokens, {recipe.name} would load with other ids, so it is not saved")


def _keeps_ids(spec: Spec, reloaded: Spec) -> bool:
    before, after = (
        ids_by_token(each.model) | {e.content: e.id for e in each.added_tokens} for each in (spec, reloaded)
    )
    return before.items() <= after.items()


def _write_as_own_class(staging: Path, config: dict[str, Any], spec: Spec, settings: Settings) -> bool:
    """Write the config with the tokenizer's class, and tell whether that class builds the same pipeline again."""
    recipe = RECIPES[settings["tokenizer_class"]]
    if recipe.name == GENERIC:
        return False
    ids = ids_by_token(spec.model) | {entry.content: entry.id for entry in spec.added_tokens}
    if any(ids.get(config[name], assumed) != assumed for name, assumed in recipe.fixed_ids.items()):
        return False
    if recipe.always_extra and not {config.get("src_lang"), config.get("tgt_lang")} <= {None, *recipe.always_extra}:
        return False  # transformers' class fails on a language that is not one of its own
    own_config = _for_version_4(recipe, config, spec, ids)
    if own_config is None:
        return False
    _write_config(staging, own_config, recipe.name)
    return _reads_back(staging, spec)


def _reads_back(staging: Path, spec: Spec, only_tokens: bool = False) -> bool:
    try:
        reloaded, _ = read_tokenizer(locate(staging), "transformers", {})
    except LoadError:
        return False
    if only_tokens:
        return (reloaded.added_tokens, reloaded.post_processors) == (spec.added_tokens, spec.post_processors)
    return comparable_spec(replace(reloaded, corrected=spec.corrected)) == comparable_spec(with_pinned_ids(spec))


def _for_version_4(recipe: Recipe, config: dict[str, Any], spec: Spec, ids: dict[str, int]) -> dict[str, Any] | None:
    """The config with which transformers 4's class of this name leaves tokenizer.json as it is, if there is one."""
    if not (recipe.loads_in_4(config) if callable(recipe.loads_in_4) else recipe.loads_in_4):
        return None
    config = {key: value for key, value in config.items() if key not in recipe.keys_omitted_for_4}
    if len(spec.normalizers) == 1 and isinstance(normalizer := spec.normalizers[0], BertNormalizer):
        imposed = {key: fields[0] for key, fields in BERT_FIELDS.items() if key in recipe.defaults}
        config = config | {key: getattr(normalizer, field) for key, field in imposed.items()}
    if not recipe.bos_eos_in_4:
        return config
    templates = [step for step in spec.post_processors if not isinstance(step, post_processors.ByteLevel)]
    for bos, eos in product((False, True), repeat=2):
        keyed = config | {"add_bos_token": bos, "add_eos_token": eos}
        if not templates or templates == [bos_eos(TemplateContext(keyed, ids.get))]:
            return keyed
    return None
