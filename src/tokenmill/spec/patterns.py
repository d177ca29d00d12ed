"""What `Replace` and `Split` search for."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pattern:
    text: str
    is_regex: bool = False  # Oniguruma's syntax, else a literal string
