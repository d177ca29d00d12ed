"""What tokenmill knows about a class that transformers runs as Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tokenmill.errors import LoadError
from tokenmill.load.checks import BadFile, in_file
from tokenmill.load.class_files import FILES_BY_CLASS
from tokenmill.load.config import Options
from tokenmill.load.files import parse_object, split_lines
from tokenmill.load.folder import TOKENIZER_JSON
from tokenmill.load.formats.sentencepiece_proto import SentencePieceModel, parse_model
from tokenmill.load.recipes.methods import Methods
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.recipes.templates import Template
from tokenmill.load.vocabulary import checked_ids
from tokenmill.spec import Spec
from tokenmill.spec.python_class import PythonClass

Value = TypeVar("Value")


class Files:
    """The contents of a class's files. `paths` name them in errors."""

    def __init__(self, contents: dict[str, bytes], paths: Mapping[str, str] | None = None, folder: str = "") -> None:
        self.contents, self._paths, self._folder = contents, paths or {}, folder

    def parsed(self, name: str, parse: Callable[[bytes], Value]) -> Value:
        if name not in self.contents:
            found = ", ".join(self._paths) or "no tokenizer files"
            hint = f". To run its {TOKENIZER_JSON} as written, load that file" if TOKENIZER_JSON in self._paths else ""
            raise LoadError(f"{self._folder}: no vocabulary. The class needs {name}; found {found}{hint}")
        with in_file(self._paths.get(name, name)):
            return parse(self.contents[name])

    def lines(self, name: str, parse: Callable[[list[str]], Value]) -> Value:
        return self.parsed(name, lambda data: parse(split_lines(_text(data))))

    def ids(self, name: str, choose: Callable[[dict[str, Any]], object] = dict) -> dict[str, int]:
        """A JSON object of tokens and ids, or the one that `choose` finds in it."""
        path = self._paths.get(name, name)
        return self.parsed(name, lambda data: checked_ids(choose(parse_object(_text(data), path)), "the vocabulary"))

    def sentencepiece(self, name: str) -> SentencePieceModel:
        return self.parsed(name, lambda data: parse_model(data, with_characters=True))


def _text(data: bytes) -> str:
    if not data.strip():
        raise BadFile("the file is empty")
    return data.decode().replace("\r\n", "\n").replace("\r", "\n")


class PythonMethods(Methods):
    """What a class does differently from `api.python_backend.PythonBackend`, which has the members named here."""

    all_special_tokens: list[str]
    unk_token: str | None
    unk_token_id: int | None
    pad_token: str | None
    vocab_size: int
    clean_up_tokenization_spaces: bool
    clean_up_tokenization: Callable[[str], str]
    get_vocab: Callable[..., dict[str, int]]
    get_special_tokens_mask: Callable[..., list[int]]
    convert_ids_to_tokens: Callable[..., Any]
    convert_tokens_to_string: Callable[..., Any]
    _convert_token_to_id: Callable[..., int | None]
    _convert_id_to_token: Callable[..., str | None]
    _token_past_vocabulary: Callable[..., str | None]
    _tokens_and_words: Callable[..., tuple[list[str], list[int]]]
    _listed_token: Callable[..., str | None]
    add_tokens: Callable[..., int]
    decoder: dict[int, str]
    _class: PythonClass
    _derived: Callable[[object, Callable[[], Any]], Any]
    _set_pipeline_options: Callable[..., None]

    _target_options: Mapping[str, Any] = {}  # options of the pipeline for `text_target`
    _call_options: tuple[str, ...] = ()  # options of the pipeline that one call may set
    _decode_options: tuple[str, ...] = ()  # arguments of `decode` that go on to `convert_tokens_to_string`
    _masks_like_template = True  # whether a row's special tokens mask marks only the template's tokens


def pipeline_option(key: str) -> property:
    """An attribute that is a key of the config. Setting it builds the pipeline again."""
    return property(
        lambda self: self.init_kwargs.get(key), lambda self, value: self._set_pipeline_options({key: value})
    )


def _add_missing(numbering: Numbering, _: Options) -> None:
    numbering.add_missing_special_tokens()


@dataclass(frozen=True, kw_only=True)
class PythonRecipe(Recipe):
    """Made by `python_recipe`."""

    # The options are the class's own, with tokens as strings, and "special_tokens", a list of them all.
    build: Callable[[Files, Options], Spec]
    register: Callable[[Numbering, Options], None] = _add_missing  # gives the special tokens their ids, on loading
    is_sentencepiece_backend: bool = False  # an added token that its SentencePiece model has takes the id from there
    lists_by_id: bool = False  # `get_vocab` leaves out a token whose id an added token has taken
    lowercases_if: tuple[str, ...] = ()  # `add_tokens` lowercases where there are such options, and all are true
    builds_in: tuple[
        str, ...
    ] = ()  # the pipeline depends on these: "unk_token", "special_tokens", "split_special_tokens"
    refuses_token: Callable[[str, Spec], str | None] | None = None  # why it cannot be an added token, if it cannot

    def spec(self, files: Files, options: Options) -> Spec:
        """The pipeline, without added tokens and template."""
        spec = self.build(files, options)
        rules = replace(spec.python_class or PythonClass(), name=self.name, files=files.contents, options=options)
        return replace(spec, python_class=rules)

    def lowercases(self, options: Options) -> bool:
        return bool(self.lowercases_if) and all(map(options.get, self.lowercases_if))

    def numbering(self, spec: Spec, special_tokens: list[str]) -> Numbering:
        assert spec.python_class is not None
        lowercases = self.lowercases(spec.python_class.options)
        return Numbering(spec, special_tokens, self.is_sentencepiece_backend, self.lists_by_id, lowercases)


def python_recipe(
    name: str,
    build: Callable[[Files, Options], Spec],
    defaults: Mapping[str, Any],
    template: Template,
    methods: type[PythonMethods],
    **more: Any,
) -> PythonRecipe:
    files = FILES_BY_CLASS.get(name, ())
    common: dict[str, Any] = {"runs_in_python": True, "files": files, "methods": methods, "decode_rule": "python"}
    return PythonRecipe(name, None, None, defaults, template, build=build, **common | more)
