"""Whisper's normalizer.json, which maps British spellings to American ones. A loaded tokenizer has it in its config."""

from __future__ import annotations

from tokenmill.load.checks import checked_text, in_file, short_repr
from tokenmill.load.files import read_object

SPELLINGS_KEY = "english_spelling_normalizer"


def read_spellings(path: str) -> dict[str, str]:
    spellings = read_object(path)
    with in_file(path):
        return {word: checked_text(other, f"the spelling of {short_repr(word)}") for word, other in spellings.items()}
