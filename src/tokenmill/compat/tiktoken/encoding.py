"""tiktoken's `Encoding`."""

from __future__ import annotations

from itertools import accumulate

from tokenmill.compat.tiktoken import special_tokens as special, unfinished
from tokenmill.compat.tiktoken.codec import Codec, open_codec
from tokenmill.lazy import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable, Sequence, Set
    from typing import Any, Literal, NoReturn

    import numpy as np
    from numpy.typing import NDArray

    Allowed = Literal["all"] | Set[str]
    Disallowed = Literal["all"] | Collection[str]

_NONE: frozenset[str] = frozenset()
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Encoding:
    """A byte-level BPE: `pat_str` finds the words of a text, and the pair that makes the lowest rank merges first.

    >>> enc = Encoding("ab", pat_str=r"\\w+", mergeable_ranks={b"a": 0, b"b": 1, b"ab": 2}, special_tokens={"<e>": 3})
    >>> enc.encode("aba<e>", allowed_special="all")
    [2, 0, 3]
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        import hashlib
        import marshal

        if not mergeable_ranks:
            raise ValueError("mergeable_ranks is empty")
        digest = hashlib.sha256(marshal.dumps(dict(mergeable_ranks), 2)).hexdigest()  # later versions vary by run
        self._set_up(
            name, pat_str, special_tokens, open_codec(digest, lambda: mergeable_ranks, special_tokens, pat_str)
        )
        self._mergeable_ranks = mergeable_ranks
        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens, up to id {self.max_token_value}"
            )

    def _set_up(self, name: str, pat_str: str, special_tokens: dict[str, int], codec: Codec) -> None:
        self.name = name
        self.max_token_value = codec.max_token_value
        # Programs read these private names of tiktoken's.
        self._pat_str, self._special_tokens, self._core_bpe = pat_str, special_tokens, codec
        self._special_token_values = set(special_tokens.values())
        self._special_prefix = special.common_prefix(special_tokens)
        self._prefix_end = self._special_prefix[-1:]  # a search for one character is many times as fast

    @cached_property
    def _mergeable_ranks(self) -> dict[bytes, int]:
        return self._core_bpe.ranks.copy()

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __getstate__(self) -> object:
        ranks, tokens = self._mergeable_ranks, self._special_tokens
        return {"name": self.name, "pat_str": self._pat_str, "mergeable_ranks": ranks, "special_tokens": tokens}

    def __setstate__(self, value: Any) -> None:
        Encoding.__init__(self, **value)

    # Encoding

    def encode(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> list[int]:
        """The ids of a text. A special token in it raises ValueError, unless one of the arguments says otherwise.

        One in `allowed_special` gets its own id, and one left out of `disallowed_special` is ordinary text.
        """
        if (
            (self._prefix_end not in text or self._special_prefix not in text)
            and (allowed_special is _NONE or type(allowed_special) is set or allowed_special == "all")
            and (disallowed_special == "all" or not disallowed_special)
        ):
            try:
                return self._core_bpe.encode_ordinary(text)
            except TypeError:  # perhaps a surrogate
                pass
        return self._encode(text, *self._chosen(allowed_special, disallowed_special))

    def encode_ordinary(self, text: str) -> list[int]:
        """The ids of a text, in which special tokens are ordinary text."""
        try:
            return self._core_bpe.encode_ordinary(text)
        except TypeError:
            return self._core_bpe.encode_ordinary(_without_surrogates(text))

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int = 8,
        allowed_special: Allowed = _NONE,
        disallowed_special: Disallowed = "all",
    ) -> list[list[int]]:
        """`encode` for each text. Any `num_threads` above 1 uses `tokenmill.get_num_threads()` of them."""
        allowed, disallowed = self._chosen(allowed_special, disallowed_special)
        texts, apart = list(text), {}
        if sought := allowed | disallowed:
            prefix = special.common_prefix(sought)
            end = prefix[-1:]
            for row in [row for row, each in enumerate(texts) if end in each and prefix in each]:
                self._check(texts[row], disallowed)
                if allowed:
                    apart[row], texts[row] = self._encode(texts[row], allowed, _NONE), ""
        rows = self.encode_ordinary_batch(texts, num_threads=num_threads)
        for row, ids in apart.items():
            rows[row] = ids
        return rows

    def encode_ordinary_batch(self, text: Iterable[str], *, num_threads: int = 8) -> list[list[int]]:
        """`encode_ordinary` for each text."""
        texts, single_threaded = list(text), _checked_threads(num_threads) == 1
        try:
            return self._core_bpe.encode_ordinary_batch(texts, single_threaded)
        except TypeError:
            return self._core_bpe.encode_ordinary_batch(list(map(_without_surrogates, texts)), single_threaded)

    def encode_to_numpy(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> NDArray[np.uint32]:
        """As `encode`, but a surrogate raises UnicodeEncodeError."""
        import numpy as np

        allowed = self._checked_strictly(text, allowed_special, disallowed_special)
        if allowed and self._special_prefix in text:
            return np.array(self._core_bpe.encode(text, allowed), np.uint32)
        return self._core_bpe.encode_ordinary_to_numpy(text)

    def encode_with_unstable(
        self, text: str, *, allowed_special: Allowed = _NONE, disallowed_special: Disallowed = "all"
    ) -> tuple[list[int], list[list[int]]]:
        """The ids that more text would not change, and in no order the runs of ids that might cover the rest."""
        allowed = self._checked_strictly(text, allowed_special, disallowed_special)
        return unfinished.encode_with_unstable(self._core_bpe, text, allowed)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """The id of one token, special or not. Raises KeyError for anything else."""
        token = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        return self._core_bpe.encode_single_token(token)

    def _encode_single_piece(self, text_or_bytes: str | bytes) -> list[int]:
        piece = text_or_bytes.encode() if isinstance(text_or_bytes, str) else text_or_bytes
        return self._core_bpe.encode_single_piece(piece)

    def _encode_only_native_bpe(self, text: str) -> list[int]:
        return self._core_bpe.encode_ordinary(text)

    def _encode_bytes(self, text: bytes) -> list[int]:
        return unfinished.encode_bytes(self._core_bpe, text)

    def _chosen(self, allowed: Allowed, disallowed: Disallowed) -> tuple[frozenset[str], frozenset[str]]:
        every = self._core_bpe.special_texts  # not made anew, as there may be a thousand
        if len(every) != len(self.special_tokens_set):  # the program has changed that set
            every = frozenset(self.special_tokens_set)
        if allowed != "all" and not isinstance(allowed, (set, frozenset)):
            raise TypeError(f"allowed_special must be a set or 'all', not {type(allowed).__name__}")
        chosen = every if allowed == "all" else frozenset(allowed)
        if disallowed != "all":
            return chosen, frozenset(disallowed or ())
        return chosen, _NONE if chosen is every else every - chosen if chosen else every

    def _check(self, text: str, disallowed: frozenset[str]) -> None:
        if disallowed and (found := special.finder(disallowed).search(text)):
            self._refuse(found[0])

    def _refuse(self, token: str) -> NoReturn:
        special.raise_disallowed_special_token(token)

    def _checked_strictly(self, text: str, allowed_special: Allowed, disallowed_special: Disallowed) -> frozenset[str]:
        """Returns the allowed tokens."""
        allowed, disallowed = self._chosen(allowed_special, disallowed_special)
        self._check(text, disallowed)
        if not str.isascii(text):
            text.encode()  # raises for a surrogate
        return allowed

    def _encode(self, text: str, allowed: frozenset[str], disallowed: frozenset[str]) -> list[int]:
        self._check(text, disallowed)
        try:
            return self._core_bpe.encode(text, allowed)
        except TypeError:
            return self._core_bpe.encode(_without_surrogates(text), allowed)

    # Decoding

    def decode(self, tokens: Sequence[int], errors: str = "replace") -> str:
        """The text of the ids. `errors` is that of `bytes.decode`. An unknown id raises KeyError."""
        return self._core_bpe.decode_bytes(tokens).decode("utf-8", errors)

    def decode_bytes(self, tokens: Sequence[int]) -> bytes:
        return self._core_bpe.decode_bytes(tokens)

    def decode_batch(
        self, batch: Iterable[Sequence[int]], *, errors: str = "replace", num_threads: int = 8
    ) -> list[str]:
        _checked_threads(num_threads)
        return [self.decode(tokens, errors) for tokens in batch]

    def decode_bytes_batch(self, batch: Iterable[Sequence[int]], *, num_threads: int = 8) -> list[bytes]:
        _checked_threads(num_threads)
        return list(map(self.decode_bytes, batch))

    def decode_single_token_bytes(self, token: int) -> bytes:
        return self._core_bpe.decode_single_token_bytes(token)

    def decode_tokens_bytes(self, tokens: Iterable[int]) -> list[bytes]:
        return list(map(self._core_bpe.decode_single_token_bytes, tokens))

    def decode_with_offsets(self, tokens: Iterable[int]) -> tuple[str, list[int]]:
        """The text, which must be valid UTF-8, and the character in which each token starts."""
        parts = self.decode_tokens_bytes(tokens)
        begun = accumulate((len(part.translate(None, _CONTINUATION_BYTES)) for part in parts), initial=0)
        offsets = [count - (part[0] >> 6 == 0b10) for part, count in zip(parts, begun, strict=False)]
        return b"".join(parts).decode(), offsets

    # The vocabulary

    def token_byte_values(self) -> list[bytes]:
        """All tokens but the special ones, sorted."""
        return self._core_bpe.token_byte_values()

    def is_special_token(self, token: int) -> bool:
        assert isinstance(token, int)  # tiktoken's error too
        return token in self._special_token_values

    @cached_property
    def special_tokens_set(self) -> set[str]:
        return set(self._special_tokens)

    @property
    def eot_token(self) -> int:
        return self._special_tokens["<|endoftext|>"]

    @property
    def n_vocab(self) -> int:
        """One more than the largest id. Some ids below it may be unused."""
        return self.max_token_value + 1


def _without_surrogates(text: str) -> str:
    """A pair of surrogates becomes its character, and a lone one U+FFFD."""
    if not isinstance(text, str):
        raise TypeError(f"a text must be a str, not {type(text).__name__}") from None
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _checked_threads(count: int | None) -> int | None:
    if count is not None and count <= 0:
        raise ValueError(f"num_threads must be greater than 0, not {count}")
    return count
