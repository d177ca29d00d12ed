"""What a tokenizer holds beside its pipeline: the resolved keys of tokenizer_config.json."""

from __future__ import annotations

from typing import Any, Literal, TypedDict

Follow = Literal["auto", "transformers", "files"]
Side = Literal["left", "right"]

NO_LENGTH_LIMIT = int(1e30)
STANDARD_SPECIAL_TOKENS = ("bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token")


class _ClassRules(TypedDict, total=False):
    """What a few classes do outside their pipeline."""

    decode_rule: Literal["end_of_word", "ctc", "whisper"]
    template_rule: Literal["languages", "whisper", "infilling"]


class Settings(_ClassRules):
    """Plain JSON values only, because the compiled cache and pickles store them as they are."""

    tokenizer_class: str  # the name that transformers would give the loaded object's class
    follow: Follow
    special_tokens: dict[str, str]  # role to text: the standard roles that are set, then the model's own
    extra_special_tokens: list[str]
    model_max_length: int
    padding_side: Side
    truncation_side: Side
    model_input_names: list[str]
    clean_up_tokenization_spaces: bool
    clean_up_applies: bool  # false where the reading ignores the key above
    split_special_tokens: bool
    errors: str  # how broken UTF-8 decodes, as in `bytes.decode`
    chat_template: str | dict[str, str] | None
    config: dict[str, Any]  # every other key and argument, known or not, to be written back on saving
