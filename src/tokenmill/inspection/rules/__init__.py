"""The rules of `check`. Each is a function that yields what it finds; docs/check.md has an entry for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from tokenmill.inspection.rules import behaviour, chat, files, ids, keys, reach, roles

if TYPE_CHECKING:
    from tokenmill.inspection.rules.problem import Problem
    from tokenmill.inspection.subject import Subject

# "settings" is a config that loads, with or without a vocabulary. A tokenizer in memory has no "files".
Need = Literal["files", "settings", "vocabulary"]


class Rule(NamedTuple):
    find: Callable[[Subject], Iterator[Problem]]
    needs: tuple[Need, ...]


RULES = {
    "load-failure": Rule(files.load_failure, ("files",)),
    "unreachable-token": Rule(reach.unreachable_token, ("settings",)),
    "readings-differ": Rule(behaviour.readings_differ, ("files", "vocabulary")),
    "transformers-wrong-id": Rule(ids.transformers_wrong_id, ("settings",)),
    "pad-is-mask": Rule(roles.pad_is_mask, ("settings",)),
    "pad-is-eos": Rule(roles.pad_is_eos, ("settings",)),
    "duplicate-special-tokens": Rule(roles.duplicate_special_tokens, ("settings",)),
    "missing-special-token": Rule(roles.missing_special_token, ("settings",)),
    "unlisted-special-token": Rule(roles.unlisted_special_token, ("settings",)),
    "id-clash": Rule(ids.id_clash, ("files", "settings")),
    "id-mismatch": Rule(ids.id_mismatch, ("vocabulary",)),
    "id-gap": Rule(ids.id_gap, ("vocabulary",)),
    "id-beyond-model": Rule(ids.id_beyond_model, ("files", "vocabulary")),
    "files-disagree": Rule(files.files_disagree, ("files", "vocabulary")),
    "ignored-key": Rule(keys.ignored_key, ("files", "settings")),
    "misspelt-key": Rule(keys.misspelt_key, ("files",)),
    "no-length-limit": Rule(keys.no_length_limit, ("settings",)),
    "length-mismatch": Rule(keys.length_mismatch, ("settings",)),
    "lossy-round-trip": Rule(behaviour.lossy_round_trip, ("vocabulary",)),
    "chat-template-fails": Rule(chat.chat_template_fails, ("settings",)),
    "chat-double-bos": Rule(chat.chat_double_bos, ("settings",)),
    "chat-marker-split": Rule(chat.chat_marker_split, ("vocabulary",)),
}
