"""GPT-2 and the other classes whose BPE works on bytes."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tokenmill.load.config import Options
from tokenmill.load.recipes.recipe import BERT_TOKENS, FAIRSEQ_TOKENS, TYPES_LAST, Recipe, Vocabulary, specials
from tokenmill.load.recipes.steps import substitute
from tokenmill.load.recipes.templates import TemplateContext, bos_eos, template
from tokenmill.load.tokens import Token
from tokenmill.spec import Spec, post_processors
from tokenmill.spec.models import BPE
from tokenmill.spec.normalizers import Lowercase, Normalizer, UnicodeForm
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.post_processors import PostProcessor, RobertaProcessing
from tokenmill.spec.pre_tokenizers import ByteLevel, Digits, PreTokenizer, Split

_NFC = UnicodeForm("NFC")
END_OF_TEXT = "<|endoftext|>"
_GPT2_OPTIONS = specials(unk=END_OF_TEXT, bos=END_OF_TEXT, eos=END_OF_TEXT, pad=None) | {"add_prefix_space": False}
_QWEN_OPTIONS = specials(unk=END_OF_TEXT, bos=None, eos=END_OF_TEXT, pad=END_OF_TEXT) | {"add_prefix_space": None}
_CLIP_WORDS = r"<\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+"
# It looks like a regex, but transformers passes it to Split as a literal string.
_NOUGAT_PUNCTUATION = r"""[\(\)\[\]\{\}]|([!\"#\$%\&'\*\+,\-\./:;<=>\?\\\^_`\|\~])\1*"""


def word_pattern(letters: str = r"\p{L}", not_symbols: str = r"\p{L}", digits: str = r"\p{N}") -> str:
    """The split of GPT-4, in the variations that later models made."""
    return (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?{letters}+|{digits}"
        rf"| ?[^\s{not_symbols}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


def cased_word_pattern(ending: str = "", digits: str = r"\p{N}") -> str:
    """The split of GPT-4o and Mistral, in which a capital after a small letter starts a word."""
    lead = r"[^\r\n\p{L}\p{N}]?"
    capitals, small = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
    return (
        f"{lead}{capitals}*{small}+{ending}|{lead}{capitals}+{small}*{ending}|{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


def _spec(vocabulary: Vocabulary, *pre_tokenizers: PreTokenizer, normalizers: tuple[Normalizer, ...] = ()) -> Spec:
    model = BPE(vocabulary.ids, vocabulary.merges, continuing_subword_prefix="", end_of_word_suffix="")
    return Spec(model, normalizers=normalizers, pre_tokenizers=pre_tokenizers, decoders=(ByteLevel(),))


def gpt2(vocabulary: Vocabulary, options: Options) -> Spec:
    return _spec(vocabulary, ByteLevel(bool(options["add_prefix_space"])))


def _neox(vocabulary: Vocabulary, options: Options) -> Spec:
    pre_tokenizer = ByteLevel(bool(options["add_prefix_space"]), bool(options["trim_offsets"]))
    return _spec(vocabulary, pre_tokenizer, normalizers=(_NFC,))


def _cohere(vocabulary: Vocabulary, options: Options) -> Spec:
    pre_tokenizer = ByteLevel(bool(options["add_prefix_space"]))
    return _spec(vocabulary, Digits(individual_digits=True), pre_tokenizer, normalizers=(_NFC,))


def _qwen2(vocabulary: Vocabulary, options: Options, pattern: str = word_pattern()) -> Spec:
    to_bytes = ByteLevel(bool(options["add_prefix_space"]), use_regex=False)
    return _spec(vocabulary, Split(Pattern(pattern, is_regex=True)), to_bytes, normalizers=(_NFC,))


def _clip(vocabulary: Vocabulary, options: Options) -> Spec:
    words = Split(Pattern(_CLIP_WORDS, is_regex=True), "Removed", invert=True)
    spec = _spec(vocabulary, words, ByteLevel(False), normalizers=(_NFC, substitute(r"\s+", " "), Lowercase()))
    model = BPE(vocabulary.ids, vocabulary.merges, None, str(options["unk_token"]), "", "</w>")
    return replace(spec, model=model)


def _nougat(vocabulary: Vocabulary, options: Options) -> Spec:
    return _spec(
        vocabulary,
        Split(Pattern("SPL1T-TH1S-Pl3A5E"), "Removed"),
        Digits(individual_digits=True),
        Split(Pattern(_NOUGAT_PUNCTUATION)),
        Split(Pattern("\n")),
        ByteLevel(False),
        normalizers=(UnicodeForm("NFKC"),),
    )


def _roberta_template(context: TemplateContext) -> PostProcessor:
    trim_offsets, add_prefix_space = (bool(context.options[key]) for key in ("trim_offsets", "add_prefix_space"))
    return RobertaProcessing(context.special("sep"), context.special("cls"), trim_offsets, add_prefix_space)


def _clip_template(context: TemplateContext) -> PostProcessor:
    return RobertaProcessing(context.special("eos"), context.special("bos"), trim_offsets=False, add_prefix_space=False)


def _codegen_inputs(options: Options) -> None:
    if options["return_token_type_ids"]:
        options.setdefault("model_input_names", list(TYPES_LAST))


_QWEN3_5_WORDS = word_pattern(r"[\p{L}\p{M}]", r"\p{L}\p{M}")
_GPT2 = Recipe("GPT2Tokenizer", gpt2, "vocab.json", _GPT2_OPTIONS)

RECIPES = (
    _GPT2,
    replace(
        _GPT2,
        name="RobertaTokenizer",
        defaults=FAIRSEQ_TOKENS | {"add_prefix_space": False, "trim_offsets": True},
        template=_roberta_template,
        aliases=("BartTokenizer", "LEDTokenizer", "MvpTokenizer"),
    ),
    replace(
        _GPT2,
        name="BlenderbotTokenizer",
        defaults=FAIRSEQ_TOKENS | {"add_prefix_space": True},
        token_flags={"mask_token": Token("", lstrip=True, normalized=False)},
    ),
    replace(
        _GPT2,
        name="CodeGenTokenizer",
        defaults=_GPT2_OPTIONS | {"return_token_type_ids": False},
        fallback_template=lambda _: post_processors.ByteLevel(trim_offsets=False),
        prepare=_codegen_inputs,
    ),
    replace(
        _GPT2,
        name="DebertaTokenizer",
        defaults=BERT_TOKENS | specials(bos="[CLS]", eos="[SEP]") | {"add_prefix_space": False},
        template=template("cls $A sep", "cls $A sep sep $B sep"),
        input_names=TYPES_LAST,
    ),
    Recipe(
        "GPTNeoXTokenizer",
        _neox,
        "vocab.json",
        _GPT2_OPTIONS | specials(pad="<|padding|>") | {"trim_offsets": True},
        bos_eos,
        bos_eos_in_4=True,
    ),
    Recipe(
        "CohereTokenizer",
        _cohere,
        "vocab.json",
        specials(unk="<UNK>", bos="<BOS_TOKEN>", eos="<|END_OF_TURN_TOKEN|>", pad="<PAD>", cls="<CLS>", sep="<SEP>")
        | {"mask_token": "<MASK_TOKEN>", "add_prefix_space": False, "use_default_system_prompt": False},
        adds_again="with_flags",
        padding_side="left",
        bos_eos_in_4=True,
    ),
    Recipe("Qwen2Tokenizer", _qwen2, "vocab.json", _QWEN_OPTIONS, adds_again="without_flags"),
    Recipe("Qwen3_5Tokenizer", partial(_qwen2, pattern=_QWEN3_5_WORDS), "vocab.json", _QWEN_OPTIONS, loads_in_4=False),
    Recipe(
        "CLIPTokenizer",
        _clip,
        "vocab.json",
        specials(unk=END_OF_TEXT, bos="<|startoftext|>", eos=END_OF_TEXT, pad=END_OF_TEXT),
        _clip_template,
        decode_rule="end_of_word",
    ),
    Recipe(
        "NougatTokenizer",
        _nougat,
        "vocab.json",
        specials(unk="<unk>", bos="<s>", eos="</s>", pad="<pad>"),
        template("bos $A eos", "$A $B:1"),
    ),
)
