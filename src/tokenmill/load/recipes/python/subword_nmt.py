"""BPE in the style of subword-nmt: merges mark a word's end with </w>, and the vocabulary marks the rest with @@."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from tokenmill.load.checks import BadFile
from tokenmill.load.config import Options
from tokenmill.load.recipes.python.recipe import Files, PythonMethods, pipeline_option, python_recipe
from tokenmill.load.recipes.python.steps import (
    CLS_DOUBLE_SEP,
    NO_SPECIAL_TOKENS,
    NO_SPECIAL_TOKENS_OR_TYPES,
    NOT_SPACE,
    lowercase,
    refuse,
    translate,
    words,
)
from tokenmill.load.recipes.recipe import FAIRSEQ_TOKENS, specials
from tokenmill.load.recipes.steps import BY_WHITESPACE, substitute
from tokenmill.load.vocabulary import check_tokens
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import BPE, Lookup
from tokenmill.spec.patterns import Pattern

_CONTINUES = "@@"
_NOT_UNICODE_SPACE = r"\S"  # CTRL and BlenderbotSmall use the regex package, to which U+001C is no space
_NO_SYMBOL = " "  # stands for a character that no merge names; no symbol can hold a space


class SubwordMethods(PythonMethods):
    def tokenize(self, text: str, **options: Any) -> list[str]:
        """The engine shows an unknown part as its text alone."""
        tokens, word_ids = self._tokens_and_words(text, options)
        continues = [word == following for word, following in zip(word_ids, [*word_ids[1:], None], strict=False)]
        unknown = self.unk_token_id
        return [
            token + _CONTINUES if goes_on and self._lacks_suffix(token, unknown) else token
            for token, goes_on in zip(tokens, continues, strict=True)
        ]

    def _lacks_suffix(self, token: str, unknown: int | None) -> bool:
        return not token.endswith(_CONTINUES) or token == _CONTINUES or self.convert_tokens_to_ids(token) == unknown

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return " ".join(tokens).replace(f"{_CONTINUES} ", "").strip()


class BertweetMethods(SubwordMethods):
    normalization = pipeline_option("normalization")


class BlenderbotSmallMethods(SubwordMethods):
    def _convert_token_to_id(self, token: str) -> int | None:
        return super()._convert_token_to_id(token.lower())


def _pipeline(files: Files, name: str, vocab: dict[str, int], options: Options, has_counts: bool) -> Spec:
    """With `has_counts` each line of the merges ends in one, and without them the first line is a heading."""

    def parse(lines: list[str]) -> BPE:
        if not files.contents[name].endswith((b"\n", b"\r")):
            lines = lines[:-1]  # transformers never reads a line that has no end
        rows = (tuple(line.split()[:-1] if has_counts else line.split()) for line in lines[not has_counts :])
        # Of two equal lines the later counts.
        merges = list(dict.fromkeys(reversed([(row[0], row[1]) for row in rows if len(row) == 2])))[::-1]
        symbols = dict.fromkeys([_NO_SYMBOL, *chain.from_iterable(merges), *map("".join, merges)])
        check_tokens(symbols, "the merges")
        ids = {symbol: number for number, symbol in enumerate(symbols)}
        return BPE(ids, merges, unk_token=_NO_SYMBOL, end_of_word_suffix="</w>", merges_in_rounds=True)

    return Spec(
        Lookup(vocab, options["unk_token"] or "", files.lines(name, parse), continuing_suffix=_CONTINUES),
        pre_tokenizers=(words(rf"{NOT_SPACE if has_counts else _NOT_UNICODE_SPACE}+\n?"),),
        decoders=(
            decoders.Replace(Pattern(r"\z", is_regex=True), " "),
            decoders.Replace(Pattern(f"{_CONTINUES} "), ""),
        ),
    )


def _ctrl(files: Files, options: Options) -> Spec:
    return _pipeline(files, "merges.txt", files.ids("vocab.json"), options, has_counts=False)


def _blenderbot_small(files: Files, options: Options) -> Spec:
    """A newline directly behind a word is the word __newln__, unless that word ends with an apostrophe."""
    other_newlines = substitute(rf"(?<!{_NOT_UNICODE_SPACE})\n|(?<=')\n", " ")
    spaced = translate({mark: f" {mark}" for mark in ".,!?()"} | {"'": " ' ", "\n": " __newln__ "})
    steps = (other_newlines, spaced, *lowercase())
    return replace(_ctrl(files, options), normalizers=steps, pre_tokenizers=BY_WHITESPACE)


def _fairseq(files: Files, options: Options) -> Spec:
    """vocab.txt has a token and its count on each line, and leaves out the first four tokens."""
    refuse(options, "normalization", "it needs NLTK's rules for tweets and the emoji package. Normalize the text first")

    def parse(lines: list[str]) -> dict[str, int]:
        vocab = {str(options[f"{kind}_token"]): at for at, kind in enumerate(("bos", "pad", "eos", "unk"))}
        for number, line in enumerate(lines, start=1):
            token, space, _ = line.strip().rpartition(" ")
            if space:
                vocab[token] = len(vocab)
            elif line.strip():
                raise BadFile(f"line {number} must hold a token, a space and a count")
        check_tokens(vocab, "the vocabulary")
        return vocab

    return _pipeline(files, "bpe.codes", files.lines("vocab.txt", parse), options, has_counts=True)


_RECIPES = (
    ("PhobertTokenizer", _fairseq, FAIRSEQ_TOKENS, CLS_DOUBLE_SEP, SubwordMethods),
    ("BertweetTokenizer", _fairseq, FAIRSEQ_TOKENS | {"normalization": False}, CLS_DOUBLE_SEP, BertweetMethods),
    ("CTRLTokenizer", _ctrl, specials(unk="<unk>"), NO_SPECIAL_TOKENS_OR_TYPES, SubwordMethods),
    (
        "BlenderbotSmallTokenizer",
        _blenderbot_small,
        specials(bos="__start__", eos="__end__", unk="__unk__", pad="__null__"),
        NO_SPECIAL_TOKENS,
        BlenderbotSmallMethods,
    ),
)
RECIPES = tuple(python_recipe(*row, builds_in=("unk_token",)) for row in _RECIPES)
