"""What each rule of `check` is given: the tokenizer, as far as it loads, and what its files declare."""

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
from tokenmill.inspection.conversations import first_prompt
from tokenmill.inspection.probes import deterministic, for_probing
from tokenmill.inspection.results import name_of
from tokenmill.inspection.summary import chat_templates
from tokenmill.load.checks import BadFile, in_file
from tokenmill.load.classes import choose_recipe
from tokenmill.load.config import merge_config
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
from tokenmill.spec.models import BPE, without_sampling
from tokenmill.state import State, state_of

_SIGNS_OF_A_CONFIG = {
    "tokenizer_class",
    "added_tokens_decoder",
    "model_max_length",
    "chat_template",
    *STANDARD_SPECIAL_TOKENS,
}

Location = tuple[str | None, str | None]  # a file, and a key in it


class DeclaredToken(NamedTuple):
    """An added token as one file states it."""

    file: str
    key: str
    id: int
    token: Token


@dataclass
class RuleContext:
    name: str
    follow: Follow
    folder: Folder | None = None  # None for a tokenizer in memory
    config: dict[str, Any] = field(default_factory=dict)  # tokenizer_config.json, as written
    has_vocabulary: bool = True
    failure: LoadError | None = None
    knows_class: bool = True  # false if tokenmill does not run the config's class, and the generic one stands in
    loaded: Tokenizer | None = None  # with no vocabulary, it has the added tokens, the settings and an empty model

    @property
    def tokenizer(self) -> Tokenizer:
        assert self.loaded is not None
        return self.loaded

    @property
    def state(self) -> State:
        return state_of(self.tokenizer)

    @property
    def spec(self) -> Spec:
        return self.state.engine.spec

    @property
    def recipe(self) -> Recipe:
        return RECIPES[self.state.tokenizer_class]

    @property
    def files(self) -> dict[str, str]:
        return self.folder.files if self.folder else {}

    def real_name(self, name: str) -> str | None:
        """The real name of the file that serves as `name`, such as "pasted.txt" for the config. None if absent."""
        return os.path.basename(self.files[name]) if name in self.files else None

    @property
    def config_file(self) -> str | None:
        return self.real_name(CONFIG)

    @property
    def vocabulary_file(self) -> str | None:
        return self.real_name(TOKENIZER_JSON) or next(map(self.real_name, _vocabularies(self.files)), None)

    def json_key(self, key: str) -> str | None:
        """For a finding about a key of tokenizer.json: None if the vocabulary is in another file."""
        return key if TOKENIZER_JSON in self.files else None

    def file_of(self, key: str) -> str | None:
        """Where a special token's key is set. None means that the token is the class's default."""
        if key in self.special_tokens_file and "added_tokens_decoder" not in self.config:
            return SPECIAL_TOKENS_MAP
        extra = self.config.get("extra_special_tokens")
        return self.config_file if key in self.config or (isinstance(extra, dict) and key in extra) else None

    def location_of(self, content: str) -> Location:
        """The file and key that declare an added token."""
        return next(((d.file, d.key) for d in self.declared if d.token.content == content), (None, None))

    @cached_property
    def special_tokens_file(self) -> dict[str, Any]:
        return self._side_file(SPECIAL_TOKENS_MAP)

    @cached_property
    def model_config(self) -> dict[str, Any]:
        return self._side_file(MODEL_CONFIG)

    def _side_file(self, name: str) -> dict[str, Any]:
        """Empty if the file is absent or broken. If loading needs a broken file, load-failure reports that."""
        try:
            return read_object(self.files.get(name))
        except LoadError:
            return {}

    @cached_property
    def declared(self) -> list[DeclaredToken]:
        """The added tokens of the config, then of tokenizer.json, then of added_tokens.json: their precedence."""
        rows: list[tuple[str | None, str, Any, Any]] = []
        for key, token in self._members(CONFIG, "added_tokens_decoder", "{"):
            rows.append((self.config_file, f"added_tokens_decoder.{key}", int(key) if key.isdecimal() else key, token))
        for at, pairs in enumerate(self._members(TOKENIZER_JSON, "added_tokens", "[")):
            rows.append((self.real_name(TOKENIZER_JSON), f"added_tokens[{at}]", dict(pairs).get("id"), pairs))
        rows += [(ADDED_TOKENS, text, token_id, text) for text, token_id in self._side_file(ADDED_TOKENS).items()]
        found = []
        for file, key, token_id, value in rows:
            with contextlib.suppress(BadFile):  # a malformed token, in a file that loading did not read
                token = read_text_or_token(dict(value) if isinstance(value, tuple) else value, key)
                if file and str(token) and type(token_id) is int:
                    found.append(DeclaredToken(file, key, token_id, Token(token) if isinstance(token, str) else token))
        return found

    def _members(self, name: str, key: str, opener: str) -> Any:
        """The value of `key` in a JSON file, with objects as tuples of pairs, so that a repeated key is not lost.

        The rest is not parsed again, which for a vocabulary would take seconds.
        """
        text = read_text(self.files[name]) if name in self.files else ""
        found = re.search(rf'"{key}"\s*:\s*(?=\{opener})', text)
        return json.JSONDecoder(object_pairs_hook=tuple).raw_decode(text, found.end())[0] if found else ()

    @cached_property
    def prompts(self) -> dict[str, tuple[str | None, str | None]]:
        """For each chat template, by name: a prompt that it renders, or else its error."""
        return {name: first_prompt(self.tokenizer, text) for name, text in chat_templates(self.tokenizer).items()}

    def reading(self, follow: Follow) -> tuple[Spec, Settings]:
        """The files as another value of `follow` loads them, without dropout or sampling."""
        if follow == self.follow:
            return self.spec, self.state.settings()
        assert self.folder is not None
        spec, settings = read_tokenizer(self.folder, follow, {})
        return replace(spec, model=without_sampling(spec.model)), settings

    def compiled(self, spec: Spec, settings: Settings) -> Tokenizer:
        """A tokenizer for another reading. It reuses this one's model if it can, as that is slow to compile."""
        own, engine = self.spec, self.state.engine
        if replace(spec, added_tokens=own.added_tokens, post_processors=own.post_processors) != own:
            return for_probing(spec, settings)
        if spec.added_tokens != own.added_tokens:
            engine = engine.with_added_tokens(spec.added_tokens)
        return make_tokenizer(engine.with_post_processors(spec.post_processors), settings)


def _vocabularies(files: dict[str, str]) -> list[str]:
    names = (name for name in files if name not in SETTINGS_FILES and not name.startswith(TEMPLATE_FOLDER))
    return sorted(names, key=lambda name: name != "vocab.json")


def in_memory(tokenizer: Tokenizer) -> RuleContext:
    return RuleContext(name_of(tokenizer), state_of(tokenizer).follow, loaded=deterministic(tokenizer))


def from_files(folder: Folder, follow: Follow) -> RuleContext:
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
    return RuleContext(folder.name, follow, folder, read_object(folder.files.get(CONFIG)), loaded=tokenizer)


def _config_alone(folder: Folder, follow: Follow, failure: LoadError | None) -> RuleContext:
    context = RuleContext(folder.name, follow, folder, read_object(folder.files[CONFIG]), False, failure)
    try:
        try:
            recipe = choose_recipe(folder, context.config, {}, lambda: False)
        except UnsupportedError:  # its special tokens and its template can still be checked
            recipe, context.knows_class = RECIPES[GENERIC], False
        if recipe.runs_in_python:  # its methods need its files
            recipe = replace(recipe, decode_rule=None, methods=None)
        context.loaded = _without_vocabulary(folder, context.config, recipe, follow)
    except LoadError as error:
        context.failure = failure or error
    return context


def _without_vocabulary(folder: Folder, stored: dict[str, Any], recipe: Recipe, follow: Follow) -> Tokenizer:
    config = merge_config(folder, stored, {}, None)
    with in_file(config.path):
        check_types(config.options, recipe)
        for key, value in recipe.defaults.items():
            config.options.setdefault(key, value)
        special = take_special_tokens(config)
        is_bpe = recipe.vocab_file == "vocab.json" or recipe.sentencepiece_bpe
        settings = resolve_settings(config.options, special, recipe, follow, is_bpe)
    stated = {token.content: token.entry(token_id) for token_id, token in config.added.items() if token.content}
    present = tuple(stated.values())
    # With no symbols and no unknown token, this model drops all but the added tokens.
    return for_probing(Spec(BPE({}, []), with_added(present, tokens_to_add(present, {}, special), {}, 0)), settings)
