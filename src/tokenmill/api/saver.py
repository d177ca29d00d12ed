"""The part of a tokenizer that saves and uploads it."""

from __future__ import annotations

import os

from tokenmill.load.logins import take_login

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
        token = take_login(hub_options.pop("token", None), hub_options)
        if hub_options and not push_to_hub:
            raise TypeError(f"save_pretrained() got an unexpected keyword argument {min(hub_options)!r}")
        engine, settings = self._parts()
        paths = write_folder(
            save_directory, engine.spec, settings, filename_prefix=filename_prefix, save_jinja_files=save_jinja_files
        )
        if push_to_hub:
            from tokenmill.load.uploading import upload

            hub_options.setdefault("repo_id", os.path.basename(os.path.abspath(save_directory)))
            prefix = f"{filename_prefix}-" if filename_prefix else ""
            upload(save_directory, paths, prefix, settings["follow"], token=token, **hub_options)
        return paths

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Commit the saved files to a repository on the Hub, made if need be, and return the commit's address.

        The options are `commit_message`, `commit_description`, `private`, `token`, `revision` and `create_pr`.
        The commit removes chat template files that this tokenizer does not have, and no other file.
        """
        from tempfile import TemporaryDirectory

        from tokenmill.load.uploading import upload

        token = take_login(options.pop("token", None), options)
        with TemporaryDirectory() as folder:
            return upload(
                folder, self.save_pretrained(folder), "", self._parts()[1]["follow"], repo_id, token=token, **options
            )
