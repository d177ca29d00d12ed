"""Random texts, and ways to compare two tokenizers' results."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

PLAIN = "the quick brown fox isn't unbelievably well-known , . ! ? 's n't 12345 3.14 x_y() -------"
AWKWARD = "Zażółć gęślą naïve ﬁn ™ 東京 こんにちは 한국어 привет 👩\u200d👧 🙂 e\u0301 İ ǅ ▁ \x01 \ufffd"
WORDS = f"{PLAIN} {AWKWARD}".split()
GAPS = (" ", " ", " ", " ", " ", "", "  ", "\n", "\t", " \n\n", "     ", "\u00a0")


def random_words(rng, tokenizer, most=24):
    special = tokenizer.all_special_tokens[:6]
    count = rng.choice([0, 1, 2, rng.randint(0, most), rng.randint(0, most), most])
    return [rng.choice(special if rng.random() < 0.06 else WORDS) for _ in range(count)]


def random_text(rng, tokenizer, most=24):
    text = "".join(rng.choice(GAPS) + word for word in random_words(rng, tokenizer, most))
    return text.lstrip() if rng.random() < 0.7 else text + rng.choice(GAPS)


def comparable(value):
    """Plain data that keeps a result's types, shapes and order of keys."""
    if isinstance(value, Mapping):
        return [(key, comparable(part)) for key, part in value.items()]
    if isinstance(value, list):
        return [comparable(part) for part in value]
    if hasattr(value, "dtype"):
        content = comparable(value.tolist()) if value.dtype == np.dtype(object) else value.tolist()
        return type(value).__name__, str(value.dtype), tuple(value.shape), content
    return value


@dataclass(frozen=True)
class Failure:
    """Two are equal if their exceptions are of one kind."""

    kind: str
    error: BaseException = field(compare=False, repr=False)


def outcome(function, *arguments, **options):
    """The result, or a Failure. Where the reference panics or raises a bare Exception, ours is a ValueError."""
    try:
        return function(*arguments, **options)
    except BaseException as error:
        if type(error) is Exception or type(error).__name__ == "PanicException":
            return Failure("ValueError", error)
        if not isinstance(error, Exception):
            raise
        # Each library has subclasses of its own, so the kind is the nearest class that both could raise.
        shared = next(kind for kind in type(error).__mro__ if kind.__module__.startswith(("builtins", "jinja2")))
        return Failure(shared.__name__, error)
