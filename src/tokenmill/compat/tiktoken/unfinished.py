"""Encodes a text that may go on, or that stops being UTF-8, so that its last tokens are not yet settled."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Set

from tokenmill.compat.tiktoken.codec import Codec

_NOT_WHITE_SPACE = "\x1c\x1d\x1e\x1f"  # to Unicode, though `str.isspace` takes them


def encode_bytes(codec: Codec, data: bytes) -> list[int]:
    """All from the last word before the first invalid byte is merged as one word."""
    try:
        return codec.encode_ordinary(str(data, "utf-8"))
    except UnicodeDecodeError as error:
        valid, rest = data[: error.start].decode(), data[error.start :]
    stable, ending = _stable_and_ending(codec, valid, frozenset())
    return stable + codec.encode_single_piece(ending + rest)


def encode_with_unstable(codec: Codec, text: str, allowed_special: Set[str]) -> tuple[list[int], list[list[int]]]:
    stable, ending = _stable_and_ending(codec, text, allowed_special)
    if not ending:
        return stable, []
    completions: set[tuple[int, ...]] = {(codec.ranks[token],) for token in _tokens_starting_with(codec, ending)}
    # A token that starts inside the ending and runs on can change how the bytes before it split and merge.
    longer = {
        ending[:at] + token for at in range(1, len(ending)) for token in _tokens_starting_with(codec, ending[at:])
    }
    for ids in _encode_each(codec, longer):
        count = covered = 0
        while covered < len(ending) and count < len(ids):
            covered += len(codec.decode_single_token_bytes(ids[count]))
            count += 1
        completions.add(tuple(ids[:count]))
    # With `\s+(?!\S)`, a word that follows takes the last space away from those before it.
    last = ending.decode(errors="replace")[-1]
    if last.isspace() and last not in _NOT_WHITE_SPACE and (before := ending.removesuffix(last.encode())):
        completions.add((*codec.merge(before), *codec.merge(last.encode())))
    return stable, list(map(list, completions))


def _stable_and_ending(codec: Codec, text: str, allowed_special: Set[str]) -> tuple[list[int], bytes]:
    """The ending is the last word or, if that opens with a blank token, also the blank tokens before it."""
    ids = codec.encode(text, allowed_special)
    start = len(ids) - codec.last_word_length(codec.split(text, allowed_special)[-1])

    def is_blank(token_id: int) -> bool:
        token = codec.decode_single_token_bytes(token_id)
        return not token.strip(b" \t\n") and codec.ranks.get(token) == token_id

    if start < len(ids) and is_blank(ids[start]):
        while start and is_blank(ids[start - 1]):
            start -= 1
    return ids[:start], codec.decode_bytes(ids[start:])


def _tokens_starting_with(codec: Codec, prefix: bytes) -> list[bytes]:
    tokens = codec.sorted_tokens
    first = bisect_left(tokens, prefix)
    return tokens[first : bisect_left(tokens, True, first, key=lambda token: not token.startswith(prefix))]


def _encode_each(codec: Codec, candidates: set[bytes]) -> Iterator[list[int]]:
    texts = []
    for data in candidates:
        try:
            texts.append(data.decode())
        except UnicodeDecodeError:
            yield codec.merge(data)
    yield from codec.encode_ordinary_batch(texts)
