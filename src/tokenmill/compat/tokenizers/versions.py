"""Where the installed tokenizers would give other results than the engine, which follows version 0.23."""

from __future__ import annotations

import sys
from typing import Any

from tokenmill.compat.transformers.mirror import check_added_tokens
from tokenmill.engine import Engine
from tokenmill.errors import UnsupportedError

KNOWN_VERSIONS = ("0.22", "0.23")


def installed_version() -> str:
    """Such as "0.23". The program has imported tokenizers."""
    return ".".join(sys.modules["tokenizers"].__version__.split(".")[:2])


def check_installed_version(engine: Engine, backend: Any = None) -> None:
    """Raises UnsupportedError unless the installed tokenizers runs this pipeline as the engine does.

    `backend` is that library's object for the pipeline, where there is one.
    """
    version = installed_version()
    if version not in KNOWN_VERSIONS:
        raise UnsupportedError(f"tokenmill follows tokenizers {' and '.join(KNOWN_VERSIONS)}, and this is {version}")
    if backend is not None and not engine.spec.corrected:
        check_added_tokens(backend, engine)
    elif version == "0.22":
        for entry in engine.added_tokens:
            if engine.id_to_token(entry.id) != entry.content:
                raise UnsupportedError(f"version 0.22 decodes the added token {entry.content!r} without normalizing it")
