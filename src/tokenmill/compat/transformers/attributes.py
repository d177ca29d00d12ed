"""Constants and methods of transformers' class that describe its own workings. Other libraries read some of them."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar, NoReturn


def _refusal(reason: str) -> Any:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(reason)

    return refuse


class TransformersAttributes:
    is_fast = True
    backend = "tokenizers"
    can_save_slow_tokenizer = False
    slow_tokenizer_class = None
    model = None
    verbose = False
    files_loaded = init_inputs = ()
    vocab_files_names: ClassVar = {"tokenizer_file": "tokenizer.json"}
    pretrained_vocab_files_map: ClassVar[dict[str, Any]] = {}

    convert_added_tokens = convert_to_native_format = _refusal("from_pretrained reads a tokenizer's files in one step")
    register_for_auto_class = _refusal("tokenmill neither saves nor runs code beside a tokenizer")
    save_chat_templates = save_vocabulary = _refusal("save_pretrained writes all of a tokenizer's files in one step")
    set_truncation_and_padding = _refusal("truncation and padding belong to a call: pass them there")
