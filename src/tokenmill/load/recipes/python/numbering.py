"""How the classes that run as Python give ids to added tokens."""

from __future__ import annotations

from collections.abc import Iterable

from tokenmill.added import NO_ID, AddedEntry
from tokenmill.load.checks import Unsupported, short_repr
from tokenmill.spec import Spec
from tokenmill.spec.models import Lookup, ids_by_token


class Numbering:
    """A tokenizer's added tokens while they change.

    Unlike in tokenizers, a config's ids are kept, and a new token's id is the number of distinct tokens. That id may
    be in use. The text that had it then still encodes to it, so `ids` can hold more than `by_id`.
    """

    def __init__(
        self, spec: Spec, special_tokens: list[str], is_sentencepiece_backend: bool, lists_by_id: bool, lowercases: bool
    ) -> None:
        self.vocab = ids_by_token(spec.model)
        self.special_tokens = special_tokens  # grows by each special token that is added
        self.by_id = {entry.id: entry for entry in spec.added_tokens}
        self.ids = {entry.content: entry.id for entry in spec.added_tokens}
        self._lists_by_id, self._lowercases = lists_by_id, lowercases
        divider = spec.model.divider if is_sentencepiece_backend and isinstance(spec.model, Lookup) else ""
        self._pieces = None if isinstance(divider, str) else divider

    def all_tokens(self) -> dict[str, int]:
        """What `get_vocab` gives."""
        vocab = self.vocab
        if self._lists_by_id:
            vocab = {token: token_id for token, token_id in vocab.items() if token_id not in self.by_id}
        elif self._pieces is not None:  # Bartpho and PLBart, whose own vocabulary comes first
            return self.ids | vocab
        return vocab | {entry.content: token_id for token_id, entry in sorted(self.by_id.items())}

    def put(self, entry: AddedEntry) -> None:
        self.by_id[entry.id], self.ids[entry.content] = entry, entry.id

    def remove(self, token_id: int) -> None:
        self.ids.pop(self.by_id.pop(token_id).content, None)

    def add(self, tokens: Iterable[str | AddedEntry], special: bool = False) -> int:
        """Returns how many took a new id. A string is skipped if it is there already."""
        known = self.all_tokens()
        first_id = next_id = len(known)
        known = known if self._pieces is None else dict(ids_by_token(self._pieces))
        for token in tokens:
            if isinstance(token, str):
                is_special = special or token in self.special_tokens
                entry = AddedEntry(NO_ID, token, normalized=not is_special, special=is_special)
                is_there = token in self.ids
            else:
                entry = token._replace(special=special or token.special)
                listed = self.by_id.get(self.ids.get(entry.content, NO_ID), ())
                is_there = self._pieces is not None and listed[1:] == entry[1:]
            if is_there or not entry.content:
                continue
            if self._lowercases and entry.normalized and not entry.special:
                entry = entry._replace(content=entry.content.lower())
            token_id = known.get(entry.content)
            if token_id is None:
                token_id, next_id = next_id, next_id + 1
            if self._pieces is None:  # SentencePieceBackend gives a new id to a token whose flags have changed
                known[entry.content] = token_id
            if entry.special and entry.content not in self.special_tokens:
                self.special_tokens.append(entry.content)
            self.put(entry._replace(id=token_id))
        return next_id - first_id

    def add_missing_special_tokens(self) -> None:
        self.add(list(self.special_tokens), special=True)

    def entries(self) -> tuple[AddedEntry, ...]:
        """In id order. A text that has lost its id to another comes just before that one."""
        displaced = (
            self.by_id[token_id]._replace(content=text)
            for text, token_id in self.ids.items()
            if token_id in self.by_id and self.by_id[token_id].content != text
        )
        entries = tuple(sorted((*displaced, *self.by_id.values()), key=lambda entry: entry.id))
        _check_flags(entries)
        return entries


def _check_flags(entries: tuple[AddedEntry, ...]) -> None:
    """In two cases transformers' Python joins or trims what it has already split, and the core does not."""
    strips_left, strips_right = any(entry.lstrip for entry in entries), any(entry.rstrip for entry in entries)
    for entry in entries:
        if entry.single_word:
            raise Unsupported(
                f"the token {short_repr(entry.content)} has single_word, which this class does not support"
            )
        if (strips_right and entry.content[0].isspace()) or (strips_left and entry.content[-1].isspace()):
            raise Unsupported(
                f"the token {short_repr(entry.content)} starts or ends with white space, and a token has lstrip or "
                "rstrip. This class does not support both at once"
            )
