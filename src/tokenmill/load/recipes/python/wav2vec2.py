"""Wav2Vec2CTCTokenizer: characters in, and one id for each frame of speech out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.load.checks import BadFile, checked_text, short_repr
from tokenmill.load.config import Options
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import Files, PythonMethods, pipeline_option, python_recipe
from tokenmill.load.recipes.python.steps import BY_LINE, NO_SPECIAL_TOKENS, translate
from tokenmill.load.recipes.recipe import specials
from tokenmill.plain_data import plain
from tokenmill.spec import Spec, decoders
from tokenmill.spec.models import Lookup
from tokenmill.spec.patterns import Pattern
from tokenmill.unicode import interpreter

Offsets = list[dict[str, Any]]


class Wav2Vec2CTCTokenizerOutput(dict[str, Any]):
    """`text`, and `char_offsets` or `word_offsets` if they were asked for: as keys, attributes and positions."""

    text = property(lambda self: self.get("text"))
    char_offsets = property(lambda self: self.get("char_offsets"))
    word_offsets = property(lambda self: self.get("word_offsets"))

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key) if isinstance(key, str) else self.to_tuple()[key]

    def to_tuple(self) -> tuple[Any, ...]:
        return tuple(self.values())


class Wav2Vec2CTCMethods(PythonMethods):
    """Decoding collapses repeats, and drops the padding token, which is the blank. Offsets count frames."""

    do_lower_case = pipeline_option("do_lower_case")
    replace_word_delimiter_char = pipeline_option("replace_word_delimiter_char")
    target_lang = property(lambda self: self.init_kwargs["target_lang"])
    word_delimiter_token = property(lambda self: self._class.options["word_delimiter_token"])
    word_delimiter_token_id = property(lambda self: self.convert_tokens_to_ids(self.word_delimiter_token))

    def set_target_lang(self, target_lang: str) -> None:
        """Switch to another language of a vocab.json that has a vocabulary for each."""
        self._set_pipeline_options({"target_lang": target_lang}, _change_language)

    def add_tokens(self, new_tokens: Any, special_tokens: bool = False) -> int:
        """A string is never normalized, and it replaces the flags of a token that is there."""
        tokens = new_tokens if isinstance(new_tokens, list | tuple) else [new_tokens] if new_tokens else []
        count: int = super().add_tokens(list(map(_as_entry, tokens)), special_tokens)
        return count

    def tokenize(self, text: str, *, is_split_into_words: bool = False, **options: Any) -> Any:
        return super().tokenize(f" {text}" if is_split_into_words else text, **options)

    def _listed_token(self, index: int) -> str | None:
        """The vocabulary comes first: after a change of language, an added token may have an id of the new one."""
        token: str | None = self._derived("decoder", lambda: self.decoder).get(index)
        return super()._listed_token(index) if token is None else token

    def decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        output_char_offsets: bool = False,
        output_word_offsets: bool = False,
        *,
        group_tokens: bool = True,
        spaces_between_special_tokens: bool = False,
    ) -> Any:
        tokens = self.convert_ids_to_tokens(plain(token_ids))
        if skip_special_tokens:
            skipped = set(self.all_special_tokens) - {self.word_delimiter_token}
            tokens = [token for token in tokens if token not in skipped]
        result = self.convert_tokens_to_string(
            tokens, group_tokens, spaces_between_special_tokens, output_char_offsets, output_word_offsets
        )
        if self.clean_up_tokenization_spaces if clean_up_tokenization_spaces is None else clean_up_tokenization_spaces:
            result["text"] = self.clean_up_tokenization(result["text"])
        if not (output_char_offsets or output_word_offsets):
            return result["text"]
        return Wav2Vec2CTCTokenizerOutput({key: value for key, value in result.items() if value is not None})

    def batch_decode(self, sequences: Any, *arguments: Any, **options: Any) -> Any:
        results = [self.decode(row, *arguments, **options) for row in sequences]
        if not results or isinstance(results[0], str):
            return results
        return Wav2Vec2CTCTokenizerOutput({key: [each.get(key) for each in results] for key in results[0]})

    def convert_tokens_to_string(
        self,
        tokens: Sequence[str],
        group_tokens: bool = True,
        spaces_between_special_tokens: bool = False,
        output_char_offsets: bool = False,
        output_word_offsets: bool = False,
    ) -> dict[str, Any]:
        if not tokens:
            return {"text": "", "char_offsets": [], "word_offsets": []}
        blank, delimiter, space = self.pad_token, self.word_delimiter_token, self.replace_word_delimiter_char
        grouped = [token for token, _ in groupby(tokens)] if group_tokens else tokens
        characters = [space if token == delimiter else token for token in grouped if token != blank]
        text = (" " if spaces_between_special_tokens else "").join(characters).strip()
        offsets: Offsets = []
        if output_char_offsets or output_word_offsets:
            spans = ((start, end) for start, end in _spans(tokens, group_tokens) if tokens[start] != blank)
            offsets = [
                {"char": character, "start_offset": start, "end_offset": end}
                for character, (start, end) in zip(characters, spans, strict=True)
            ]
        return {
            "text": text.lower() if self.do_lower_case else text,
            "char_offsets": offsets if output_char_offsets else None,
            "word_offsets": self._get_word_offsets(offsets, space) if output_word_offsets else None,
        }

    @staticmethod
    def _get_word_offsets(offsets: Offsets, word_delimiter_char: str = " ") -> Offsets:
        """transformers' speech recognition pipeline calls this."""
        runs = groupby(offsets, key=lambda offset: offset["char"] == word_delimiter_char)
        return [
            {
                "word": "".join(offset["char"] for offset in word),
                "start_offset": word[0]["start_offset"],
                "end_offset": word[-1]["end_offset"],
            }
            for word in (list(run) for is_space, run in runs if not is_space)
        ]

    def _left_out_of_streams(self) -> list[int | None]:
        return [self.pad_token_id]


def _spans(tokens: Sequence[str], groups_repeats: bool) -> Iterator[tuple[int, int]]:
    start = 0
    for end in range(1, len(tokens) + 1):
        if not groups_repeats or end == len(tokens) or tokens[end] != tokens[start]:
            yield start, end
            start = end


def _as_entry(token: Any) -> Any:
    return AddedEntry(NO_ID, token, normalized=False) if isinstance(token, str) else token


def _characters(files: Files, options: Options) -> Spec:
    language = options["target_lang"]

    def choose(stored: dict[str, Any]) -> object:
        languages = [key for key, value in stored.items() if isinstance(value, dict)]
        if language not in languages and (languages or language is not None):
            choices = f"one of {short_repr(languages)}" if languages else "null, as there is one vocabulary"
            raise BadFile(f"target_lang must be {choices}, not {short_repr(language)}")
        return stored if language is None else stored[language]

    delimiter = checked_text(options["word_delimiter_token"], "word_delimiter_token")
    space = checked_text(options["replace_word_delimiter_char"], "replace_word_delimiter_char")
    uppercase = interpreter.changed_by(str.upper) if options["do_lower_case"] else {}
    return Spec(
        Lookup(files.ids("vocab.json", choose), options["unk_token"] or "", "characters"),
        normalizers=(translate(uppercase | {" ": delimiter}),),
        pre_tokenizers=(BY_LINE,),
        decoders=(decoders.Replace(Pattern(delimiter), space),),
    )


def _add_long_tokens(numbering: Numbering) -> None:
    long_tokens = (token for token in numbering.vocab if len(token) > 1)
    numbering.add(AddedEntry(NO_ID, token, lstrip=True, rstrip=True, normalized=False) for token in long_tokens)


def _register(numbering: Numbering, _: Options) -> None:
    numbering.add_missing_special_tokens()
    _add_long_tokens(numbering)


def _change_language(numbering: Numbering) -> None:
    for token_id in numbering.by_id.keys() & numbering.vocab.values():
        numbering.remove(token_id)
    _add_long_tokens(numbering)


RECIPES = (
    python_recipe(
        "Wav2Vec2CTCTokenizer",
        _characters,
        specials(bos="<s>", eos="</s>", unk="<unk>", pad="<pad>", word_delimiter="|")
        | {"replace_word_delimiter_char": " ", "do_lower_case": False, "target_lang": None},
        NO_SPECIAL_TOKENS,
        Wav2Vec2CTCMethods,
        decode_rule="ctc",
        register=_register,
        lowercases_if=("do_lower_case",),
        builds_in=("unk_token",),
    ),
)
