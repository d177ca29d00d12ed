"""The pre-tokenizer patterns for tiktoken's rank files, which hold none themselves."""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Mapping

from tokenmill.load.recipes.byte_level import cased_word_pattern, word_pattern

_THREE_DIGITS = r"\p{N}{1,3}"
_GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
_O200K = cased_word_pattern(r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?", _THREE_DIGITS)
LLAMA3 = word_pattern(digits=_THREE_DIGITS)

# By the start of the published file's SHA-256.
_KNOWN = {
    "306cd27f03c1a714eca7108e03d66b7d": _GPT2,  # r50k_base, which is GPT-2's vocabulary
    "94b5ca7dff4d00767bc256fdd1b27e5b": _GPT2,  # p50k_base
    "b34b360dbb493e781e479794586d6617": _GPT2,  # Whisper's multilingual vocabulary
    "223921b76ee99bde995b7ff738513eef": rf"\s+\z|{LLAMA3}",  # cl100k_base
    "446a9538cb6c348e3516120d7c08b09f": _O200K,  # o200k_base
    "82e9d31979e92ab929cd544440f129d9": LLAMA3,
    "d0bdbaf59b0762c8c807617e2d8ea514": _O200K,  # Llama 4
    "b2b1b8dfb5cc5f024bafc373121c6aba": word_pattern(),  # Qwen 1 to 3
}

# The syntax that Oniguruma and tiktoken's engine read alike.
_ESCAPE = r"\\[pP]\{(?:[LMNPSZ][a-z]?|Han)\}|\\x\{[0-9A-F]+\}|\\[rntsSdD]|\\[^\w<>]"


def _character_class(depth: int) -> str:
    """A class with others inside it, `depth` deep. An intersection must be with one such class, at the end."""
    member = rf"{_ESCAPE} | (?!&&|--|~~|-\[) [^][\\]"
    if not depth:
        return rf"\[ (?!:) (?: {member} )+ \]"
    inner = _character_class(depth - 1)
    return rf"\[ (?: {member} | {inner} (?!-) )+ (?: && {inner} )? \]"


SHARED_SYNTAX = re.compile(
    rf"""(?: {_ESCAPE} | \\z
           | {_character_class(3)}
           | \(\?i: (?: (?!ss|st|f[fil]) ['|a-z] | \[[a-z]+\] )* \)
           | \(\?[:=!] | \((?!\?)
           | \{{\d+(?:,\d*)?\}} (?![+?])
           | [^][\\^${{}}(]
        )*""",
    re.VERBOSE,
)


def rank_lines(tokens: Mapping[int, bytes]) -> bytes:
    """A rank file as it is published. An empty token is written `=`, as a line needs two fields."""
    return b"".join(b"%s %d\n" % (base64.b64encode(token) or b"=", rank) for rank, token in sorted(tokens.items()))


def known_pattern(tokens: Mapping[int, bytes]) -> str | None:
    """The pattern of a well-known vocabulary, whatever its file's name, line ends and order of lines."""
    return _KNOWN.get(hashlib.sha256(rank_lines(tokens)).hexdigest()[:32])
