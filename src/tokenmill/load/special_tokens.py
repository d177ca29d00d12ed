"""Give ids to the tokens that a config declares."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from tokenmill.added import AddedEntry, add_entries
from tokenmill.load.checks import BadFile, short_repr
from tokenmill.load.config import ADDITIONAL, EXTRA, Config, is_model_specific
from tokenmill.load.tokens import Token, as_special
from tokenmill.settings import STANDARD_SPECIAL_TOKENS
from tokenmill.spec import Spec

Entries = tuple[AddedEntry, ...]


class SpecialTokens(NamedTuple):
    named: dict[str, str | Token]  # by name, such as "pad_token"
    extra: list[str | Token]

    def all(self) -> list[str | Token]:
        return [*self.named.values(), *self.extra]


def take_special_tokens(config: Config) -> SpecialTokens:
    """Remove the special tokens from the options."""
    options = config.options
    named = {name: token for name in STANDARD_SPECIAL_TOKENS if (token := options.pop(name, None)) is not None}
    additional = options.pop(ADDITIONAL, None)
    extra = options.pop(EXTRA, additional) or []
    if isinstance(extra, dict):
        named, extra = named | extra, []
    own = [key for key, value in options.items() if is_model_specific(key) and isinstance(value, str | Token)]
    return SpecialTokens(named | {key: options.pop(key) for key in own} | config.model_specific, extra)


def tokens_to_add(present: Entries, declared: dict[int, Token], special: SpecialTokens) -> list[AddedEntry]:
    """What transformers adds, in its order. A later entry for the same text replaces the flags of an earlier one."""
    queue = [token for _, token in sorted(declared.items())]
    known = {entry.content for entry in present} | {token.content for token in queue}
    fresh = {
        token if isinstance(token, str) else token.entry(): token for token in special.all() if str(token) not in known
    }
    named = set(map(str, special.named.values()))
    return [
        (as_special(token) if isinstance(token, str) or token.content in named else token).entry()
        for token in (*queue, *fresh.values())
    ]


def with_config_tokens(
    spec: Spec, vocab: dict[str, int], config: Config, special: SpecialTokens, keeps_ids: bool, adds_again: str | None
) -> Spec:
    """Add the config's added and special tokens. `keeps_ids` takes the ids in added_tokens_decoder as they stand."""
    size, entries = len(spec.model.vocab), spec.added_tokens
    new = tokens_to_add(entries, config.added, special)
    if keeps_ids and config.states_ids:
        entries = at_stated_ids(entries, config.added, vocab, size)
    if adds_again:
        new += [as_special(token if adds_again == "with_flags" else str(token)).entry() for token in special.all()]
    return replace(spec, added_tokens=with_added(entries, new, vocab, size))


def at_stated_ids(present: Entries, declared: dict[int, Token], vocab: dict[str, int], size: int) -> Entries:
    """`present`, with the declared tokens at exactly their ids."""
    stated = {token.content: token_id for token_id, token in declared.items()}
    others = [entry for entry in present if entry.content not in stated]
    owners = {token_id: text for text, token_id in vocab.items() if token_id in declared}
    owners |= {entry.id: entry.content for entry in others}
    for token_id, token in declared.items():
        if owners.get(token_id, token.content) != token.content:
            clash = f"that id belongs to {short_repr(owners[token_id])}"
        elif (other_id := vocab.get(token.content, stated[token.content])) != token_id and token_id not in owners:
            clash = f"it already has the id {other_id}"
        else:
            continue
        raise BadFile(f"added_tokens_decoder gives {short_repr(token.content)} the id {token_id}, but {clash}")
    entries = [token.entry(token_id) for token_id, token in declared.items() if token.content]
    return with_added((*others, *entries), (), vocab, size)


def with_added(present: Entries, new: Iterable[AddedEntry], vocab: dict[str, int], size: int) -> Entries:
    return add_entries(present, new, size, vocab.get)[0]
