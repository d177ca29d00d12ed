"""Build the pipeline from whichever vocabulary a folder has. Special tokens and templates come afterwards."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from tokenmill.errors import LoadError
from tokenmill.load.checks import in_file
from tokenmill.load.config import Config
from tokenmill.load.folder import TOKENIZER_JSON, Folder
from tokenmill.load.formats import FORMATS, format_of, vocabulary_files
from tokenmill.load.recipes.recipe import Recipe, Vocabulary
from tokenmill.settings import Follow
from tokenmill.spec import Spec


@dataclass
class Builder:
    """What a format's reader is given. The reader may add to `config`, and must call `by_recipe` or `apply_class`."""

    folder: Folder
    recipe: Recipe
    config: Config
    follow: Follow
    checks_merges: bool
    parsed_json: dict[str, Any]  # tokenizer.json, which is read early for its added tokens
    format_options: tuple[str, ...] = ()  # set by the reader: the arguments of `from_pretrained` that it obeys

    def build(self, json_name: str | None) -> Spec:
        """`json_name` is the folder's tokenizer.json, if it has one."""
        files, expected = self.folder.files, self.recipe.vocab_file
        if not json_name and not expected:
            return self.by_recipe(Vocabulary({}))
        names = [json_name] if json_name else vocabulary_files(files, expected, is_generic=not self.recipe.pipeline)
        row = format_of(names[0], files[names[0]]) if names else None
        if row is None or (row.needs_class and row.companion not in ("", *files)):
            raise self._no_vocabulary()
        spec: Spec = import_module(f"tokenmill.load.formats.{row.reader}").read(self, names[0])
        return spec

    def by_recipe(self, vocabulary: Vocabulary) -> Spec:
        """The pipeline that the class builds around a bare vocabulary."""
        assert self.recipe.pipeline is not None
        self.apply_class()
        with in_file(self.config.path):
            return self.recipe.pipeline(vocabulary, self.config.options)

    def apply_class(self) -> None:
        """Complete the options with the class's defaults and its own special tokens."""
        options = self.config.options
        for key, value in self.recipe.defaults.items():
            options.setdefault(key, value)
        for name, flags in self.recipe.token_flags.items():
            if isinstance(options[name], str):
                options[name] = flags._replace(content=options[name])
        if self.recipe.prepare:
            with in_file(self.config.path):
                self.recipe.prepare(options)

    def _no_vocabulary(self) -> LoadError:
        files, recipe = self.folder.files, self.recipe
        message = f"{self.folder.name}: no vocabulary. {recipe.name} needs {TOKENIZER_JSON}, or {recipe.vocab_file}"
        if (expected := format_of(str(recipe.vocab_file))) and expected.needs_class and expected.companion:
            message += f" and {expected.companion}"
        if recipe.pipeline is None and any(row.needs_class and row.files_among(files) for row in FORMATS):
            message += f". To use the vocabulary that is there, name its tokenizer_class in {self.config.path}"
        return LoadError(f"{message}; found {', '.join(files) or 'no tokenizer files'}")
