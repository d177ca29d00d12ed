"""Build the pipeline of a tokenizer.json: as the file has it, or as its class builds it again."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from tokenmill.load.builder import Builder
from tokenmill.load.checks import in_file
from tokenmill.load.components import NORMALIZER, POST_PROCESSOR, read_stage
from tokenmill.load.config import ADDITIONAL, EXTRA
from tokenmill.load.json_reader import merge_place, numbered, read_model, spec_from_json, stored_defaults
from tokenmill.load.pipeline_keys import with_class_keys
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import check_merges
from tokenmill.settings import STANDARD_SPECIAL_TOKENS
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE


def read(builder: Builder, name: str) -> Spec:
    path, data = builder.folder.files[name], builder.parsed_json
    is_rebuilt = builder.follow == "transformers" and not builder.recipe.runs_files
    with in_file(path):
        spec = _rebuilt_by_class(builder, data) if is_rebuilt else _as_written(builder, data, path)
        for key, value in stored_defaults(data).items():
            builder.config.options.setdefault(key, value)
    return spec


def _rebuilt_by_class(builder: Builder, data: dict[str, Any]) -> Spec:
    """Of the file, a class keeps the vocabulary, the merges, a character map and the post-processor."""
    recipe, model = builder.recipe, read_model(data)
    merges = model.merges if isinstance(model, BPE) else []
    vocabulary = Vocabulary(model.vocab, merges, _charsmap(data.get("normalizer")))
    if recipe.arrange and recipe.arranges_json:
        vocabulary = replace(vocabulary, entries=recipe.arrange(vocabulary.scored_tokens, builder.config.options))
    spec = builder.by_recipe(vocabulary)
    if builder.checks_merges and isinstance(spec.model, BPE):
        check_merges(spec.model, merge_place)
    return replace(spec, post_processors=read_stage(POST_PROCESSOR, data.get("post_processor")))


def _as_written(builder: Builder, data: dict[str, Any], path: str) -> Spec:
    extensions, declared = builder.follow != "transformers", dict(builder.config.options)
    # The generic class numbers added tokens in the file's order, and the others in the order of their ids.
    by_id = builder.follow == "files" or not builder.recipe.runs_files
    spec = spec_from_json(
        data, name=path, exact_scores=True, extensions=extensions, stated_ids=by_id, checks_merges=builder.checks_merges
    )
    if by_id:
        spec = replace(spec, added_tokens=numbered(spec.added_tokens, spec.model))
    if builder.follow == "files":
        _apply_class_adding_nothing(builder, {entry.content for entry in spec.added_tokens})
        return spec
    builder.apply_class()
    if builder.recipe.runs_files:
        return spec
    with in_file(builder.config.path):
        return with_class_keys(spec, builder.recipe, builder.config.options, declared)


def _apply_class_adding_nothing(builder: Builder, added: set[str]) -> None:
    """The class may name tokens that tokenizer.json has, but adds none."""
    options = builder.config.options
    declared = dict(options)
    builder.apply_class()
    for key, value in list(options.items()):
        if key in (EXTRA, ADDITIONAL) and value:
            listed = {str(token) for token in (declared.get(EXTRA) or declared.get(ADDITIONAL) or ())}
            options[key] = [token for token in value if str(token) in added or str(token) in listed]
        elif key in declared:
            if key in STANDARD_SPECIAL_TOKENS and declared[key] is not None:
                options[key] = declared[key]
        elif key.endswith("_token") and not (isinstance(value, str | Token) and str(value) in added):
            del options[key]


def _charsmap(normalizer: Any) -> bytes | None:
    """The first character map among the outermost normalizers: the one part of them that classes keep."""
    members = normalizer.get("normalizers", [normalizer]) if isinstance(normalizer, dict) else None
    for member in members if isinstance(members, list) else ():
        if isinstance(member, dict) and member.get("type") == "Precompiled":
            charsmap: bytes = read_stage(NORMALIZER, member)[0].charsmap
            return charsmap
    return None
