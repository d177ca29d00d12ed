"""Write a tokenizer's files into a folder."""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path

from tokenmill.load.files import write_text
from tokenmill.load.folder import CHAT_TEMPLATE, CONFIG, TEMPLATE_FOLDER, TOKENIZER_JSON
from tokenmill.load.saved_config import write_config
from tokenmill.load.write_json import spec_to_text
from tokenmill.settings import Settings
from tokenmill.spec import Spec

_PLAIN_FILE_NAME = re.compile(r"\w[\w .+-]{0,100}")


def write_folder(
    directory: str | os.PathLike[str],
    spec: Spec,
    settings: Settings,
    *,
    filename_prefix: str | None = None,
    save_jinja_files: bool = True,
) -> tuple[str, ...]:
    """Return the paths written. Each file is complete before any replaces an older one."""
    target, prefix = Path(directory), f"{filename_prefix}-" if filename_prefix else ""
    target.mkdir(parents=True, exist_ok=True)
    templates = _template_files(settings["chat_template"]) if save_jinja_files else {}

    with tempfile.TemporaryDirectory(dir=target, prefix=".saving-") as temporary:
        staging = Path(temporary)
        write_text(staging / TOKENIZER_JSON, spec_to_text(spec))
        for name, text in templates.items():
            write_text(staging / name, text)
        write_config(staging, spec, settings, with_template=not templates)

        written = []
        for name in (CONFIG, *templates, TOKENIZER_JSON):
            written.append(target / f"{prefix}{name}")
            written[-1].parent.mkdir(exist_ok=True)
            os.replace(staging / name, written[-1])

    # Template files beat the config, so those of an earlier save would come back on loading.
    for path in (target / f"{prefix}{CHAT_TEMPLATE}", *(target / f"{prefix}{TEMPLATE_FOLDER}").glob("*.jinja")):
        if path not in written:
            path.unlink(missing_ok=True)
    return tuple(map(str, written))


def _template_files(template: str | dict[str, str] | None) -> dict[str, str]:
    """Empty if any name would not do as a file's: the config then holds the templates."""
    named = {"default": template} if isinstance(template, str) else template or {}
    if not all(map(_PLAIN_FILE_NAME.fullmatch, named)) or len(set(map(str.lower, named))) < len(named):
        return {}
    return {
        CHAT_TEMPLATE if name == "default" else f"{TEMPLATE_FOLDER}/{name}.jinja": text for name, text in named.items()
    }
