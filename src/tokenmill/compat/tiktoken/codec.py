"""Encodes and decodes with one compiled encoding. It has the place, and the method names, of tiktoken's `CoreBPE`."""

from __future__ import annotations

import contextlib
import json
import os
from array import array

from tokenmill import _core
from tokenmill.compat.tiktoken import special_tokens as special
from tokenmill.compile.groups import ungroup
from tokenmill.engine import IDS, WORDS, EncodeOptions, Engine, store
from tokenmill.engine.loader import compiler_version
from tokenmill.errors import UnsupportedError
from tokenmill.lazy import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence, Set

    import numpy as np
    from numpy.typing import NDArray

    from tokenmill.compile.tables import Tables


def open_codec(
    digest: str, get_ranks: Callable[[], Mapping[bytes, int]], special_tokens: Mapping[str, int], pattern: str
) -> Codec:
    """`digest` stands for the ranks, which are not asked for if the compiled cache has them."""

    def compile_tables() -> Tables:
        from tokenmill.compat.tiktoken.compiler import compile_encoding

        return compile_encoding(get_ranks(), special_tokens, pattern)

    if "" in special_tokens:
        raise UnsupportedError("a special token cannot be empty")
    ids = dict(zip(special_tokens, array("I", special_tokens.values()), strict=True))
    stamps = sorted(entry.stat().st_mtime_ns for entry in os.scandir(os.path.dirname(__file__)) if entry.is_file())
    key = json.dumps([compiler_version(), stamps, digest, ids, pattern])
    engine, tables = _cached(key, compile_tables)
    return (_RenumberedCodec if "real_ids" in tables else Codec)(engine, tables, ids, key)


def _cached(key: str, compile_tables: Callable[[], Tables]) -> tuple[Engine, Tables]:
    if cache := store.cache_folder():
        with contextlib.suppress(ValueError):  # the core refuses a table
            if tables := store.read(cache, key):
                return Engine.from_tables(tables), tables
    tables = compile_tables()
    if cache:
        store.write(cache, key, tables)
    return Engine.from_tables(tables), tables


class Codec:
    """A text that is no str, or has a lone surrogate, raises TypeError."""

    def __init__(self, engine: Engine, tables: Tables, special_tokens: dict[str, int], key: str) -> None:
        self._engine, self._tables, self._special_ids, self._key = engine, tables, special_tokens, key
        self.special_texts = frozenset(special_tokens)
        self._ambiguous = special.ambiguous(special_tokens)
        self._plan = engine.plan()
        self._plan_for_one_thread = engine.plan(EncodeOptions(single_threaded=True))
        self._decoder = _core.Decoder(ungroup("bytes", tables))
        self.max_token_value = len(tables["bytes.flags"]) - 1
        # The core's own methods, so that a short call runs no more Python.
        self.encode_ordinary: Callable[[str], list[int]] = self._plan.encode
        self.decode_bytes: Callable[[Sequence[int]], bytes] = self._decoder.decode_bytes
        self.token_bytes: Callable[[int], bytes | None] = self._decoder.token_bytes

    def _real_ids(self, ids: list[int]) -> list[int]:
        return ids

    # Text

    def split(self, text: str, allowed_special: Set[str]) -> list[str]:
        """Ordinary text and allowed special tokens in turn, with ordinary text at both ends."""
        known = self.special_texts
        if not (allowed := known if allowed_special is known else known & allowed_special):
            return [text]
        for token, shorter in self._ambiguous.items():
            if token in text and any(map(token.startswith, allowed)):
                special.refuse_ambiguous(token, shorter)
        return special.finder(allowed).split(text)

    def encode(self, text: str, allowed_special: Set[str]) -> list[int]:
        parts = iter(self.split(text, allowed_special))
        ids = self.encode_ordinary(next(parts))
        for token in parts:
            ids.append(self._special_ids[token])
            ids += self.encode_ordinary(next(parts))
        return ids

    def encode_ordinary_batch(self, texts: list[str], single_threaded: bool = False) -> list[list[int]]:
        plan = self._plan_for_one_thread if single_threaded else self._plan
        return plan.rows(texts, None, IDS).lists("input_ids")

    def encode_ordinary_to_numpy(self, text: str) -> NDArray[np.uint32]:
        return self._plan.flat([text], False)[0]

    def last_word_length(self, text: str) -> int:
        """How many tokens the pattern's last match in an ordinary text has."""
        words = self._plan.rows([text], None, WORDS).row("word_ids", 0)
        return len(words) - words.index(words[-1]) if words else 0

    # Bytes

    @cached_property
    def ranks(self) -> dict[bytes, int]:
        ids = self._decoder.kept_ids(range(len(self._tables["bytes.flags"])), True)
        tokens = [self._decoder.token_bytes(token_id) or b"" for token_id in ids]
        return dict(zip(tokens, self._real_ids(ids), strict=True))

    @cached_property
    def sorted_tokens(self) -> list[bytes]:
        return sorted(self.ranks)

    @cached_property
    def _merging_plan(self) -> _core.Plan:
        def compile_tables() -> Tables:
            from tokenmill.compat.tiktoken.compiler import compile_merging

            return compile_merging(self._engine)

        return _cached(f"merging {self._key}", compile_tables)[0].plan()

    def merge(self, data: bytes) -> list[int]:
        """BPE alone, on bytes that need not be UTF-8."""
        from tokenmill.spec.byte_alphabet import to_alphabet

        return self._real_ids(self._merging_plan.encode(to_alphabet(data)))

    def encode_single_piece(self, piece: bytes) -> list[int]:
        return [self.ranks[piece]] if piece in self.ranks else self.merge(piece)

    def encode_single_token(self, piece: bytes) -> int:
        if (token_id := self.ranks.get(piece)) is not None:
            return token_id
        if not isinstance(piece, bytes):
            raise TypeError(f"a token must be a str or bytes, not {type(piece).__name__}")
        if (token_id := self._special_ids.get(piece.decode(errors="surrogateescape"))) is None:
            raise KeyError(piece)
        return token_id

    def decode_single_token_bytes(self, token: int) -> bytes:
        if (data := self.token_bytes(token)) is None:
            raise KeyError(str(token))
        return data

    def token_byte_values(self) -> list[bytes]:
        return self.sorted_tokens.copy()


class _RenumberedCodec(Codec):
    """For ranks that the engine runs under other ids, as `compile_encoding` explains."""

    def __init__(self, engine: Engine, tables: Tables, special_tokens: dict[str, int], key: str) -> None:
        super().__init__(engine, tables, special_tokens, key)
        self._ids = memoryview(tables["real_ids"]).cast("I").tolist()
        self._bytes = {real: self._decoder.token_bytes(number) or b"" for number, real in enumerate(self._ids)}
        self.max_token_value = self._ids[-1]
        self.encode_ordinary = lambda text: self._real_ids(self._plan.encode(text))
        self.decode_bytes = self._joined_bytes
        self.token_bytes = lambda token: self._bytes.get(array("I", [token])[0])

    def _real_ids(self, ids: list[int]) -> list[int]:
        try:
            return list(map(self._ids.__getitem__, ids))
        except IndexError:
            from tokenmill.spec.byte_alphabet import ALPHABET

            byte = ALPHABET.index(self._engine.id_to_token(max(ids)) or "")
            raise ValueError(f"the text needs the byte 0x{byte:02X}, which mergeable_ranks lacks") from None

    def encode_ordinary_batch(self, texts: list[str], single_threaded: bool = False) -> list[list[int]]:
        return list(map(self._real_ids, super().encode_ordinary_batch(texts, single_threaded)))

    def encode_ordinary_to_numpy(self, text: str) -> NDArray[np.uint32]:
        import numpy as np

        return np.array(self.encode_ordinary(text), np.uint32)

    def _joined_bytes(self, tokens: Sequence[int]) -> bytes:
        try:
            return b"".join(map(self._bytes.__getitem__, array("I", iter(tokens))))
        except KeyError as error:
            raise KeyError(f"Invalid token for decoding: {error}") from None
