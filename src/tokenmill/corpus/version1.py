"""The rules of manifest version 1, by which a folder that was begun under them is finished.

A folder's shards must all follow one set of rules. Version 1 read its tokenizer as transformers does, put no token
before a document, ended it with the `eos_token`, and kept only special tokens out of texts. It chose its files as below
and did not check them (`Source.is_checked`). None of this may change.
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.listing import Listed, Paths, as_strings, list_files
from tokenmill.corpus.names import FORMAT_OF, suffix_and_compression
from tokenmill.corpus.records import ReadOptions
from tokenmill.corpus.sources import Source

if TYPE_CHECKING:
    from tokenmill.api.tokenizer import Tokenizer

_SUFFIXES = ("jsonl", "ndjson", "json", "parquet", "arrow", "feather", "csv", "tsv", "txt")
_NOT_DATA = ("dataset_info.json", "dataset_infos.json", "dataset_dict.json", "state.json")


def find_sources(paths: Paths, options: ReadOptions, outside: str) -> list[Source]:
    sources = []
    for path in as_strings(paths):
        files = {file.location: file for file in list_files(path, outside) if _is_read(file, options)}
        for location, file in files.items():
            suffix, compression = _suffix_and_compression(location)
            chosen = options.input_format or (FORMAT_OF[suffix] if suffix in _SUFFIXES else "text")
            sources.append(Source(location, *file.status()[:2], chosen, compression, is_checked=False))
    return sources


def as_stored(tokenizer: Tokenizer, stored_fingerprint: str) -> Tokenizer:
    """The caller's tokenizer as `from_pretrained` gave it when its default was `follow="transformers"`.

    It is loaded again, with the same arguments and added tokens. If those do not make the caller's tokenizer in
    today's reading, the caller's is returned, to be refused as another tokenizer.
    """
    engine, name = tokenizer._snapshot.engine, tokenizer.name_or_path
    own = fingerprint(engine.spec)
    if own == stored_fingerprint or tokenizer._loaded["follow"] != "auto" or not name:
        return tokenizer

    def load(**arguments: Any) -> Tokenizer:
        return type(tokenizer).from_pretrained(name, local_files_only=True, **arguments)

    try:
        plain = load().init_kwargs
        arguments = {key: value for key, value in tokenizer.init_kwargs.items() if plain.get(key) != value}
        today, before = load(**arguments), load(follow="transformers", **arguments)
    except (OSError, ValueError, TypeError):
        return tokenizer
    loaded = set(today._snapshot.engine.added_tokens)
    since = {entry.id: entry for entry in engine.added_tokens if entry not in loaded}
    for twin in (today, before):
        entries = {entry.id: entry for entry in twin._snapshot.engine.added_tokens} | since
        twin._change(engine=twin._snapshot.engine.with_added_tokens(tuple(map(entries.__getitem__, sorted(entries)))))
    before.eos_token, before.sep_token = tokenizer.eos_token, tokenizer.sep_token
    return before if fingerprint(today._snapshot.engine.spec) == own else tokenizer


def _is_read(file: Listed, options: ReadOptions) -> bool:
    if not file.is_from_folder:
        return True
    name = os.path.basename(file.below)
    is_data = name not in _NOT_DATA and suffix_and_compression(name)[0] in _SUFFIXES
    return not name.startswith(".") and (is_data or options.input_format == "text")


def _suffix_and_compression(location: str) -> tuple[str, str | None]:
    """Version 1 took the start of a chained URL for the name, even if that was only `simplecache`."""
    return suffix_and_compression(location.partition("::")[0])
