"""Commit a saved tokenizer to a repository on the Hub."""

from __future__ import annotations

import os
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HfHubHTTPError

from tokenmill.load.folder import MODEL_CONFIG, is_template
from tokenmill.load.writer import check_beside_model
from tokenmill.settings import Follow

_FORBIDDEN = 403


def upload(
    folder: str | os.PathLike[str],
    paths: tuple[str, ...],
    prefix: str,
    follow: Follow,
    /,
    repo_id: str,
    *,
    commit_message: str | None = None,
    commit_description: str | None = None,
    private: bool | None = None,
    token: str | bool | None = None,
    revision: str | None = None,
    create_pr: bool = False,
) -> str:
    """`paths` are the tokenizer's files in `folder`, whose names start with `prefix`. Returns the commit's address."""
    hub = HfApi(token=token)
    repo_id = hub.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if revision is not None and not revision.startswith("refs/pr/"):
        try:
            hub.create_branch(repo_id, branch=revision, exist_ok=True)
        except HfHubHTTPError as error:
            # Someone who may not write can still open a pull request against a branch that exists.
            if not (create_pr and error.response.status_code == _FORBIDDEN):
                raise

    files = {os.path.relpath(path, folder).replace(os.sep, "/"): path for path in paths}
    present = [file.rfilename for file in hub.model_info(repo_id, revision=revision).siblings or ()]
    if MODEL_CONFIG in present and not prefix:
        model = Path(hub.hf_hub_download(repo_id, MODEL_CONFIG, revision=revision)).parent
        check_beside_model(Path(folder), model, [follow], place=repo_id)
    # An older template file would become part of this tokenizer on loading. The repository's history keeps it.
    obsolete = [name for name in present if name.startswith(prefix) and is_template(name.removeprefix(prefix))]
    return hub.create_commit(
        repo_id,
        [
            *(CommitOperationAdd(name, path) for name, path in files.items()),
            *(CommitOperationDelete(name) for name in obsolete if name not in files),
        ],
        commit_message=commit_message or "Upload tokenizer",
        commit_description=commit_description,
        revision=revision,
        create_pr=create_pr,
    )
