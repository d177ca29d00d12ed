"""The part of a tokenizer that looks tokens up, names them and adds them."""

from __future__ import annotations

from tokenmill.api.added_token import AddedToken, entry_from, is_token, token_from
from tokenmill.api.holder import Holder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any, overload


class RoleToken:
    """An attribute such as `pad_token`. Setting it names a token, and adds none."""

    def __init__(self, role: str) -> None:
        self.role = role

    def __get__(self, owner: Vocabulary | None, _: type | None = None) -> Any:
        return self if owner is None else owner._snapshot.roles[self.role]

    def __set__(self, owner: Vocabulary, token: str | AddedToken | None) -> None:
        if token is not None and not is_token(token):
            raise ValueError(f"Cannot set a non-string value as the {self.role}")
        with owner._changing():
            owner._change(roles=owner._snapshot.roles | {self.role: None if token is None else str(token)})


class RoleId:
    """An attribute such as `pad_token_id`."""

    def __init__(self, role: str) -> None:
        self.role = role

    def __get__(self, owner: Vocabulary | None, _: type | None = None) -> Any:
        return self if owner is None else owner._snapshot.role_id(self.role)

    def __set__(self, owner: Vocabulary, token_id: int | None) -> None:
        RoleToken(self.role).__set__(owner, None if token_id is None else owner.convert_ids_to_tokens(token_id))


class Vocabulary(Holder):
    bos_token, bos_token_id = RoleToken("bos_token"), RoleId("bos_token")
    eos_token, eos_token_id = RoleToken("eos_token"), RoleId("eos_token")
    unk_token, unk_token_id = RoleToken("unk_token"), RoleId("unk_token")
    sep_token, sep_token_id = RoleToken("sep_token"), RoleId("sep_token")
    pad_token, pad_token_id = RoleToken("pad_token"), RoleId("pad_token")
    cls_token, cls_token_id = RoleToken("cls_token"), RoleId("cls_token")
    mask_token, mask_token_id = RoleToken("mask_token"), RoleId("mask_token")

    def __len__(self) -> int:
        """The number of tokens, added ones included."""
        return self._snapshot.size

    def __bool__(self) -> bool:
        return True

    @property
    def vocab_size(self) -> int:
        """The number of the model's own tokens."""
        return self._snapshot.engine.vocab_size

    def get_vocab(self) -> dict[str, int]:
        return self._snapshot.engine.get_vocab()

    @property
    def vocab(self) -> dict[str, int]:
        return self.get_vocab()

    def get_added_vocab(self) -> dict[str, int]:
        return {entry.content: entry.id for entry in self._snapshot.engine.added_tokens}

    @property
    def added_tokens_encoder(self) -> dict[str, int]:
        return self.get_added_vocab()

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        return {entry.id: token_from(entry) for entry in self._snapshot.engine.added_tokens}

    if TYPE_CHECKING:

        @overload
        def convert_tokens_to_ids(self, tokens: str) -> int | None: ...  # type: ignore[overload-overlap]
        @overload
        def convert_tokens_to_ids(self, tokens: Iterable[str]) -> list[int | None]: ...

    def convert_tokens_to_ids(self, tokens: str | Iterable[str]) -> int | list[int | None] | None:
        """A token that is not in the vocabulary gives the unknown token's id, or None without one."""
        look_up = self._snapshot.id_or_unknown
        return look_up(tokens) if isinstance(tokens, str) else [look_up(token) for token in tokens]

    def convert_ids_to_tokens(self, ids: int | Iterable[int], skip_special_tokens: bool = False) -> Any:
        """One id gives one token, and several a list. An id past the vocabulary gives None."""
        snapshot = self._snapshot
        wanted = ids.tolist() if hasattr(ids, "tolist") else ids
        if isinstance(wanted, int):
            return snapshot.engine.id_to_token(wanted)
        skipped = set(map(snapshot.id_or_unknown, snapshot.named_tokens)) if skip_special_tokens else ()
        return [snapshot.engine.id_to_token(token_id) for token_id in map(int, wanted) if token_id not in skipped]

    def _convert_id_to_token(self, index: int) -> str | None:
        """Private in transformers too, but its stop strings call it."""
        return self._snapshot.engine.id_to_token(int(index))

    def token_bytes(self, token_id: int) -> bytes:
        """What the token decodes to in the middle of a text, which may be part of a character."""
        piece = self._snapshot.engine.token_bytes(token_id)
        if piece is None:
            raise IndexError(f"no token has the id {token_id}")
        return piece

    @property
    def SPECIAL_TOKENS_ATTRIBUTES(self) -> list[str]:
        return list(self._snapshot.roles)

    @property
    def special_tokens_map(self) -> dict[str, str]:
        return {role: token for role, token in self._snapshot.roles.items() if token is not None}

    @property
    def all_special_tokens(self) -> list[str]:
        return list(self._snapshot.named_tokens)

    @property
    def all_special_ids(self) -> list[int | None]:
        snapshot = self._snapshot
        return [snapshot.id_or_unknown(token) for token in snapshot.named_tokens]

    @property
    def extra_special_tokens(self) -> list[str]:
        return list(self._snapshot.extra_tokens)

    @extra_special_tokens.setter
    def extra_special_tokens(self, tokens: Sequence[str | AddedToken] | None) -> None:
        if tokens is not None and not isinstance(tokens, (list, tuple)):
            raise ValueError(f"extra_special_tokens must be a list or tuple, got {type(tokens).__name__}")
        self._change(extra_tokens=tuple(map(str, tokens or ())))

    @property
    def extra_special_tokens_ids(self) -> list[int | None]:
        return self.convert_tokens_to_ids(self.extra_special_tokens)

    @extra_special_tokens_ids.setter
    def extra_special_tokens_ids(self, ids: Sequence[int] | None) -> None:
        self.extra_special_tokens = self.convert_ids_to_tokens(() if ids is None else ids)

    def get_special_tokens_mask(
        self,
        token_ids_0: Iterable[int],
        token_ids_1: Iterable[int] | None = None,
        already_has_special_tokens: bool = False,
    ) -> list[int]:
        """1 for each id in `all_special_ids`, and 0 for the others."""
        if not already_has_special_tokens:
            raise NotImplementedError("pass already_has_special_tokens=True, or encode with return_special_tokens_mask")
        if token_ids_1 is not None:
            raise ValueError("ids that already have their special tokens are one sequence: pass no second one")
        special = set(self.all_special_ids)
        return [int(int(token_id) in special) for token_id in token_ids_0]

    def add_tokens(
        self, new_tokens: str | AddedToken | Sequence[str | AddedToken], special_tokens: bool = False
    ) -> int:
        """Add tokens, and return how many were new or changed their flags."""
        if not new_tokens:
            return 0
        return self._add(new_tokens if isinstance(new_tokens, (list, tuple)) else [new_tokens], special_tokens)

    def add_special_tokens(
        self, special_tokens_dict: Mapping[str, Any], replace_extra_special_tokens: bool = True
    ) -> int:
        """Name tokens by role, such as `{"pad_token": "[PAD]"}`, and add them as special tokens."""
        with self._changing():
            roles, extra = dict(self._snapshot.roles), self._snapshot.extra_tokens
            tokens: list[Any] = []
            for key, value in _with_current_keys(special_tokens_dict or {}).items():
                if key == "extra_special_tokens":
                    if not isinstance(value, (list, tuple)) or not all(map(is_token, value)):
                        raise ValueError(f"{key} must be a list of str or AddedToken, not {value!r}")
                    kept = () if replace_extra_special_tokens and value else extra
                    new = [token for token in value if str(token) not in kept]
                    extra = (*kept, *map(str, new))
                    tokens += new
                elif key not in roles:
                    raise ValueError(f"{key!r} is no special token. Choose from {[*roles, 'extra_special_tokens']}")
                elif is_token(value):
                    roles[key] = str(value)
                    tokens.append(value)
                else:
                    raise ValueError(f"{key} must be a str or an AddedToken, not {value!r}")
            return self._add(tokens, True, roles=roles, extra_tokens=extra)

    def _add(self, tokens: Iterable[Any], special: bool, **changes: Any) -> int:
        from tokenmill.added import add_entries

        new = [entry_from(token, special) for token in tokens]
        with self._changing():
            engine = self._snapshot.engine
            entries, changed = add_entries(engine.added_tokens, new, engine.vocab_size, engine.id_in_vocab)
            self._change(engine=engine.with_added_tokens(entries) if changed else engine, **changes)
        return changed


def _with_current_keys(tokens: Mapping[str, Any]) -> dict[str, Any]:
    """`additional_special_tokens` is transformers 4's name for `extra_special_tokens`, and is added last."""
    current = dict(tokens)
    if "additional_special_tokens" in current and not current.get("extra_special_tokens"):
        current["extra_special_tokens"] = current.pop("additional_special_tokens")
    return current
