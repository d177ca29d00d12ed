"""From a folder's files to a Spec and its settings."""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tokenmill.load.classes import choose_recipe
from tokenmill.load.config import Config, merge_config
from tokenmill.load.faults import Fault, blaming, shown, wrong_type
from tokenmill.load.files import read_object, read_text
from tokenmill.load.folder import CONFIG, MODEL_CONFIG, TOKENIZER_JSON, Folder
from tokenmill.load.mistral import with_mistral_split
from tokenmill.load.obeying import obey_keys, with_sampling
from tokenmill.load.options import CLASS_CHOICE, check_overrides, check_types, refuse_secrets, resolve_settings
from tokenmill.load.pipeline import Builder
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.templates import Template, bos_eos
from tokenmill.load.retemplate import lookup_in
from tokenmill.load.scores import parse_as_tokenizers
from tokenmill.load.sentencepiece_pipelines import with_late_prefix
from tokenmill.load.special_tokens import (
    SpecialTokens,
    added_again,
    at_stated_ids,
    take_special_tokens,
    tokens_to_add,
    with_added,
)
from tokenmill.load.template_files import without_ignored_templates
from tokenmill.load.tokenizer_json import check_layout, parse_tokenizer_json, read_added_tokens
from tokenmill.settings import Follow, Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, ids_by_token, without_sampling

_REFERENCE_VERSION = (5, 27, 1)
_TEMPLATE_KEYS = ("src_lang", "legacy_behaviour", "language", "task", "predict_timestamps")


def read_tokenizer(
    folder: Folder, follow: Follow, overrides: Mapping[str, Any], *, checks_merges: bool = True
) -> tuple[Spec, Settings]:
    """Read `folder`, and nothing else. `overrides` are the keyword arguments of `from_pretrained`, as JSON values.

    Checking tokenizer.json's merges takes most of the time. A caller that looks them all up anyway can leave
    that out, and read again for the message if one fails.
    """
    with collector_paused():
        return _read(folder, follow, overrides, checks_merges)


@contextmanager
def collector_paused() -> Iterator[None]:
    """A vocabulary is up to a million small containers without a cycle; scanning them would double the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _read(folder: Folder, follow: Follow, overrides: Mapping[str, Any], checks_merges: bool) -> tuple[Spec, Settings]:
    files = follow == "files"
    stored = read_object(folder.files.get(CONFIG))
    if follow != "transformers":
        folder = without_ignored_templates(folder, stored)
    json_path = _tokenizer_json_path(folder, stored)
    text = read_text(json_path) if json_path else ""
    recipe = choose_recipe(folder, stored, overrides, lambda: '"ByteLevel"' in text)

    data, file_tokens = {}, None
    if json_path:
        data = parse_tokenizer_json(text, json_path, parse_as_tokenizers if recipe.runs_files or files else None)
        with blaming(json_path):
            check_layout(data)
            file_tokens = read_added_tokens(data)
    arguments = {key: value for key, value in overrides.items() if key not in CLASS_CHOICE}
    config = merge_config(folder, stored, arguments, file_tokens)
    declared = dict(config.options)
    with blaming(config.path):
        check_types(declared, recipe)

    builder = Builder(folder, recipe, config, follow, checks_merges)
    spec = builder.from_json(data, json_path) if json_path else builder.from_other_files()
    check_overrides(overrides, stored, recipe, follow, builder.has_ranks)
    as_written = files and json_path is not None
    vocab = ids_by_token(spec.model)
    added_texts = {entry.content for entry in spec.added_tokens}.union(map(str, config.added.values()))
    refuse_secrets(overrides, stored, recipe, vocab, added_texts)

    with blaming(config.path):
        special = take_special_tokens(config)
        spec = _with_tokens(spec, vocab, config, special, files, None if as_written else recipe.readds)
        settings = resolve_settings(config.options, special, recipe, follow, isinstance(spec.model, BPE))
        if as_written and recipe.decode_rule == "end_of_word":
            del settings["decode_rule"]

        added_ids = {entry.content: entry.id for entry in spec.added_tokens}
        lookup = lookup_in(settings, lambda text: added_ids.get(text, vocab.get(text)), spec.post_processors)
        if template := _template(recipe, settings, bool(spec.post_processors), as_written, declared):
            spec = replace(spec, post_processors=(template(lookup),))
        if files:
            spec = with_sampling(obey_keys(spec, recipe, declared), declared)
    asked = declared.get("fix_mistral_regex")
    if asked or (asked is None and follow == "auto"):
        spec = with_mistral_split(spec, lambda: read_object(folder.files.get(MODEL_CONFIG)), bool(asked))
    if follow == "auto":
        spec = replace(spec, model=without_sampling(spec.model), corrected=True)
        if any(entry.special and entry.normalized for entry in spec.added_tokens):  # as in the first files of Llama
            spec = with_late_prefix(spec)
    return spec, settings


def _tokenizer_json_path(folder: Folder, stored: Mapping[str, Any]) -> str | None:
    """tokenizer.json, or the version of it that `fast_tokenizer_files` offers."""
    offered = stored.get("fast_tokenizer_files", [])
    with blaming(folder.files.get(CONFIG, folder.name)):
        if not isinstance(offered, list) or not all(isinstance(name, str) for name in offered):
            raise wrong_type("fast_tokenizer_files", "a list of file names", offered)
        versions = {match[1]: name for name in offered if (match := re.search(r"tokenizer\.(.*)\.json", name))}
        chosen = TOKENIZER_JSON
        for version, name in sorted(versions.items()):
            if tuple(map(int, re.findall(r"[0-9]{1,9}", version))) > _REFERENCE_VERSION:
                break
            chosen = name
        if chosen != TOKENIZER_JSON and chosen not in folder.files:
            raise Fault(f"fast_tokenizer_files names {shown(chosen)}, which is not a file of this folder")
    return folder.files.get(chosen)


def _with_tokens(
    spec: Spec, vocab: dict[str, int], config: Config, special: SpecialTokens, files: bool, readds: str | None
) -> Spec:
    size, entries = len(spec.model.vocab), spec.added_tokens
    new = tokens_to_add(entries, config.added, special)
    if files and config.states_ids:
        entries = at_stated_ids(entries, config.added, vocab, size)
    if readds:
        new += added_again(special, keep_flags=readds == "flagged")
    return replace(spec, added_tokens=with_added(entries, new, vocab, size))


def _template(
    recipe: Recipe, settings: Settings, has_one: bool, as_written: bool, declared: Mapping[str, Any]
) -> Template | None:
    """The template that replaces the file's post-processor, if any does."""
    asked = "add_bos_token" in settings["config"] or "add_eos_token" in settings["config"]
    if as_written:
        if recipe.template_rule and any(declared.get(key) for key in _TEMPLATE_KEYS):
            return recipe.template
        return bos_eos if asked or not has_one else None
    needs_ends = asked or not (has_one or recipe.fallback_template)
    # Adding the tokens again also repeats the choice of template, after the class has set its own.
    if recipe.template and not (needs_ends and recipe.readds == "flagged" and settings["follow"] != "files"):
        return recipe.template
    if needs_ends:
        return bos_eos
    return None if has_one else recipe.fallback_template
