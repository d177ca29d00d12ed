"""Bring a Hub repository's tokenizer files into huggingface_hub's cache."""

from __future__ import annotations

import glob
import os
from typing import Any

from huggingface_hub import snapshot_download

from tokenmill.errors import LoadError
from tokenmill.load.folder import MODEL_FILES, SETTINGS_FILES, TEMPLATE_FOLDER, TEXT_VOCABULARIES, TOKENIZER_JSON

_ALWAYS = (*SETTINGS_FILES, TOKENIZER_JSON, "tokenizer.*.json", f"{TEMPLATE_FOLDER}/*.jinja")
_WITHOUT_TOKENIZER_JSON = (*TEXT_VOCABULARIES, *MODEL_FILES, "tekken.json", "*.tiktoken")


def download(name: str, subfolder: str | None, **hub_options: Any) -> str:
    """The local directory that holds the files."""
    prefix = f"{glob.escape(subfolder.strip('/'))}/" if subfolder else ""

    def fetch(patterns: tuple[str, ...]) -> str:
        try:
            root = snapshot_download(name, allow_patterns=[prefix + pattern for pattern in patterns], **hub_options)
        except Exception as error:  # The HTTP client, and so its errors' base class, differs between hub versions.
            cause = " ".join(str(error).split())
            raise LoadError(f"{name}: no such file or folder, and not available from the Hub: {cause}") from error
        return os.path.join(root, subfolder) if subfolder else root

    directory = fetch(_ALWAYS)
    if os.path.isfile(os.path.join(directory, TOKENIZER_JSON)):
        return directory
    return fetch(_ALWAYS + _WITHOUT_TOKENIZER_JSON)
