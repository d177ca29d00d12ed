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
RANKS = "ranks.tiktoken"
RANKS_SETTINGS = "tiktoken.json"  # a rank file's pattern and special tokens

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

    A tokenizer.json or SentencePiece model stands alone, and a rank file brings only its tiktoken.json. A config or a
    text vocabulary means its folder.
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
        cache_dir=os.fspath(cache_dir) if cache_dir else None,
        local_files_only=local_files_only,
        force_download=force_download,
    )
    return Folder(name, _files_in(directory))


def _files_meant_by(path: str) -> dict[str, str]:
    directory, base = os.path.split(path)
    if base in (*SETTINGS_FILES, *TEXT_VOCABULARIES, RANKS_SETTINGS):
        return _files_in(directory or os.curdir)
    if not base.endswith((".tiktoken", ".model")):
        return {RANKS if _starts_with_a_rank(path) else TOKENIZER_JSON: path}
    files = {base if base.endswith(".tiktoken") else "tokenizer.model": path}
    settings = os.path.join(directory, RANKS_SETTINGS)
    # Beside ranks.tiktoken, the settings are that file's and no other's.
    if os.path.lexists(settings) and (base == RANKS or not os.path.lexists(os.path.join(directory, RANKS))):
        check_file(settings)
        files[RANKS_SETTINGS] = settings
    return files


def _starts_with_a_rank(path: str) -> bool:
    """tiktoken's own cache names its rank files by a hash, with no suffix."""
    try:
        with open(path, "rb") as file:
            fields = file.readline(100).split()
    except OSError as error:
        raise LoadError(f"{path}: {error.strerror}") from error
    return len(fields) == 2 and fields[0].endswith(b"==") and fields[1].isdigit()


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
    others = () if TOKENIZER_JSON in names else (*TEXT_VOCABULARIES, *MODEL_FILES, RANKS_SETTINGS, "tekken.json")
    return [
        name
        for name in names
        if name in (*SETTINGS_FILES, *others)
        or is_template(name)
        or ("/" not in name and name.startswith("tokenizer.") and name.endswith(".json"))
        or ("/" not in name and others and name.endswith(".tiktoken"))
    ]


def is_template(name: str) -> bool:
    return name == CHAT_TEMPLATE or (name.rpartition("/")[0] == TEMPLATE_FOLDER and name.endswith(".jinja"))


def vocabulary_files(names: list[str], wanted: str | None, *, is_generic: bool) -> list[str]:
    """The files that hold the vocabulary where there is no tokenizer.json. `wanted` is the class's own file.

    The first is the vocabulary, and any others complete it.
    """
    if wanted is None:
        return []
    # transformers prefers two names to the class's own.
    candidates = [*MODEL_FILES[:2], wanted, *(MODEL_FILES if is_generic else ()), RANKS]
    for name in (*candidates, *(name for name in names if name.endswith(".tiktoken"))):
        if name in names:
            partner = "merges.txt" if name == "vocab.json" else RANKS_SETTINGS
            return [name, partner] if partner in names else [name]
    return []
