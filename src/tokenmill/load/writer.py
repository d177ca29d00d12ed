"""Write a tokenizer's files into a folder, so that it loads back the same whatever else the folder holds."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tokenmill.errors import LoadError
from tokenmill.load.classes import choose_recipe
from tokenmill.load.files import write_text
from tokenmill.load.folder import CONFIG, MODEL_CONFIG, SPELLINGS, TOKENIZER_JSON, Folder
from tokenmill.load.json_writer import spec_to_text
from tokenmill.load.model_types import GENERIC
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.saved_config import write_config
from tokenmill.load.source import locate
from tokenmill.load.spellings import SPELLINGS_KEY
from tokenmill.load.template_files import TEMPLATE_RECORD, stage_templates, template_files
from tokenmill.settings import Follow, Settings
from tokenmill.spec import Spec, comparable_spec


class Staged(NamedTuple):
    files: list[str]  # the tokenizer's own; the staging folder may also hold backups
    obsolete: list[str]  # to remove from the target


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
    with tempfile.TemporaryDirectory(dir=target, prefix=".saving-") as temporary:
        staging = Path(temporary)
        files, obsolete = stage(staging, target, spec, settings, prefix=prefix, save_jinja_files=save_jinja_files)
        if not prefix:  # No loader looks for files with a prefix.
            check_beside_model(staging, target, [settings["follow"]])
        backups = [name for name in files_below(staging) if name not in files]
        for name in (*backups, *files):
            (target / f"{prefix}{name}").parent.mkdir(exist_ok=True)
            os.replace(staging / name, target / f"{prefix}{name}")
    for name in obsolete:
        (target / f"{prefix}{name}").unlink(missing_ok=True)
    return tuple(str(target / f"{prefix}{name}") for name in files)


def stage(
    staging: Path, target: Path, spec: Spec, settings: Settings, *, prefix: str = "", save_jinja_files: bool = True
) -> Staged:
    """Write to the empty folder `staging` the files that are to go into `target`."""
    templates = template_files(settings["chat_template"]) if save_jinja_files else {}
    in_config = bool(settings["chat_template"]) and not templates
    record, obsolete = stage_templates(staging, target, templates, prefix, in_config)
    vocabulary = spec.python_class.files if spec.python_class else {TOKENIZER_JSON: _json_bytes(spec)}
    for name, content in vocabulary.items():
        (staging / name).write_bytes(content)
    unset = imposed.unset_tokens() if (imposed := imposed_class(target)) else {}
    settings = settings.copy()
    settings["config"] = unset | settings["config"] | {TEMPLATE_RECORD: record}
    files = [CONFIG, *templates, *vocabulary]
    if (spellings := settings["config"].pop(SPELLINGS_KEY, None)) is not None:
        write_text(staging / SPELLINGS, json.dumps(spellings, ensure_ascii=False, indent=2) + "\n")
        files.append(SPELLINGS)
    write_config(staging, spec, settings, with_template=not templates)
    return Staged(files, obsolete)


def _json_bytes(spec: Spec) -> bytes:
    return spec_to_text(spec).encode(errors="backslashreplace")  # A lone surrogate becomes JSON's \ud800.


def files_below(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def imposed_class(target: Path) -> Recipe | None:
    """The class that a model's config.json in `target` gives any tokenizer there, whichever class that one names."""
    folder = Folder(str(target), {MODEL_CONFIG: str(target / MODEL_CONFIG)})
    try:
        recipe = choose_recipe(folder, {"tokenizer_class": "PreTrainedTokenizerFast"}, {}, lambda: False)
    except LoadError:  # There is no such file, or loading will say what is wrong with it.
        return None
    return None if recipe.name == GENERIC else recipe


def check_beside_model(staging: Path, target: Path, readings: Sequence[Follow], place: str | None = None) -> None:
    """Raise if the config.json in `target` would change the ids of the staged tokenizer. `place` names `target`."""
    if (imposed := imposed_class(target)) is None:
        return
    alone = locate(staging)
    beside = Folder(alone.name, alone.files | {MODEL_CONFIG: str(target / MODEL_CONFIG)})
    for follow in readings:
        try:
            is_same = _encoder(alone, follow) == _encoder(beside, follow)
        except LoadError:
            is_same = False
        if not is_same:
            raise ValueError(
                f"{place or target}: the model_type in its {MODEL_CONFIG} makes any tokenizer there load as "
                f"{imposed.name}, which would give this one other ids. Keep the tokenizer in a folder of its own"
            )


def _encoder(folder: Folder, follow: Follow) -> Spec:
    return comparable_spec(replace(read_tokenizer(folder, follow, {})[0], decoders=None))
