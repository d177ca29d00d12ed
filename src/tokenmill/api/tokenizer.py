"""The tokenizer: loading and copying. Its other methods are in the classes that it is made of."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module

from tokenmill.api.added_token import fields_of, is_added_token
from tokenmill.api.bridge import passes_for
from tokenmill.api.bulk import Bulk
from tokenmill.api.chat import Chat
from tokenmill.api.decoder import Decoder
from tokenmill.api.saver import Saver
from tokenmill.api.snapshot import Snapshot
from tokenmill.api.trimmings import Trimmings
from tokenmill.api.vocabulary import RoleId, RoleToken, Vocabulary
from tokenmill.engine import Engine, open_engine
from tokenmill.load.folder import Folder, locate
from tokenmill.load.logins import take_login

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from typing import Any

    from tokenmill.api.responses.parser import ResponseParser
    from tokenmill.load.retemplate import IdOf
    from tokenmill.settings import Follow, Settings

_STANDARD_ROLES = [name for name, member in vars(Vocabulary).items() if isinstance(member, RoleToken)]
# Keys of Settings that are attributes of the same name.
_SETTINGS = (
    "model_max_length",
    "padding_side",
    "truncation_side",
    "model_input_names",
    "clean_up_tokenization_spaces",
    "chat_template",
)


def _config_defaults(follow: Follow) -> dict[str, Any]:
    """Keys of the config that are attributes of the same name, with their defaults."""
    return {
        "chat_control_tokens": None,
        "sanitize_control_tokens": follow != "transformers",
        "response_template": None,
        "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output": False,
    }


_OWN_ATTRIBUTES = frozenset(
    (
        *(*_SETTINGS, *_config_defaults("auto")),
        *("init_kwargs", "deprecation_warnings", "_loaded", "_origin", "_latest", "_snapshot", "_backend"),
    )
)


class Tokenizer(Chat, Bulk, Decoder, Saver, Trimmings):
    """A tokenizer with the methods of transformers' `TokenizersBackend`. Threads may share one."""

    __class__ = passes_for("PreTrainedTokenizerFast")

    name_or_path = ""
    # The local files and the config arguments that it was loaded from, to read them again. No pickle holds them.
    _origin: tuple[Folder, dict[str, Any]] | None = None

    def __init__(self) -> None:
        raise TypeError("make a tokenizer with AutoTokenizer.from_pretrained(name_or_path)")

    @classmethod
    def from_pretrained(
        cls,
        pretrained_model_name_or_path: str | os.PathLike[str],
        *,
        follow: Follow = "auto",
        revision: str | None = None,
        token: str | bool | None = None,
        subfolder: str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        local_files_only: bool = False,
        force_download: bool = False,
        use_fast: bool = True,
        trust_remote_code: bool | None = None,
        config: Any = None,
        **overrides: Any,
    ) -> Tokenizer:
        """Load a Hub name, a folder or a tokenizer.json. Other keyword arguments replace keys of the config.

        `follow="auto"` gives the ids that the model was trained on, `"transformers"` the results of transformers, and
        `"files"` obeys all that the files say.
        No code from the folder is ever run, whatever `trust_remote_code` says. As in transformers 5, `use_fast` does
        nothing.
        """
        if follow not in ("auto", "transformers", "files"):
            raise ValueError(f"follow must be 'auto', 'transformers' or 'files', not {follow!r}")
        if config is not None:  # a model's configuration, which takes the place of config.json in choosing the class
            chosen_by = {name: getattr(config, name, None) for name in ("model_type", "tokenizer_class", "model_name")}
            overrides = {name: value for name, value in chosen_by.items() if value} | overrides
        token = take_login(token, overrides)
        folder = locate(
            pretrained_model_name_or_path,
            revision=revision,
            token=token,
            subfolder=subfolder,
            cache_dir=cache_dir,
            local_files_only=local_files_only,
            force_download=force_download,
        )
        tokenizer = cls._from_parts(*open_engine(folder, follow, _as_json(overrides)))
        tokenizer.name_or_path = os.fspath(pretrained_model_name_or_path)
        tokenizer._origin = folder, _as_json(overrides)
        return tokenizer

    @classmethod
    def _from_parts(cls, engine: Engine, settings: Settings) -> Tokenizer:
        roles = dict.fromkeys(_STANDARD_ROLES) | settings["special_tokens"]
        rule = settings.get("template_rule") or settings.get("decode_rule")
        base: type = cls
        tokenizer: Tokenizer = object.__new__(_class_for(base, rule, tuple(roles)))
        extra_tokens = tuple(settings["extra_special_tokens"])
        tokenizer._latest = Snapshot(engine, roles, extra_tokens, settings["split_special_tokens"])
        tokenizer._loaded = settings
        tokenizer.init_kwargs = dict(settings["config"])
        tokenizer.deprecation_warnings = {}
        for name in _SETTINGS:
            value = settings[name]  # type: ignore[literal-required]
            setattr(tokenizer, name, value.copy() if isinstance(value, (list, dict)) else value)
        for name, default in _config_defaults(settings["follow"]).items():
            setattr(tokenizer, name, settings["config"].get(name, default))
        return tokenizer

    def _parts(self) -> tuple[Engine, Settings]:
        """The tokenizer as it is now, in the form that `_from_parts` takes."""
        snapshot = self._snapshot
        config = dict(self.init_kwargs)
        for name, default in _config_defaults(self._loaded["follow"]).items():
            if name in config or getattr(self, name) != default:
                config[name] = getattr(self, name)
        settings: Any = {
            **self._loaded,
            **{name: getattr(self, name) for name in _SETTINGS},
            "special_tokens": {role: token for role, token in snapshot.roles.items() if token is not None},
            "extra_special_tokens": snapshot.extra_tokens,
            "split_special_tokens": snapshot.split_special_tokens,
            "config": config,
        }
        return snapshot.engine, _as_json(settings)

    @property
    def add_prefix_space(self) -> bool:
        """Fixed at loading: pass it to `from_pretrained`."""
        return bool(self._loaded["config"].get("add_prefix_space"))

    @property
    def do_lower_case(self) -> bool:
        """Fixed at loading: pass it to `from_pretrained`."""
        return bool(self._loaded["config"].get("do_lower_case"))

    @property
    def add_bos_token(self) -> bool:
        return bool(self.init_kwargs.get("add_bos_token"))

    @add_bos_token.setter
    def add_bos_token(self, wanted: bool) -> None:
        self._set_ends(add_bos_token=bool(wanted and self.bos_token))

    @property
    def add_eos_token(self) -> bool:
        return bool(self.init_kwargs.get("add_eos_token"))

    @add_eos_token.setter
    def add_eos_token(self, wanted: bool) -> None:
        self._set_ends(add_eos_token=bool(wanted and self.eos_token))

    def update_post_processor(self) -> None:
        """Replace the template with the one that `add_bos_token` and `add_eos_token` describe."""
        self._set_ends()

    def _set_ends(self, **options: Any) -> None:
        from tokenmill.load.retemplate import bos_eos_processors

        with self._changing():
            present = self._snapshot.engine.spec.post_processors
            self._retemplate(lambda settings, id_of: bos_eos_processors(settings, id_of, present), options)

    def _retemplate(self, build: Callable[[Settings, IdOf], Any], options: dict[str, Any]) -> None:
        with self._changing():
            engine, settings = self._parts()
            settings["config"].update(options)
            template = build(settings, self._snapshot.id_or_unknown)
            self.init_kwargs.update(options)
            self._change(engine=engine.with_post_processors(template))

    def train_new_from_iterator(
        self,
        text_iterator: Iterable[Any],
        vocab_size: int,
        length: int | None = None,
        new_special_tokens: Sequence[Any] | None = None,
        special_tokens_map: dict[str, str] | None = None,
        **kwargs: Any,
    ) -> Tokenizer:
        """A tokenizer with this one's pipeline and special tokens, and a vocabulary learned from the texts."""
        # By name, because training is built on this layer: only transformers' interface puts the method here.
        train = import_module("tokenmill.training.iterating").train_new_from_iterator
        trained: Tokenizer = train(
            self, text_iterator, vocab_size, length, new_special_tokens, special_tokens_map, **kwargs
        )
        return trained

    def parse_response(
        self, response: Any, schema: dict[str, Any] | None = None, *, prefix: Any = None, tools: Any = None
    ) -> Any:
        """The chat message in generated text or ids, or one for each of a batch. `prefix` is the prompt."""
        from tokenmill.api.responses import parse_responses

        return parse_responses(self, response, schema, prefix, tools)

    def get_response_parser(
        self,
        response_template: dict[str, Any] | None = None,
        *,
        prefix: Any = None,
        tools: Any = None,
        token_ids: bool = False,
    ) -> ResponseParser:
        """A parser to `feed` a response's text or ids as they arrive, and then to `finalize`."""
        from tokenmill.api.responses import open_parser

        return open_parser(self, response_template, prefix, tools, token_ids)

    def _user_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in sorted(vars(self).items()) if name not in _OWN_ATTRIBUTES}

    def __reduce__(self) -> tuple[Any, ...]:
        from tokenmill.api.pickling import restore, stored_form

        return restore, stored_form(*self._parts()), self._user_attributes()

    def __copy__(self) -> Tokenizer:
        twin = self._from_parts(*self._parts())
        vars(twin).update(self._user_attributes(), _origin=self._origin)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Tokenizer:
        from copy import deepcopy

        memo[id(self)] = twin = self._from_parts(*self._parts())  # an engine never changes, so copies share it
        vars(twin).update(deepcopy(self._user_attributes(), memo), _origin=self._origin)
        return twin

    def __repr__(self) -> str:
        return (
            f"Tokenizer(name_or_path={self.name_or_path!r}, tokenizer_class={self._loaded['tokenizer_class']!r}, "
            f"vocab_size={self.vocab_size}, model_max_length={self.model_max_length}, "
            f"padding_side={self.padding_side!r}, truncation_side={self.truncation_side!r}, "
            f"special_tokens={self.special_tokens_map})"
        )


class AutoTokenizer:
    """Loads a `Tokenizer`, under the name that transformers uses."""

    from_pretrained = Tokenizer.from_pretrained

    def __init__(self) -> None:
        raise TypeError("make a tokenizer with AutoTokenizer.from_pretrained(name_or_path)")


@cache
def _class_for(cls: type[Tokenizer], rule: str | None, roles: tuple[str, ...]) -> type[Tokenizer]:
    """Adds a rule's methods, and attributes such as `image_token`. A `__getattr__` would slow every other attribute."""
    if rule is not None:
        from tokenmill.api.families import FAMILY_OF_RULE

        family = FAMILY_OF_RULE[rule]
        if not issubclass(cls, family):
            cls = family if cls is Tokenizer else type(cls.__name__, (cls, family), {})
    members: dict[str, Any] = {}
    for role in roles:
        if not (role.startswith("_") or role in _OWN_ATTRIBUTES or hasattr(cls, role) or hasattr(cls, f"{role}_id")):
            members |= {role: RoleToken(role), f"{role}_id": RoleId(role)}
    return type(cls.__name__, (cls,), members | {"__module__": cls.__module__}) if members else cls


def _as_json(value: Any) -> Any:
    """A copy made of JSON values."""
    if isinstance(value, dict):
        return {str(key): _as_json(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(part) for part in value]
    if value is None or isinstance(value, (str, int, float)):
        return value
    if is_added_token(value):
        return {"__type": "AddedToken", **fields_of(value)}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a tokenizer's settings must be JSON values or AddedTokens, not {type(value).__name__}")
