"""Texts that bring out what a tokenizer does, how to run them, and the search for the smallest that shows an effect."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.engine import Engine
from tokenmill.settings import Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import without_sampling
from tokenmill.state import state_of

PLAIN_WORDS = "a cat sat on the mat"
# Each adds one kind of text to plain words, so that a failure can be named.
KINDS = {
    "capitals": "The CAT Sat",
    "digits": "in 1984 or 1234567890",
    "punctuation": "yes, it's a cat; isn't it? (no.) \"well\" a-b c/d",
    "spaces before punctuation": "a , b . c ! d ? it 's",
    "symbols": "a{b}c<d>e|f\\g^h~i`j_k",
    "spaces at the start": " a cat",
    "spaces at the end": "a cat ",
    "runs of spaces": "a  cat    sat        on",
    "newlines": "a\ncat\n\nsat\r\non",
    "tabs": "a\tcat\t\tsat",
    "other whitespace": "a\u00a0b\u2003c\u3000d\u2028e\u0085f",
    "control characters": "a" + "a".join(map(chr, (*range(9), 11, 12, *range(14, 32), 127))) + "a",
    "invisible characters": "a\u200bb\u00adc\ufeffd\u200de",
    "accents": "café naïve zażółć gęślą tiếng việt",
    "combining marks": "cafe\u0301 n\u0303",
    "compatibility characters": "ﬁ x² ½ ａｂ ™",
    "Cyrillic": "кошка сидит на ковре",
    "Greek": "η γάτα του οδός",
    "Arabic": "القطة على السجادة",
    "Hebrew": "החתול על השטיח",
    "Devanagari": "बिल्ली चटाई पर बैठी",
    "Thai": "แมวนั่งบนเสื่อ",
    "Chinese": "猫坐在垫子上",
    "Japanese": "ねこがマットに座った",
    "Korean": "고양이가 앉았다",
    "emoji": "a 😀 👍🏽 👩‍💻 🇵🇱",
    "rare characters": "a 𐍈 𪚥 ꙮ",
}
_CODE = "def f(x):\n    if x >= 0x1F:\n\t\treturn {'a': [1, 2.5]}  # done\n"
_SMALL_ALPHABET = " a\n1.A'\té中"
_CONTEXTS = ("{0}", "a{0}a", "a {0} a", "{0}a", "{0} a", "{0}{0}", "\n{0}\n")
_ADDED_IN_CONTEXT = 300
_BLOCKS = (range(0xD800), range(0xE000, 0x20000))
_BLOCK_LENGTH = 64
# On a few thousand short texts these shortcuts save less time than they take to compile.
_SLOW_TO_COMPILE = frozenset({"cuts", "whole_words"})


def built_in(*tokenizers: Tokenizer) -> list[str]:
    """Kinds of text, all very short texts, runs, the added tokens in contexts, and the first two planes of Unicode."""
    texts = [PLAIN_WORDS, _CODE, *KINDS.values()]
    texts += ["".join(letters) for length in (1, 2, 3) for letters in product(_SMALL_ALPHABET, repeat=length)]
    texts += [f"a{character * length}a" for character in " \n\t-=1a" for length in (*range(2, 34), 101, 300)]
    for tokenizer in tokenizers:
        added = list(tokenizer.get_added_vocab())
        texts += added
        chosen = [*tokenizer.special_tokens_map.values(), *added[:: len(added) // _ADDED_IN_CONTEXT + 1]]
        texts += [context.format(token) for token in chosen for context in _CONTEXTS]
    texts += _characters()
    return list(dict.fromkeys(texts))


def _characters() -> Iterator[str]:
    """Between letters, so that both a character's own ids and how the pre-tokenizer splits around it count."""
    for codes in _BLOCKS:
        for start in range(0, len(codes), _BLOCK_LENGTH):
            yield "a".join(map(chr, codes[start : start + _BLOCK_LENGTH]))


def for_probing(spec: Spec, settings: Settings) -> Tokenizer:
    """A tokenizer that compiles quickly, with dropout and sampling off so that its results can be compared."""
    spec = replace(spec, model=without_sampling(spec.model))
    return make_tokenizer(Engine.from_spec(spec, without=_SLOW_TO_COMPILE), settings)


def deterministic(tokenizer: Tokenizer) -> Tokenizer:
    state = state_of(tokenizer)
    return for_probing(state.engine.spec, state.settings()) if state.engine.is_random else tokenizer


def outcome(function: Callable[..., Any], *arguments: Any) -> Any:
    """The result, or "error: ...". A model with no unknown token refuses some texts, and that is behaviour too."""
    try:
        return function(*arguments)
    except ValueError as error:
        return f"error: {error}"


def ids_of(tokenizer: Tokenizer, text: str) -> list[int]:
    return tokenizer.encode(text, add_special_tokens=False, verbose=False)


def round_trip(tokenizer: Tokenizer, text: str) -> str:
    return tokenizer.decode(ids_of(tokenizer, text))


def shrink(text: str, shows: Callable[[str], bool]) -> str:
    """Deletes ever shorter slices of the text while `shows(text)` stays true, until no single character can go."""
    size, tries_left = max(len(text) // 2, 1), 20_000_000 // (len(text) + 1000)
    while size:
        before, at = text, 0
        while at < len(text) and tries_left:
            shorter = text[:at] + text[at + size :]
            tries_left -= 1
            if shorter and shows(shorter):
                text = shorter
            else:
                at += size
        if size > 1 or text == before:
            size //= 2
    return text


def plainest(text: str) -> tuple[int, bool, bool, str]:
    """Orders examples: the shortest first and, of one length, those that are easiest to read and type."""
    return len(text), not text.isascii(), not text.isprintable(), text.swapcase()
