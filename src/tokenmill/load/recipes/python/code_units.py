"""Classes with no vocabulary file: each byte, or each code point, is a token."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tokenmill.load.checks import BadFile, checked_id, wrong_type
from tokenmill.load.config import ADDITIONAL, Options
from tokenmill.load.limits import MAX_NUMBERED_TOKENS
from tokenmill.load.recipes.python.numbering import Numbering
from tokenmill.load.recipes.python.recipe import Files, PythonMethods, pipeline_option, python_recipe
from tokenmill.load.recipes.python.steps import BY_LINE, NO_SPECIAL_TOKENS_OR_TYPES, eos_unless_present
from tokenmill.load.recipes.recipe import TYPES_LAST, specials
from tokenmill.load.recipes.templates import BERT_TEMPLATE, template
from tokenmill.load.tokens import Token
from tokenmill.spec import Spec, decoders
from tokenmill.spec.byte_alphabet import ALPHABET
from tokenmill.spec.models import Lookup
from tokenmill.spec.patterns import Pattern
from tokenmill.unicode.charset import CODE_POINTS

_SURROGATES = range(0xD800, 0xE000)
_CANINE_NAMES = {0: "[PAD]", 0xE000: "[CLS]", 0xE001: "[SEP]", 0xE002: "[BOS]", 0xE003: "[MASK]", 0xE004: "[RESERVED]"}
_PERCEIVER_ORDER = ("pad", "bos", "eos", "mask", "cls", "sep")


class ByteMethods(PythonMethods):
    """A byte's token is the character of that number, and its id is `offset` more."""

    offset: Any
    _errors: str

    def _convert_token_to_id(self, token: str) -> int | None:
        return ord(token) + self.offset if len(token) == 1 else None

    def _convert_id_to_token(self, index: int) -> str:
        return chr(index - self.offset)

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        as_bytes = self._derived("added tokens as bytes", self._added_as_bytes)
        if not as_bytes.keys().isdisjoint(tokens):
            tokens = list(map(as_bytes.get, tokens, tokens))
        return "".join(tokens).encode("latin-1").decode(errors=self._errors)

    def _added_as_bytes(self) -> dict[str, str]:
        """Only for those that are not ASCII."""
        return {token: token.encode().decode("latin-1") for token in self.get_added_vocab() if not token.isascii()}


class ByT5Methods(ByteMethods):
    offset, _errors = 3, "ignore"


class PerceiverMethods(ByteMethods):
    offset, _errors = len(_PERCEIVER_ORDER), "replace"

    def _convert_token_to_id(self, token: str) -> int | None:
        return ord(token) + self.offset if len(token) == 1 else self.unk_token_id


class DiaMethods(ByteMethods):
    offset = pipeline_option("offset")

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        """Each byte stays a character of its own."""
        return "".join(tokens)


class CanineMethods(PythonMethods):
    def _convert_token_to_id(self, token: str) -> int:
        if len(token) != 1:
            raise ValueError(f"{token!r} is neither one character nor an added token")
        return ord(token)

    def _convert_id_to_token(self, index: int) -> str:
        return _CANINE_NAMES.get(index) or chr(index)

    def convert_tokens_to_string(self, tokens: Sequence[str]) -> str:
        return "".join(tokens)

    def get_vocab(self) -> dict[str, int]:
        return dict(zip(map(chr, range(CODE_POINTS)), range(CODE_POINTS), strict=True)) | self.get_added_vocab()


def _bytes(offset: int, joins_bytes: bool = True) -> Spec:
    renamed = (byte for byte in range(0x80, 0x100) if ALPHABET[byte] != chr(byte))
    to_letters = (decoders.Replace(Pattern(chr(byte)), ALPHABET[byte]) for byte in renamed)
    return Spec(
        Lookup({chr(byte): byte + offset for byte in range(256)}, "", "bytes"),
        pre_tokenizers=(BY_LINE,),
        decoders=(*to_letters, decoders.ByteLevel()) if joins_bytes else (),
    )


def _dia(_: Files, options: Options) -> Spec:
    if checked_id(options["offset"], "offset") > 3:
        raise wrong_type("offset", "from 0 to 3", options["offset"])
    return _bytes(options["offset"], joins_bytes=False)


def _canine(_: Files, __: Options) -> Spec:
    tokens = list(map(chr, range(CODE_POINTS)))
    tokens[_SURROGATES.start : _SURROGATES.stop] = (f"<U+{code:X}>" for code in _SURROGATES)  # UTF-8 cannot hold them
    vocab = dict(zip(tokens, range(CODE_POINTS), strict=True))
    return Spec(Lookup(vocab, "", "characters"), pre_tokenizers=(BY_LINE,), decoders=())


def _at_first_ids(*names: str, strips: bool = False) -> Callable[[Numbering, Options], None]:
    """Each name is a kind of special token, or else a token's own text. A config may put others at these ids."""

    def register(numbering: Numbering, options: Options) -> None:
        for token_id, name in enumerate(names):
            if (token := options.get(f"{name}_token", name)) is None:
                raise BadFile(f"this class needs a {name}_token")
            if token_id not in numbering.by_id and str(token):
                numbering.put(
                    (Token(token, False, strips, strips) if isinstance(token, str) else token).entry(token_id)
                )
        numbering.add_missing_special_tokens()

    return register


def _extra_ids(options: Options) -> None:
    count = options["extra_ids"]
    if type(count) is not int or count > MAX_NUMBERED_TOKENS:
        raise wrong_type("extra_ids", f"a whole number up to {MAX_NUMBERED_TOKENS:,}", count)
    given = options.get(ADDITIONAL)
    if given is None:
        options[ADDITIONAL] = [f"<extra_id_{number}>" for number in range(count)]
    elif given and 0 < count != len({str(token) for token in given if "extra_id" in str(token)}):
        raise BadFile(f"extra_ids is {count}, and {ADDITIONAL} does not hold that many of them")
    options["extra_ids"] = 0  # a saved config lists them


RECIPES = (
    python_recipe(
        "ByT5Tokenizer",
        lambda *_: _bytes(ByT5Methods.offset),
        specials(eos="</s>", unk="<unk>", pad="<pad>") | {"extra_ids": 125},
        eos_unless_present,
        ByT5Methods,
        prepare=_extra_ids,
        register=_at_first_ids("pad", "eos", "unk", strips=True),
        lists_by_id=True,
    ),
    python_recipe(
        "PerceiverTokenizer",
        lambda *_: _bytes(PerceiverMethods.offset),
        specials(**{kind: f"[{kind.upper()}]" for kind in _PERCEIVER_ORDER}) | {"model_max_length": 2048},
        BERT_TEMPLATE,
        PerceiverMethods,
        register=_at_first_ids(*_PERCEIVER_ORDER),
    ),
    python_recipe(
        "DiaTokenizer",
        _dia,
        specials(pad="<pad>", unk="<pad>") | {"max_length": 1024, "offset": 0},
        NO_SPECIAL_TOKENS_OR_TYPES,
        DiaMethods,
        register=_at_first_ids("pad", "[S1]", "[S2]"),
        lists_by_id=True,
    ),
    python_recipe(
        "CanineTokenizer",
        _canine,
        specials(bos="\ue000", eos="\ue001", sep="\ue001", cls="\ue000", pad="\0", mask="\ue003")
        | {"add_prefix_space": False, "model_max_length": 2048},
        template("cls $A sep", "cls $A sep $B sep"),
        CanineMethods,
        input_names=TYPES_LAST,
    ),
)
