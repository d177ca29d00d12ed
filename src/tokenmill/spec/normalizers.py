"""Components that rewrite text before it is split."""

from dataclasses import dataclass, field
from typing import Literal

from tokenmill.spec.patterns import Pattern


@dataclass(frozen=True)
class BertNormalizer:
    clean_text: bool = True
    handle_chinese_chars: bool = True
    strip_accents: bool | None = None  # None follows `lowercase`
    lowercase: bool = True


@dataclass(frozen=True)
class UnicodeForm:
    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    of_python: bool = False  # at the running Python's version of Unicode


@dataclass(frozen=True)
class Strip:
    strip_left: bool = True
    strip_right: bool = True


@dataclass(frozen=True)
class StripAccents:
    pass


@dataclass(frozen=True)
class Lowercase:
    pass


@dataclass(frozen=True)
class Nmt:
    pass


@dataclass(frozen=True)
class ByteLevel:
    pass


@dataclass(frozen=True)
class Precompiled:
    """A SentencePiece character map.

    tokenizer.json applies it a grapheme at a time. With `longest_match` it runs as in sentencepiece: the longest key
    wins at each position, and the `protected` strings (its user-defined symbols) pass unchanged.
    """

    charsmap: bytes = field(repr=False)
    longest_match: bool = False
    protected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Prepend:
    prepend: str


@dataclass(frozen=True)
class Translate:
    """Replaces single characters, as `str.translate` does."""

    images: tuple[tuple[str, str], ...] = field(repr=False)


@dataclass(frozen=True)
class FinalSigma:
    """Writes ς for each Σ that ends a word, as `str.lower` does."""


@dataclass(frozen=True)
class PrependToText:
    """Like Prepend, but not after an added token."""

    prepend: str


@dataclass(frozen=True)
class Lead:
    """Like Prepend, but a Lookup then drops as many tokens as this text has by itself."""

    text: str


JsonNormalizer = (
    BertNormalizer | UnicodeForm | Strip | StripAccents | Lowercase | Nmt | ByteLevel | Precompiled | Replace | Prepend
)
Normalizer = JsonNormalizer | Translate | FinalSigma | PrependToText | Lead  # those that tokenizer.json lacks, too
