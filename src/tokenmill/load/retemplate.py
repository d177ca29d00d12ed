"""Build a loaded tokenizer's template again, after one of the options that shape it has changed."""

from __future__ import annotations

from collections.abc import Callable

from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.templates import Lookup, bos_eos
from tokenmill.load.recipes.word_piece import splinter_template
from tokenmill.settings import Settings
from tokenmill.spec.post_processors import PostProcessor, SpecialSlot, TemplateProcessing

IdOf = Callable[[str], int | None]


def lookup_in(settings: Settings, id_of: IdOf, present: tuple[PostProcessor, ...] = ()) -> Lookup:
    """`present` are the post-processors so far. Under "auto", asking for an EOS keeps their BOS, and the reverse."""
    options = {**settings["config"], **settings["special_tokens"], "padding_side": settings["padding_side"]}
    for template in present if settings["follow"] == "auto" else ():
        if isinstance(template, TemplateProcessing) and template.single:
            for role, slot in (("bos", template.single[0]), ("eos", template.single[-1])):
                is_there = isinstance(slot, SpecialSlot) and slot.ids == (id_of(options.get(f"{role}_token", "")),)
                options.setdefault(f"add_{role}_token", is_there)
    return Lookup(options, id_of)


def bos_eos_processors(
    settings: Settings, id_of: IdOf, present: tuple[PostProcessor, ...]
) -> tuple[PostProcessor, ...]:
    """The template that `add_bos_token` and `add_eos_token` describe."""
    build = splinter_template if settings["tokenizer_class"] == "SplinterTokenizer" else bos_eos
    return (build(lookup_in(settings, id_of, present)),)


def prefix_processors(settings: Settings, id_of: IdOf, target: bool = False) -> tuple[PostProcessor, ...]:
    """The template for `src_lang`, for `tgt_lang` if `target`, or for Whisper's language and task."""
    recipe = RECIPES[settings["tokenizer_class"]]
    build = (recipe.target_template if target else None) or recipe.template
    if build is None:
        raise ValueError(f"{recipe.name} has no template for languages")
    return (build(lookup_in(settings, id_of)),)
