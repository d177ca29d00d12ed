"""Find a tokenizer's files. This runs before the compiled cache is asked, so it imports next to nothing."""

from __future__ import annotations

import os
import stat

from tokenmill.errors import LoadError

CONFIG = "tokenizer_config.json"
TOKENIZER_JSON = "tokenizer.json"
MODEL_CONFIG = "config.json"
SPECIAL_TOKENS_MAP = "special_tokens_map.json"
ADDED_TOKENS = "added_tokens.json"
CHAT_TEMPLATE = "chat_template.jinja"
TEMPLATE_FOLDER = "additional_chat_templates"

SETTINGS_FILES = (CONFIG, MODEL_CONFIG, SPECIAL_TOKENS_MAP, ADDED_TOKENS, CHAT_TEMPLATE)
TEXT_VOCABULARIES = ("vocab.json", "merges.txt", "vocab.txt")
MODEL_FILES = (
    "tokenizer.model",
    "tiktoken.model",
    "spiece.model",
    "sentencepiece.bpe.model",
    "sentencepiece.model",
    "spm.model",
)

MAX_FILE_BYTES = 256 << 20


class Folder:
    def __init__(self, name: str, files: dict[str, str]) -> None:
        self.name = name  # as the caller gave it
        self.files = files  # relative name to local path, for every file that can affect the result


def locate(
    source: str | os.PathLike[str],
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
    force_download: bool = False,
) -> Folder:
    """The files of a Hub name, a folder, or one file.

    A tokenizer.json, SentencePiece model or rank file stands alone. A config or a text vocabulary means its folder.
    """
    name = os.fspath(source)
    if os.path.isdir(name):
        return Folder(name, _files_in(os.path.join(name, subfolder) if subfolder else name))
    if os.path.lexists(name):
        check_file(name)
        return Folder(name, _files_meant_by(name))
    if not name or os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1:
        raise LoadError(f"{name or repr(name)}: no such file or folder")

    from tokenmill.load.hub import download

    directory = download(
        name,
        subfolder,
        revision=revision,
        token=token,
        cache_dir=cache_dir and os.fspath(cache_dir),
        local_files_only=local_files_only,
        force_download=force_download,
    )
    return Folder(name, _files_in(directory))


def _files_meant_by(path: str) -> dict[str, str]:
    directory, base = os.path.split(path)
    if base in SETTINGS_FILES or base in TEXT_VOCABULARIES:
        return _files_in(directory or os.curdir)
    if base.endswith(".tiktoken"):
        return {base: path}
    return {"tokenizer.model" if base.endswith(".model") else TOKENIZER_JSON: path}


def _files_in(directory: str) -> dict[str, str]:
    try:
        names = os.listdir(directory)
        if TEMPLATE_FOLDER in names and os.path.isdir(templates := os.path.join(directory, TEMPLATE_FOLDER)):
            names += [f"{TEMPLATE_FOLDER}/{name}" for name in os.listdir(templates)]
    except OSError as error:
        raise LoadError(f"{directory}: {error.strerror}") from error
    files = {name: os.path.join(directory, name) for name in needed_files(names)}
    for path in files.values():
        check_file(path)
    return files


def check_file(path: str) -> None:
    """Refuse, without opening it, a file that could take for ever to read."""
    try:
        status = os.stat(path)
    except OSError as error:
        cause = "this is a link to a file that is not there" if os.path.islink(path) else error.strerror
        raise LoadError(f"{path}: {cause}") from error
    if not stat.S_ISREG(status.st_mode):
        raise LoadError(f"{path}: not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise LoadError(f"{path}: the file has {status.st_size:,} bytes; the limit is {MAX_FILE_BYTES:,}")


def needed_files(names: list[str]) -> list[str]:
    """Those of a folder's files that loading may read. tokenizer.json makes the other vocabularies needless."""
    names = sorted(names)
    whole = TOKENIZER_JSON in names
    return [
        name
        for name in names
        if name in SETTINGS_FILES
        or (name.startswith("tokenizer.") and name.endswith(".json"))
        or (name.startswith(f"{TEMPLATE_FOLDER}/") and name.endswith(".jinja"))
        or (not whole and (name in (*TEXT_VOCABULARIES, *MODEL_FILES, "tekken.json") or name.endswith(".tiktoken")))
    ]
