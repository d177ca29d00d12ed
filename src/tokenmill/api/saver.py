"""The part of a tokenizer that saves and uploads it."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from tokenmill.engine import Engine
    from tokenmill.settings import Settings


class Saver:
    _parts: Callable[[], tuple[Engine, Settings]]

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        legacy_format: bool | None = None,
        filename_prefix: str | None = None,
        push_to_hub: bool = False,
        save_format: str | None = None,
        *,
        save_jinja_files: bool = True,
        **hub_options: Any,
    ) -> tuple[str, ...]:
        """Write a folder that tokenmill and transformers load with the same ids, and return the files' paths.

        With `push_to_hub=True`, other keyword arguments are those of that method. The folder's name is the default id.
        """
        from tokenmill.load.saving import write_folder

        if legacy_format or save_format not in (None, "hf"):
            raise NotImplementedError("tokenmill saves one format, in which tokenizer.json holds the vocabulary")
        if hub_options and not push_to_hub:
            raise TypeError(f"save_pretrained() got an unexpected keyword argument {min(hub_options)!r}")
        engine, settings = self._parts()
        paths = write_folder(
            save_directory, engine.spec, settings, filename_prefix=filename_prefix, save_jinja_files=save_jinja_files
        )
        if push_to_hub:
            hub_options.setdefault("repo_id", os.path.basename(os.path.abspath(save_directory)))
            _upload(save_directory, paths, **hub_options)
        return paths

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Commit the saved files to a repository on the Hub, made if need be, and return the commit's address.

        The options are `commit_message`, `commit_description`, `private`, `token`, `revision` and `create_pr`.
        """
        from tempfile import TemporaryDirectory

        with TemporaryDirectory() as folder:
            return _upload(folder, self.save_pretrained(folder), repo_id, **options)


def _upload(
    folder: str | os.PathLike[str],
    paths: tuple[str, ...],
    repo_id: str,
    *,
    commit_message: str | None = None,
    commit_description: str | None = None,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> str:
    from huggingface_hub import CommitOperationAdd, HfApi

    hub = HfApi(token=token)
    repo_id = hub.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr") and not create_pr:
        hub.create_branch(repo_id, branch=revision, exist_ok=True)
    return hub.create_commit(
        repo_id,
        [CommitOperationAdd(os.path.relpath(path, folder).replace(os.sep, "/"), path) for path in paths],
        commit_message=commit_message or "Upload tokenizer",
        commit_description=commit_description,
        revision=revision,
        create_pr=create_pr,
    )
