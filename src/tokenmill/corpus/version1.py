"""The rules of manifest version 1, by which a folder that was begun under them is finished.

A folder's shards must all follow one set of rules. Version 1 read its tokenizer as transformers does, put no token
before a document, ended it with the `eos_token`, and kept only special tokens out of texts. It chose its files as below
and did not check them (`Source.is_checked`). None of this may change.
"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

from tokenmill.added import AddedEntry
from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.listing import Listed, Paths, as_strings, list_files
from tokenmill.corpus.names import FORMAT_OF, suffix_and_compression
from tokenmill.corpus.records import ReadOptions
from tokenmill.corpus.sources import Source
from tokenmill.engine import Engine, open_engine
from tokenmill.load.folder import Folder, locate
from tokenmill.load.sentencepiece_pipelines import BEFORE_SPACES, TENTH
from tokenmill.spec.models import BPE, Unigram
from tokenmill.state import state_of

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
    """The caller's tokenizer as version 1 loaded it. One that has really changed is left to be refused."""
    follow = state_of(tokenizer).follow
    if follow == "transformers" or fingerprint(state_of(tokenizer).engine.spec) == stored_fingerprint:
        return tokenizer
    return _with_old_sentencepiece(tokenizer) if follow == "files" else _in_old_default_reading(tokenizer)


def _with_old_sentencepiece(tokenizer: Tokenizer) -> Tokenizer:
    """Version 1 did not split into words, gave tied merges an order, and did not round user-defined pieces' scores."""
    engine, settings = state_of(tokenizer).engine, state_of(tokenizer).settings()
    spec, model = engine.spec, engine.spec.model
    if isinstance(model, BPE):
        model = replace(model, tied_tokens=None)
    elif isinstance(model, Unigram):
        model = replace(model, vocab=[(piece, _unrounded(piece, score)) for piece, score in model.vocab])
    splitters = tuple(step for step in spec.pre_tokenizers if step != BEFORE_SPACES)
    old = make_tokenizer(Engine.from_spec(replace(spec, model=model, pre_tokenizers=splitters)), settings)
    old.name_or_path = tokenizer.name_or_path
    return old


def _unrounded(piece: str, score: float) -> float:
    tenths = len(piece.encode()) - 1
    return 0.1 * tenths if score == TENTH * tenths else score


def _in_old_default_reading(tokenizer: Tokenizer) -> Tokenizer:
    """Loaded again with `follow="transformers"`, and the same arguments and added tokens.

    If those do not make the caller's tokenizer in today's reading, the caller's is returned.
    """
    engine = state_of(tokenizer).engine
    try:
        folder, arguments = state_of(tokenizer).origin or _guessed_origin(tokenizer)
        today = make_tokenizer(*open_engine(folder, "auto", arguments))
        before = make_tokenizer(*open_engine(folder, "transformers", arguments))
    except (OSError, ValueError, TypeError):
        return tokenizer
    loaded = set(state_of(today).engine.added_tokens)
    since = {entry.id: entry for entry in engine.added_tokens if entry not in loaded}
    today, before = (_with_entries(twin, since) for twin in (today, before))
    before.eos_token, before.sep_token = tokenizer.eos_token, tokenizer.sep_token
    before.name_or_path = tokenizer.name_or_path
    return before if fingerprint(state_of(today).engine.spec) == fingerprint(engine.spec) else tokenizer


def _with_entries(tokenizer: Tokenizer, added: dict[int, AddedEntry]) -> Tokenizer:
    state = state_of(tokenizer)
    entries = {entry.id: entry for entry in state.engine.added_tokens} | added
    return make_tokenizer(state.engine.with_added_tokens(tuple(sorted(entries.values()))), state.settings())


def _guessed_origin(tokenizer: Tokenizer) -> tuple[Folder, dict[str, Any]]:
    """For a tokenizer from a pickle, which knows only its name and its config."""
    folder = locate(tokenizer.name_or_path, local_files_only=True)
    plain = open_engine(folder, "auto", {})[1]["config"]
    return folder, {
        key: value for key, value in state_of(tokenizer).settings()["config"].items() if plain.get(key) != value
    }


def _is_read(file: Listed, options: ReadOptions) -> bool:
    if not file.is_from_folder:
        return True
    name = os.path.basename(file.below)
    is_data = name not in _NOT_DATA and suffix_and_compression(name)[0] in _SUFFIXES
    return not name.startswith(".") and (is_data or options.input_format == "text")


def _suffix_and_compression(location: str) -> tuple[str, str | None]:
    """Version 1 took the start of a chained URL for the name, even if that was only `simplecache`."""
    return suffix_and_compression(location.partition("::")[0])
