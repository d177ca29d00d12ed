"""Saves a tokenizer to a folder, and commits that folder to the Hub."""

from __future__ import annotations

import os
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from tokenmill.load.logins import take_login
from tokenmill.load.writer import write_folder
from tokenmill.state import State


def save(
    state: State, folder: str | os.PathLike[str], prefix: str | None, jinja_files: bool, push: bool, hub: dict[str, Any]
) -> tuple[str, ...]:
    """`hub` holds the options of a push. As in transformers, a plain save ignores all of them."""
    token = _take_login_and_model_options(hub) if push else None
    paths = write_folder(
        folder, state.engine.spec, state.settings(), filename_prefix=prefix, save_jinja_files=jinja_files
    )
    if push:
        from tokenmill.load.hub_upload import upload

        hub.setdefault("repo_id", os.path.basename(os.path.abspath(folder)))
        upload(folder, paths, f"{prefix}-" if prefix else "", state.follow, token=token, **hub)
    return paths


def push(state: State, save_to: Callable[[str], tuple[str, ...]], repo_id: str, hub: dict[str, Any]) -> str:
    from tokenmill.load.hub_upload import upload

    token = _take_login_and_model_options(hub)
    with TemporaryDirectory() as folder:
        return upload(folder, save_to(folder), "", state.follow, repo_id, token=token, **hub)


def _take_login_and_model_options(hub: dict[str, Any]) -> str | bool | None:
    """Leaves only the options that concern a tokenizer's commit, and returns the login."""
    if hub.pop("tags", None):
        raise NotImplementedError("tags belong in a model card, which tokenmill does not write")
    for name in ("max_shard_size", "safe_serialization", "use_temp_dir"):
        hub.pop(name, None)
    return take_login(hub.pop("token", None), hub)
