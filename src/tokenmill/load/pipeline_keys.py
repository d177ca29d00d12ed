"""Config keys that change a pipeline which is already built."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from tokenmill.load.checks import wrong_type
from tokenmill.load.config import Options
from tokenmill.load.formats.sentencepiece_pipelines import read_sampling
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.steps import DROP_ACCENTS, MARK_SPACES, STRIP_END, substitute
from tokenmill.spec import Spec, comparable_spec
from tokenmill.spec.decoders import Strip
from tokenmill.spec.models import BPE, Unigram
from tokenmill.spec.normalizers import BertNormalizer, Lowercase, Precompiled, Prepend, StripAccents
from tokenmill.spec.post_processors import RobertaProcessing
from tokenmill.spec.pre_tokenizers import ByteLevel, Metaspace, Punctuation, WhitespaceSplit

BERT_FIELDS = {
    "do_lower_case": ("lowercase",),
    "strip_accents": ("strip_accents",),
    "tokenize_chinese_chars": ("handle_chinese_chars",),
    "do_lowercase_and_remove_accent": ("lowercase", "strip_accents"),
    "clean_text": ("clean_text",),
}
# The switches from which classes build their normalizers and pre-tokenizers.
_SWITCHES = (
    *("add_prefix_space", "legacy", "split_by_punct", "do_lower_case"),
    *("keep_accents", "strip_accents", "tokenize_chinese_chars", "clean_text"),
)
_PREFIX_SPACE = Metaspace(" ", "always", split=False)


def _changed(components: tuple[Any, ...], kind: Any, **fields: Any) -> tuple[Any, ...]:
    return tuple(replace(part, **fields) if type(part) is kind else part for part in components)


def with_class_keys(spec: Spec, recipe: Recipe, options: Options, declared: Mapping[str, Any]) -> Spec:
    """For `follow="auto"`. `declared` are the keys that the folder or the caller set; `options` has the defaults too.

    Most files hold what their class builds for some values of its switches, such as `do_lower_case=False`. Those values
    go into `options`, unless they are declared, and the class builds the pipeline, exactly as in transformers.
    """
    charsmap = next((step.charsmap for step in spec.normalizers if isinstance(step, Precompiled)), None)

    def built(switches: Options) -> Spec:
        own = recipe.components(options | switches, charsmap)
        return replace(spec, normalizers=own.normalizers, pre_tokenizers=own.pre_tokenizers, decoders=own.decoders)

    keys = [key for key in _SWITCHES if key in recipe.defaults]
    for values in product(*(dict.fromkeys((options[key], recipe.defaults[key], True, False)) for key in keys)):
        switches = dict(zip(keys, values, strict=True))
        if comparable_spec(replace(built(switches), decoders=spec.decoders)) == comparable_spec(spec):
            options.update({key: value for key, value in switches.items() if declared.get(key) is None})
            return built({})
    if spec.decoders is None:
        spec = replace(spec, decoders=built({}).decoders)
    return _with_declared_keys(spec, recipe, declared)


def _with_declared_keys(spec: Spec, recipe: Recipe, declared: Mapping[str, Any]) -> Spec:
    """For a pipeline that the class would never build: edit it for each declared key that the class takes."""
    keys = {key: value for key, value in declared.items() if key in recipe.defaults and value is not None}
    if "keep_accents" in keys and keys["keep_accents"] == (StripAccents() in spec.normalizers):
        others = tuple(step for step in spec.normalizers if step not in DROP_ACCENTS)
        spec = replace(spec, normalizers=others if keys["keep_accents"] else DROP_ACCENTS + others)
    spec = _with_casing(spec, keys)
    if keys.get("legacy") is False and spec.normalizers == (Prepend("▁"), MARK_SPACES):  # an older file of Llama's
        first_only = Metaspace(prepend_scheme="first", split=False)
        spec = replace(spec, normalizers=(), pre_tokenizers=(first_only, *spec.pre_tokenizers))
    elif "legacy" in keys:
        spec = _with_scheme(spec, *(("first", "always") if keys["legacy"] else ("always", "first")))
    if keys.get("split_by_punct") and Punctuation() not in spec.pre_tokenizers:
        spec = replace(spec, pre_tokenizers=(Punctuation(), *spec.pre_tokenizers))
    if "add_prefix_space" not in keys:
        return spec
    later = [step for step in spec.pre_tokenizers[1:] if isinstance(step, ByteLevel)]
    if keys["add_prefix_space"] and later and not later[0].add_prefix_space:
        # After another pre-tokenizer, ByteLevel would put a space before every word, such as each digit of a number.
        has_one = spec.pre_tokenizers[0] == _PREFIX_SPACE
        return spec if has_one else replace(spec, pre_tokenizers=(_PREFIX_SPACE, *spec.pre_tokenizers))
    return _with_prefix_space(spec, keys["add_prefix_space"], bytes_only=False)


def with_file_keys(spec: Spec, recipe: Recipe, declared: Mapping[str, Any]) -> Spec:
    """For `follow="files"`: apply the keys that the folder or the caller set, and that the class knows."""
    known = (*recipe.defaults, *recipe.file_keys)
    keys = {key: value for key, value in declared.items() if key in known and value is not None}
    spec = _with_casing(spec, keys)
    if "legacy" in recipe.file_keys and keys.get("legacy") is False:
        spec = _with_scheme(spec, "always", "first")
    if "add_prefix_space" in keys:
        spec = _with_prefix_space(spec, keys["add_prefix_space"], bytes_only=recipe.pipeline is None)
    if "trim_offsets" not in recipe.defaults:
        return spec
    offsets = {key: keys[key] for key in ("add_prefix_space", "trim_offsets") if key in keys}
    return replace(spec, post_processors=_changed(spec.post_processors, RobertaProcessing, **offsets))


def _with_casing(spec: Spec, keys: Mapping[str, Any]) -> Spec:
    steps = spec.normalizers
    for key, fields in BERT_FIELDS.items():
        if key in keys:
            steps = _changed(steps, BertNormalizer, **dict.fromkeys(fields, keys[key]))
    if "do_lower_case" in keys and not any(isinstance(step, BertNormalizer) for step in steps):
        if not keys["do_lower_case"]:
            steps = tuple(step for step in steps if step != Lowercase())
        elif Lowercase() not in steps:  # After the accents, as NFKD can make capitals: ™ becomes TM.
            at = steps.index(StripAccents()) + 1 if StripAccents() in steps else 0
            steps = (*steps[:at], Lowercase(), *steps[at:])
    return replace(spec, normalizers=steps)


def _with_prefix_space(spec: Spec, wanted: bool, bytes_only: bool) -> Spec:
    if (
        bytes_only and len(spec.pre_tokenizers) != 1
    ):  # After another pre-tokenizer, the space would go before every word.
        return spec
    spec = replace(spec, pre_tokenizers=_changed(spec.pre_tokenizers, ByteLevel, add_prefix_space=wanted))
    if bytes_only:
        return spec
    if wanted:
        return _with_scheme(spec, "never", "always")
    spec = _with_scheme(_with_scheme(spec, "always", "never"), "first", "never")
    return replace(
        spec,
        normalizers=tuple(step for step in spec.normalizers if not isinstance(step, Prepend)),
        decoders=spec.decoders and tuple(step for step in spec.decoders if not isinstance(step, Strip)),
    )


def _with_scheme(spec: Spec, old: str, new: str) -> Spec:
    if not any(isinstance(step, Metaspace) and step.prepend_scheme == old for step in spec.pre_tokenizers):
        return spec
    normalizers, pre_tokenizers = spec.normalizers, _changed(spec.pre_tokenizers, Metaspace, prepend_scheme=new)
    if old == "always" and WhitespaceSplit() in pre_tokenizers:
        # WhitespaceSplit drops the spaces, which only "always" brings back as ▁.
        pre_tokenizers = tuple(step for step in pre_tokenizers if step != WhitespaceSplit())
        normalizers += (STRIP_END, substitute(r"\s+", " "))
    decoders = spec.decoders and _changed(spec.decoders, Metaspace, prepend_scheme=new)
    return replace(spec, normalizers=normalizers, pre_tokenizers=pre_tokenizers, decoders=decoders)


def with_sampling(spec: Spec, options: Mapping[str, Any]) -> Spec:
    """Apply `sp_model_kwargs` and `seed`. For BPE, sentencepiece takes `alpha` as the dropout."""
    model, seed = spec.model, options.get("seed")
    if seed is not None and (type(seed) is not int or not 0 <= seed < 1 << 64):
        raise wrong_type("seed", "a whole number from 0 to 2**64 - 1", seed)
    sampling = read_sampling(options.get("sp_model_kwargs"))
    if isinstance(model, Unigram):
        sampling = sampling or model.sampling
        if sampling is None or sampling.nbest_size in (0, 1):
            return spec
        model = replace(model, sampling=sampling if seed is None else replace(sampling, seed=seed))
    elif isinstance(model, BPE):
        dropout = min(sampling.alpha, 1.0) if sampling else model.dropout
        model = replace(model, dropout=dropout, seed=seed if dropout and seed is not None else model.seed)
    return replace(spec, model=model)
