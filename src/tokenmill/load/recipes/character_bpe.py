"""Classes whose BPE works on characters: Llama and its relatives, and those that mark the ends of words."""

from __future__ import annotations

from dataclasses import replace

from tokenmill.load.config import EXTRA, Options
from tokenmill.load.recipes.recipe import Recipe, Vocabulary, roles, substitute, when
from tokenmill.load.recipes.templates import Lookup, template
from tokenmill.spec import Spec
from tokenmill.spec.decoders import BPEDecoder, ByteFallback, Decoder, Fuse, Strip
from tokenmill.spec.models import BPE
from tokenmill.spec.normalizers import BertNormalizer, Lowercase, Replace
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.post_processors import BertProcessing, PostProcessor
from tokenmill.spec.pre_tokenizers import BertPreTokenizer, Metaspace, PrependScheme, Split, WhitespaceSplit

MARK_SPACES = Replace(Pattern(" "), "▁")
UNMARK_SPACES = Replace(Pattern("▁"), " ")
DROP_FIRST_SPACE = Strip(" ", 1, 0)
DECODERS: tuple[Decoder, ...] = (UNMARK_SPACES, ByteFallback(), Fuse())
LLAMA_OPTIONS = roles(unk="<unk>", bos="<s>", eos="</s>") | {"use_default_system_prompt": False}
_GEMMA_ROLES = roles(unk="<unk>", bos="<bos>", eos="<eos>", pad="<pad>", mask="<mask>")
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
        normalizers=when(vocabulary.charsmap, *vocabulary.precompiled, substitute(" {2,}", " ")),
        pre_tokenizers=(Metaspace(),),
        decoders=(Metaspace(),),
    )


def _word_ends(vocabulary: Vocabulary, options: Options, normalizer: BertNormalizer, prefix: str | None) -> Spec:
    return Spec(
        BPE(vocabulary.ids, vocabulary.merges, None, str(options["unk_token"]), prefix, "</w>"),
        normalizers=(normalizer,),
        pre_tokenizers=(BertPreTokenizer(),),
        decoders=(BPEDecoder(),),
    )


def _herbert(vocabulary: Vocabulary, options: Options) -> Spec:
    return _word_ends(vocabulary, options, BertNormalizer(strip_accents=False, lowercase=False), None)


def _herbert_template(lookup: Lookup) -> PostProcessor:
    return BertProcessing(lookup.role("sep"), lookup.role("cls"))


def _openai_gpt(vocabulary: Vocabulary, options: Options) -> Spec:
    return _word_ends(vocabulary, options, BertNormalizer(), "")


def _proteins(vocabulary: Vocabulary, options: Options) -> Spec:
    vocab = {token: token_id for token_id, token in enumerate(_PROTEIN_TOKENS)}
    return Spec(BPE(vocab, [], unk_token=str(options["unk_token"])))


def _cls_begins(options: Options) -> None:
    if options["bos_token"] is None:
        options["bos_token"] = options["cls_token"]


GEMMA = Recipe("GemmaTokenizer", _gemma, "tokenizer.model", _GEMMA_ROLES, merges_pieces=True, padding_side="left")

RECIPES = (
    GEMMA,
    replace(GEMMA, name="Siglip2Tokenizer", pipeline=_siglip2),
    replace(
        GEMMA,
        name="ErgoTokenizer",
        pipeline=_ergo,
        defaults=roles(unk="<unk>", bos="<bos>", eos="<ctrl100>", pad="<pad>")
        | {"add_bos_token": False, "add_eos_token": False},
    ),
    replace(
        GEMMA,
        name="LlamaTokenizer",
        pipeline=llama,
        defaults=LLAMA_OPTIONS | {"legacy": False, "add_prefix_space": None},
    ),
    Recipe(
        "Tipsv2Tokenizer",
        _tipsv2,
        "tokenizer.model",
        roles(unk="<unk>", pad="<pad>", bos=None, eos=None) | {"model_max_length": 64, "do_lower_case": True},
        merges_pieces=True,
    ),
    Recipe(
        "ReformerTokenizer",
        reformer,
        "spiece.model",
        roles(eos="</s>", unk="<unk>"),
        merges_pieces=True,
        readds="flagged",
    ),
    Recipe(
        "HerbertTokenizer",
        _herbert,
        "vocab.json",
        roles(cls="<s>", unk="<unk>", pad="<pad>", mask="<mask>", sep="</s>"),
        _herbert_template,
        fixed_ids={"cls_token": 0, "sep_token": 2},
        file_keys=("do_lowercase_and_remove_accent",),
    ),
    Recipe("OpenAIGPTTokenizer", _openai_gpt, "vocab.json", roles(unk="<unk>")),
    Recipe(
        "EsmcTokenizer",
        _proteins,
        None,
        roles(unk="<unk>", cls="<cls>", pad="<pad>", mask="<mask>", eos="<eos>", bos=None, chain_break="|")
        | {EXTRA: None},
        template("cls $A eos", "$A $B:1"),
        prepare=_cls_begins,
    ),
)
