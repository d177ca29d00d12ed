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
    token = take_login(hub.pop("token", None), hub)
    if hub and not push:
        raise TypeError(f"save_pretrained() got an unexpected keyword argument {min(hub)!r}")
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

    token = take_login(hub.pop("token", None), hub)
    with TemporaryDirectory() as folder:
        return upload(folder, save_to(folder), "", state.follow, repo_id, token=token, **hub)
