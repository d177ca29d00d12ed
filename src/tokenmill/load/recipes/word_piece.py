"""BERT and its relatives."""

from __future__ import annotations

from dataclasses import replace

from tokenmill.load.config import ADDITIONAL, Options
from tokenmill.load.recipes.recipe import BERT_TOKENS, FAIRSEQ_TOKENS, LSTRIP, WITH_TYPES, Recipe, Vocabulary, specials
from tokenmill.load.recipes.templates import BERT_TEMPLATE, TemplateContext, fill, template
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import WordPiece
from tokenmill.spec.normalizers import BertNormalizer
from tokenmill.spec.post_processors import PostProcessor, RobertaProcessing
from tokenmill.spec.pre_tokenizers import BertPreTokenizer

_OPTIONS = {"do_lower_case": True, "tokenize_chinese_chars": True, "strip_accents": None}


def _bert(vocabulary: Vocabulary, options: Options, clean_text: bool = True, prefix: str = "##") -> Spec:
    normalizer = BertNormalizer(
        clean_text, bool(options["tokenize_chinese_chars"]), options["strip_accents"], bool(options["do_lower_case"])
    )
    return Spec(
        WordPiece(vocabulary.ids, str(options["unk_token"])),
        normalizers=(normalizer,),
        pre_tokenizers=(BertPreTokenizer(),),
        decoders=(decoders.WordPiece(prefix),),
    )


def _funnel(vocabulary: Vocabulary, options: Options) -> Spec:
    return _bert(vocabulary, options, bool(options["clean_text"]), options["wordpieces_prefix"] or "")


def _dpr(vocabulary: Vocabulary, options: Options) -> Spec:
    """These classes accept `do_lower_case`, but always lowercase."""
    return _bert(vocabulary, options | {"do_lower_case": True})


def _mpnet_template(context: TemplateContext) -> PostProcessor:
    return RobertaProcessing(context.special("sep"), context.special("cls"), trim_offsets=True, add_prefix_space=False)


def _splinter_template(context: TemplateContext) -> PostProcessor:
    """The question comes first unless padding is on the left."""
    question_first = context.options.get("padding_side", "right") == "right"
    pair = "cls $A question dot sep $B:1 sep:1" if question_first else "cls $A sep $B:1 question dot sep:1"
    return fill(context, "cls $A sep", pair, dot=context.token("."))


_DISTILBERT = Recipe("DistilBertTokenizer", _bert, "vocab.txt", BERT_TOKENS | _OPTIONS, BERT_TEMPLATE)
_BERT = replace(_DISTILBERT, name="BertTokenizer", input_names=WITH_TYPES)

RECIPES = (
    replace(_BERT, aliases=("LxmertTokenizer", "MobileBertTokenizer", "SqueezeBertTokenizer")),
    _DISTILBERT,
    replace(_BERT, name="ConvBertTokenizer", runs_files=True),
    replace(_BERT, name="DPRContextEncoderTokenizer", pipeline=_dpr),
    replace(_BERT, name="DPRQuestionEncoderTokenizer", pipeline=_dpr),
    Recipe(
        "FunnelTokenizer",
        _funnel,
        "vocab.txt",
        FAIRSEQ_TOKENS
        | specials(sep="<sep>", cls="<cls>")
        | _OPTIONS
        | {"clean_text": True, "wordpieces_prefix": "##"},
        template("cls:2 $A sep", "cls:2 $A sep $B:1 sep:1"),
    ),
    Recipe(
        "MPNetTokenizer",
        _bert,
        "vocab.txt",
        FAIRSEQ_TOKENS | specials(unk="[UNK]") | _OPTIONS,
        _mpnet_template,
        token_flags={"mask_token": LSTRIP},
    ),
    Recipe(
        "SplinterTokenizer",
        _bert,
        "vocab.txt",
        BERT_TOKENS | specials(question="[QUESTION]") | _OPTIONS,
        _splinter_template,
        bos_eos_template=_splinter_template,
        loads_in_4=lambda config: not config[ADDITIONAL],  # it makes that list itself, and fails on a second one
        keys_omitted_for_4=(ADDITIONAL,),
    ),
)
