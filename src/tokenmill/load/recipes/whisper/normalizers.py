"""Whisper's two text normalizers, which make transcripts comparable before their word errors are counted.

Published error rates depend on every rule here, the odd ones too, and on their order.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Mapping

from tokenmill.load.recipes.whisper.numbers import with_digits


def _table(listed: str) -> dict[str, str]:
    return dict(entry.replace("_", " ").split(":") for entry in listed.split())


# Letters that no Unicode form takes apart.
_PLAIN_LETTERS = _table("æ:ae Æ:AE œ:oe Œ:OE ø:o Ø:O ß:ss ẞ:SS đ:d Đ:D ð:d Ð:D þ:th Þ:th ł:l Ł:L")
_IN_NUMBERS = {symbol: symbol for symbol in ".%$¢€£"}
_SHORT_FORMS = _table("""
    ain't:aint can't:can_not coulda:could_have gonna:going_to gotta:got_to i'ma:i_am_going_to imma:i_am_going_to
    let's:let_us ma'am:madam shoulda:should_have wanna:want_to won't:will_not woulda:would_have y'all:you_all
""")
_TITLES = _table("""
    ald:alderman assoc:associate asst:assistant capt:captain col:colonel dr:doctor esq:esquire gen:general gov:governor
    hon:honorable jr:junior lt:lieutenant mr:mister mrs:missus pres:president prof:professor rep:representative
    rev:reverend sen:senator sr:senior st:saint
""")
_LONG_FORMS = _SHORT_FORMS | {short: f"{title} " for short, title in _TITLES.items()}
_SHORT_FORM = re.compile(rf"\b(?:{'|'.join(_LONG_FORMS)})\b")
# Patterns at the end of a word, in the order in which they are replaced.
_ENDINGS = {r"'d(?= (been|done|gone)\b)": "had", r"'s(?= (been|gone|got)\b)": "has"}
_ENDINGS |= _table("n't:not 're:are 's:is 'd:would 'll:will 't:not 've:have 'm:am")


def basic(text: str, remove_diacritics: bool) -> str:
    text = _without_asides(text)
    if remove_diacritics:
        text = _plain_letters(text, _PLAIN_LETTERS)
    else:
        text = "".join(map(_blank_if_symbol, unicodedata.normalize("NFKC", text)))
    return re.sub(r"\s+", " ", text.lower())


def english(text: str, spellings: Mapping[str, str]) -> str:
    text = re.sub(r"\b(?:u[hm]|hmm|mhm|mmm?)\b", "", _without_asides(text))
    text = _without_contractions(text)
    text = re.sub(r"(\d),(\d)", r"\1\2", text)
    text = re.sub(r"\.([^0-9]|$)", r" \1", text)
    words = with_digits(_plain_letters(text, _PLAIN_LETTERS | _IN_NUMBERS)).split()
    text = " ".join(spellings.get(word, word) for word in words)
    # The symbols that were kept for numbers go where they turned out to have none.
    text = re.sub(r"[.$¢€£]([^0-9])", r" \1", text)
    text = re.sub(r"([^0-9])%", r"\1 ", text)
    return re.sub(r"\s+", " ", text)


def _without_asides(text: str) -> str:
    """In lower case, and without the likes of `[music]`, `<unk>` and `(laughs)`."""
    return re.sub(r"\([^)]+\)", "", re.sub(r"[<\[][^>\]]*[>\]]", "", text.lower()))


def _without_contractions(text: str) -> str:
    text = _SHORT_FORM.sub(lambda match: _LONG_FORMS[match[0]], re.sub(r"\s+'", "'", text))
    for ending, word in _ENDINGS.items():
        text = re.sub(rf"{ending}\b", f" {word}", text)
    return text


def _plain_letters(text: str, exceptions: Mapping[str, str]) -> str:
    kept = (char for char in unicodedata.normalize("NFKD", text) if unicodedata.category(char) != "Mn")
    return "".join(exceptions.get(char) or _blank_if_symbol(char) for char in kept)


def _blank_if_symbol(char: str) -> str:
    return " " if unicodedata.category(char).startswith(("M", "P", "S")) else char
