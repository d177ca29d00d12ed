"""The Spec of a class that runs as Python, as JSON values for a pickle: its files, and what has changed since."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.load.components import POST_PROCESSOR, read_stage, write_stage
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.python.recipe import Files, PythonRecipe
from tokenmill.spec import Spec

CLASS_KEY = "python_class"


def recipe_of(name: str) -> PythonRecipe:
    recipe = RECIPES[name]
    assert isinstance(recipe, PythonRecipe)
    return recipe


def to_json(spec: Spec) -> dict[str, Any]:
    assert spec.python_class is not None
    return {
        CLASS_KEY: spec.python_class.name,
        "files": {name: base64.b64encode(data).decode() for name, data in spec.python_class.files.items()},
        "options": spec.python_class.options,
        "added_tokens": [entry._asdict() for entry in spec.added_tokens],
        "post_processor": write_stage(POST_PROCESSOR, spec.post_processors),
    }


def from_json(data: dict[str, Any]) -> Spec:
    files = Files({name: base64.b64decode(text) for name, text in data["files"].items()})
    return replace(
        recipe_of(data[CLASS_KEY]).spec(files, data["options"]),
        added_tokens=tuple(AddedEntry(**row) for row in data["added_tokens"]),
        post_processors=read_stage(POST_PROCESSOR, data["post_processor"], extensions=True),
    )
