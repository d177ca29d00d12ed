"""Reads and writes vocabulary files, through the cache folder that tiktoken uses."""

from __future__ import annotations

import binascii
import contextlib
import hashlib
import json
import os

_TIMEOUT_SECONDS = 60


def read_file(blobpath: str) -> bytes:
    """A local file, or a URL. fsspec reads those that are not HTTP."""
    path = os.fspath(blobpath)
    if path.startswith(("http://", "https://")):
        from urllib.request import urlopen

        file = urlopen(path, timeout=_TIMEOUT_SECONDS)
    elif "://" in path:
        import fsspec

        file = fsspec.open(path, "rb")
    else:
        file = open(path, "rb")  # noqa: SIM115
    with file as opened:
        data: bytes = opened.read()
    return data


def check_hash(data: bytes, expected_hash: str) -> bool:
    return hashlib.sha256(data).hexdigest() == expected_hash


def read_file_cached(blobpath: str, expected_hash: str | None = None) -> bytes:
    """As in tiktoken, a local file is cached too, so without `expected_hash` a later change to it is not seen."""
    chosen = folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    if folder is None:
        import tempfile

        folder = os.path.join(tempfile.gettempdir(), "data-gym-cache")
    cached = os.path.join(folder, hashlib.sha1(os.fspath(blobpath).encode(), usedforsecurity=False).hexdigest())
    if folder and os.path.exists(cached):
        data = read_file(cached)
        if expected_hash is None or check_hash(data, expected_hash):
            return data

    data = read_file(blobpath)
    if expected_hash and not check_hash(data, expected_hash):
        raise ValueError(f"Hash mismatch for {blobpath}: its SHA-256 is not {expected_hash}")
    try:
        if folder:
            _write_whole(cached, data)
    except OSError:
        if chosen:  # The default folder may be another user's.
            raise
    return data


def _write_whole(path: str, data: bytes) -> None:
    """No other process sees a part of the file."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    temporary = f"{path}.{os.urandom(8).hex()}.tmp"
    try:
        with open(temporary, "xb") as file:
            file.write(data)
        os.replace(temporary, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(temporary)


def load_tiktoken_bpe(tiktoken_bpe_file: str, expected_hash: str | None = None) -> dict[bytes, int]:
    """The ranks in a file whose lines are a token in base64 and a number."""
    return parse_ranks(read_file_cached(tiktoken_bpe_file, expected_hash), tiktoken_bpe_file)


def parse_ranks(data: bytes, name: str) -> dict[bytes, int]:
    """Takes all that tiktoken does, such as a token listed twice, which `from_pretrained` refuses."""
    ranks = {}
    for line in filter(bytes.strip, data.splitlines()):
        try:
            encoded, digits = line.split()
            ranks[binascii.a2b_base64(encoded)] = int(digits)
        except ValueError:
            raise ValueError(f"Error parsing line {line[:200]!r} in {name}: expected base64 and a rank") from None
    return ranks


def dump_tiktoken_bpe(bpe_ranks: dict[bytes, int], tiktoken_bpe_file: str) -> None:
    import fsspec

    from tokenmill.load.formats.rank_patterns import rank_lines

    tokens = {rank: token for token, rank in bpe_ranks.items()}
    if len(tokens) < len(bpe_ranks):
        raise ValueError("bpe_ranks gives one rank to several tokens")
    system, path = fsspec.core.url_to_fs(os.fspath(tiktoken_bpe_file))
    system.pipe_file(path, rank_lines(tokens))


def data_gym_to_mergeable_bpe_ranks(
    vocab_bpe_file: str,
    encoder_json_file: str,
    vocab_bpe_hash: str | None = None,
    encoder_json_hash: str | None = None,
    clobber_one_byte_tokens: bool = False,
) -> dict[bytes, int]:
    """The ranks in GPT-2's pair of files: merges.txt and vocab.json, under their first names.

    The 256 bytes come first, in the order of their letters unless `clobber_one_byte_tokens` takes the JSON's ids.
    """
    merges, vocab = (
        read_file_cached(vocab_bpe_file, vocab_bpe_hash),
        read_file_cached(encoder_json_file, encoder_json_hash),
    )
    return parse_merges(merges, vocab, clobber_one_byte_tokens)


def parse_merges(merges: bytes, vocab: bytes, takes_byte_ids: bool = False) -> dict[bytes, int]:
    from tokenmill.spec.byte_alphabet import ALPHABET

    stated = json.loads(vocab)
    merged = ["".join(line.split()) for line in merges.decode().split("\n")[1:-1]]
    ids = {token: rank for rank, token in enumerate([*sorted(ALPHABET), *merged])}
    if takes_byte_ids:
        ids |= {letter: stated[letter] for letter in ALPHABET if letter in stated}
    if ids != {token: rank for token, rank in stated.items() if token not in ("<|endoftext|>", "<|startoftext|>")}:
        raise AssertionError("the ids in the JSON file are not in the order of the merges")
    byte_of = {letter: byte for byte, letter in enumerate(ALPHABET)}
    return {bytes(map(byte_of.__getitem__, token)): rank for token, rank in ids.items()}
