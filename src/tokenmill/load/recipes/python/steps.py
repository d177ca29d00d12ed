"""Normalizers and pre-tokenizers that do what Python's string methods do, and templates that several classes share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from tokenmill.load.checks import Unsupported
from tokenmill.load.config import Options
from tokenmill.load.recipes.templates import TemplateContext, template
from tokenmill.spec.normalizers import FinalSigma, Normalizer, Translate
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.post_processors import PostProcessor, TemplateProcessing
from tokenmill.spec.pre_tokenizers import Split
from tokenmill.unicode import interpreter
from tokenmill.unicode.charset import CharSet

_SURROGATES = CharSet((0xD800, 0xE000))


def translate(images: Mapping[str, str]) -> Translate:
    return Translate(tuple(images.items()))


def replace_each(characters: Iterable[str], image: str) -> Translate:
    return translate(dict.fromkeys(characters, image))


def lowercase() -> tuple[Normalizer, ...]:
    return FinalSigma(), translate(interpreter.changed_by(str.lower))


def literal(text: str) -> str:
    """A pattern that matches just this text."""
    return "".join(f"\\x{{{ord(each):x}}}" if each.isascii() and not each.isalnum() else each for each in text)


def one_of(members: CharSet) -> str:
    """A pattern that matches one of these characters."""
    ends = ((literal(chr(first)), literal(chr(last))) for first, last in (members - _SURROGATES).ranges())
    return f"[{''.join(first if first == last else f'{first}-{last}' for first, last in ends)}]"


def words(pattern: str) -> Split:
    """Keeps the matches, and drops the rest."""
    return Split(Pattern(pattern, is_regex=True), "Removed", invert=True)


def refuse(options: Options, key: str, reason: str) -> None:
    if options.get(key):
        raise Unsupported(f"{key} is not supported, because {reason}")


def checked_choice(options: Options, key: str, choices: Mapping[Any, Any]) -> Any:
    """What `choices` has for the option's value."""
    if not isinstance(options.get(key), str | None) or options.get(key) not in choices:
        raise Unsupported(f"{key} must be one of {', '.join(map(repr, choices))}")
    return choices[options.get(key)]


NOT_SPACE = one_of(~CharSet.of(interpreter.WHITE_SPACE))
BY_WHITE_SPACE = words(f"{NOT_SPACE}+")
# For a model that takes one byte or character at a time. No id depends on it: it lets a long text go in parts.
BY_LINE = Split(Pattern("\n"), "MergedWithPrevious")

# In these, a ":1" only says that a pair has token types. Those are 0 for as long as the first text alone would be.
NO_SPECIAL_TOKENS = template("$A", "$A $B:1")
NO_SPECIAL_TOKENS_OR_TYPES = template("$A", "$A $B")
LAST_EOS = template("$A eos", "$A $B:1 eos:1")
CLS_DOUBLE_SEP = template("cls $A sep", "cls $A sep sep $B sep")


def eos_unless_present(context: TemplateContext) -> PostProcessor:
    ending = template("$A eos", "$A eos $B eos")(context)
    assert isinstance(ending, TemplateProcessing)
    return replace(ending, omits_repeats=True)
