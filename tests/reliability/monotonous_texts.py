"""Texts with one thing repeated, on which careless loops turn quadratic. bench/growth.py times them."""

from tokenmill import AddedToken

SPECIAL, STRIPPING = "<|marker|>", "\t"
UNITS = {
    "one letter": "a",
    "spaces": " ",
    "newlines": "\n",
    "digits": "1234567890",
    "CJK": "中文的一是",
    "combining marks": "\u0301\u0323",
    "a special token": SPECIAL,
    "a stripping token": STRIPPING,
}


def add_their_tokens(tokenizer, token_class=AddedToken):
    tokenizer.add_tokens([token_class(SPECIAL, special=True, normalized=False)])
    tokenizer.add_tokens([token_class(STRIPPING, lstrip=True, rstrip=True, normalized=False)])
    return tokenizer


def text_of(name, size):
    """About `size` bytes of UTF-8."""
    return UNITS[name] * (size // len(UNITS[name].encode()))
