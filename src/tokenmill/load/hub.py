"""Bring a Hub repository's tokenizer files into huggingface_hub's cache: all of one commit's, or raise.

`snapshot_download` would not do. When the Hub fails it returns whatever part is cached, and it has no time limit.
"""

from __future__ import annotations

import posixpath
import re

from huggingface_hub import HfApi, constants, hf_hub_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError, RevisionNotFoundError

from tokenmill.errors import LoadError
from tokenmill.load.formats import gguf_names, refuse_only_gguf
from tokenmill.load.hub_cache import COMMIT, CachedRepository

_SHORT_WAIT = 10  # the most seconds to wait for the Hub when the cache has a whole copy


class HubRequest:
    def __init__(
        self,
        name: str,
        subfolder: str | None,
        revision: str | None,
        token: str | bool | None,
        cache_dir: str | None,
        local_files_only: bool,
        force_download: bool,
    ) -> None:
        if force_download and local_files_only:
            raise LoadError(f"{name}: force_download and local_files_only exclude each other")
        self._name, self._subfolder = name, _inside_repository(subfolder or "")
        self._revision, self._token, self._cache_dir = revision or constants.DEFAULT_REVISION, token, cache_dir
        self._is_offline, self._is_forced = local_files_only, force_download
        try:
            self._cache = CachedRepository(name, self._subfolder, cache_dir)
        except HFValidationError:
            message = f"{name}: no such file or folder, and no repository on the Hub can have that name"
            raise LoadError(message) from None

    def download(self) -> str:
        """The local directory that holds the files."""
        name, cache = self._name, self._cache
        commit = cache.commit_of(self._revision)
        is_whole = commit is not None and not self._is_forced and not cache.missing(commit)

        failure = "local_files_only is set" if self._is_offline else None
        if not self._is_offline and not (is_whole and commit == self._revision):
            try:
                commit, paths = self._list_files(is_whole)
                cache.set_listing(commit, paths)
                for file in cache.files_to_fetch(paths, commit):
                    self._download_file(posixpath.join(self._subfolder, file), commit)
                # Last, so that after a download that breaks off, loads without the Hub still find the older commit.
                cache.set_commit(self._revision, commit)
            except Exception as error:  # The HTTP client, and so its errors' base class, differs between hub versions.
                failure = _cause(error, self._token)
                if self._is_forced or isinstance(error, RevisionNotFoundError):
                    commit = None

        if commit is None:
            raise LoadError(f"{name}: no such file or folder, and not available from the Hub: {failure}")
        directory = cache.directory(commit)
        if failure and (missing := cache.missing(commit)):
            message = f"{name}: the cache lacks {', '.join(missing)}, and the Hub cannot supply the rest: {failure}"
            if cache.listing(commit) is None:
                message += f". If the repository has no such files, load the folder {directory}"
            raise LoadError(message)
        refuse_only_gguf(name, cache.in_subfolder(cache.listing(commit) or []))
        if not directory.is_dir():
            place = f" in {self._subfolder}" if self._subfolder else ""
            raise LoadError(f"{name}: the repository has no tokenizer files{place}")
        return str(directory)

    def download_gguf(self, file: str) -> str:
        """A local file that holds the GGUF file's metadata. It has the weights only if another program fetched them."""
        path, cache = _inside_repository(self._subfolder, file), self._cache
        cached = None if self._is_forced else cache.gguf_of_revision(self._revision, path)
        if cached and (self._is_offline or COMMIT.fullmatch(self._revision)):
            return cached
        failure = "local_files_only is set"
        if not self._is_offline:
            try:
                return self._current_gguf(path, is_cached=bool(cached))
            except LoadError:
                raise
            except Exception as error:
                if cached and not isinstance(error, RevisionNotFoundError):
                    return cached
                failure = _cause(error, self._token)
        raise LoadError(f"{self._name}/{path}: no such file, and not available from the Hub: {failure}")

    def _current_gguf(self, path: str, is_cached: bool) -> str:
        commit, paths = self._list_files(is_cached)
        if path not in paths:
            others = gguf_names(paths) or "none"
            raise LoadError(f"{self._name}/{path}: the repository has no such file. Its GGUF files: {others}")
        if self._is_forced or not self._cache.gguf(commit, path):
            self._cache.set_gguf(commit, path, self._read_metadata(path, commit))
        if not (cached := self._cache.gguf(commit, path)):
            raise LoadError(f"{self._name}/{path}: the cache cannot be written to; choose another with cache_dir")
        self._cache.set_gguf_commit(self._revision, path, commit)
        return cached

    def _read_metadata(self, path: str, commit: str) -> bytes:
        """Streams the file, and hangs up where the weights begin."""
        from huggingface_hub import HfFileSystem

        from tokenmill.load.checks import in_file
        from tokenmill.load.formats.gguf.metadata import read_metadata

        hub = HfFileSystem(token=self._token, skip_instance_cache=True)
        with hub.open(f"{self._name}@{commit}/{path}", block_size=0) as file, in_file(f"{self._name}/{path}"):
            return read_metadata(file.read)[1]

    def _list_files(self, is_cached: bool) -> tuple[str, list[str]]:
        """The revision's commit and all its paths."""
        timeout = min(constants.HF_HUB_ETAG_TIMEOUT, _SHORT_WAIT) if is_cached else constants.HF_HUB_ETAG_TIMEOUT
        about = HfApi(token=self._token).model_info(self._name, revision=self._revision, timeout=timeout)
        if about.sha is None or not COMMIT.fullmatch(about.sha) or about.siblings is None:
            raise ValueError("the server's answer names no commit or no files")
        return about.sha, [file.rfilename for file in about.siblings]

    def _download_file(self, path: str, commit: str) -> None:
        hf_hub_download(
            self._name,
            path,
            revision=commit,
            token=self._token,
            cache_dir=self._cache_dir,
            force_download=self._is_forced,
        )


def _inside_repository(*parts: str) -> str:
    """The path, which no `..` leads out of the repository."""
    return posixpath.normpath(posixpath.join("/", *parts)).lstrip("/")


def _cause(error: BaseException, token: str | bool | None) -> str:
    """The error on one line, without the token or a login in the endpoint's address."""
    if isinstance(error, LocalEntryNotFoundError):  # Its own text is the same for every fault of the Hub.
        error = error.__cause__ or error
    text = re.sub(r"(?<=://)\S*@", "", f"{type(error).__name__}: {error}")
    for secret in token.split() if isinstance(token, str) else ():
        text = text.replace(secret, "***")
    return " ".join(text.split()).rstrip(".")
