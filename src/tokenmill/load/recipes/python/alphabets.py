"""Classes whose vocabulary is an alphabet: ESM's amino acids, and the letters that VITS speaks."""

from __future__ import annotations

from collections.abc import Sequence

from tokenmill.load.checks import BadFile, Unsupported, short_repr
from tokenmill.load.config import Options
from tokenmill.load.recipes.python.recipe import Files, PythonMethods, pipeline_option, python_recipe
from tokenmill.load.recipes.python.steps import (
    BY_WHITE_SPACE,
    NO_SPECIAL_TOKENS,
    one_of,
    refuse,
    translate,
)
from tokenmill.load.recipes.recipe import specials
from tokenmill.load.recipes.steps import substitute, when
from tokenmill.load.recipes.templates import template
from tokenmill.load.vocabulary import check_tokens
from tokenmill.spec import Spec
from tokenmill.spec.models import Lookup, ids_by_token
from tokenmill.spec.normalizers import Normalizer
from tokenmill.spec.python_class import PythonClass
from tokenmill.unicode import interpreter
from tokenmill.unicode.charset import CharSet


class EsmMethods(PythonMethods):
    _call_options = ("split_special_tokens",)

    @property
    def all_tokens(self) -> list[str]:
        return _residues(Files(self._class.files))

    @property
    def vocab_size(self) -> int:  # type: ignore[override]
        size: int = self._derived("lines", lambda: len(self.all_tokens))
        return size

    def token_to_id(self, token: str) -> int | None:
        return self._convert_token_to_id(token)

    def id_to_token(self, index: int) -> str | None:
        return self._convert_id_to_token(index)


class VitsMethods(PythonMethods):
    language, add_blank = pipeline_option("language"), pipeline_option("add_blank")
    normalize, phonemize = pipeline_option("normalize"), pipeline_option("phonemize")
    is_uroman = pipeline_option("is_uroman")
    _call_options = ("normalize", "split_special_tokens")

    def _token_past_vocabulary(self, index: int) -> None:
        return None

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return "".join(tokens[1::2] if self.add_blank and len(tokens) > 1 else tokens)


def _residues(files: Files) -> list[str]:
    def parse(lines: list[str]) -> list[str]:
        tokens = [line.strip() for line in "".join(f"{line}\n" for line in lines).splitlines()]
        check_tokens(tokens, "the vocabulary")
        return tokens

    return files.lines("vocab.txt", parse)


def _esm(files: Files, options: Options) -> Spec:
    """Every token is found as an added token is. For those of one character, the model does the same more quickly."""
    vocab = {token: token_id for token_id, token in enumerate(_residues(files))}
    return Spec(
        Lookup(vocab, options["unk_token"] or "", "words" if options["split_special_tokens"] else "characters", True),
        pre_tokenizers=(BY_WHITE_SPACE,),
        python_class=PythonClass(unlisted_tokens={token: vocab[token] for token in vocab if len(token) > 1}),
    )


def _vits(files: Files, options: Options) -> Spec:
    refuse(options, "phonemize", "it needs espeak")
    refuse(options, "is_uroman", "it needs uroman. Romanize the text first, and pass is_uroman=False")
    if options["add_blank"]:
        refuse(options, "split_special_tokens", "with add_blank it would give a token to an empty text")
    vocab = files.ids("vocab.json")
    if options["add_blank"] and 0 not in vocab.values():
        raise BadFile("add_blank needs a token with the id 0")
    steps: tuple[Normalizer, ...] = when(options["language"] == "ron", translate({"ț": "ţ"}))
    if options["normalize"]:
        lowercase = {upper: lower for upper, lower in interpreter.changed_by(str.lower).items() if upper not in vocab}
        letters, space = CharSet.of(token for token in vocab if len(token) == 1), CharSet.of(interpreter.WHITE_SPACE)
        ends = substitute(rf"\A{one_of(space)}+|{one_of(space)}+\z", "")
        steps = (translate(lowercase), *steps, substitute(one_of(~letters), ""), ends)
    spec = Spec(
        Lookup(vocab, options["unk_token"] or "", "characters", blank_id=0 if options["add_blank"] else None),
        normalizers=steps,
        decoders=(),
        python_class=PythonClass(normalizes_first=True),
    )
    for token in vocab:
        if reason := _keeps_capitals(token, spec):
            raise Unsupported(f"the token {short_repr(token)} is not supported, because {reason}")
    return spec


def _keeps_capitals(token: str, spec: Spec) -> str | None:
    """The class lowercases no letter inside a token. That matters only if the letter would then not be dropped."""
    vocab = ids_by_token(spec.model)
    if spec.normalizers[1:] and any(
        letter not in vocab and not vocab.keys().isdisjoint(letter.lower()) for letter in token
    ):
        return "it has a capital that the vocabulary has only in lower case"
    return None


RECIPES = (
    python_recipe(
        "EsmTokenizer",
        _esm,
        specials(unk="<unk>", cls="<cls>", pad="<pad>", mask="<mask>", eos="<eos>"),
        template("cls $A eos", "cls $A eos $B:1 eos:1"),
        EsmMethods,
        builds_in=("unk_token", "split_special_tokens"),
    ),
    python_recipe(
        "VitsTokenizer",
        _vits,
        specials(pad="<pad>", unk="<unk>")
        | {"language": None, "add_blank": True, "normalize": True, "phonemize": True, "is_uroman": False},
        NO_SPECIAL_TOKENS,
        VitsMethods,
        lists_by_id=True,
        builds_in=("unk_token", "split_special_tokens"),
        refuses_token=_keeps_capitals,
    ),
)
