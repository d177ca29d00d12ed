"""Classes whose template names the source or the target language."""

from __future__ import annotations

from typing import Any

from tokenmill.load.config import ADDITIONAL, EXTRA, Options
from tokenmill.load.recipes.character_bpe import fused_bpe, reformer
from tokenmill.load.recipes.languages import MBART50_LANGUAGES, MBART_LANGUAGES, NLLB_LANGUAGES
from tokenmill.load.recipes.methods import Methods, template_option
from tokenmill.load.recipes.recipe import FAIRSEQ_ROLES, LSTRIP, Recipe, Vocabulary, substitute, unscored
from tokenmill.load.recipes.templates import Lookup, Template, around
from tokenmill.load.recipes.unigram import (
    BY_WHITESPACE,
    ONE_MARK,
    ONE_SPACE,
    STRIP_END,
    fairseq_layout,
    unigram_recipe,
)
from tokenmill.load.tokens import Token
from tokenmill.load.vocabulary import Pieces
from tokenmill.spec import Spec
from tokenmill.spec.normalizers import UnicodeForm
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.spec.pre_tokenizers import Metaspace

_FILE = "sentencepiece.bpe.model"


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


def _without(role: str) -> Options:
    return {key: text for key, text in FAIRSEQ_ROLES.items() if key != role}


def _language(lookup: Lookup, key: str) -> str:
    return str(lookup.options.get(key) or lookup.options["src_lang"])


def _mbart_template(key: str) -> Template:
    return lambda lookup: around([], [lookup.role("eos"), lookup.known_token(_language(lookup, key))])


def _mbart50_template(key: str) -> Template:
    return lambda lookup: around([lookup.known_token(_language(lookup, key))], [lookup.role("eos")])


def _nllb_template(key: str) -> Template:
    def build(lookup: Lookup) -> PostProcessor:
        language, eos = lookup.token(_language(lookup, key)), lookup.role("eos")
        return around([], [eos, language]) if lookup.options.get("legacy_behaviour") else around([language], [eos])

    return build


def _underscored(language: str) -> str:
    return language if "__" in language else f"__{language}__"


def _seamless_template(key: str) -> Template:
    def build(lookup: Lookup) -> PostProcessor:
        language, eos = lookup.known_token(_underscored(_language(lookup, key))), lookup.role("eos")
        return around([language] if key == "src_lang" else [eos, language], [eos])

    return build


def _mbart_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "en_XX"
    given = options.get(ADDITIONAL) or []
    options[ADDITIONAL] = [*MBART_LANGUAGES, *(token for token in given if token not in MBART_LANGUAGES)]


def _mbart50_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "en_XX"
    options[ADDITIONAL] = [*(options.get(ADDITIONAL) or ()), *MBART50_LANGUAGES]


def _mbart50_layout(pieces: Pieces, options: Options) -> Pieces:
    if not set(MBART50_LANGUAGES).isdisjoint(piece for piece, _ in pieces):
        return pieces
    return fairseq_layout(pieces, options, *MBART50_LANGUAGES, first="cls_token")


def _nllb_tokens(options: Options) -> None:
    options["src_lang"] = options["src_lang"] or "eng_Latn"
    if options.get(EXTRA) is None:
        options[EXTRA] = list(NLLB_LANGUAGES) if options.get(ADDITIONAL) is None else options[ADDITIONAL]


def _seamless_languages(options: Options) -> None:
    for key in ("src_lang", "tgt_lang"):
        options[key] = _underscored(str(options[key]))


def _nllb_layout(pieces: Pieces, options: Options) -> Pieces:
    head = fairseq_layout([], options)[:4]
    taken = {token for token, _ in head}
    return head + [entry for entry in pieces if entry[0] not in taken]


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


RECIPES = (
    unigram_recipe(
        "MBartTokenizer",
        _FILE,
        FAIRSEQ_ROLES | {"src_lang": None, "tgt_lang": None},
        3,
        lambda vocabulary, _: (*vocabulary.precompiled, STRIP_END, ONE_MARK),
        BY_WHITESPACE,
        template=_mbart_template("src_lang"),
        target_template=_mbart_template("tgt_lang"),
        flags={"mask_token": LSTRIP},
        prepare=_mbart_tokens,
        layout=lambda pieces, options: fairseq_layout(pieces, options, *MBART_LANGUAGES),
        methods=TranslationMethods,
        template_rule="languages",
    ),
    unigram_recipe(
        "MBart50Tokenizer",
        _FILE,
        _without("bos_token") | {"src_lang": None, "tgt_lang": None},
        3,
        lambda vocabulary, _: (*vocabulary.precompiled, STRIP_END, ONE_SPACE),
        lays_out_json=True,
        also_listed=MBART50_LANGUAGES,
        template=_mbart50_template("src_lang"),
        target_template=_mbart50_template("tgt_lang"),
        flags={"mask_token": LSTRIP},
        prepare=_mbart50_tokens,
        layout=_mbart50_layout,
        methods=TranslationMethods,
        template_rule="languages",
    ),
    Recipe(
        "NllbTokenizer",
        reformer,
        _FILE,
        FAIRSEQ_ROLES | {"src_lang": None, "tgt_lang": None, "legacy_behaviour": False},
        _nllb_template("src_lang"),
        target_template=_nllb_template("tgt_lang"),
        flags={"mask_token": Token("", lstrip=True, normalized=True, special=True)},
        prepare=_nllb_tokens,
        layout=_nllb_layout,
        merges_pieces=True,
        methods=TranslationMethods,
        template_rule="languages",
    ),
    Recipe(
        "SeamlessM4TTokenizer",
        _seamless,
        _FILE,
        _without("mask_token") | {"src_lang": "eng", "tgt_lang": "fra"},
        _seamless_template("src_lang"),
        target_template=_seamless_template("tgt_lang"),
        prepare=_seamless_languages,
        layout=lambda pieces, _: unscored("<pad>") + pieces,
        merges_pieces=True,
        methods=SeamlessM4TMethods,
        template_rule="languages",
    ),
)
