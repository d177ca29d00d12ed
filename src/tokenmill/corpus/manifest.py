"""manifest.json: what a folder of token files was made from, and what it holds.

Every later release must read every version that was ever written. Keys may be added without a new version.
"""

from __future__ import annotations

import json
import os
import zlib
from collections.abc import Mapping
from itertools import zip_longest
from typing import Any, TypedDict

from tokenmill.corpus.urls import without_secrets
from tokenmill.settings import Follow

NAME = "manifest.json"
VERSION = 2


class FileEntry(TypedDict):
    name: str
    size: int
    crc32: str


class ShardEntry(TypedDict):
    documents: int
    tokens: int
    files: list[FileEntry]  # the ids come first


class PackConfig(TypedDict):
    """All that decides the shards' bytes. A run carries on only from one with the same config."""

    tokenmill_manifest: int  # the version
    format: str
    dtype: str
    tokenizer: dict[str, Any]
    options: dict[str, Any]
    inputs: list[dict[str, Any]]


class _SinceVersion2(TypedDict, total=False):
    unknown_tokens: int
    left_out: int
    left_out_files: list[dict[str, str]]
    trained_tokens: int  # only of chats, as is the next
    lost_tool_calls: int


class Manifest(PackConfig, _SinceVersion2):
    documents: int
    tokens: int
    text_bytes: int
    skipped: int
    skipped_file: FileEntry | None
    shards: list[ShardEntry]


def read_versioned(path: str, kind: Any) -> Any:
    """A `PackConfig` or a `Manifest`."""
    with open(path, "rb") as file:
        try:
            content = json.load(file)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or "tokenmill_manifest" not in content:
        raise ValueError(f"{path} was not written by tokenmill pack")
    if (version := content["tokenmill_manifest"]) not in range(1, VERSION + 1):
        raise ValueError(f"{path} has version {version!r}, from a newer tokenmill: upgrade")
    if missing := sorted(kind.__required_keys__ - content.keys()):
        raise ValueError(f"{path} is damaged: it has no {missing[0]!r}")
    return content


def reading_of(config: PackConfig) -> Follow:
    """The `follow` that the tokenizer was loaded with. Version 1 does not store it, and used "transformers"."""
    follow: Follow = config["tokenizer"].get("follow", "transformers")
    return follow


def holds_chats(config: PackConfig) -> bool:
    return bool(config["options"].get("chat"))


def files_of(manifest: Manifest) -> list[FileEntry]:
    skipped = [manifest["skipped_file"]] if manifest["skipped_file"] else []
    return [file for shard in manifest["shards"] for file in shard["files"]] + skipped


def is_in_place(folder: str, file: FileEntry) -> bool:
    try:
        return os.path.getsize(os.path.join(folder, file["name"])) == file["size"]
    except FileNotFoundError:
        return False


def is_intact(folder: str, file: FileEntry) -> bool:
    """Reads the whole file."""
    if not is_in_place(folder, file):
        return False
    crc = 0
    with open(os.path.join(folder, file["name"]), "rb") as stream:
        while block := stream.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}" == file["crc32"]


def difference(old: PackConfig, new: PackConfig) -> str | None:
    """Why a run with `new` cannot carry on from `old`, or None. The tokenizer's name and `skip_bad` may differ."""
    if holds_chats(old) != holds_chats(new):
        return f"a run {'with' if holds_chats(old) else 'without'} --chat"
    if old["tokenizer"]["fingerprint"] != new["tokenizer"]["fingerprint"]:
        reading = f", read with follow={reading_of(old)!r}" if reading_of(old) != reading_of(new) else ""
        if old["tokenmill_manifest"] == 1:
            reading = ", loaded when the default was follow='transformers'"
        return f"another tokenizer ({old['tokenizer']['name'] or 'unnamed'}{reading})"
    if old["tokenmill_manifest"] != new["tokenmill_manifest"]:
        return f"a run with a manifest of version {old['tokenmill_manifest']}"
    if old["tokenizer"].get("chat_template") != new["tokenizer"].get("chat_template"):
        return "another chat template, or other special tokens for it"
    before: Mapping[str, Any] = {"format": old["format"], **old["options"]}
    for name, value in {"format": new["format"], **new["options"]}.items():
        if name != "skip_bad" and before.get(name) != value:
            return f"other options (--{name.replace('_', '-')} was {before.get(name)!r}, and is now {value!r})"
    if old["tokenizer"].get("control_tokens") != new["tokenizer"].get("control_tokens"):
        return "another tokenizer (one with other control tokens, as from another chat template)"
    # Version 1 left some logins in the names.
    old_inputs = [file | {"name": without_secrets(file["name"])} for file in old["inputs"]]
    for was, now in zip_longest(old_inputs, new["inputs"]):
        if was is None:
            return f"other inputs ({now['name']} is new)"
        if now is None or was["name"] != now["name"]:
            return f"other inputs ({was['name']} is no longer among them, or not in the same place)"
        if (was["size"], was["version"]) != (now["size"], now["version"]):
            return f"other inputs ({now['name']} has been modified since)"
    return None
