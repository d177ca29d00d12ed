"""Bring a Hub repository's tokenizer files into huggingface_hub's cache: all of one commit's, or raise.

`snapshot_download` would not do. When the Hub fails it returns whatever part is cached, and it has no time limit.
"""

from __future__ import annotations

import posixpath
import re

from huggingface_hub import HfApi, constants, hf_hub_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError, RevisionNotFoundError

from tokenmill.errors import LoadError
from tokenmill.load.hub_cache import COMMIT, CachedRepository

_SHORT_WAIT = 10  # the most seconds to wait for the Hub when the cache has a whole copy


def download(
    name: str,
    subfolder: str | None,
    revision: str | None,
    token: str | bool | None,
    cache_dir: str | None,
    local_files_only: bool,
    force_download: bool,
) -> str:
    """The local directory that holds the files."""
    if force_download and local_files_only:
        raise LoadError(f"{name}: force_download and local_files_only exclude each other")
    subfolder = posixpath.normpath(posixpath.join("/", subfolder or "")).lstrip("/")
    revision = revision or constants.DEFAULT_REVISION
    try:
        cache = CachedRepository(name, subfolder, cache_dir)
    except HFValidationError:
        raise LoadError(f"{name}: no such file or folder, and no repository on the Hub can have that name") from None
    commit = cache.commit_of(revision)
    is_whole = commit is not None and not force_download and not cache.missing(commit)

    failure = "local_files_only is set" if local_files_only else None
    if not local_files_only and not (is_whole and commit == revision):
        timeout = constants.HF_HUB_ETAG_TIMEOUT
        try:
            commit, paths = _list_files(name, revision, token, min(timeout, _SHORT_WAIT) if is_whole else timeout)
            cache.set_listing(commit, paths)
            for file in cache.tokenizer_files(paths):
                path = posixpath.join(subfolder, file)
                hf_hub_download(
                    name, path, revision=commit, token=token, cache_dir=cache_dir, force_download=force_download
                )
            # Last, so that after a download that breaks off, loads without the Hub still find the older commit.
            cache.set_commit(revision, commit)
        except Exception as error:  # The HTTP client, and so its errors' base class, differs between hub versions.
            failure = _cause(error, token)
            if force_download or isinstance(error, RevisionNotFoundError):
                commit = None

    if commit is None:
        raise LoadError(f"{name}: no such file or folder, and not available from the Hub: {failure}")
    directory = cache.directory(commit)
    if failure and (missing := cache.missing(commit)):
        message = f"{name}: the cache lacks {', '.join(missing)}, and the Hub cannot supply the rest: {failure}"
        if cache.listing(commit) is None:
            message += f". If the repository has no such files, load the folder {directory}"
        raise LoadError(message)
    if not directory.is_dir():
        raise LoadError(f"{name}: the repository has no tokenizer files" + (f" in {subfolder}" if subfolder else ""))
    return str(directory)


def _list_files(name: str, revision: str, token: str | bool | None, timeout: float) -> tuple[str, list[str]]:
    """The revision's commit and all its paths."""
    about = HfApi(token=token).model_info(name, revision=revision, timeout=timeout)
    if about.sha is None or not COMMIT.fullmatch(about.sha) or about.siblings is None:
        raise ValueError("the server's answer names no commit or no files")
    return about.sha, [file.rfilename for file in about.siblings]


def _cause(error: BaseException, token: str | bool | None) -> str:
    """The error on one line, without the token or a login in the endpoint's address."""
    if isinstance(error, LocalEntryNotFoundError):  # Its own text is the same for every fault of the Hub.
        error = error.__cause__ or error
    text = re.sub(r"(?<=://)\S*@", "", f"{type(error).__name__}: {error}")
    for secret in token.split() if isinstance(token, str) else ():
        text = text.replace(secret, "***")
    return " ".join(text.split()).rstrip(".")
