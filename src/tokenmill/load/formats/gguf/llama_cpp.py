"""The pipeline that gives llama.cpp's ids for a GGUF file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, Unsupported, checked_text, short_repr
from tokenmill.load.config import Options
from tokenmill.load.formats.gguf.models import bpe, sentencepiece_bpe, unigram, word_piece
from tokenmill.load.formats.gguf.special_tokens import added_tokens
from tokenmill.load.formats.gguf.splits import RULES
from tokenmill.load.formats.gguf.vocabulary import PREFIX, GgufVocabulary
from tokenmill.load.model_types import GENERIC
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import WITH_TYPES
from tokenmill.load.recipes.templates import BERT_WORDS, TemplateContext, fill
from tokenmill.spec import Spec


class _Model(NamedTuple):
    pipeline: Callable[[GgufVocabulary, dict[str, int], Options], Spec]
    default_ids: dict[str, int]  # of the special tokens that the file does not name


_MODELS = {
    "gpt2": _Model(bpe, {"bos": 11, "eos": 11}),
    "gemma4": _Model(bpe, {}),
    "whitespace": _Model(bpe, {"bos": 11, "eos": 11}),
    "llama": _Model(sentencepiece_bpe, {"unk": 0, "bos": 1, "eos": 2}),
    "t5": _Model(unigram, {"pad": 0, "eos": 1, "unk": 2}),
    "bert": _Model(word_piece, {"pad": 0, "unk": 100, "bos": 101, "sep": 102, "mask": 103}),
}
# The file's names for the special tokens. The misspelling is the format's.
_KINDS = {"bos": "bos", "eos": "eos", "unk": "unknown", "sep": "seperator", "pad": "padding", "mask": "mask"}


def build(builder: Builder, vocabulary: GgufVocabulary) -> Spec:
    if vocabulary.model not in _MODELS:
        raise Unsupported(
            f"{PREFIX}model is {short_repr(vocabulary.model)}, and only these are supported: {', '.join(_MODELS)}"
        )
    model, options = _MODELS[vocabulary.model], builder.config.options
    builder.recipe = RECIPES[GENERIC]  # The class of a `config=` argument would bring tokens and a template of its own.
    # llama.cpp reads a token up to its first NUL, and has this name for one that is then empty.
    tokens = [token.partition("\0")[0] or f"[EMPTY_{index}]" for index, token in enumerate(vocabulary.tokens)]
    vocabulary = replace(vocabulary, tokens=tokens)
    ids = vocabulary.ids()
    added = added_tokens(vocabulary, ids)

    stated = {f"{kind}_token": token for kind, key in _KINDS.items() if (token := vocabulary.named_token(key))}
    defaults = {f"{kind}_token": tokens[index] for kind, index in model.default_ids.items() if index < len(tokens)}
    if model.pipeline is bpe:
        builder.format_options = ("split_pattern",)
    if (given := options.get("split_pattern")) is not None:
        checked_text(given, "split_pattern")
    spec = replace(model.pipeline(vocabulary, ids, defaults | stated | {"split_pattern": given}), added_tokens=added)

    ends = _ends(vocabulary)
    # A default id may be that of any token, such as a comma. Name it only if it is special, or has to be added.
    special = {entry.content for entry in added if entry.special}
    named = {key: token for key, token in defaults.items() if token in special or ends.get(f"add_{key}")} | stated
    if vocabulary.model == "bert":
        named = defaults | stated
        named["cls_token"] = named.pop("bos_token", "") or _missing("bos_token")
        spec = replace(spec, post_processors=(fill(TemplateContext(named, ids.get), *BERT_WORDS),))
        options.setdefault("model_input_names", list(WITH_TYPES))
    for key in ("bos_token", "eos_token"):
        if ends.get(f"add_{key}") and key not in named:
            _missing(key)
    for key, value in (named | ends | _settings(vocabulary)).items():
        options.setdefault(key, value)
    return spec


def _missing(key: str) -> str:
    raise BadFile(f"every text is to get a {key}, but there is no {PREFIX}{key}_id")


def _ends(vocabulary: GgufVocabulary) -> dict[str, bool]:
    """Whether BOS and EOS go around a text. A bert model has its own two tokens, whatever the file says."""
    model, pre = vocabulary.model, vocabulary.pre
    if model == "bert":
        return {}
    by_default = model == "llama" or (model != "t5" and pre in RULES and RULES[pre].add_bos)
    # llama.cpp overrules the flag here, which early files of Gemma 4 had wrong.
    is_forced = model in ("gpt2", "gemma4") and pre in ("gemma4", "granite-embed-multi-311m")
    return {
        "add_bos_token": vocabulary.flag("add_bos_token", by_default) or is_forced,
        "add_eos_token": vocabulary.flag("add_eos_token", model == "t5"),
    }


def _settings(vocabulary: GgufVocabulary) -> Options:
    length = vocabulary.metadata.get(f"{vocabulary.architecture}.context_length")
    settings: Options = {"chat_template": vocabulary.chat_template()}
    return settings | ({"model_max_length": length} if type(length) is int and length > 0 else {})
