"""The part of `Tokenizer` that only imitates transformers' class, for other libraries and for older programs."""

from __future__ import annotations

from types import MappingProxyType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, ClassVar, NoReturn

    from tokenmill.state import State

# Keys of the config that transformers' classes also show as attributes. They act only at loading.
_SHOWN_OPTIONS = (
    *("legacy", "strip_accents", "tokenize_chinese_chars", "keep_accents", "remove_space", "trim_offsets"),
    *("use_default_system_prompt", "clean_text", "wordpieces_prefix", "split_by_punct", "offset"),
)
_SHOWN_SWITCHES = ("add_prefix_space", "do_lower_case")


def shown_options(config: Mapping[str, Any]) -> dict[str, Any]:
    switches = {name: True for name in _SHOWN_SWITCHES if config.get(name)}
    return switches | {name: config[name] for name in _SHOWN_OPTIONS if name in config}


def alias(name: str) -> Any:
    """A second name for an attribute."""
    return property(lambda self: getattr(self, name), lambda self, value: setattr(self, name, value))


def _refusal(reason: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(reason)

    return refuse


def _template_switch(key: str) -> Any:
    """Setting `_add_bos_token` changes `add_bos_token` at once, and the ids only at `update_post_processor`."""

    def set_switch(self: Any, wanted: object) -> None:
        with self._changing():
            self.init_kwargs[key] = bool(wanted)
            self._change()  # drops the variants that were made for the old value

    return property(lambda self: getattr(self, key), set_switch)


class TransformersAttributes:
    _state: State

    is_fast = True
    backend = "tokenizers"
    can_save_slow_tokenizer = False
    slow_tokenizer_class = None
    model = None
    verbose = False
    add_prefix_space = do_lower_case = False
    files_loaded = init_inputs = ()
    vocab_files_names: ClassVar = {"tokenizer_file": "tokenizer.json"}
    pretrained_vocab_files_map: ClassVar[dict[str, Any]] = {}
    SPECIAL_TOKENS_ATTRIBUTES: ClassVar = [
        f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
    ]

    convert_added_tokens = convert_to_native_format = _refusal("from_pretrained reads a tokenizer's files in one step")
    register_for_auto_class = _refusal("tokenmill neither saves nor runs code beside a tokenizer")
    save_chat_templates = save_vocabulary = _refusal("save_pretrained writes all of a tokenizer's files in one step")
    set_truncation_and_padding = _refusal("truncation and padding belong to a call: pass them there")

    bos_token_ids, eos_token_ids = alias("bos_token_id"), alias("eos_token_id")
    unk_token_ids, sep_token_ids = alias("unk_token_id"), alias("sep_token_id")
    pad_token_ids, cls_token_ids = alias("pad_token_id"), alias("cls_token_id")
    mask_token_ids = alias("mask_token_id")

    @property
    def vocab(self) -> dict[str, int]:
        return self._state.engine.get_vocab()

    @property
    def added_tokens_encoder(self) -> dict[str, int]:
        return self._state.engine.get_added_vocab()

    @property
    def pad_token_type_id(self) -> int:
        return 0

    @property
    def decoder(self: Any) -> Any:
        return (self._backend or self.backend_tokenizer).decoder

    # Private in transformers too. Those that have no setter refuse a change, which would otherwise be lost.

    _auto_class = None
    _add_bos_token, _add_eos_token = _template_switch("add_bos_token"), _template_switch("add_eos_token")
    _added_tokens_encoder, _added_tokens_decoder = alias("added_tokens_encoder"), alias("added_tokens_decoder")
    _pad_token_type_id = alias("pad_token_type_id")

    @property
    def _special_tokens_map(self) -> Mapping[str, str | None]:
        return MappingProxyType(self._state.special_tokens)

    @property
    def _extra_special_tokens(self) -> tuple[str, ...]:
        return self._state.extra_special_tokens

    @property
    def _processor_class(self) -> str | None:
        return self._state.init_kwargs.get("processor_class")

    @_processor_class.setter
    def _processor_class(self, name: str | None) -> None:
        self._state.init_kwargs["processor_class"] = name

    def _set_processor_class(self, processor_class: str) -> None:
        self._processor_class = processor_class

    def _convert_id_to_token(self, index: int) -> str | None:
        token: str | None = self._state.engine.tokens_of(int(index))
        return token

    def _convert_token_to_id_with_added_voc(self, token: str) -> int | None:
        return self._state.id_or_unknown(token)

    def _decode(self: Any, token_ids: Any, *arguments: Any, **options: Any) -> Any:
        return self.decode(token_ids, *arguments, **options)
