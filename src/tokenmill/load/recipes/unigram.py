"""T5, ALBERT, XLM-R and the other classes that run SentencePiece's Unigram models."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tokenmill.load.checks import BadFile, short_repr, wrong_type
from tokenmill.load.config import ADDITIONAL, Options
from tokenmill.load.limits import MAX_NUMBERED_TOKENS
from tokenmill.load.recipes.ctc import CtcMethods
from tokenmill.load.recipes.recipe import BERT_TOKENS, FAIRSEQ_TOKENS, LSTRIP, TYPES_LAST, Recipe, Vocabulary, specials
from tokenmill.load.recipes.steps import BY_WHITESPACE, DROP_ACCENTS, ONE_MARK, ONE_SPACE, STRIP_END, substitute, when
from tokenmill.load.recipes.templates import BERT_TEMPLATE, BERT_WORDS, FAIRSEQ_TEMPLATE, template
from tokenmill.load.vocabulary import ScoredTokens, unscored
from tokenmill.spec import Spec
from tokenmill.spec.models import Unigram
from tokenmill.spec.normalizers import Lowercase, Normalizer, Replace, UnicodeForm
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Metaspace, PrependScheme, PreTokenizer, Punctuation

Normalizers = tuple[Normalizer, ...]

_QUOTES = (Replace(Pattern("``"), '"'), Replace(Pattern("''"), '"'))
_WITHOUT_CHARSMAP = (substitute(r"\s{2,}|[\n\r\t]", " "), UnicodeForm("NFC"), STRIP_END)
_PREFIXED = {"add_prefix_space": True}
_ALBERT_TOKENS = BERT_TOKENS | specials(bos="[CLS]", eos="[SEP]", unk="<unk>", pad="<pad>")


def unigram_recipe(
    name: str,
    vocab_file: str,
    defaults: dict[str, Any],
    unk_id: int | None,
    normalizers: Callable[[Vocabulary, Options], Normalizers] = lambda vocabulary, _: vocabulary.precompiled,
    before: tuple[PreTokenizer, ...] = (),
    unprefixed: PrependScheme = "never",
    **more: Any,
) -> Recipe:
    """`before` are pre-tokenizers that run ahead of Metaspace. `unk_id` is None unless transformers hard-codes it."""

    def pipeline(vocabulary: Vocabulary, options: Options) -> Spec:
        entries = vocabulary.scored_tokens
        prefixed = "add_prefix_space" not in defaults or options["add_prefix_space"]
        metaspace = Metaspace(prepend_scheme="always" if prefixed else unprefixed)
        punctuation = (Punctuation(),) if "split_by_punct" in defaults and options["split_by_punct"] else ()
        return Spec(
            Unigram(entries, _unknown_id(entries, options, unk_id)),
            normalizers=normalizers(vocabulary, options),
            pre_tokenizers=(*punctuation, *before, metaspace),
            decoders=(metaspace,),
        )

    fixed_ids = {} if unk_id is None else {"unk_token": unk_id}
    return Recipe(name, pipeline, vocab_file, defaults, fixed_ids=fixed_ids, **more)


def _count_option(options: Options, key: str, default: int) -> int:
    count = options.get(key, default)
    if type(count) is not int or not 0 <= count <= MAX_NUMBERED_TOKENS:
        raise wrong_type(key, f"a whole number from 0 to {MAX_NUMBERED_TOKENS:,}", count)
    return count


def _unknown_id(entries: ScoredTokens, options: Options, assumed: int | None) -> int:
    unknown = str(options["unk_token"])
    if assumed is None:
        assumed = _count_option(options, "unk_id", 0)
    if assumed >= len(entries) or entries[assumed][0] != unknown:
        assumed = next((index for index, (token, _) in enumerate(entries) if token == unknown), assumed)
    if assumed >= len(entries):
        raise BadFile(f"unk_token {short_repr(unknown)} is not in the vocabulary")
    return assumed


def _case_and_accents(vocabulary: Vocabulary, options: Options) -> Normalizers:
    accents = when(not options["keep_accents"], *DROP_ACCENTS)
    return accents + when(options["do_lower_case"], Lowercase()) + vocabulary.precompiled


def _deberta(vocabulary: Vocabulary, options: Options) -> Normalizers:
    cleaning = (*vocabulary.precompiled, STRIP_END, ONE_SPACE) if vocabulary.charsmap else _WITHOUT_CHARSMAP
    return when(options["do_lower_case"], Lowercase()) + cleaning


def _sentinels(options: Options) -> list[str]:
    return [f"<extra_id_{number}>" for number in range(_count_option(options, "extra_ids", 100))]


def _add_sentinels(options: Options) -> None:
    given, sentinels = options.get(ADDITIONAL) or [], _sentinels(options)
    listed = sum("<extra_id_" in str(token) for token in given)
    if listed and sentinels and listed != len(sentinels):
        raise BadFile(f"extra_ids is {len(sentinels)}, but {ADDITIONAL} lists {listed} such tokens")
    options[ADDITIONAL] = given if listed else [*given, *sentinels]


def fairseq_order(entries: ScoredTokens, options: Options, *languages: str, first: str = "bos_token") -> ScoredTokens:
    """fairseq's dictionaries start with four tokens of their own, in place of SentencePiece's three."""
    tokens = FAIRSEQ_TOKENS | options
    head = unscored(*(tokens[name] for name in (first, "pad_token", "eos_token", "unk_token")))
    return head + entries[3:] + unscored(*languages, tokens["mask_token"])


def _camembert_order(entries: ScoredTokens, options: Options) -> ScoredTokens:
    tokens = FAIRSEQ_TOKENS | options
    head = unscored("<s>NOTUSED", tokens["pad_token"], "</s>NOTUSED", tokens["unk_token"])
    return [*head, ("<unk>NOTUSED", -100.0), *entries[1:], *unscored(tokens["mask_token"])]


def _pegasus_fillers(options: Options) -> list[str]:
    return [f"<unk_{number}>" for number in range(2, _count_option(options, "offset", 103))]


def _pegasus_order(entries: ScoredTokens, options: Options) -> ScoredTokens:
    masks = (options.get("mask_token", "<mask_1>"), options.get("mask_token_sent", "<mask_2>"))
    head = unscored(options.get("pad_token", "<pad>"), options.get("eos_token", "</s>"))
    head += unscored(*dict.fromkeys(str(mask) for mask in masks if mask is not None))
    return head + [(filler, -100.0) for filler in _pegasus_fillers(options)] + entries[2:]


def _pegasus_tokens(options: Options) -> None:
    mask = options["mask_token_sent"]
    masks = [] if mask is None or mask in (options.get(ADDITIONAL) or ()) else [mask]
    options[ADDITIONAL] = masks + _pegasus_fillers(options)


def _default_extra(options: Options, *tokens: str) -> None:
    if options.get(ADDITIONAL) is None:
        options[ADDITIONAL] = list(tokens)


def _add_madeupwords(options: Options) -> None:
    given = options.get(ADDITIONAL) or []
    options[ADDITIONAL] = given + [word for number in range(7) if (word := f"<madeupword{number}>") not in given]


_PEGASUS_TOKENS = specials(pad="<pad>", eos="</s>", unk="<unk>")  # transformers 4 takes no others
_T5_OPTIONS = specials(eos="</s>", unk="<unk>", pad="<pad>") | {"extra_ids": 100}
_T5_TEMPLATE = template("$A eos", "$A eos $B eos", eos="</s>")
_SENTINELS_ONLY = unigram_recipe(
    "VideoPrismTokenizer",
    "spiece.model",
    _T5_OPTIONS,
    2,
    before=BY_WHITESPACE,
    prepare=_add_sentinels,
    arrange=lambda entries, options: entries + unscored(*reversed(_sentinels(options))),
    loads_in_4=False,
)
_ALBERT = unigram_recipe(
    "AlbertTokenizer",
    "spiece.model",
    _ALBERT_TOKENS | _PREFIXED | {"do_lower_case": True, "keep_accents": False, "trim_offsets": True},
    1,
    lambda vocabulary, options: _QUOTES + _case_and_accents(vocabulary, options),
    BY_WHITESPACE,
    fallback_template=template(*BERT_WORDS, cls="[CLS]", sep="[SEP]"),
)

RECIPES = (
    _ALBERT,
    replace(
        _ALBERT,
        name="FNetTokenizer",
        runs_files=True,
        fallback_template=None,
        fixed_ids={},
        input_names=("input_ids", "token_type_ids"),
    ),
    _SENTINELS_ONLY,
    replace(
        _SENTINELS_ONLY,
        name="T5Tokenizer",
        template=_T5_TEMPLATE,
        loads_in_4=True,
        file_keys=("legacy", "add_prefix_space"),
        keys_omitted_for_4=("add_prefix_space",),  # it would ask for the SentencePiece model
    ),
    unigram_recipe(
        "LasrTokenizer",
        "spiece.model",
        _T5_OPTIONS,
        3,
        before=BY_WHITESPACE,
        template=_T5_TEMPLATE,
        prepare=_add_sentinels,
        loads_in_4=False,
        methods=CtcMethods,
        decode_rule="ctc",
    ),
    unigram_recipe(
        "XLMRobertaTokenizer",
        "sentencepiece.bpe.model",
        FAIRSEQ_TOKENS | _PREFIXED,
        3,
        before=BY_WHITESPACE,
        template=FAIRSEQ_TEMPLATE,
        arrange=fairseq_order,
    ),
    unigram_recipe(
        "CamembertTokenizer",
        "sentencepiece.bpe.model",
        FAIRSEQ_TOKENS | _PREFIXED,
        None,
        before=BY_WHITESPACE,
        template=FAIRSEQ_TEMPLATE,
        token_flags={"mask_token": LSTRIP._replace(special=True)},
        prepare=lambda options: _default_extra(options, "<s>NOTUSED", "</s>NOTUSED", "<unk>NOTUSED"),
        arrange=_camembert_order,
    ),
    unigram_recipe(
        "BarthezTokenizer",
        "sentencepiece.bpe.model",
        FAIRSEQ_TOKENS | _PREFIXED,
        3,
        lambda vocabulary, _: (
            (*vocabulary.precompiled, STRIP_END, ONE_MARK) if vocabulary.charsmap else _WITHOUT_CHARSMAP
        ),
        token_flags={"mask_token": LSTRIP},
    ),
    unigram_recipe(
        "BigBirdTokenizer",
        "spiece.model",
        BERT_TOKENS | specials(unk="<unk>", bos="<s>", eos="</s>", pad="<pad>") | _PREFIXED,
        None,
        lambda *_: (substitute(r" +\z", ""), ONE_MARK),
        template=BERT_TEMPLATE,
        token_flags={"mask_token": LSTRIP},
    ),
    unigram_recipe(
        "DebertaV2Tokenizer",
        "spm.model",
        BERT_TOKENS
        | specials(bos="[CLS]", eos="[SEP]")
        | _PREFIXED
        | {"do_lower_case": False, "split_by_punct": False, "unk_id": 1},
        None,
        _deberta,
        unprefixed="first",
        template=BERT_TEMPLATE,
        input_names=TYPES_LAST,
    ),
    unigram_recipe(
        "PegasusTokenizer",
        "spiece.model",
        _PEGASUS_TOKENS | {"mask_token": "<mask_2>", "mask_token_sent": "<mask_1>", "offset": 103},
        None,
        lambda vocabulary, _: (*(vocabulary.precompiled or [substitute(r"\n", " ")]), ONE_SPACE),
        template=template("$A eos", "$A $B eos"),
        prepare=_pegasus_tokens,
        arrange=_pegasus_order,
        loads_in_4=lambda config: _PEGASUS_TOKENS.items() <= config.items(),
    ),
    unigram_recipe(
        "RemBertTokenizer",
        "sentencepiece.model",
        _ALBERT_TOKENS | _PREFIXED | {"do_lower_case": False, "keep_accents": True, "remove_space": True},
        2,
        lambda vocabulary, options: (*_QUOTES, ONE_SPACE, *_case_and_accents(vocabulary, options)),
        template=BERT_TEMPLATE,
        adds_again="with_flags",
    ),
    unigram_recipe(
        "XGLMTokenizer",
        "tokenizer.model",
        specials(bos="<s>", eos="</s>", sep="</s>", cls="<s>", unk="<unk>", pad="<pad>") | _PREFIXED,
        3,
        lambda vocabulary, _: (*vocabulary.precompiled, ONE_SPACE),
        template=template("eos $A", "eos $A eos eos $B"),
        prepare=_add_madeupwords,
    ),
    unigram_recipe(
        "XLNetTokenizer",
        "spiece.model",
        FAIRSEQ_TOKENS
        | specials(sep="<sep>", cls="<cls>")
        | {"unk_id": 0, "do_lower_case": False, "remove_space": True, "keep_accents": False},
        None,
        lambda vocabulary, options: _QUOTES + _case_and_accents(vocabulary, options | {"keep_accents": False}),
        BY_WHITESPACE,
        template=template("$A sep cls:2", "$A sep $B:1 sep:1 cls:2"),
        token_flags={"mask_token": LSTRIP},
        prepare=lambda options: _default_extra(options, "<eop>", "<eod>"),
        padding_side="left",
    ),
)
