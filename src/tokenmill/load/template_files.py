"""Chat templates as files, in a folder that may hold others.

Template files beat the config, so any that a save leaves behind would become part of the saved tokenizer. Yet they may
be the user's only copy. The saved config therefore records, with their digests, the files that the save wrote, which
the next save may remove, and the files that it found and left, which loading passes over until they are edited.
"""

from __future__ import annotations

import hashlib
import re
import warnings
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from tokenmill.errors import LoadError
from tokenmill.load.files import read_bytes, read_object, write_text
from tokenmill.load.folder import CHAT_TEMPLATE, CONFIG, TEMPLATE_FOLDER, Folder, is_template

TEMPLATE_RECORD = "chat_template_files"
# The templates that `apply_chat_template` chooses by itself. Any other is used only if it is asked for by name.
_DEFAULT_TEMPLATES = (CHAT_TEMPLATE, f"{TEMPLATE_FOLDER}/tool_use.jinja")
_PLAIN_FILE_NAME = re.compile(r"\w[\w .+-]{0,100}")
# Reading a file turns CR into LF and drops a byte-order mark, and UTF-8 has no surrogates.
_LOST_IN_A_FILE = re.compile("\r|^\ufeff|[\ud800-\udfff]")


def template_files(template: str | dict[str, str] | None) -> dict[str, str]:
    """Each file's name and text. Empty if a name or a text would not survive: the config then holds the templates."""
    named = {"default": template} if isinstance(template, str) else template or {}
    names_fit = all(map(_PLAIN_FILE_NAME.fullmatch, named)) and len(set(map(str.lower, named))) == len(named)
    if not names_fit or any(map(_LOST_IN_A_FILE.search, named.values())):
        return {}
    return {
        CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja": text for name, text in named.items()
    }


def stage_templates(
    staging: Path, target: Path, files: Mapping[str, str], prefix: str = "", in_config: bool = False
) -> tuple[dict[str, dict[str, str]], list[str]]:
    """Write `files` to `staging`, with a backup of each file in `target` that gives way and that no save wrote.

    Returns the record for the config, and the files to remove from `target`. Names are without the `prefix`.
    """
    try:
        older = read_object(str(target / f"{prefix}{CONFIG}"))
    except LoadError:
        older = None
    earlier = _recorded(older or {}, "saved")
    saved = {name: _digest(text.encode()) for name, text in files.items()}
    ignored, obsolete = {}, []
    for path in (target / f"{prefix}{CHAT_TEMPLATE}", *sorted((target / f"{prefix}{TEMPLATE_FOLDER}").glob("*.jinja"))):
        if not path.is_file():
            continue
        name, data = path.relative_to(target).as_posix().removeprefix(prefix), path.read_bytes()
        if _digest(data) not in (saved.get(name), earlier.get(name)):
            # The tokenizer that is being replaced may have been edited, or saved by a program that keeps no record.
            is_older_tokenizers = name in earlier or (older is not None and TEMPLATE_RECORD not in older)
            if name not in files and not (is_older_tokenizers and name in _DEFAULT_TEMPLATES):
                ignored[name] = _digest(data)
                continue
            suffixes = (f".{number}.bak" if number > 1 else ".bak" for number in count(1))
            backup = staging / next(name + end for end in suffixes if not Path(f"{path}{end}").exists())
            backup.parent.mkdir(exist_ok=True)
            backup.write_bytes(data)
        if name not in files:
            obsolete.append(name)

    for name, text in files.items():
        write_text(staging / name, text)
    if winners := [prefix + name for name in ignored if in_config or name in _DEFAULT_TEMPLATES]:
        warnings.warn(
            f"{target} keeps {', '.join(winners)}, which is no part of the saved tokenizer. tokenmill passes over it, "
            "but transformers will use it unless you move it",
            stacklevel=2,
        )
    return {"saved": saved, "ignored": ignored}, obsolete


def without_ignored_templates(folder: Folder, config: Mapping[str, Any]) -> Folder:
    """The folder without the template files that its last save found there and left."""
    digests = _recorded(config, "ignored")
    files = {
        name: path
        for name, path in folder.files.items()
        if not (name in digests and is_template(name) and _digest(read_bytes(path)) == digests[name])
    }
    return Folder(folder.name, files)


def _recorded(config: Mapping[str, Any], kind: str) -> dict[str, Any]:
    record = config.get(TEMPLATE_RECORD)
    digests = record.get(kind) if isinstance(record, dict) else None
    return digests if isinstance(digests, dict) else {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
