"""The function that stored pickles name. It keeps its name, and reads every version that was ever written."""

from __future__ import annotations

import json

from tokenmill.api.tokenizer import PICKLE_VERSION, Tokenizer, make_tokenizer
from tokenmill.engine.loader import open_pipeline
from tokenmill.errors import UnsupportedError
from tokenmill.settings import Settings


def restore(version: int, pipeline: str, settings: str) -> Tokenizer:
    """`pipeline` is the text of a tokenizer.json, and `settings` is JSON too."""
    if version != PICKLE_VERSION:
        raise UnsupportedError(f"this tokenizer was pickled in format {version}, by a newer tokenmill: upgrade")
    stored: Settings = json.loads(settings)
    return make_tokenizer(open_pipeline(pipeline, stored["follow"] == "auto", "the pickle"), stored)
