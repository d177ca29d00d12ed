"""SentencePieceBackend, and those of its subclasses that know no languages."""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tokenmill.load.checks import Unsupported
from tokenmill.load.config import Options
from tokenmill.load.formats.sentencepiece_proto import SentencePieceModel
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import Files, PythonRecipe, pipeline_option, python_recipe
from tokenmill.load.recipes.python.sentencepiece_steps import (
    PieceMethods,
    by_sentencepiece,
    decoding_model,
    in_words,
    own_ids,
    with_prefix_option,
)
from tokenmill.load.recipes.python.steps import (
    CLS_DOUBLE_SEP,
    NO_SPECIAL_TOKENS,
    checked_choice,
    eos_unless_present,
    lowercase,
    refuse,
    replace_each,
)
from tokenmill.load.recipes.recipe import FAIRSEQ_TOKENS, specials
from tokenmill.load.recipes.steps import ONE_SPACE, UNMARK_SPACES, when
from tokenmill.load.recipes.templates import Template, TemplateContext, fill, template
from tokenmill.load.vocabulary import check_tokens
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import Lead, PrependToText, Strip, UnicodeForm
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.unicode import interpreter

_SPIECE = "spiece.model"
FAIRSEQ_MODEL = "sentencepiece.bpe.model"
# By `special_tokens_pattern`: the tokens around one text, and what a second one adds.
_PATTERNS = {
    **dict.fromkeys((None, "none"), ("$A", "$B")),
    "bos": ("bos $A", "bos $B"),
    "eos": ("$A eos", "$B eos"),
    "bos_eos": ("bos $A eos", "$B eos"),
    "cls_sep": ("cls $A sep", "$B sep"),
    "cls_double_sep": ("cls $A sep", "sep $B sep"),
}
_SW3_REMOVED = "".join(map(chr, (*range(9), *range(11, 32), *range(127, 161), 173, 0x200B)))
_SW3_SPACES = "\u2002\u2003\u2005\u2008\u2009\u200a\u202f\u3000\ufffc"


class SentencePieceMethods(PieceMethods):
    def _token_past_vocabulary(self, index: int) -> str:
        raise IndexError(f"no token has the id {index}")

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace("▁", " ").strip()


class SpeechT5Methods(SentencePieceMethods):
    normalize = pipeline_option("normalize")
    _call_options = ("normalize",)

    def tokenize(self, text: str, *, is_split_into_words: bool = False, **options: Any) -> Any:
        return super().tokenize(f" {text}" if is_split_into_words else text, **options)


class _SpacedRunMethods(SentencePieceMethods):
    """A space goes before each run of tokens that a special one ends, unless the run is empty and not the first."""

    do_lower_case = pipeline_option("do_lower_case")

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        runs = enumerate(self._decoded_runs(_SPIECE, tokens))
        return "".join(" " * bool(special and (run or not at)) + text + special for at, (run, text, special) in runs)


class SiglipMethods(_SpacedRunMethods):
    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return super().convert_tokens_to_string(tokens).strip()


class GPTSw3Methods(_SpacedRunMethods):
    def encode_fast(self, text: str | list[str], return_tensors: str | bool = False) -> Any:
        """The model's own ids: no added token is looked for."""
        tensor_type = "pt" if return_tensors in (True, "pt") else None
        ids = self(text, split_special_tokens=True, return_tensors=tensor_type, verbose=False)["input_ids"]
        return ids[0] if tensor_type and isinstance(text, str) else ids

    def decode_fast(self, token_ids: int | list[int]) -> str:
        """The model's own decoding, which knows no added token."""
        ids = [token_ids] if isinstance(token_ids, int) else token_ids
        return self._decoder_of(_SPIECE).decode([self._convert_id_to_token(each) or "" for each in ids])


def plain_pipeline(source: SentencePieceModel, vocab: dict[str, int], unknown: str | None, options: Options) -> Spec:
    if not options["legacy"]:
        raise Unsupported("this class supports only legacy=True")
    return in_words(by_sentencepiece(source, vocab, unknown, options), source)


def _in(name: str) -> Callable[[Files, Options], Spec]:
    def build(files: Files, options: Options) -> Spec:
        source = files.sentencepiece(name)
        return plain_pipeline(source, own_ids(source), source.unknown_piece, options)

    return build


def _speech_t5(files: Files, options: Options) -> Spec:
    refuse(options, "normalize", "it spells out English numbers. Spell them out first")
    return _in("spm_char.model")(files, options)


def _siglip(files: Files, options: Options) -> Spec:
    """The class encodes each section behind the unknown token's text, so that only the first starts with a ▁."""
    source = with_prefix_option(decoding_model(files, _SPIECE), options["legacy"])
    spec = by_sentencepiece(source, own_ids(source), source.unknown_piece, options)
    if spec.pre_tokenizers or not source.remove_extra_whitespaces or not options["unk_token"]:
        raise Unsupported("this class needs an unk_token, and a model that removes extra spaces and is not split first")
    steps = (
        *(UNMARK_SPACES, PrependToText("▁"), *when(options["do_lower_case"], *lowercase())),
        *(replace_each(string.punctuation, ""), replace_each(interpreter.WHITE_SPACE.replace(" ", ""), " ")),
        *(ONE_SPACE, Strip(), Lead(options["unk_token"])),
    )
    return replace(spec, normalizers=steps + spec.normalizers)


def _has_space(token: str, _: Spec) -> str | None:
    return "this class turns ▁ into a space before it looks for tokens" if " " in token or "▁" in token else None


def _gpt_sw3(files: Files, options: Options) -> Spec:
    source = with_prefix_option(decoding_model(files, _SPIECE), options["legacy"])
    spec = in_words(by_sentencepiece(source, own_ids(source), source.unknown_piece, options), source)
    steps = (replace_each(_SW3_REMOVED, ""), replace_each(_SW3_SPACES, " "), UnicodeForm("NFC", of_python=True))
    return replace(spec, normalizers=steps + spec.normalizers)


def _gpt_sw3_tokens(options: Options) -> None:
    defaults = specials(eos="<|endoftext|>", unk="<unk>", pad="<pad>", bos="<s>")
    for name in ("eos_token", "unk_token", "pad_token", "bos_token"):
        if name == "pad_token" and "gpt-sw3-7b" in options["name_or_path"]:
            defaults |= {"pad_token": options["unk_token"], "bos_token": options["eos_token"]}
        if options[name] is None:
            options[name] = defaults[name]


def _bartpho(files: Files, options: Options) -> Spec:
    """Of a multilingual model's pieces, it keeps those in dict.txt."""

    def first_words(lines: list[str]) -> list[str]:
        tokens = [word for line in lines for word in line.split()[:1]]
        check_tokens(tokens, "the dictionary")
        return tokens

    first = dict.fromkeys(str(options[f"{kind}_token"]) for kind in ("bos", "pad", "eos", "unk", "sep", "cls"))
    vocab: dict[str, int] = {}
    for token in (*first, *files.lines("dict.txt", first_words)):
        vocab[token] = len(vocab)
    vocab.setdefault(str(options["mask_token"]), len(vocab))
    return plain_pipeline(files.sentencepiece(FAIRSEQ_MODEL), vocab, options["unk_token"], options)


def _at_dictionary_ids(numbering: Numbering, _: Options) -> None:
    numbering.add_missing_special_tokens()
    entries, numbering.by_id, numbering.ids = numbering.by_id.values(), {}, {}
    for entry in entries:
        numbering.put(entry._replace(id=numbering.vocab.get(entry.content, entry.id)))


def _by_pattern(context: TemplateContext) -> PostProcessor:
    options = dict(context.options)
    single, second = checked_choice(options, "special_tokens_pattern", _PATTERNS)
    type_id = checked_choice(options, "token_type_ids_pattern", {"bert_style": 1, "all_zeros": 0})
    return fill(context, single, " ".join([single, *(f"{word}:{type_id}" for word in second.split())]))


def backend_recipe(
    name: str,
    build: Callable[[Files, Options], Spec],
    defaults: Options,
    ends: Template,
    methods: type[SentencePieceMethods] = SentencePieceMethods,
    **more: Any,
) -> PythonRecipe:
    defaults = defaults | {"legacy": True, "sp_model_kwargs": {}}
    return python_recipe(name, build, defaults, ends, methods, is_sentencepiece_backend=True, **more)


_USUAL_TOKENS = specials(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>")
RECIPES = (
    backend_recipe(
        "SentencePieceBackend",
        _in("tokenizer.model"),
        {"special_tokens_pattern": None, "token_type_ids_pattern": "bert_style"},
        _by_pattern,
        lists_by_id=True,
    ),
    backend_recipe(
        "BertGenerationTokenizer",
        _in(_SPIECE),
        _USUAL_TOKENS | specials(sep="<::::>"),
        NO_SPECIAL_TOKENS,
        lists_by_id=True,
    ),
    backend_recipe(
        "SpeechT5Tokenizer",
        _speech_t5,
        _USUAL_TOKENS | {"normalize": False},
        template("$A eos", "$A $B eos"),
        SpeechT5Methods,
        lists_by_id=True,
    ),
    backend_recipe(
        "SiglipTokenizer",
        _siglip,
        specials(eos="</s>", unk="<unk>", pad="</s>") | {"model_max_length": 64, "do_lower_case": True},
        eos_unless_present,
        SiglipMethods,
        lists_by_id=True,
        lowercases_if=("do_lower_case",),
        builds_in=("unk_token",),
        refuses_token=_has_space,
    ),
    backend_recipe(
        "GPTSw3Tokenizer",
        _gpt_sw3,
        dict.fromkeys(_USUAL_TOKENS) | {"do_lower_case": False, "remove_space": False, "keep_accents": False},
        NO_SPECIAL_TOKENS,
        GPTSw3Methods,
        prepare=_gpt_sw3_tokens,
        lists_by_id=True,
        lowercases_if=("do_lower_case",),
    ),
    backend_recipe(
        "BartphoTokenizer",
        _bartpho,
        FAIRSEQ_TOKENS,
        CLS_DOUBLE_SEP,
        register=_at_dictionary_ids,
        builds_in=("unk_token",),
    ),
)
