"""What `check` looks at: a tokenizer as far as it loads, and what its files declare."""

from __future__ import annotations

import contextlib
import json
import os
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.errors import LoadError, UnsupportedError
from tokenmill.inspection.chats import first_prompt
from tokenmill.inspection.differences import for_probing, steady, without_chance
from tokenmill.inspection.results import name_of
from tokenmill.inspection.summary import chat_templates
from tokenmill.load.classes import choose_recipe
from tokenmill.load.config import merge_config
from tokenmill.load.faults import Fault, blaming
from tokenmill.load.files import read_object, read_text
from tokenmill.load.folder import (
    ADDED_TOKENS,
    CONFIG,
    MODEL_CONFIG,
    SETTINGS_FILES,
    SPECIAL_TOKENS_MAP,
    TEMPLATE_FOLDER,
    TOKENIZER_JSON,
    Folder,
)
from tokenmill.load.model_types import GENERIC
from tokenmill.load.options import check_types, resolve_settings
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.recipe import Recipe
from tokenmill.load.special_tokens import take_special_tokens, tokens_to_add, with_added
from tokenmill.load.tokens import Token, read_text_or_token
from tokenmill.settings import STANDARD_SPECIAL_TOKENS, Follow, Settings
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE
from tokenmill.state import state_of

_SIGNS_OF_A_CONFIG = {
    "tokenizer_class",
    "added_tokens_decoder",
    "model_max_length",
    "chat_template",
    *STANDARD_SPECIAL_TOKENS,
}


class Declared(NamedTuple):
    """An added token as one file states it."""

    file: str
    key: str
    id: int
    token: Token


@dataclass
class Subject:
    name: str
    follow: Follow
    folder: Folder | None = None  # None for a tokenizer in memory
    config: dict[str, Any] = field(default_factory=dict)  # as written
    has_vocabulary: bool = True
    failure: LoadError | None = None
    knows_class: bool = True
    loaded: Tokenizer | None = None  # of a config alone: its added tokens and settings, around an empty model

    @property
    def tokenizer(self) -> Tokenizer:
        assert self.loaded is not None
        return self.loaded

    @property
    def spec(self) -> Spec:
        return state_of(self.tokenizer).engine.spec

    @property
    def recipe(self) -> Recipe:
        return RECIPES[state_of(self.tokenizer).tokenizer_class]

    @property
    def files(self) -> dict[str, str]:
        return self.folder.files if self.folder else {}

    def label(self, name: str) -> str | None:
        """What the file that serves as `name` is really called, or None if there is none."""
        return os.path.basename(self.files[name]) if name in self.files else None

    @property
    def config_file(self) -> str | None:
        return self.label(CONFIG)

    @property
    def vocabulary_file(self) -> str | None:
        return self.label(TOKENIZER_JSON) or next(map(self.label, _vocabularies(self.files)), None)

    def file_of(self, key: str) -> str | None:
        """Where a special token's key is set. None means that the token is the class's default."""
        if key in self.token_map and "added_tokens_decoder" not in self.config:
            return SPECIAL_TOKENS_MAP
        extra = self.config.get("extra_special_tokens")
        return self.config_file if key in self.config or (isinstance(extra, dict) and key in extra) else None

    def place_of(self, content: str) -> tuple[str | None, str | None]:
        """The file and key that declare an added token."""
        return next(((d.file, d.key) for d in self.declared if d.token.content == content), (None, None))

    @cached_property
    def token_map(self) -> dict[str, Any]:
        return self._side_file(SPECIAL_TOKENS_MAP)

    @cached_property
    def model_config(self) -> dict[str, Any]:
        return self._side_file(MODEL_CONFIG)

    def _side_file(self, name: str) -> dict[str, Any]:
        """Loading reports a broken file if it needs it. One that it does not need can contradict nothing."""
        try:
            return read_object(self.files.get(name))
        except LoadError:
            return {}

    @cached_property
    def declared(self) -> list[Declared]:
        """In the order in which the files win."""
        rows: list[tuple[str | None, str, Any, Any]] = []
        for key, token in self._members(CONFIG, "added_tokens_decoder", "{"):
            rows.append((self.config_file, f"added_tokens_decoder.{key}", int(key) if key.isdecimal() else key, token))
        for at, pairs in enumerate(self._members(TOKENIZER_JSON, "added_tokens", "[")):
            rows.append((self.label(TOKENIZER_JSON), f"added_tokens[{at}]", dict(pairs).get("id"), pairs))
        rows += [(ADDED_TOKENS, text, token_id, text) for text, token_id in self._side_file(ADDED_TOKENS).items()]
        found = []
        for file, key, token_id, value in rows:
            with contextlib.suppress(Fault):  # in a row that loading never saw
                token = read_text_or_token(dict(value) if isinstance(value, tuple) else value, key)
                if file and str(token) and type(token_id) is int:
                    found.append(Declared(file, key, token_id, Token(token) if isinstance(token, str) else token))
        return found

    def _members(self, name: str, key: str, opener: str) -> Any:
        """One value of a file that has loaded, with objects as tuples of pairs, so that a repeated key is not lost.

        The rest is not parsed again, which for a vocabulary would take seconds.
        """
        text = read_text(self.files[name]) if name in self.files else ""
        found = re.search(rf'"{key}"\s*:\s*(?=\{opener})', text)
        return json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text, found.end())[0] if found else ()

    @cached_property
    def prompts(self) -> dict[str, tuple[str | None, str | None]]:
        return {name: first_prompt(self.tokenizer, text) for name, text in chat_templates(self.tokenizer).items()}

    def reading(self, follow: Follow) -> tuple[Spec, Settings]:
        """The folder in any reading, without sampling."""
        if follow == self.follow:
            return self.spec, state_of(self.tokenizer).settings()
        assert self.folder is not None
        spec, settings = read_tokenizer(self.folder, follow, {})
        return without_chance(spec), settings

    def compiled(self, spec: Spec, settings: Settings) -> Tokenizer:
        """Another reading may share this one's model, which is the slow part to compile."""
        own, engine = self.spec, state_of(self.tokenizer).engine
        if replace(spec, added_tokens=own.added_tokens, post_processors=own.post_processors) != own:
            return for_probing(spec, settings)
        if spec.added_tokens != own.added_tokens:
            engine = engine.with_added_tokens(spec.added_tokens)
        return make_tokenizer(engine.with_post_processors(spec.post_processors), settings)


def _vocabularies(files: dict[str, str]) -> list[str]:
    names = (name for name in files if name not in SETTINGS_FILES and not name.startswith(TEMPLATE_FOLDER))
    return sorted(names, key=lambda name: name != "vocab.json")


def in_memory(tokenizer: Tokenizer) -> Subject:
    return Subject(name_of(tokenizer), state_of(tokenizer).follow, loaded=steady(tokenizer))


def from_files(folder: Folder, follow: Follow) -> Subject:
    """Raises LoadError if neither the tokenizer nor its config can be read."""
    is_file = os.path.isfile(folder.name)
    if is_file and CONFIG in folder.files and not _vocabularies(folder.files):
        return _config_alone(folder, follow, None)
    try:
        spec, settings = read_tokenizer(folder, follow, {})
        tokenizer = for_probing(spec, settings)
    except LoadError as error:
        if is_file and TOKENIZER_JSON in folder.files and CONFIG not in folder.files:
            content = read_object(folder.name)
            if content.keys() & _SIGNS_OF_A_CONFIG and not isinstance(content.get("model"), dict):
                return _config_alone(Folder(folder.name, {CONFIG: folder.name}), follow, None)
        if CONFIG not in folder.files:
            raise
        return _config_alone(folder, follow, error)
    return Subject(folder.name, follow, folder, read_object(folder.files.get(CONFIG)), loaded=tokenizer)


def _config_alone(folder: Folder, follow: Follow, failure: LoadError | None) -> Subject:
    subject = Subject(folder.name, follow, folder, read_object(folder.files[CONFIG]), False, failure)
    try:
        try:
            recipe = choose_recipe(folder, subject.config, {}, lambda: False)
        except UnsupportedError:  # its special tokens and its template can still be checked
            recipe, subject.knows_class = RECIPES[GENERIC], False
        subject.loaded = _without_vocabulary(folder, subject.config, recipe, follow)
    except LoadError as error:
        subject.failure = failure or error
    return subject


def _without_vocabulary(folder: Folder, stored: dict[str, Any], recipe: Recipe, follow: Follow) -> Tokenizer:
    config = merge_config(folder, stored, {}, None)
    with blaming(config.path):
        check_types(config.options, recipe)
        for key, value in recipe.defaults.items():
            config.options.setdefault(key, value)
        special = take_special_tokens(config)
        is_bpe = recipe.vocab_file == "vocab.json" or recipe.merges_pieces
        settings = resolve_settings(config.options, special, recipe, follow, is_bpe)
    stated = {token.content: token.entry(token_id) for token_id, token in config.added.items() if token.content}
    present = tuple(stated.values())
    # With no symbols and no unknown token, this model drops all but the added tokens.
    return for_probing(Spec(BPE({}, []), with_added(present, tokens_to_add(present, {}, special), {}, 0)), settings)
