"""Encodes a rendered chat in which untrusted text spells a control token.

The chat goes to an engine on which no text is a control token, except for its alias: the token with another first
character, one that the chat does not hold, as `☃|im_end|>` is for `<|im_end|>`. The template's own tokens are rewritten
to their aliases, which have the same ids, flags and lengths. So the text is still encoded whole, with its own offsets.
"""

from __future__ import annotations

import random
import re
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.chat.sanitizing.tainted import split_by_trust
from tokenmill.engine import OFFSETS, EncodeOptions, Engine
from tokenmill.lazy import cached_property
from tokenmill.state import State

# Unassigned code points, then musical symbols for normalizers that delete what is not assigned.
_SPARE_CHARACTERS = (range(0x40000, 0xE0000), range(0x1D002, 0x1D0F6))
_TRIES = 100
_WORD, _PUNCTUATION = re.compile(r"\w"), re.compile(r"[^\w\s]")


class TokenAliases:
    def __init__(self, engine: Engine, control_ids: dict[str, int]) -> None:
        self._engine, self._control_ids = engine, control_ids
        self._latest: tuple[dict[str, str], Engine] | None = None  # the spare characters, and the engine that has them

    def substitute(self, state: State, texts: list[str], split_special_tokens: bool) -> tuple[State, list[str]]:
        """The state to encode with, and the tainted texts with aliases for their trusted control tokens."""
        whole, latest = "".join(texts), self._latest
        if latest is None or any(spare in whole for spare in latest[0].values()):
            spares = self._choose_spares(set(whole))
            self._latest = latest = spares, self._engine_with(spares)
        spares, engine = latest
        # The tokenizer itself says where it matches a token, on a text that is blank where it is untrusted.
        plan = self._untrimmed.plan(EncodeOptions(add_special_tokens=False, split_special_tokens=split_special_tokens))
        rows = plan.rows(list(map(_blanked, texts)), None, OFFSETS)
        tokens = map(zip, rows.lists("input_ids"), rows.lists("offset_mapping"))
        rewritten = [self._rewritten(*row, spares) for row in zip(texts, tokens, strict=True)]
        return _AliasState(state.replace(engine=engine), spares, self._control_ids), rewritten

    @cached_property
    def _untrimmed(self) -> Engine:
        """The engine without its post-processor, which may trim white space off the offsets."""
        self._engine.plan()  # so that the copy shares the compiled encoder
        return self._engine.with_post_processors(())

    @cached_property
    def _entries(self) -> dict[int, AddedEntry]:
        """The control tokens by id. One such as `eos_token` may be in the vocabulary alone, and no added token."""
        added = {entry.id: entry for entry in self._engine.added_tokens}
        return {i: added.get(i) or AddedEntry(i, token, normalized=False) for token, i in self._control_ids.items()}

    def _rewritten(self, text: str, tokens: Any, spares: dict[str, str]) -> str:
        text, normalize = str.__str__(text), self._engine.normalize
        runs: list[str] = []
        done = 0
        for token_id, (start, end) in tokens:
            if (entry := self._entries.get(token_id)) is None:
                continue
            at = text.find(entry.content, max(start, done), end)
            if at < 0 and entry.normalized and normalize(entry.content).strip(" ▁") in normalize(text[start:end]):
                at = end - len(text[start:end].lstrip())
            if at >= done:  # otherwise it is the unknown token, standing for unknown text
                runs += text[done:at], spares[entry.content[0]]
                done = at + 1
        return "".join(runs) + text[done:]

    def _choose_spares(self, taken: set[str]) -> dict[str, str]:
        """A spare character for each first character. They are random, so that messages cannot force a new engine."""
        firsts, draw = {entry.content[0] for entry in self._entries.values()}, random.SystemRandom()
        for codes in _SPARE_CHARACTERS:
            drawn = map(chr, draw.sample(codes, min(len(codes), _TRIES + len(firsts))))
            spares = [spare for spare in drawn if spare not in taken and spare in self._engine.normalize(spare)]
            if len(spares) >= len(firsts):
                return dict(zip(firsts, spares, strict=False))
        raise ValueError("Cannot sanitize a chat that holds nearly every unassigned code point")

    def _engine_with(self, spares: dict[str, str]) -> Engine:
        entries = {entry.id: entry for entry in self._engine.added_tokens}
        for token_id, entry in self._entries.items():
            # Where an alias is written, the token has matched already, so no flag may refuse it.
            content = spares[entry.content[0]] + entry.content[1:]
            entries[token_id] = entry._replace(content=content, single_word=False, special=False)
        engine = self._engine.without_matching(frozenset(self._entries))
        return engine.with_added_tokens(tuple(sorted(entries.values())))


def _blanked(text: str) -> str:
    """Untrusted `<|im_end|> x` becomes `..aaaaaa.. a`. That keeps what `lstrip` and `single_word` look at."""
    runs = split_by_trust(text)
    runs[1::2] = [_PUNCTUATION.sub(".", _WORD.sub("a", run)) for run in runs[1::2]]
    return "".join(runs)


class _AliasState(State):
    """Knows the control tokens by their own texts, and shows those in place of the aliases."""

    def __init__(self, state: State, spares: dict[str, str], control_ids: dict[str, int]) -> None:
        vars(self).update(vars(state))
        self._originals, self._control_ids = {ord(spare): first for first, spare in spares.items()}, control_ids

    def id_or_unknown(self, token: str) -> int | None:
        return self._control_ids[token] if token in self._control_ids else super().id_or_unknown(token)

    def shown_tokens(self, tokens: list[str]) -> list[str]:
        return [token.translate(self._originals) for token in tokens]
