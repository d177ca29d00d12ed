"""A tokenizer's pickle: a version, tokenizer.json's text and the settings' text.

Equal tokenizers give equal bytes, which the fingerprints of `datasets` rely on. Stored pickles name `restore`, so it
keeps its name and reads every version that was ever written.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.engine.opening import cache_pipeline, open_pipeline
from tokenmill.errors import UnsupportedError

if TYPE_CHECKING:
    from tokenmill.engine import Engine
    from tokenmill.settings import Settings

VERSION = 1


def stored_form(engine: Engine, settings: Settings) -> tuple[int, str, str]:
    from tokenmill.load.write_json import spec_to_json

    pipeline = json.dumps(spec_to_json(engine.spec), ensure_ascii=False, separators=(",", ":"))
    cache_pipeline(pipeline, engine)
    return VERSION, pipeline, json.dumps(settings)


def restore(version: int, pipeline: str, settings: str) -> Tokenizer:
    if version != VERSION:
        raise UnsupportedError(f"this tokenizer was pickled in format {version}, by a newer tokenmill: upgrade")
    stored: Settings = json.loads(settings)
    return Tokenizer._from_parts(open_pipeline(pipeline, corrected=stored["follow"] == "auto"), stored)
