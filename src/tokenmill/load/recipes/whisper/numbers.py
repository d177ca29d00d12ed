"""Writes spoken English numbers as digits, for Whisper's normalizer: `twenty one dollars` becomes `$21`."""

from __future__ import annotations

import re
from contextlib import suppress
from fractions import Fraction

_ZEROS = dict.fromkeys(("zero", "oh", "o"), 0)
_BELOW_TWENTY = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen"""
_UNITS = {name: value for value, name in enumerate(_BELOW_TWENTY.split(), 1)}
_TENS = {
    f"{stem}ty": 10 * n for n, stem in enumerate(("twen", "thir", "for", "fif", "six", "seven", "eigh", "nine"), 2)
}
_ILLIONS = ("m", "b", "tr", "quadr", "quint", "sext", "sept", "oct", "non", "dec")
_SCALES = {"hundred": 100, "thousand": 1000} | {f"{stem}illion": 1000**n for n, stem in enumerate(_ILLIONS, 2)}
_CARDINALS = _UNITS | _TENS | _SCALES
# `ninth` is missing, as it is in Whisper's own normalizer, which knows `nineth`.
_IRREGULAR_ORDINALS = {1: "first", 2: "second", 3: "third", 5: "fifth", 8: "eighth", 12: "twelfth"}


def _forms(name: str, value: int) -> dict[str, tuple[int, str]]:
    """The cardinal, the plural and the ordinal, each with its value and the ending of its digits."""
    stem = re.sub("y$", "ie", name)
    ordinal = _IRREGULAR_ORDINALS.get(value, f"{stem}th")
    return {name: (value, ""), "sixes" if value == 6 else f"{stem}s": (value, "s"), ordinal: (value, ordinal[-2:])}


_NUMBERS = {"zeroth": (0, "th")} | {word: form for pair in _CARDINALS.items() for word, form in _forms(*pair).items()}
_SIGNS = {"minus": "-", "negative": "-", "plus": "+", "positive": "+"}
_CURRENCIES = {"dollar": "$", "cent": "¢", "euro": "€", "pound": "£"}
_CURRENCIES |= {f"{name}s": symbol for name, symbol in _CURRENCIES.items()}
_REPEATS = {"double": 2, "triple": 3}
_DIGITS = _ZEROS | _UNITS
_DECIMALS = _DIGITS | _TENS
_KNOWN = {*_ZEROS, *_NUMBERS, *_SIGNS, *_CURRENCIES, *_REPEATS, "and", "point", "per", "percent"}
_NUMERAL = re.compile(r"(?P<symbol>[$¢€£]?)(?P<digits>\d+(?:\.\d+)?)")


def with_digits(text: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[0-9])|(?<=[0-9])(?=[a-z])", " ", _with_halves(text))
    words = re.sub(r"(?<=[0-9])\s+(?=(?:st|nd|rd|th|s)\b)", "", text).split()
    reader, padded, at = _Reader(), ["", *words, ""], 0
    while at < len(words):
        at += reader.read(*padded[at : at + 3])
    text = " ".join(reader.finish())
    text = re.sub(r"([$€£][0-9]+) (?:and )?¢([0-9]{1,2})\b", lambda match: f"{match[1]}.{match[2]:0>2}", text)
    text = re.sub(r"[$€£]0.([0-9]{1,2})\b", lambda match: f"¢{int(match[1])}", text)
    return re.sub(r"\b1(?=s?\b)", "one", text)


def _with_halves(text: str) -> str:
    """`and a half` is `point five` behind a number, and is dropped behind nothing."""
    *parts, rest = re.split(r"\band\s+a\s+half\b", text)
    for at, part in enumerate(parts):
        for last in part.split()[-1:]:
            parts[at] += " point five" if last in _DECIMALS or last in _SCALES else " and a half"
    return " ".join([*parts, rest])


class _Reader:
    """Holds the number that is being spoken: an int while words add up to it, a string once they spell it out."""

    def __init__(self) -> None:
        self._written: list[str] = []
        self._number: int | str | None = None
        self._symbol = ""  # a sign or a currency, for the next thing that is written

    def read(self, before: str, word: str, after: str) -> int:
        """Returns how many words it took: `word`, and perhaps `after`."""
        has_number = self._number is not None
        numeral_follows = bool((following := _NUMERAL.fullmatch(after)) and not following["symbol"])
        number_may_follow = numeral_follows or after in _KNOWN
        if numeral := _NUMERAL.fullmatch(word):
            self._read_numeral(numeral["symbol"], numeral["digits"])
        elif word in _ZEROS:
            self._spell("0")
        elif word in _NUMBERS:
            value, ending = _NUMBERS[word]
            self._number = self._scaled(value) if value >= 100 else self._extended(value, before)
            if ending:
                self._end_number(ending)
        elif word in _REPEATS and after in _DIGITS:
            self._spell(str(_DIGITS[after]) * _REPEATS[word])
            return 2
        elif word == "point" and number_may_follow:
            if numeral_follows or after in _DECIMALS:
                self._spell(".")
        elif word in _SIGNS and number_may_follow:
            self._end_number()
            self._symbol = _SIGNS[word]
        elif word in _CURRENCIES and has_number:
            self._symbol = _CURRENCIES[word]
            self._end_number()
        elif has_number and (word == "percent" or (word, after) == ("per", "cent")):
            self._end_number("%")
            return 2 if word == "per" else 1
        elif not (word == "and" and before in _SCALES and number_may_follow):
            self._end_number()
            self._write(word)
        return 1

    def finish(self) -> list[str]:
        self._end_number()
        return self._written

    def _read_numeral(self, symbol: str, digits: str) -> None:
        if isinstance(self._number, str) and self._number.endswith("."):
            self._number += symbol + digits
            return
        self._end_number()
        self._symbol = symbol or self._symbol
        self._number = int(value) if (value := Fraction(digits)).denominator == 1 else digits

    def _spell(self, digits: str) -> None:
        self._number = f"{self._number or ''}{digits}"

    def _extended(self, value: int, before: str) -> int | str:
        """A value below 100 fills the number's last zeros, as in `twenty one`, or follows it, as in `nineteen ten`."""
        number = self._number
        if number is None:
            return value
        if isinstance(number, str):
            return f"{number[:-1] if value < 10 and before in _TENS else number}{value}"
        has_room = number % (10 if value < 10 else 100) == 0 and (value >= 20 or before not in _UNITS)
        return number + value if has_room else f"{number}{value}"

    def _scaled(self, scale: int) -> int:
        if isinstance(self._number, int):
            thousands, rest = divmod(self._number, 1000)
            return thousands * 1000 + rest * scale
        with suppress(ValueError):  # such as 1.2.3
            if self._number and (product := Fraction(self._number) * scale).denominator == 1:
                return int(product)
        self._end_number()
        return scale

    def _end_number(self, ending: str = "") -> None:
        if self._number is not None:
            self._write(f"{self._number}{ending}")
            self._number = None

    def _write(self, text: str) -> None:
        self._written.append(self._symbol + text)
        self._symbol = ""
