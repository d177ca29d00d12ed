"""Unigram scores as the tokenizers library reads them from JSON.

It converts all of a number's digits to one double and divides by a power of ten. That rounds twice, so the result can
be one bit off, which is enough to change how ties fall.
"""

from __future__ import annotations

import math

_DIGITS_LIMIT = 1 << 64  # further digits are dropped


def parse_as_tokenizers(text: str) -> float:
    mantissa, _, power = text.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("-").partition(".")
    digits, exponent = int(whole + fraction), int(power or 0) - len(fraction)
    while digits >= _DIGITS_LIMIT:
        digits, exponent = digits // 10, exponent + 1
    if abs(exponent) > 308:
        return float(text)
    scale = float(10 ** abs(exponent))
    value = digits * scale if exponent >= 0 else digits / scale
    return -value if text[0] == "-" else value


def reread(score: float) -> float:
    """What becomes of a score that is written in its shortest form and read by tokenizers."""
    return parse_as_tokenizers(repr(score))


def stable_text(score: float) -> str:
    """Digits that both an exact parser and tokenizers read as `score`; the shortest form where there are none."""
    shortest = repr(score)
    if parse_as_tokenizers(shortest) == score:
        return shortest
    numerator, denominator = abs(score).as_integer_ratio()
    first = max(0, 14 - math.floor(math.log10(abs(score))))
    for decimals in range(first, first + 6):
        # Digits that a double holds exactly are rounded only once, by the division.
        digits = round(numerator * 10**decimals / denominator)
        text = f"{'-' if score < 0 else ''}{digits}e-{decimals}"
        if parse_as_tokenizers(text) == score == float(text):
            return text
    return shortest
