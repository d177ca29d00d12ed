"""`fix_mistral_regex`: Mistral tokenizers converted before transformers 5 have GPT-4's split, not theirs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tokenmill.load.recipes.byte_level import cased_word_pattern, word_pattern
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Metaspace, Split

_MODEL_TYPES = (None, "mistral", "mistral3", "voxtral", "ministral", "pixtral")
_WRONG_SPLITS = [Split(Pattern(word_pattern(digits=digits), is_regex=True)) for digits in (r"\p{N}", r"\p{N}{1,3}")]
# Mistral's vocabulary, tekken, has a thousand special tokens, then the bytes, then these first merges.
_TEKKEN_IDS = {"Ā": 1000, "a": 1097, "ĠĠ": 1256, "Ġt": 1257, "er": 1258, "in": 1259}


def with_mistral_split(spec: Spec, read_model_config: Callable[[], Mapping[str, Any]], asked: bool) -> Spec:
    """If `asked`, fix the pre-tokenizer wherever transformers would. Otherwise only for Mistral's own vocabulary."""
    if not spec.pre_tokenizers or not (asked or _is_tekken(spec)):
        return spec
    if not (_is_old_mistral(spec, read_model_config()) or (not asked and spec.pre_tokenizers[0] in _WRONG_SPLITS)):
        return spec
    rest = spec.pre_tokenizers[1:] or spec.pre_tokenizers
    if len(spec.pre_tokenizers) == 1 and isinstance(rest[0], Metaspace):
        rest = (ByteLevel(False, use_regex=False),)
    return replace(spec, pre_tokenizers=(Split(Pattern(cased_word_pattern(), is_regex=True)), *rest))


def _is_old_mistral(spec: Spec, model_config: Mapping[str, Any]) -> bool:
    major = str(model_config.get("transformers_version") or "0").partition(".")[0]
    is_old = major in ("0", "1", "2", "3", "4") and model_config.get("model_type") in _MODEL_TYPES
    is_large = len(spec.model.vocab) + sum(entry.id >= len(spec.model.vocab) for entry in spec.added_tokens) > 100_000
    return bool(model_config) and is_old and is_large


def _is_tekken(spec: Spec) -> bool:
    return isinstance(spec.model, BPE) and _TEKKEN_IDS.items() <= spec.model.vocab.items()
