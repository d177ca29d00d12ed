"""The rules of `check`. Each is a function that yields what it finds; docs/check.md has an entry for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

from tokenmill.inspection.rules import behaviour, chat, config_keys, files, ids, special_tokens, unreachable_tokens
from tokenmill.inspection.rules.context import RuleContext
from tokenmill.inspection.rules.problem import Problem

# A rule is skipped unless the context has all that it needs:
#   "files"       `context.folder`, which a tokenizer in memory lacks
#   "settings"    `context.tokenizer`, though for a config alone its model is empty
#   "vocabulary"  `context.tokenizer` with its real model
Need = Literal["files", "settings", "vocabulary"]


class Rule(NamedTuple):
    find: Callable[[RuleContext], Iterator[Problem]]
    needs: tuple[Need, ...]


RULES = {
    "load-failure": Rule(files.load_failure, ("files",)),
    "unreachable-token": Rule(unreachable_tokens.unreachable_token, ("settings",)),
    "readings-differ": Rule(behaviour.readings_differ, ("files", "vocabulary")),
    "transformers-wrong-id": Rule(ids.transformers_wrong_id, ("settings",)),
    "pad-is-mask": Rule(special_tokens.pad_is_mask, ("settings",)),
    "pad-is-eos": Rule(special_tokens.pad_is_eos, ("settings",)),
    "duplicate-special-tokens": Rule(special_tokens.duplicate_special_tokens, ("settings",)),
    "missing-special-token": Rule(special_tokens.missing_special_token, ("settings",)),
    "unlisted-special-token": Rule(special_tokens.unlisted_special_token, ("settings",)),
    "id-clash": Rule(ids.id_clash, ("files", "settings")),
    "id-mismatch": Rule(ids.id_mismatch, ("vocabulary",)),
    "id-gap": Rule(ids.id_gap, ("vocabulary",)),
    "id-beyond-model": Rule(ids.id_beyond_model, ("files", "vocabulary")),
    "files-disagree": Rule(files.files_disagree, ("files", "vocabulary")),
    "ignored-key": Rule(config_keys.ignored_key, ("files", "settings")),
    "misspelt-key": Rule(config_keys.misspelt_key, ("files",)),
    "no-length-limit": Rule(config_keys.no_length_limit, ("settings",)),
    "length-mismatch": Rule(config_keys.length_mismatch, ("settings",)),
    "lossy-round-trip": Rule(behaviour.lossy_round_trip, ("vocabulary",)),
    "chat-template-fails": Rule(chat.chat_template_fails, ("settings",)),
    "chat-double-bos": Rule(chat.chat_double_bos, ("settings",)),
    "chat-marker-split": Rule(chat.chat_marker_split, ("vocabulary",)),
    "chat-rewrites-turns": Rule(chat.chat_rewrites_turns, ("settings",)),
}
