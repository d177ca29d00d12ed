"""The token that users hand to `add_tokens`."""

from __future__ import annotations

from tokenmill.plain_data import fields_of, is_added_token

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from tokenmill.added import AddedEntry

_new = object.__new__


class AddedToken:
    """A token that is matched in the text before the model sees it.

    `single_word` refuses a match inside a word. `lstrip` and `rstrip` take the whitespace on that side too.
    `normalized` matches in normalized text, and unless given is the opposite of `special`.
    """

    __slots__ = ("_normalized", "content", "lstrip", "rstrip", "single_word", "special")

    def __init__(
        self,
        content: str = "",
        *,
        single_word: bool = False,
        lstrip: bool = False,
        rstrip: bool = False,
        normalized: bool | None = None,
        special: bool = False,
    ) -> None:
        if not isinstance(content, str):
            raise TypeError(f"a token's content must be a str, not {type(content).__name__}")
        self.content = content
        self.single_word = single_word
        self.lstrip = lstrip
        self.rstrip = rstrip
        self.special = special
        self._normalized = normalized

    @property
    def normalized(self) -> bool:
        return not self.special if self._normalized is None else self._normalized

    def __getstate__(self) -> dict[str, Any]:
        return fields_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        AddedToken.__init__(self, **state)

    def __eq__(self, other: object) -> bool:
        return fields_of(self) == fields_of(other) if is_added_token(other) else NotImplemented

    def __hash__(self) -> int:
        return hash(self.content)

    def __str__(self) -> str:
        return self.content

    def __repr__(self) -> str:
        return (
            f'AddedToken("{self.content}", rstrip={self.rstrip}, lstrip={self.lstrip}, '
            f"single_word={self.single_word}, normalized={self.normalized}, special={self.special})"
        )


def tokens_by_id(rows: Iterable[tuple[Any, ...]]) -> dict[int, AddedToken]:
    """A row has the fields of an AddedEntry. Calling the constructor for each would take four times as long."""
    tokens = {}
    for row in rows:
        each = _new(AddedToken)
        token_id, each.content, each.single_word, each.lstrip, each.rstrip, each._normalized, each.special = row
        tokens[token_id] = each
    return tokens


def is_token(value: object) -> bool:
    return isinstance(value, str) or is_added_token(value)


def entry_from(token: Any, special: bool) -> AddedEntry:
    from tokenmill.added import NO_ID, AddedEntry

    if not is_token(token):
        raise TypeError(f"a token must be a str or an AddedToken, not {type(token).__name__}")
    if isinstance(token, str):
        token = AddedToken(token)
    if special:
        token.special = True  # in place, as transformers does: only the token knows whether `normalized` follows
    try:
        token.content.encode()
    except UnicodeEncodeError:
        raise TypeError(f"the token {token.content!r} holds a lone surrogate") from None
    return AddedEntry(NO_ID, **fields_of(token))
