"""`follow="auto"` on a tokenizer.json: its own pipeline, with the config keys that its class obeys on top."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from tokenmill.load.config import Options
from tokenmill.load.obeying import obey_class_keys
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.spec import Spec, essence
from tokenmill.spec.normalizers import Precompiled

# The switches from which classes build their normalizers and pre-tokenizers.
_SWITCHES = (
    *("add_prefix_space", "legacy", "split_by_punct", "do_lower_case"),
    *("keep_accents", "strip_accents", "tokenize_chinese_chars", "clean_text"),
)


def with_class_keys(spec: Spec, recipe: Recipe, options: Options, declared: Mapping[str, Any]) -> Spec:
    """`declared` are the keys that the folder or the caller set. `options` adds the class's defaults to them.

    Most files hold what their class builds for some setting of its switches. The class then builds the result, so that
    it is transformers' own, and `options` learns from the file the switches that nobody declared.
    """
    charsmap = next((step.charsmap for step in spec.normalizers if isinstance(step, Precompiled)), None)

    def built(switches: Options) -> Spec:
        own = recipe.stages(options | switches, charsmap)
        return replace(spec, normalizers=own.normalizers, pre_tokenizers=own.pre_tokenizers, decoders=own.decoders)

    keys = [key for key in _SWITCHES if key in recipe.defaults]
    for values in product(*(dict.fromkeys((options[key], recipe.defaults[key], True, False)) for key in keys)):
        switches = dict(zip(keys, values, strict=True))
        if essence(replace(built(switches), decoders=spec.decoders)) == essence(spec):
            options.update({key: value for key, value in switches.items() if declared.get(key) is None})
            return built({})
    if spec.decoders is None:
        spec = replace(spec, decoders=built({}).decoders)
    return obey_class_keys(spec, recipe, declared)
