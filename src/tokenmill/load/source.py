"""Find the files of a Hub name, a folder or one file. A cached load runs this, so it imports next to nothing."""

from __future__ import annotations

import os

from tokenmill.errors import LoadError
from tokenmill.load.folder import RANKS, TEMPLATE_FOLDER, TOKENIZER_JSON, Folder, check_file
from tokenmill.load.formats import FORMATS, PARTS_OF_A_FOLDER, format_of, needed_files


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

    cache = os.fspath(cache_dir) if cache_dir else None
    return Folder(name, _files_in(download(name, subfolder, revision, token, cache, local_files_only, force_download)))


def _files_meant_by(path: str) -> dict[str, str]:
    directory, base = os.path.split(path)
    if base in PARTS_OF_A_FOLDER:
        return _files_in(directory or os.curdir)
    row = next((row for row in FORMATS if row.suffix and base.endswith(row.suffix)), None)
    if row is None:
        row = format_of("", path)
        return {row.names[0] if row else TOKENIZER_JSON: path}
    files = {base if f"*{row.suffix}" in row.names else row.names[0]: path}
    companion = os.path.join(directory, row.companion)
    is_taken = base != RANKS and os.path.lexists(os.path.join(directory, RANKS))  # by the rank file of that name
    if row.companion and os.path.lexists(companion) and not is_taken:
        check_file(companion)
        files[row.companion] = companion
    return files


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
