"""Classes whose BPE works on characters: Llama and its relatives, and those that mark the ends of words."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tokenmill.load.config import ADDITIONAL, EXTRA, Config, Options
from tokenmill.load.formats.sentencepiece_proto import PieceType, SentencePieceModel, merges_by_score
from tokenmill.load.recipes.recipe import WITH_TYPES, Recipe, Vocabulary, specials
from tokenmill.load.recipes.steps import DROP_FIRST_SPACE, MARK_SPACES, ONE_SPACE, UNMARK_SPACES, when
from tokenmill.load.recipes.templates import TemplateContext, template
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import Merges
from tokenmill.spec import Spec
from tokenmill.spec.decoders import BPEDecoder, ByteFallback, Decoder, Fuse
from tokenmill.spec.models import BPE
from tokenmill.spec.normalizers import BertNormalizer, Lowercase
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.post_processors import BertProcessing, PostProcessor
from tokenmill.spec.pre_tokenizers import BertPreTokenizer, Metaspace, PrependScheme, Split, WhitespaceSplit

DECODERS: tuple[Decoder, ...] = (UNMARK_SPACES, ByteFallback(), Fuse())
LLAMA_OPTIONS = specials(unk="<unk>", bos="<s>", eos="</s>") | {"use_default_system_prompt": False}
_GEMMA_TOKENS = specials(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>", mask="<mask>")
_PROTEIN_TOKENS = ("<cls>", "<pad>", "<eos>", "<unk>", *"LAGVSERTIDPKQNFYMHWCXBUZO.-|", "<mask>")


def fused_bpe(vocabulary: Vocabulary, unk_token: object, byte_fallback: bool) -> BPE:
    unknown = None if unk_token is None else str(unk_token)
    return BPE(vocabulary.ids, vocabulary.merges, unk_token=unknown, fuse_unk=True, byte_fallback=byte_fallback)


def llama(vocabulary: Vocabulary, options: Options) -> Spec:
    prefixed = options["add_prefix_space"] is not False
    scheme: PrependScheme = "never" if not prefixed else "always" if options["legacy"] else "first"
    return Spec(
        fused_bpe(vocabulary, None, byte_fallback=True),
        pre_tokenizers=(Metaspace(prepend_scheme=scheme, split=False),),
        decoders=(*DECODERS, DROP_FIRST_SPACE) if prefixed else DECODERS,
    )


def _ergo(vocabulary: Vocabulary, options: Options) -> Spec:
    model = fused_bpe(vocabulary, options["unk_token"], byte_fallback=True)
    return Spec(model, normalizers=(MARK_SPACES,), decoders=DECODERS)


def _ergo_merges(source: SentencePieceModel, config: Config) -> Merges:
    """This class alone ranks merges by score, and adds the model's own tokens without listing them."""
    del config.options[ADDITIONAL]
    ids = {piece: token_id for token_id, (piece, _) in enumerate(source.pieces)}
    for token_id, kind in enumerate(source.types):
        if kind in (PieceType.UNKNOWN, PieceType.CONTROL, PieceType.USER_DEFINED):
            plain = kind == PieceType.USER_DEFINED
            config.added.setdefault(token_id, Token(source.pieces[token_id][0], special=not plain))
    merges = merges_by_score(source.of_type(PieceType.NORMAL, PieceType.USER_DEFINED, PieceType.UNUSED))
    places = {piece: place for place, piece in enumerate(dict.fromkeys(map("".join, merges)))}
    return sorted(merges, key=lambda pair: (places["".join(pair)], ids[pair[0]]))


def _gemma(vocabulary: Vocabulary, options: Options) -> Spec:
    return replace(_ergo(vocabulary, options), pre_tokenizers=(Split(Pattern(" "), "MergedWithPrevious"),))


def _siglip2(vocabulary: Vocabulary, options: Options) -> Spec:
    return replace(_gemma(vocabulary, options), normalizers=(Lowercase(), MARK_SPACES))


def _tipsv2(vocabulary: Vocabulary, options: Options) -> Spec:
    return Spec(
        fused_bpe(vocabulary, None, byte_fallback=True),
        normalizers=when(options["do_lower_case"], Lowercase()) + vocabulary.precompiled,
        pre_tokenizers=(WhitespaceSplit(), Metaspace()),
        decoders=(Metaspace(), ByteFallback(), Fuse()),
    )


def reformer(vocabulary: Vocabulary, options: Options) -> Spec:
    return Spec(
        fused_bpe(vocabulary, options["unk_token"], byte_fallback=False),
        normalizers=when(vocabulary.charsmap, *vocabulary.precompiled, ONE_SPACE),
        pre_tokenizers=(Metaspace(),),
        decoders=(Metaspace(),),
    )


def _word_ends(normalizer: BertNormalizer, prefix: str | None, vocabulary: Vocabulary, options: Options) -> Spec:
    return Spec(
        BPE(vocabulary.ids, vocabulary.merges, None, str(options["unk_token"]), prefix, "</w>"),
        normalizers=(normalizer,),
        pre_tokenizers=(BertPreTokenizer(),),
        decoders=(BPEDecoder(),),
    )


def _herbert_template(context: TemplateContext) -> PostProcessor:
    return BertProcessing(context.special("sep"), context.special("cls"))


def _proteins(vocabulary: Vocabulary, options: Options) -> Spec:
    vocab = {token: token_id for token_id, token in enumerate(_PROTEIN_TOKENS)}
    return Spec(BPE(vocab, [], unk_token=str(options["unk_token"])))


def _bos_defaults_to_cls(options: Options) -> None:
    if options["bos_token"] is None:
        options["bos_token"] = options["cls_token"]


GEMMA = Recipe(
    "GemmaTokenizer",
    _gemma,
    "tokenizer.model",
    _GEMMA_TOKENS,
    sentencepiece_bpe=True,
    padding_side="left",
    bos_eos_in_4=True,
)

RECIPES = (
    GEMMA,
    replace(GEMMA, name="Siglip2Tokenizer", pipeline=_siglip2, loads_in_4=False),
    replace(
        GEMMA,
        name="ErgoTokenizer",
        pipeline=_ergo,
        defaults=specials(unk="<unk>", bos="<bos>", eos="<ctrl100>", pad="<pad>")
        | {"add_bos_token": False, "add_eos_token": False},
        sentencepiece_merges=_ergo_merges,
        loads_in_4=False,
    ),
    replace(
        GEMMA,
        name="LlamaTokenizer",
        pipeline=llama,
        defaults=LLAMA_OPTIONS | {"legacy": False, "add_prefix_space": None},
        keys_omitted_for_4=("add_prefix_space",),  # it would ask for the SentencePiece model
    ),
    Recipe(
        "Tipsv2Tokenizer",
        _tipsv2,
        "tokenizer.model",
        specials(unk="<unk>", pad="<pad>", bos=None, eos=None) | {"model_max_length": 64, "do_lower_case": True},
        sentencepiece_bpe=True,
        loads_in_4=False,
    ),
    Recipe(
        "ReformerTokenizer",
        reformer,
        "spiece.model",
        specials(eos="</s>", unk="<unk>"),
        sentencepiece_bpe=True,
        adds_again="with_flags",
    ),
    Recipe(
        "HerbertTokenizer",
        partial(_word_ends, BertNormalizer(strip_accents=False, lowercase=False), None),
        "vocab.json",
        specials(cls="<s>", unk="<unk>", pad="<pad>", mask="<mask>", sep="</s>"),
        _herbert_template,
        fixed_ids={"cls_token": 0, "sep_token": 2},
        file_keys=("do_lowercase_and_remove_accent",),
        file_input_names=WITH_TYPES,
    ),
    Recipe("OpenAIGPTTokenizer", partial(_word_ends, BertNormalizer(), ""), "vocab.json", specials(unk="<unk>")),
    Recipe(
        "EsmcTokenizer",
        _proteins,
        None,
        specials(unk="<unk>", cls="<cls>", pad="<pad>", mask="<mask>", eos="<eos>", bos=None, chain_break="|")
        | {EXTRA: None},
        template("cls $A eos", "$A $B:1"),
        prepare=_bos_defaults_to_cls,
        loads_in_4=False,
    ),
)
