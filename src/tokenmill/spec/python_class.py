"""What a Spec holds for a class that transformers runs as Python."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class PythonClass:
    """No tokenizer.json can state such a class's pipeline. It is saved and pickled as the files that it is built from.

    Its added tokens are all found in one pass, whatever their `normalized` says, and `split_special_tokens` turns all
    of them off. What they strip is white space as Python sees it.
    """

    name: str = ""
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    options: dict[str, Any] = field(default_factory=dict)  # those that the pipeline was built with

    unlisted_tokens: dict[str, int] = field(default_factory=dict)  # found in a text as added tokens are
    normalizes_first: bool = False  # added tokens are found in the normalized text
    # A section that starts with the first string is one token up to the second: (">>", "<<") for ">>fr<< Hello".
    opening_tag: tuple[str, str] | None = None
    language_ids: dict[str, int] = field(default_factory=dict)  # for the template, by the code of a language
