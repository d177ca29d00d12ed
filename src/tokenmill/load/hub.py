"""Bring a Hub repository's tokenizer files into huggingface_hub's cache."""

from __future__ import annotations

import glob
import os
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import tqdm

from tokenmill.errors import LoadError
from tokenmill.load.folder import MODEL_FILES, SETTINGS_FILES, TEMPLATE_FOLDER, TEXT_VOCABULARIES, TOKENIZER_JSON

_ALWAYS = (*SETTINGS_FILES, TOKENIZER_JSON, "tokenizer.*.json", f"{TEMPLATE_FOLDER}/*.jinja")
_WITHOUT_TOKENIZER_JSON = (*TEXT_VOCABULARIES, *MODEL_FILES, "tekken.json", "*.tiktoken")


class _NoProgressBar(tqdm):
    """snapshot_download would draw a bar on every load, even with all files in the cache."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})  # type: ignore[no-untyped-call]


def download(name: str, subfolder: str | None, revision: str | None, **hub_options: Any) -> str:
    """The local directory that holds the files."""
    prefix = f"{glob.escape(subfolder.strip('/'))}/" if subfolder else ""

    def fetch(patterns: tuple[str, ...], revision: str | None) -> str:
        allowed = [prefix + pattern for pattern in patterns]
        try:
            snapshot: str = snapshot_download(
                name, revision=revision, allow_patterns=allowed, tqdm_class=_NoProgressBar, **hub_options
            )
        except Exception as error:  # The HTTP client, and so its errors' base class, differs between hub versions.
            cause = " ".join(str(error).split())
            raise LoadError(f"{name}: no such file or folder, and not available from the Hub: {cause}") from error
        return snapshot

    snapshot = fetch(_ALWAYS, revision)
    directory = os.path.join(snapshot, subfolder.strip("/")) if subfolder else snapshot
    if not os.path.isfile(os.path.join(directory, TOKENIZER_JSON)):
        fetch(_WITHOUT_TOKENIZER_JSON, revision=os.path.basename(snapshot))  # the same commit, even if a branch moves
    if not os.path.isdir(directory):
        raise LoadError(f"{name}: the repository has no tokenizer files" + (f" in {subfolder}" if subfolder else ""))
    return directory
