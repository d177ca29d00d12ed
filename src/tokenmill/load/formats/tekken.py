"""Read Mistral's tekken.json: a split pattern, special tokens, and tiktoken's ranks with ids after those."""

from __future__ import annotations

import base64
from dataclasses import replace
from typing import Any

from tokenmill.load.builder import Builder
from tokenmill.load.checks import BadFile, Unsupported, checked_id, checked_token, in_file, short_repr, wrong_type
from tokenmill.load.files import parse_object, read_text
from tokenmill.load.formats.rank_file import byte_level_spec, model_of_ranks, split_as_tiktoken
from tokenmill.load.limits import MAX_NUMBERED_TOKENS
from tokenmill.load.recipes.recipe import specials
from tokenmill.load.tokens import as_special
from tokenmill.load.vocabulary import check_size
from tokenmill.spec import Spec
from tokenmill.spec.pre_tokenizers import Split

# A file of one of these versions need not list its special tokens.
_OLD_VERSIONS = ("v1", "v2", "v3", "v7")
_OLD_SPECIAL_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]"
)
_NAMED = specials(unk="<unk>", bos="<s>", eos="</s>", pad="<pad>")


def read(builder: Builder, name: str) -> Spec:
    path, options = builder.folder.files[name], builder.config.options
    data = parse_object(read_text(path), path)
    with in_file(path):
        if not isinstance(settings := data.get("config"), dict):
            raise wrong_type("config", "an object", settings)
        split = split_as_tiktoken(settings.get("pattern"), "config.pattern")
        special = _special_tokens(data, settings)
        model = model_of_ranks(_ranks(data, settings, len(special)))
        if shared := [text for text in special if text in model.vocab]:
            raise Unsupported(f"{short_repr(shared[0])} is both a special token and an entry of vocab")
    if builder.follow == "transformers":
        split = Split(split.pattern)
    else:
        for key, text in _NAMED.items():
            if text in special:
                options.setdefault(key, text)
        options.setdefault("add_bos_token", True)
        # mistral-common never finds a special token in text. A chat template has no other way to write one.
        options.setdefault("split_special_tokens", not options.get("chat_template"))
    options.pop("auto_map", None)
    builder.apply_class()
    added = tuple(as_special(text).entry(token_id) for text, token_id in special.items())
    return byte_level_spec(replace(model, vocab=special | model.vocab), added, split)


def _special_tokens(data: dict[str, Any], settings: dict[str, Any]) -> dict[str, int]:
    if data.get("special_tokens") is not None:
        rows = _ranked_rows(data, "special_tokens")
        texts = [checked_token(row.get("token_str"), f"special_tokens[{row['rank']}].token_str") for row in rows]
    elif settings.get("version") in _OLD_VERSIONS:
        texts = _OLD_SPECIAL_TOKENS.split()
    else:
        raise BadFile(f"there are no special_tokens, which version {short_repr(settings.get('version'))} must list")
    count = checked_id(settings.get("default_num_special_tokens"), "config.default_num_special_tokens")
    if not len(texts) <= count <= MAX_NUMBERED_TOKENS:
        raise wrong_type("config.default_num_special_tokens", f"from {len(texts)} to {MAX_NUMBERED_TOKENS:,}", count)
    ids: dict[str, int] = {}
    for token_id, text in enumerate([*texts, *(f"<SPECIAL_{number}>" for number in range(len(texts), count))]):
        if not text or ids.setdefault(text, token_id) != token_id:
            raise BadFile(f"the special token {token_id}, {short_repr(text)}, is empty or repeats an earlier one")
    return ids


def _ranks(data: dict[str, Any], settings: dict[str, Any], first_id: int) -> dict[bytes, int]:
    """Each token's id. The file may list more tokens than the model uses."""
    size, rows = (
        checked_id(settings.get("default_vocab_size"), "config.default_vocab_size"),
        _ranked_rows(data, "vocab"),
    )
    if not first_id < size <= first_id + len(rows):
        raise BadFile(
            f"config.default_vocab_size is {size:,}, but there are {first_id:,} special tokens and {len(rows):,} others"
        )
    ids: dict[bytes, int] = {}
    for rank, row in enumerate(rows[: size - first_id]):
        try:
            token = base64.b64decode(row.get("token_bytes"), validate=True)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise wrong_type(f"vocab[{rank}].token_bytes", "base64", row.get("token_bytes")) from None
        if ids.setdefault(token, first_id + rank) != first_id + rank:
            raise BadFile(f"vocab[{rank}] repeats the token {short_repr(token)}")
    if missing := [byte for byte in range(256) if bytes([byte]) not in ids]:
        raise BadFile(f"vocab has no token for the byte {missing[0]:#04x}")
    return ids


def _ranked_rows(data: dict[str, Any], key: str) -> list[dict[str, Any]]:
    if not isinstance(rows := data.get(key), list):
        raise wrong_type(key, "a list", rows)
    check_size(rows, key)
    for index, row in enumerate(rows):
        if not isinstance(row, dict) or row.get("rank") != index:
            raise wrong_type(f"{key}[{index}]", f"an object with the rank {index}", row)
    return rows
