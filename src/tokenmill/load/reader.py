"""From a folder's files to a Spec and its settings."""

from __future__ import annotations

import gc
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from tokenmill.errors import UnsupportedError
from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, in_file, short_repr, wrong_type
from tokenmill.load.classes import choose_recipe
from tokenmill.load.config import merge_config
from tokenmill.load.files import read_object, read_text
from tokenmill.load.folder import CONFIG, GGUF, MODEL_CONFIG, RANKS_SETTINGS, SPELLINGS, TEKKEN, TOKENIZER_JSON, Folder
from tokenmill.load.formats import format_of, vocabulary_files
from tokenmill.load.formats.rank_classes import rank_class_of
from tokenmill.load.formats.rank_file import HOW_TO_DESCRIBE
from tokenmill.load.formats.sentencepiece_pipelines import with_late_prefix
from tokenmill.load.json_reader import check_top_level, parse_tokenizer_json, read_added_tokens
from tokenmill.load.mistral import with_mistral_split
from tokenmill.load.model_types import GENERIC
from tokenmill.load.options import CLASS_CHOICE, check_overrides, check_types, refuse_secrets, resolve_settings
from tokenmill.load.pipeline_keys import with_file_keys, with_sampling
from tokenmill.load.post_processors import choose_template, template_context
from tokenmill.load.python_reader import read_python_class
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.scores import parse_as_tokenizers
from tokenmill.load.special_tokens import take_special_tokens, with_config_tokens
from tokenmill.load.spellings import SPELLINGS_KEY, read_spellings
from tokenmill.load.template_files import without_ignored_templates
from tokenmill.settings import Follow, Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, ids_by_token, without_sampling

_REFERENCE_VERSION = (5, 27, 1)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause garbage collection. It would double the time of a load by scanning a vocabulary's million small tuples."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def read_tokenizer(
    folder: Folder, follow: Follow, overrides: Mapping[str, Any], *, checks_merges: bool = True
) -> tuple[Spec, Settings]:
    """Read `folder`, and nothing else. `overrides` are the keyword arguments of `from_pretrained`, as JSON values.

    Checking tokenizer.json's merges takes most of the time. The compiler looks every merge up anyway, so its
    caller can pass `checks_merges=False`, and read again for the error message if compiling fails.
    """
    stored = read_object(folder.files.get(CONFIG))
    if follow != "transformers":
        folder = without_ignored_templates(folder, stored)
    json_name = _tokenizer_json_name(folder, stored)
    json_path = folder.files[json_name] if json_name else None
    as_written = follow == "files" and json_path is not None
    text = read_text(json_path) if json_path else ""
    recipe = _recipe(folder, stored, overrides, lambda: '"ByteLevel"' in text)

    data, file_tokens = {}, None
    if json_path:
        data = parse_tokenizer_json(text, json_path, parse_as_tokenizers if as_written or recipe.runs_files else None)
        with in_file(json_path):
            check_top_level(data)
            file_tokens = read_added_tokens(data)
    arguments = {key: value for key, value in overrides.items() if key not in CLASS_CHOICE}
    config = merge_config(folder, stored, arguments, file_tokens)
    declared = dict(config.options)
    with in_file(config.path):
        check_types(declared, recipe)

    builder = Builder(folder, recipe, config, follow, checks_merges, data)
    if recipe.runs_in_python:
        return read_python_class(builder, overrides, stored)
    spec = builder.build(json_name)
    recipe = builder.recipe  # A GGUF file names its model itself.
    check_overrides(overrides, stored, recipe, follow, builder.format_options)
    vocab = ids_by_token(spec.model)
    added_texts = {entry.content for entry in spec.added_tokens}.union(map(str, config.added.values()))
    refuse_secrets(overrides, stored, recipe, vocab, added_texts)

    if recipe.decode_rule == "whisper" and SPELLINGS in folder.files:
        config.options[SPELLINGS_KEY] = read_spellings(folder.files[SPELLINGS])
    with in_file(config.path):
        special = take_special_tokens(config)
        adds_again = None if as_written else recipe.adds_again
        to_add = special
        if GGUF in folder.files and follow != "transformers":  # llama.cpp finds a token in text by its type alone.
            to_add = special._replace(named={key: token for key, token in special.named.items() if key in arguments})
        spec = with_config_tokens(spec, vocab, config, to_add, follow == "files", adds_again)
        settings = resolve_settings(config.options, special, recipe, follow, isinstance(spec.model, BPE))
        if as_written and recipe.decode_rule == "end_of_word":
            del settings["decode_rule"]

        added_ids = {entry.content: entry.id for entry in spec.added_tokens}
        context = template_context(settings, lambda text: added_ids.get(text, vocab.get(text)), spec.post_processors)
        if template := choose_template(recipe, settings, bool(spec.post_processors), as_written, declared):
            spec = replace(spec, post_processors=(template(context),))
        if follow == "files":
            spec = with_sampling(with_file_keys(spec, recipe, declared), declared)
    asked = declared.get("fix_mistral_regex")
    if asked or (asked is None and follow == "auto" and TEKKEN not in folder.files):
        spec = with_mistral_split(spec, lambda: read_object(folder.files.get(MODEL_CONFIG)), bool(asked))
    if follow == "auto":
        spec = replace(spec, model=without_sampling(spec.model), corrected=True)
        if any(entry.special and entry.normalized for entry in spec.added_tokens):  # as in the first files of Llama
            spec = with_late_prefix(spec)
    return spec, settings


def _recipe(
    folder: Folder, stored: Mapping[str, Any], overrides: Mapping[str, Any], is_byte_level: Callable[[], bool]
) -> Recipe:
    """The generic class stands in for one that tokenmill does not run, where the vocabulary's reader knows enough."""
    try:
        return choose_recipe(folder, stored, overrides, is_byte_level)
    except UnsupportedError as refusal:
        generic, files = RECIPES[GENERIC], folder.files
        names = [] if TOKENIZER_JSON in files else vocabulary_files(files, generic.vocab_file, is_generic=True)
        row = format_of(names[0], files[names[0]]) if names else None
        if row is None or row.reader not in ("rank_file", "tekken"):
            raise
        is_described = RANKS_SETTINGS in files or "split_pattern" in {**stored, **overrides} or rank_class_of(folder)
        if row.reader == "rank_file" and not is_described:
            raise UnsupportedError(f"{refusal}. To load {names[0]} without it, {HOW_TO_DESCRIBE}") from None
        return generic


def _tokenizer_json_name(folder: Folder, stored: Mapping[str, Any]) -> str | None:
    """tokenizer.json, or the version of it that `fast_tokenizer_files` offers."""
    offered = stored.get("fast_tokenizer_files", [])
    with in_file(folder.files.get(CONFIG, folder.name)):
        if not isinstance(offered, list) or not all(isinstance(name, str) for name in offered):
            raise wrong_type("fast_tokenizer_files", "a list of file names", offered)
        versions = {match[1]: name for name in offered if (match := re.search(r"tokenizer\.(.*)\.json", name))}
        chosen = TOKENIZER_JSON
        for version, name in sorted(versions.items()):
            if tuple(map(int, re.findall(r"[0-9]{1,9}", version))) > _REFERENCE_VERSION:
                break
            chosen = name
        if chosen != TOKENIZER_JSON and chosen not in folder.files:
            raise BadFile(f"fast_tokenizer_files names {short_repr(chosen)}, which is not a file of this folder")
    return chosen if chosen in folder.files else None
