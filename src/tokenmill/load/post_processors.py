"""Choose and build the post-processor: on loading, and again when an option such as `src_lang` changes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.templates import Template, TemplateContext, bos_eos
from tokenmill.settings import Settings
from tokenmill.spec.post_processors import PostProcessor, SpecialSlot, TemplateProcessing

IdOf = Callable[[str], int | None]
_TEMPLATE_KEYS = ("src_lang", "legacy_behaviour", "language", "task", "predict_timestamps")


def choose_template(
    recipe: Recipe, settings: Settings, has_processor: bool, as_written: bool, declared: Mapping[str, Any]
) -> Template | None:
    """The template that replaces the file's post-processor, if any does. `as_written` is `follow="files"` on JSON."""
    asked = "add_bos_token" in settings["config"] or "add_eos_token" in settings["config"]
    if as_written:
        if recipe.template_rule and any(declared.get(key) for key in _TEMPLATE_KEYS):
            return recipe.template
        return bos_eos if asked or not has_processor else None
    needs_bos_eos = asked or not (has_processor or recipe.fallback_template)
    # In transformers, adding the special tokens again resets the class's own template to that of BOS and EOS.
    if recipe.template and not (needs_bos_eos and recipe.adds_again == "with_flags" and settings["follow"] != "files"):
        return recipe.template
    if needs_bos_eos:
        return bos_eos
    return None if has_processor else recipe.fallback_template


def template_context(settings: Settings, id_of: IdOf, present: tuple[PostProcessor, ...] = ()) -> TemplateContext:
    """`present` are the post-processors so far. Under "auto", asking for an EOS keeps their BOS, and the reverse."""
    options = {**settings["config"], **settings["special_tokens"], "padding_side": settings["padding_side"]}
    for template in present if settings["follow"] == "auto" else ():
        if isinstance(template, TemplateProcessing) and template.single:
            for kind, slot in (("bos", template.single[0]), ("eos", template.single[-1])):
                is_there = isinstance(slot, SpecialSlot) and slot.ids == (id_of(options.get(f"{kind}_token", "")),)
                options.setdefault(f"add_{kind}_token", is_there)
    return TemplateContext(options, id_of)


def bos_eos_processors(
    settings: Settings, id_of: IdOf, present: tuple[PostProcessor, ...]
) -> tuple[PostProcessor, ...]:
    """The template that `add_bos_token` and `add_eos_token` describe."""
    return (RECIPES[settings["tokenizer_class"]].bos_eos_template(template_context(settings, id_of, present)),)


def prefix_processors(settings: Settings, id_of: IdOf, target: bool = False) -> tuple[PostProcessor, ...]:
    """The template for `src_lang`, for `tgt_lang` if `target`, or for Whisper's language and task."""
    recipe = RECIPES[settings["tokenizer_class"]]
    build = (recipe.target_template if target else None) or recipe.template
    if build is None:
        raise ValueError(f"{recipe.name} has no template for languages")
    return (build(template_context(settings, id_of)),)
