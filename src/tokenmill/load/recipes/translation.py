"""Classes whose template names the source or the target language."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tokenmill.load.config import ADDITIONAL, EXTRA, Options
from tokenmill.load.recipes.character_bpe import fused_bpe, reformer
from tokenmill.load.recipes.languages import MBART50_LANGUAGES, MBART_LANGUAGES, NLLB_LANGUAGES
from tokenmill.load.recipes.methods import Methods, template_option
from tokenmill.load.recipes.recipe import FAIRSEQ_TOKENS, LSTRIP, Recipe, Vocabulary
from tokenmill.load.recipes.steps import BY_WHITESPACE, ONE_MARK, ONE_SPACE, STRIP_END, substitute
from tokenmill.load.recipes.templates import TemplateContext, around
from tokenmill.load.recipes.unigram import fairseq_order, unigram_recipe
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import ScoredTokens, unscored
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import UnicodeForm
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.spec.pre_tokenizers import Metaspace

_FILE = "sentencepiece.bpe.model"
_LanguageTemplate = Callable[[str, TemplateContext], PostProcessor]  # is given "src_lang" or "tgt_lang"


class TranslationMethods(Methods):
    """Puts the code of `src_lang` on a text, and that of `tgt_lang` on a target."""

    src_lang = template_option("src_lang")
    legacy_behaviour = template_option("legacy_behaviour")

    @property
    def tgt_lang(self) -> str | None:
        return self.init_kwargs.get("tgt_lang")

    @tgt_lang.setter
    def tgt_lang(self, language: str | None) -> None:
        with self._changing():
            self.init_kwargs["tgt_lang"] = language

    @property
    def lang_code_to_id(self) -> dict[str, int | None]:
        return {code: self.convert_tokens_to_ids(code) for code in self.extra_special_tokens}


class SeamlessM4TMethods(TranslationMethods):
    def __call__(self, *texts: Any, src_lang: str | None = None, tgt_lang: str | None = None, **options: Any) -> Any:
        with self._changing():  # the languages stay set, so no other thread may change them before the call ends
            if src_lang is not None:
                self.src_lang = src_lang
            if tgt_lang is not None:
                self.tgt_lang = tgt_lang
            return super().__call__(*texts, **options)


def _translator(recipe: Recipe, build: _LanguageTemplate, methods: type[Methods] = TranslationMethods) -> Recipe:
    source, target = (partial(build, key) for key in ("src_lang", "tgt_lang"))
    return replace(recipe, template=source, target_template=target, methods=methods, template_rule="languages")


def _without(name: str) -> Options:
    return {key: text for key, text in FAIRSEQ_TOKENS.items() if key != name}


def _language(context: TemplateContext, key: str) -> str:
    return str(context.options.get(key) or context.options["src_lang"])


def _mbart_template(key: str, context: TemplateContext) -> PostProcessor:
    return around([], [context.special("eos"), context.known_token(_language(context, key))])


def _mbart50_template(key: str, context: TemplateContext) -> PostProcessor:
    return around([context.known_token(_language(context, key))], [context.special("eos")])


def _nllb_template(key: str, context: TemplateContext) -> PostProcessor:
    language, eos = context.token(_language(context, key)), context.special("eos")
    return around([], [eos, language]) if context.options.get("legacy_behaviour") else around([language], [eos])


def _underscored(language: str) -> str:
    return language if "__" in language else f"__{language}__"


def _seamless_template(key: str, context: TemplateContext) -> PostProcessor:
    language, eos = context.known_token(_underscored(_language(context, key))), context.special("eos")
    return around([language] if key == "src_lang" else [eos, language], [eos])


def _mbart_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "en_XX"
    given = options.get(ADDITIONAL) or []
    options[ADDITIONAL] = [*MBART_LANGUAGES, *(token for token in given if token not in MBART_LANGUAGES)]


def _mbart50_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "en_XX"
    options[ADDITIONAL] = [*(options.get(ADDITIONAL) or ()), *MBART50_LANGUAGES]


def _mbart50_order(entries: ScoredTokens, options: Options) -> ScoredTokens:
    if not set(MBART50_LANGUAGES).isdisjoint(token for token, _ in entries):
        return entries
    return fairseq_order(entries, options, *MBART50_LANGUAGES, first="cls_token")


def _nllb_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "eng_Latn"
    if options.get(EXTRA) is None:
        options[EXTRA] = list(NLLB_LANGUAGES) if options.get(ADDITIONAL) is None else options[ADDITIONAL]


def _seamless_languages(options: Options) -> None:
    for key in ("src_lang", "tgt_lang"):
        options[key] = _underscored(str(options[key]))


def _nllb_order(entries: ScoredTokens, options: Options) -> ScoredTokens:
    head = fairseq_order([], options)[:4]
    taken = {token for token, _ in head}
    return head + [entry for entry in entries if entry[0] not in taken]


def _seamless(vocabulary: Vocabulary, options: Options) -> Spec:
    metaspace = Metaspace(prepend_scheme="first")
    return Spec(
        fused_bpe(vocabulary, options["unk_token"], byte_fallback=False),
        normalizers=(
            substitute(r"[\n\r\t]", " "),
            *(vocabulary.precompiled or [UnicodeForm("NFKC")]),
            STRIP_END,
            substitute(" +▁", "▁"),
            substitute("^▁+$", ""),
            ONE_MARK,
        ),
        pre_tokenizers=(metaspace,),
        decoders=(metaspace,),
    )


_MBART = unigram_recipe(
    "MBartTokenizer",
    _FILE,
    FAIRSEQ_TOKENS | {"src_lang": None, "tgt_lang": None},
    3,
    lambda vocabulary, _: (*vocabulary.precompiled, STRIP_END, ONE_MARK),
    BY_WHITESPACE,
    token_flags={"mask_token": LSTRIP},
    prepare=_mbart_tokens,
    arrange=lambda entries, options: fairseq_order(entries, options, *MBART_LANGUAGES),
)
_MBART50 = unigram_recipe(
    "MBart50Tokenizer",
    _FILE,
    _without("bos_token") | {"src_lang": None, "tgt_lang": None},
    3,
    lambda vocabulary, _: (*vocabulary.precompiled, STRIP_END, ONE_SPACE),
    arranges_json=True,
    always_extra=MBART50_LANGUAGES,
    token_flags={"mask_token": LSTRIP},
    prepare=_mbart50_tokens,
    arrange=_mbart50_order,
)
_NLLB = Recipe(
    "NllbTokenizer",
    reformer,
    _FILE,
    FAIRSEQ_TOKENS | {"src_lang": None, "tgt_lang": None, "legacy_behaviour": False},
    token_flags={"mask_token": Token("", lstrip=True, normalized=True, special=True)},
    prepare=_nllb_tokens,
    arrange=_nllb_order,
    sentencepiece_bpe=True,
)
_SEAMLESS = Recipe(
    "SeamlessM4TTokenizer",
    _seamless,
    _FILE,
    _without("mask_token") | {"src_lang": "eng", "tgt_lang": "fra"},
    prepare=_seamless_languages,
    arrange=lambda entries, _: unscored("<pad>") + entries,
    sentencepiece_bpe=True,
)

RECIPES = (
    _translator(_MBART, _mbart_template),
    _translator(_MBART50, _mbart50_template),
    _translator(_NLLB, _nllb_template),
    _translator(_SEAMLESS, _seamless_template, SeamlessM4TMethods),
)
