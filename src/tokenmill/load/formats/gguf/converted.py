"""The pipeline that transformers makes of a GGUF file. It lends the vocabulary to the class of a similar model."""

from __future__ import annotations

import re
from dataclasses import replace

from tokenmill.added import AddedEntry
from tokenmill.load.builder import Builder
from tokenmill.load.checks import Unsupported, short_repr
from tokenmill.load.config import Options
from tokenmill.load.formats.gguf.vocabulary import PREFIX, GgufVocabulary
from tokenmill.load.formats.sentencepiece_proto import PieceType
from tokenmill.load.model_types import CLASS_BY_TYPE, GENERIC
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.byte_level import cased_word_pattern, word_pattern
from tokenmill.load.recipes.recipe import Vocabulary
from tokenmill.load.recipes.steps import MARK_SPACES
from tokenmill.load.recipes.templates import TemplateContext
from tokenmill.load.special_tokens import with_added
from tokenmill.load.tokens import Token, as_special
from tokenmill.load.vocabulary import Merges, token_pairs
from tokenmill.settings import STANDARD_SPECIAL_TOKENS
from tokenmill.spec import Spec
from tokenmill.spec.byte_alphabet import ALPHABET, to_alphabet
from tokenmill.spec.models import ids_by_token
from tokenmill.spec.normalizers import Prepend
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import ByteLevel, Split

_LENDERS = {"gpt2": "GPT2Tokenizer", "llama": "LlamaTokenizer", "gemma4": "GemmaTokenizer", "t5": "T5Tokenizer"}
_GEMMAS = ("gemma", "gemma2", "gemma3")
# The architectures that it loads and that have a class of their own, with their model types.
_MODEL_TYPES = {
    **{name: name for name in ("gemma2", "gemma3", "gpt2", "mamba", "qwen2", "qwen3", "starcoder2", "t5")},
    "qwen2moe": "qwen2_moe",
    "qwen3moe": "qwen3_moe",
    "qwen35": "qwen3_5",
    "qwen35moe": "qwen3_5_moe",
    "t5encoder": "t5",
}
_THREE_DIGITS = r"\p{N}{1,3}"
# Any other `pre` gets GPT-2's split.
_PATTERNS = {
    "llama3 llama-v3 llama-bpe falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano dbrx smaug-bpe": word_pattern(
        digits=_THREE_DIGITS
    ),
    "qwen2 deepseek-r1-qwen kormo f2llmv2 megrez": word_pattern(),
    "qwen35": word_pattern(r"[\p{L}\p{M}]", r"\p{L}\p{M}"),
    "tekken": cased_word_pattern(),
    "gpt-4o llama4 kanana2 talkie minimax-m2": cased_word_pattern(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?", _THREE_DIGITS),
}
_SENTINELS = [f"<extra_id_{number}>" for number in range(100)]
_LETTERS = frozenset(ALPHABET)


def build(builder: Builder, vocabulary: GgufVocabulary) -> Spec:
    model, architecture = vocabulary.model, vocabulary.architecture
    if model not in _LENDERS:
        raise Unsupported(f"transformers cannot load a {short_repr(model)} tokenizer from a GGUF file")
    is_gemma = model == "llama" and architecture in _GEMMAS
    lender = RECIPES[_LENDERS["gemma4" if is_gemma else model]]
    assert lender.pipeline is not None
    spec = lender.pipeline(_bare_vocabulary(vocabulary, is_gemma), dict(lender.defaults))
    if model == "llama" and architecture == "phi3":
        spec = replace(spec, normalizers=(Prepend("▁"), MARK_SPACES), pre_tokenizers=())
    for names, pattern in _PATTERNS.items():
        if vocabulary.metadata.text(f"{PREFIX}pre") in names.split():
            spec = replace(spec, pre_tokenizers=(Split(Pattern(pattern, True)), ByteLevel(False, use_regex=False)))

    ids = ids_by_token(spec.model)
    own = [token for name in STANDARD_SPECIAL_TOKENS if (token := lender.defaults.get(name))]
    entries = _entries(vocabulary, own + (_SENTINELS if model == "t5" else []), ids)
    spec = replace(spec, added_tokens=with_added((), entries, ids, len(spec.model.vocab)))
    if lender.template:
        ids = ids | {entry.content: entry.id for entry in spec.added_tokens}
        spec = replace(spec, post_processors=(lender.template(TemplateContext(lender.defaults, ids.get)),))

    is_umt5 = architecture.startswith("t5") and "umt5" in vocabulary.metadata.text("general.name").lower()
    if builder.recipe.name == GENERIC and architecture in _MODEL_TYPES and not is_umt5:
        builder.recipe = RECIPES[CLASS_BY_TYPE[_MODEL_TYPES[architecture]]]
    builder.config.options.update(_options(vocabulary))  # There, the file beats the caller's arguments.
    return spec


def _bare_vocabulary(vocabulary: GgufVocabulary, is_gemma: bool) -> Vocabulary:
    tokens = vocabulary.tokens
    if vocabulary.model == "t5":  # The converter has written the sentinels as padding.
        padding = (token for token in tokens if re.fullmatch(r"\[PAD\d+\]", token))
        renamed = dict(zip(padding, reversed(_SENTINELS), strict=False))
        return Vocabulary([(renamed.get(token, token), score) for token, score in vocabulary.scored_tokens()])
    if is_gemma:
        tokens = ["▁" * len(token) if " " in token and not token.strip() else token for token in tokens]
    spelled = tokens
    if vocabulary.model == "gpt2":
        spelled = [token if _LETTERS.issuperset(token) else to_alphabet(token.encode()) for token in tokens]
    ids = {token: token_id for token_id, token in enumerate(spelled)}
    if f"{PREFIX}merges" in vocabulary.metadata or f"{PREFIX}scores" not in vocabulary.metadata:
        return Vocabulary(ids, vocabulary.merges())
    by_place = {token: float(-token_id) for token, token_id in ids.items()}
    return Vocabulary(ids, _derived_merges(by_place if is_gemma else dict(vocabulary.scored_tokens())))


def _derived_merges(scores: dict[str, float]) -> Merges:
    """The best score first and, among equal ones, the longest parts."""
    merges = [pair for pairs in token_pairs(scores, scores) for pair in pairs]
    return sorted(merges, key=lambda pair: (-scores[pair[0] + pair[1]], -len(pair[0]), -len(pair[1])))


def _entries(vocabulary: GgufVocabulary, lenders_tokens: list[str], ids: dict[str, int]) -> list[AddedEntry]:
    control = vocabulary.of_type(PieceType.CONTROL)
    special = lenders_tokens + [token for token in control if vocabulary.model != "gpt2" or _LETTERS.issuperset(token)]
    plain = [token for token in vocabulary.of_type(PieceType.USER_DEFINED) if token in ids or token in lenders_tokens]
    return [token.entry() for token in (*map(as_special, special), *(Token(text, normalized=False) for text in plain))]


def _options(vocabulary: GgufVocabulary) -> Options:
    kinds = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding"}
    options: Options = {f"{kind}_token": vocabulary.named_token(key) for kind, key in kinds.items()}
    if vocabulary.model == "llama":
        options["add_bos_token"] = True
    for key in ("add_bos_token", "add_eos_token"):
        if PREFIX + key in vocabulary.metadata:
            options[key] = vocabulary.flag(key, False)
    if vocabulary.model == "gemma4":
        options["add_bos_token"] = False
    if template := vocabulary.metadata.text("tokenizer.chat_template"):
        options["chat_template"] = template
    return options
