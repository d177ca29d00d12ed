"""Classes that know languages, divide text with SentencePiece, and number the pieces in a way of their own."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.load.checks import BadFile, Unsupported, short_repr
from tokenmill.load.config import ADDITIONAL, Options
from tokenmill.load.recipes.languages import M2M100_LANGUAGES, MUSTC_LANGUAGES, PLBART_LANGUAGES
from tokenmill.load.recipes.methods import template_option
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import Files, pipeline_option, python_recipe
from tokenmill.load.recipes.python.sentencepiece_classes import (
    FAIRSEQ_MODEL,
    SentencePieceMethods,
    backend_recipe,
    plain_pipeline,
)
from tokenmill.load.recipes.python.sentencepiece_steps import (
    PieceMethods,
    by_sentencepiece,
    decoding_model,
    in_words,
    own_ids,
)
from tokenmill.load.recipes.python.steps import LAST_EOS, checked_choice
from tokenmill.load.recipes.recipe import FAIRSEQ_TOKENS, specials
from tokenmill.load.recipes.templates import TemplateContext, around, fill
from tokenmill.spec import Spec
from tokenmill.spec.post_processors import PostProcessor
from tokenmill.spec.python_class import PythonClass

_FAIRSEQ_FIRST = {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3}


class MarianMethods(PieceMethods):
    source_lang = property(lambda self: self.init_kwargs["source_lang"])
    target_lang = property(lambda self: self.init_kwargs["target_lang"])
    separate_vocabs = property(lambda self: self.init_kwargs["separate_vocabs"])
    _target_options = {"is_target": True}  # noqa: RUF012
    _decode_options = ("use_source_tokenizer",)
    _masks_like_template = False

    @property
    def supported_language_codes(self) -> list[str]:
        tokens = () if self.separate_vocabs else self.get_vocab()
        return [token for token in tokens if token.startswith(">>") and token.endswith("<<")]

    def get_src_vocab(self) -> dict[str, int]:
        return self.get_vocab()

    def get_tgt_vocab(self) -> dict[str, int]:
        return Files(self._class.files).ids("target_vocab.json") | self.get_added_vocab()

    def get_special_tokens_mask(
        self, token_ids_0: Any, token_ids_1: Any = None, already_has_special_tokens: bool = False
    ) -> list[int]:
        """A special token in the text counts too, unless it is the unknown one."""
        special = set(self.convert_tokens_to_ids(self.all_special_tokens)) - {self.unk_token_id}
        ids = token_ids_0 if already_has_special_tokens else [*token_ids_0, *(token_ids_1 or ())]
        return [int(int(token_id) in special) for token_id in ids] + [1] * (not already_has_special_tokens)

    def _convert_id_to_token(self, index: int) -> str | None:
        if not self.separate_vocabs:
            return super()._convert_id_to_token(index)
        tokens: dict[int, str] = self._derived("target tokens", self._target_tokens)
        return tokens[index] if index in tokens else self._token_past_vocabulary(index)

    def _target_tokens(self) -> dict[int, str]:
        return {token_id: token for token, token_id in Files(self._class.files).ids("target_vocab.json").items()}

    def _token_past_vocabulary(self, index: int) -> str:
        pieces = self._decoder_of(self._model_name(None)).pieces
        if not 0 <= index < len(pieces):
            raise IndexError(f"no token has the id {index}")
        return pieces[index]

    def _model_name(self, use_source: bool | None) -> str:
        return "source.spm" if (not self.separate_vocabs if use_source is None else use_source) else "target.spm"

    def convert_tokens_to_string(self, tokens: Sequence[str], use_source_tokenizer: bool | None = None) -> str:
        runs = self._decoded_runs(self._model_name(use_source_tokenizer), tokens)
        return " ".join(text + special for _, text, special in runs).replace("▁", " ").strip()


class _LanguageMethods(PieceMethods):
    src_lang, tgt_lang = template_option("src_lang"), template_option("tgt_lang")

    @property
    def lang_code_to_id(self) -> dict[str, int]:
        return dict(self._class.language_ids)


class M2M100Methods(_LanguageMethods):
    """A language's token has its id behind the vocabulary, whether or not it is an added token."""

    lang_code_to_token = property(lambda self: {code: f"__{code}__" for code in self._class.language_ids})
    lang_token_to_id = property(lambda self: {f"__{code}__": each for code, each in self._class.language_ids.items()})
    id_to_lang_token = property(lambda self: {each: token for token, each in self.lang_token_to_id.items()})

    def get_lang_token(self, lang: str) -> str:
        token: str = self.lang_code_to_token[lang]
        return token

    def get_lang_id(self, lang: str) -> int:
        return self._class.language_ids[lang]

    def _convert_token_to_id(self, token: str) -> int | None:
        language_id = self._class.language_ids.get(token[2:-2]) if token[:2] == token[-2:] == "__" else None
        return super()._convert_token_to_id(token) if language_id is None else language_id

    def _token_past_vocabulary(self, index: int) -> str | None:
        token: str | None = self.id_to_lang_token.get(index, self.unk_token)
        return token

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return "".join(text + special for _, text, special in self._decoded_runs(FAIRSEQ_MODEL, tokens)).strip()


class Speech2TextMethods(_LanguageMethods):
    do_upper_case, do_lower_case = pipeline_option("do_upper_case"), pipeline_option("do_lower_case")

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        cased = str.upper if self.do_upper_case else str
        return " ".join(cased(text) + special for _, text, special in self._decoded_runs(FAIRSEQ_MODEL, tokens)).strip()


class PLBartMethods(_LanguageMethods, SentencePieceMethods):
    src_lang = property(
        lambda self: self.init_kwargs["src_lang"],
        lambda self, language: self._set_template_options({"src_lang": _underscored(language)}),
    )

    def _decode_rows(self, rows: Any, skip_special_tokens: bool, _: bool | None, **options: Any) -> Any:
        """A call's `clean_up_tokenization_spaces` has no effect."""
        return super()._decode_rows(rows, skip_special_tokens, None, **options)


def _with_vocab_json(files: Files, options: Options, model: str, name: str = "vocab.json") -> Spec:
    vocab, source = files.ids(name), decoding_model(files, model)
    if options["unk_token"] not in vocab:
        raise BadFile(f"{name} lacks the unk_token, {short_repr(options['unk_token'])}")
    return in_words(by_sentencepiece(source, vocab, options["unk_token"], options), source)


def _marian(files: Files, options: Options) -> Spec:
    target = partial(_with_vocab_json, files, options, "target.spm")
    if options.get("is_target"):
        spec = target("target_vocab.json" if options["separate_vocabs"] else "vocab.json")
    else:  # A fault in the target's files is to show now, and not in the first call that has targets.
        decoding_model(files, "target.spm")
        if options["separate_vocabs"]:
            files.ids("target_vocab.json")
        spec = _with_vocab_json(files, options, "source.spm")
    return replace(spec, python_class=PythonClass(opening_tag=(">>", "<<")))


def _language(context: TemplateContext, key: str, token: str = "{}") -> tuple[str, int]:
    code, ids = context.options.get(key), context.options["language_ids"]
    if not isinstance(code, str) or code not in ids:
        raise BadFile(f"{key} must be one of the class's languages, such as {short_repr(list(ids))}, not {code!r}")
    return token.format(code), ids[code]


def _m2m100(files: Files, options: Options) -> Spec:
    spec, codes = (
        _with_vocab_json(files, options, FAIRSEQ_MODEL),
        checked_choice(options, "language_codes", M2M100_LANGUAGES),
    )
    ids = {code: len(spec.model.vocab) + number for number, code in enumerate(codes)}
    return replace(spec, python_class=PythonClass(language_ids=ids))


def _m2m100_template(key: str, context: TemplateContext) -> PostProcessor:
    return fill(context, "lang $A eos", "lang $A $B:1 eos:1", lang=_language(context, key, "__{}__"))


def _english_source(options: Options) -> None:
    if options["src_lang"] is None:
        options["src_lang"] = "en"


def _speech_languages(options: Options) -> tuple[str, ...]:
    codes: tuple[str, ...] = checked_choice(options, "lang_codes", {None: (), "mustc": MUSTC_LANGUAGES})
    return codes


def _speech_tokens(options: Options) -> None:
    if codes := _speech_languages(options):
        options[ADDITIONAL] = [*(f"<lang:{code}>" for code in codes), *(options.get(ADDITIONAL) or ())]
        options["tgt_lang"] = options["tgt_lang"] or codes[0]


def _speech_to_text(files: Files, options: Options) -> Spec:
    """A language's id is the one in the SentencePiece model, and not the one in vocab.json."""
    source = files.sentencepiece(FAIRSEQ_MODEL)
    pieces = own_ids(source)
    ids = {code: pieces.get(f"<lang:{code}>", pieces[source.unknown_piece]) for code in _speech_languages(options)}
    return replace(_with_vocab_json(files, options, FAIRSEQ_MODEL), python_class=PythonClass(language_ids=ids))


def _speech_template(context: TemplateContext) -> PostProcessor:
    if not context.options["language_ids"]:
        return LAST_EOS(context)
    return fill(context, "lang $A eos", "lang $A $B:1 eos:1", lang=_language(context, "tgt_lang", "<lang:{}>"))


def _underscored(language: Any) -> Any:
    return f"__{language}__" if f"__{language}__" in PLBART_LANGUAGES["multi"] else language


def _plbart_tokens(options: Options) -> None:
    codes = checked_choice(options, "language_codes", PLBART_LANGUAGES)
    options[ADDITIONAL] = [*codes, *(token for token in options.get(ADDITIONAL) or () if str(token) not in codes)]
    options |= {key: _underscored(options[key]) for key in ("src_lang", "tgt_lang")}
    if options["src_lang"] is None and options["language_codes"] != "base":
        options["src_lang"] = "__en_XX__"


def _plbart_own_tokens(options: Options) -> tuple[str, ...]:
    return (*_FAIRSEQ_FIRST, "<mask>", *PLBART_LANGUAGES[options["language_codes"]])


def _plbart(files: Files, options: Options) -> Spec:
    source = files.sentencepiece(FAIRSEQ_MODEL)
    pieces, own = own_ids(source), _plbart_own_tokens(options)
    if {piece: pieces[piece] for piece in own if piece in pieces} != {"<unk>": 0, "<s>": 1, "</s>": 2}:
        raise Unsupported("this class needs a model that starts with <unk>, <s> and </s>, and has no language's token")
    codes = PLBART_LANGUAGES[options["language_codes"]]
    last = [*codes, *(["<mask>"] if options["language_codes"] == "base" else [])]
    vocab = {piece: piece_id + 1 for piece, piece_id in pieces.items()} | _FAIRSEQ_FIRST
    vocab |= {token: len(source.pieces) + 1 + number for number, token in enumerate(last)}
    unknown = vocab.get(options["unk_token"], _FAIRSEQ_FIRST["<unk>"])
    rules = PythonClass(
        unlisted_tokens={token: vocab.get(token, unknown) for token in own if token in options["special_tokens"]},
        language_ids={code: vocab[code] for code in codes},
    )
    return replace(plain_pipeline(source, vocab, options["unk_token"], options), python_class=rules)


def _without_own_tokens(numbering: Numbering, options: Options) -> None:
    """Its own tokens are added behind the pieces, and then taken away again. That leaves a gap before any others."""
    own, vocab = _plbart_own_tokens(options), numbering.vocab
    numbering.vocab = {token: token_id for token, token_id in vocab.items() if token not in own[len(_FAIRSEQ_FIRST) :]}
    numbering.add_missing_special_tokens()
    numbering.vocab = vocab
    for token in own:
        numbering.by_id.pop(numbering.ids.pop(token, -1), None)
    for token, token_id in numbering.ids.items():  # whose id one of those had taken
        numbering.by_id.setdefault(token_id, AddedEntry(token_id, token, normalized=False, special=True))


def _plbart_template(key: str, context: TemplateContext) -> PostProcessor:
    context = context._replace(options={**context.options, key: _underscored(context.options[key])})
    return around([], [context.special("eos"), *([] if context.options[key] is None else [_language(context, key)])])


_UNKNOWN_IS_BUILT_IN = ("unk_token",)
RECIPES = (
    python_recipe(
        "MarianTokenizer",
        _marian,
        specials(unk="<unk>", eos="</s>", pad="<pad>")
        | {"source_lang": None, "target_lang": None, "separate_vocabs": False}
        | {"model_max_length": 512, "sp_model_kwargs": {}},
        LAST_EOS,
        MarianMethods,
        builds_in=_UNKNOWN_IS_BUILT_IN,
    ),
    python_recipe(
        "M2M100Tokenizer",
        _m2m100,
        specials(bos="<s>", eos="</s>", sep="</s>", pad="<pad>", unk="<unk>")
        | {"src_lang": None, "tgt_lang": None, "language_codes": "m2m100"}
        | {"num_madeup_words": 8, "sp_model_kwargs": {}},
        partial(_m2m100_template, "src_lang"),
        M2M100Methods,
        target_template=partial(_m2m100_template, "tgt_lang"),
        prepare=_english_source,
        lists_by_id=True,
        builds_in=_UNKNOWN_IS_BUILT_IN,
    ),
    python_recipe(
        "Speech2TextTokenizer",
        _speech_to_text,
        specials(bos="<s>", eos="</s>", pad="<pad>", unk="<unk>")
        | {"do_upper_case": False, "do_lower_case": False}
        | {"tgt_lang": None, "lang_codes": None, "sp_model_kwargs": {}},
        _speech_template,
        Speech2TextMethods,
        prepare=_speech_tokens,
        lowercases_if=("do_lower_case",),
        builds_in=_UNKNOWN_IS_BUILT_IN,
    ),
    backend_recipe(
        "PLBartTokenizer",
        _plbart,
        FAIRSEQ_TOKENS
        | {"language_codes": "base", "src_lang": None, "tgt_lang": None, "clean_up_tokenization_spaces": True},
        partial(_plbart_template, "src_lang"),
        PLBartMethods,
        target_template=partial(_plbart_template, "tgt_lang"),
        prepare=_plbart_tokens,
        register=_without_own_tokens,
        builds_in=_UNKNOWN_IS_BUILT_IN,
    ),
)
