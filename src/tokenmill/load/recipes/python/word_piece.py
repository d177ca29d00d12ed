"""BERT's first tokenizer, in Python. It differs from BertNormalizer in its version of Unicode, and in details."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import replace

from tokenmill.load.checks import BadFile, Unsupported, short_repr, wrong_type
from tokenmill.load.config import Options
from tokenmill.load.recipes.python.recipe import Files, PythonMethods, pipeline_option, python_recipe
from tokenmill.load.recipes.python.steps import (
    BY_WHITE_SPACE,
    literal,
    lowercase,
    one_of,
    replace_each,
    translate,
    words,
)
from tokenmill.load.recipes.recipe import BERT_TOKENS, specials
from tokenmill.load.recipes.steps import substitute, when
from tokenmill.load.recipes.templates import BERT_TEMPLATE, template
from tokenmill.load.vocabulary import check_tokens
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import WordPiece
from tokenmill.spec.normalizers import BertNormalizer, Normalizer, UnicodeForm
from tokenmill.unicode import interpreter
from tokenmill.unicode.charset import CharSet

_CHINESE_THAT_TOKENIZERS_LACKS = range(0x2B820, 0x2B920)
_FIRST_STAND_IN = 0xF0000  # of private use, so cleaning has removed these from the text
_MOST_KEPT_WORDS = 200  # with capitals or accents, as each takes a stage


class WordPieceMethods(PythonMethods):
    do_basic_tokenize = pipeline_option("do_basic_tokenize")

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens).replace(" ##", "").strip()


def _word_piece(files: Files, name: str, options: Options) -> Spec:
    def parse(tokens: list[str]) -> dict[str, int]:
        check_tokens(tokens, "the vocabulary")
        if options["unk_token"] not in tokens:
            raise BadFile(f"the vocabulary lacks the unk_token, {short_repr(options['unk_token'])}")
        return {token: token_id for token_id, token in enumerate(tokens)}

    model = WordPiece(files.lines(name, parse), options["unk_token"])
    spec = Spec(model, pre_tokenizers=(BY_WHITE_SPACE,), decoders=(decoders.WordPiece(cleanup=False),))
    if not options["do_basic_tokenize"]:
        return spec
    kept = _kept_words(options, model)
    marks = interpreter.category("P") | CharSet.of(string.punctuation)
    whole = [_alone(word) for word in kept if any(ord(character) in marks for character in word)]
    pattern = "|".join([*whole, one_of(marks), f"{one_of(~(marks | CharSet.of(' ')))}+"])
    return replace(spec, normalizers=(*_cleaning(options), *_folding(options, kept)), pre_tokenizers=(words(pattern),))


def _kept_words(options: Options, model: WordPiece) -> list[str]:
    """These are neither lowercased nor split where they stand between spaces."""
    listed = options["never_split"] or []
    if not isinstance(listed, list) or not all(isinstance(word, str) for word in listed):
        raise wrong_type("never_split", "a list of strings", listed)
    for word in listed:
        if word not in model.vocab or len(word) > model.max_input_chars_per_word:
            raise Unsupported(f"never_split holds {short_repr(word)}; only tokens of the vocabulary are supported")
    return [word for word in dict.fromkeys((*options["special_tokens"], *listed)) if word.split() == [word]]


def _alone(word: str) -> str:
    return f"(?<![^ ]){literal(word)}(?![^ ])"


def _cleaning(options: Options) -> tuple[Normalizer, ...]:
    removed = interpreter.category("C") - CharSet.of("\t\n\r") | CharSet.of("\ufffd")
    more_chinese = translate({chr(code): f" {chr(code)} " for code in _CHINESE_THAT_TOKENIZERS_LACKS})
    return (
        substitute(one_of(removed), ""),
        replace_each(interpreter.WHITE_SPACE.replace(" ", ""), " "),
        *when(options["tokenize_chinese_chars"], BertNormalizer(False, True, False, False), more_chinese),
        UnicodeForm("NFC", of_python=True),
    )


def _folding(options: Options, kept: list[str]) -> tuple[Normalizer, ...]:
    """Case and accents. While they are taken off, one character stands in for each kept word that has any."""
    lowers, strips = options["do_lower_case"], options["strip_accents"]
    steps = lowercase() if lowers else ()
    if strips or (lowers and strips is None):
        steps += (UnicodeForm("NFD", of_python=True), replace_each(map(chr, interpreter.category("Mn")), ""))
    at_risk = [word for word in kept if steps and (word != word.lower() or not word.isascii())]
    if len(at_risk) > _MOST_KEPT_WORDS:
        raise Unsupported(f"this class supports {_MOST_KEPT_WORDS} special tokens with capitals or accents, no more")
    stand_ins = {chr(_FIRST_STAND_IN + number): word for number, word in enumerate(at_risk)}
    hiding = (substitute(_alone(word), stand_in) for stand_in, word in stand_ins.items())
    return (*hiding, *steps, translate(stand_ins))


_OPTIONS = {
    **dict.fromkeys(("do_lower_case", "do_basic_tokenize", "tokenize_chinese_chars"), True),
    "never_split": None,
    "strip_accents": None,
    "clean_up_tokenization_spaces": True,
}
RECIPES = (
    python_recipe(
        "BertTokenizerLegacy",
        lambda files, options: _word_piece(files, "vocab.txt", options),
        BERT_TOKENS | _OPTIONS,
        BERT_TEMPLATE,
        WordPieceMethods,
        lowercases_if=("do_lower_case", "do_basic_tokenize"),
        builds_in=("special_tokens",),
    ),
    python_recipe(
        "ProphetNetTokenizer",
        lambda files, options: _word_piece(files, "prophetnet.tokenizer", options),
        specials(unk="[UNK]", sep="[SEP]", x_sep="[X_SEP]", pad="[PAD]", mask="[MASK]") | _OPTIONS,
        template("$A sep", "$A sep $B:1 sep:1"),
        WordPieceMethods,
        builds_in=("special_tokens",),
    ),
)
