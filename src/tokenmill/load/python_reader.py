"""Read the folder of a class that transformers runs as Python. Such a class gives the same ids in every reading."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tokenmill.load.builder import Builder
from tokenmill.load.checks import Unsupported, in_file, short_repr
from tokenmill.load.config import Options, is_model_specific
from tokenmill.load.files import read_bytes, read_text
from tokenmill.load.folder import TOKENIZER_JSON, Folder
from tokenmill.load.options import check_overrides, refuse_secrets, resolve_settings
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import Files, PythonRecipe
from tokenmill.load.recipes.templates import TemplateContext
from tokenmill.load.special_tokens import take_special_tokens
from tokenmill.load.tokens import Token
from tokenmill.settings import Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import ids_by_token
from tokenmill.spec.post_processors import PostProcessor

_LAYOUT_KEYS = ("special_tokens_pattern", "token_type_ids_pattern", "token_type_ids_include_special_tokens")
# These say where a folder once was.
_PATH_KEYS = ("source_spm", "target_spm", "spm_file", "vocab", "target_vocab_file", "monolingual_vocab_file")


def read_python_class(builder: Builder, overrides: Mapping[str, Any], stored: Options) -> tuple[Spec, Settings]:
    """`overrides` are the arguments of `from_pretrained`, and `stored` is tokenizer_config.json."""
    recipe, config, follow = builder.recipe, builder.config, builder.follow
    assert isinstance(recipe, PythonRecipe)
    check_overrides(overrides, stored, recipe, follow, _LAYOUT_KEYS)
    config.options["name_or_path"] = builder.folder.name  # GPT-SW3's tokens depend on it
    builder.apply_class()
    for key in ("name_or_path", *_PATH_KEYS):
        config.options.pop(key, None)
    own = {key: config.options[key] for key in recipe.defaults}
    if follow != "transformers":  # which overlooks, say, a word_delimiter_token that is given as a string
        own |= {key: token for key, token in config.model_specific.items() if key in own}

    with in_file(config.path):
        _refuse_layout_keys(config.options, recipe)
        special = take_special_tokens(config)
        settings = resolve_settings(config.options, special, recipe, follow, bpe=False)
        texts = list(dict.fromkeys(map(str, special.all())))
        options = {key: str(value) if isinstance(value, Token) else value for key, value in own.items()}
        options |= {"special_tokens": texts, "split_special_tokens": settings["split_special_tokens"], "follow": follow}
        spec = recipe.spec(_files_of(builder.folder, recipe), options)
    refuse_secrets(overrides, stored, recipe, ids_by_token(spec.model), set(map(str, config.added.values())))

    with in_file(config.path):
        declared = tuple(token.entry(token_id) for token_id, token in config.added.items() if token.content)
        numbering = recipe.numbering(replace(spec, added_tokens=declared), list(texts))
        recipe.register(numbering, options | own)
        spec = replace(with_tokens(spec, recipe, numbering), corrected=follow == "auto")
        return replace(spec, post_processors=class_template(spec, recipe, settings)), settings


def _refuse_layout_keys(options: Options, recipe: PythonRecipe) -> None:
    for key in _LAYOUT_KEYS:
        if key in options and key not in recipe.defaults and (key, options[key]) != (_LAYOUT_KEYS[2], True):
            raise Unsupported(f"{key} is not supported for {recipe.name}")


def _files_of(folder: Folder, recipe: PythonRecipe) -> Files:
    paths = dict(folder.files)
    if "tokenizer.model" in paths and TOKENIZER_JSON not in paths:  # transformers prefers this name to the class's own
        paths |= {name: paths["tokenizer.model"] for name in recipe.files if name.endswith(".model")}
    contents = {
        name: read_bytes(paths[name]) if name.endswith((".model", ".spm")) else read_text(paths[name]).encode()
        for name in recipe.files
        if name in paths
    }
    return Files(contents, paths, folder.name)


def with_tokens(spec: Spec, recipe: PythonRecipe, numbering: Numbering) -> Spec:
    entries = numbering.entries()
    for entry in entries if recipe.refuses_token else ():
        if recipe.refuses_token and (reason := recipe.refuses_token(entry.content, spec)):
            raise Unsupported(f"the token {short_repr(entry.content)} is not supported, because {reason}")
    return replace(spec, added_tokens=entries)


def class_template(
    spec: Spec, recipe: PythonRecipe, settings: Settings, target: bool = False
) -> tuple[PostProcessor, ...]:
    """For the special tokens and languages as they now are."""
    assert spec.python_class is not None and recipe.template is not None
    vocab, added = ids_by_token(spec.model), {entry.content: entry.id for entry in spec.added_tokens}
    options = {**settings["config"], **settings["special_tokens"], "language_ids": spec.python_class.language_ids}
    build = (recipe.target_template if target else None) or recipe.template
    return (build(TemplateContext(options, lambda text: added.get(text, vocab.get(text)))),)


def keys_to_save(spec: Spec, recipe: PythonRecipe) -> Options:
    """transformers hands a token such as `word_delimiter_token` to the class only if it is written as an object."""
    assert spec.python_class is not None
    options = spec.python_class.options
    return {
        key: {"__type": "AddedToken", "content": options[key]}
        for key, default in recipe.defaults.items()
        if is_model_specific(key) and options[key] not in (default, None)
    }
