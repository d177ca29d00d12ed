"""What a tokenizer holds beside its pipeline: the resolved keys of tokenizer_config.json."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Follow = Literal["auto", "transformers", "files"]
Side = Literal["left", "right"]

NO_LENGTH_LIMIT = int(1e30)
STANDARD_SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class _ClassRules(TypedDict, total=False):
    """Set for the few classes that do something outside their pipeline. Pickles store these values.

    Any value but "end_of_word" makes the tokenizer look up its recipe's methods, so a new class may choose its own.
    """

    decode_rule: str  # "end_of_word", "ctc", "whisper" or "python"
    template_rule: str  # "languages", "whisper" or "infilling"


class Settings(_ClassRules):
    """Plain JSON values only, because the compiled cache and pickles store them as they are."""

    tokenizer_class: str  # the name that transformers would give the loaded object's class
    follow: Follow
    special_tokens: dict[str, str]  # such as {"pad_token": "<pad>"}: standard ones first, then model-specific ones
    extra_special_tokens: list[str]
    model_max_length: int
    padding_side: Side
    truncation_side: Side
    model_input_names: list[str]
    clean_up_tokenization_spaces: bool
    clean_up_applies: bool  # false where the key above is ignored, as transformers does for BPE
    split_special_tokens: bool
    errors: str  # how broken UTF-8 decodes, as in `bytes.decode`
    chat_template: str | dict[str, str] | None
    config: dict[str, Any]  # every other key and argument, known or not, to be written back on saving
