"""Find the files of a Hub name, a folder or one file. A cached load runs this, so it imports next to nothing."""

from __future__ import annotations

import os

from tokenmill.errors import LoadError
from tokenmill.load.folder import GGUF, RANKS, TEMPLATE_FOLDER, TOKENIZER_JSON, Folder, check_file, check_regular
from tokenmill.load.formats import FORMATS, PARTS_OF_A_FOLDER, format_of, is_gguf, needed_files, refuse_only_gguf


def locate(
    source: str | os.PathLike[str],
    *,
    gguf_file: str | os.PathLike[str] | None = None,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    local_files_only: bool = False,
    force_download: bool = False,
) -> Folder:
    """The files of a Hub name, a folder, or one file. `gguf_file` chooses one file of a folder or a repository.

    A tokenizer.json, tekken.json, GGUF file or SentencePiece model stands alone, and a rank file brings only its
    tiktoken.json. A config or a text vocabulary means its folder.
    """
    name, chosen = os.fspath(source), os.fspath(gguf_file or "")
    if os.path.isdir(name):
        directory = os.path.join(name, subfolder) if subfolder else name
        return Folder(name, _gguf_at(os.path.join(directory, chosen)) if chosen else _files_in(directory))
    if os.path.lexists(name):
        if chosen and os.path.basename(chosen) != os.path.basename(name):
            raise LoadError(f"{name}: this is a file, and gguf_file needs a folder or a Hub name")
        check_regular(name)
        return Folder(name, _gguf_at(name) if chosen or is_gguf(name) else _files_meant_by(name))

    repository, parts = name, name.split("/", 2)
    if not chosen and len(parts) == 3 and name.endswith(".gguf"):  # owner/repository/file.gguf
        repository, chosen = "/".join(parts[:2]), parts[2]
    if not name or os.path.isabs(name) or name.startswith((".", "~")) or repository.count("/") > 1:
        raise LoadError(f"{name or repr(name)}: no such file or folder")

    from tokenmill.load.hub import HubRequest

    cache = os.fspath(cache_dir) if cache_dir else None
    request = HubRequest(repository, subfolder, revision, token, cache, local_files_only, force_download)
    return Folder(name, _gguf_at(request.download_gguf(chosen)) if chosen else _files_in(request.download()))


def _gguf_at(path: str) -> dict[str, str]:
    """Its size does not matter: only its start is read."""
    check_regular(path)
    return {GGUF: path}


def _files_meant_by(path: str) -> dict[str, str]:
    check_file(path)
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
    refuse_only_gguf(directory, names)
    files = {name: os.path.join(directory, name) for name in needed_files(names, directory)}
    for path in files.values():
        check_file(path)
    return files
