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
from tokenmill.corpus.file_names import FORMAT_OF, suffix_and_compression
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.paths import ListedFile, Paths, as_strings, list_files
from tokenmill.corpus.records import ReadOptions
from tokenmill.corpus.sources import Source
from tokenmill.engine import Engine, open_engine
from tokenmill.load.folder import Folder
from tokenmill.load.formats.sentencepiece_pipelines import BEFORE_SPACES, USER_DEFINED_SCORE
from tokenmill.load.source import locate
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Unigram
from tokenmill.state import State, state_of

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
    """The caller's tokenizer as version 1 loaded it. If it has really changed, `pack` refuses it later."""
    state = state_of(tokenizer)
    if state.follow == "transformers" or fingerprint(state.engine.spec) == stored_fingerprint:
        return tokenizer
    if state.follow == "files":
        old = make_tokenizer(_with_old_sentencepiece(state.engine.spec), state.settings())
    elif (reloaded := _in_old_default_reading(state, tokenizer.name_or_path)) is not None:
        old = reloaded
        old.eos_token, old.sep_token = tokenizer.eos_token, tokenizer.sep_token
    else:
        return tokenizer
    old.name_or_path = tokenizer.name_or_path
    return old


def _with_old_sentencepiece(spec: Spec) -> Engine:
    """Version 1 did not split into words, gave tied merges an order, and did not round user-defined tokens' scores."""
    model = spec.model
    if isinstance(model, BPE):
        model = replace(model, tied_tokens=None)
    elif isinstance(model, Unigram):
        model = replace(model, vocab=[(token, _unrounded(token, score)) for token, score in model.vocab])
    pre_tokenizers = tuple(step for step in spec.pre_tokenizers if step != BEFORE_SPACES)
    return Engine.from_spec(replace(spec, model=model, pre_tokenizers=pre_tokenizers))


def _unrounded(token: str, score: float) -> float:
    tenths = len(token.encode()) - 1
    return 0.1 * tenths if score == USER_DEFINED_SCORE * tenths else score


def _in_old_default_reading(state: State, name: str) -> Tokenizer | None:
    """Loaded again with `follow="transformers"`, and the same arguments and added tokens.

    None if loading it that way with `follow="auto"` does not give `state`: the user has changed it in some other way.
    """
    try:
        folder, arguments = state.origin or _guessed_origin(state, name)
        today = open_engine(folder, "auto", arguments)[0]
        before, settings = open_engine(folder, "transformers", arguments)
    except (OSError, ValueError, TypeError):
        return None
    added_later = set(state.engine.added_tokens) - set(today.added_tokens)
    if fingerprint(_with_entries(today, added_later).spec) != fingerprint(state.engine.spec):
        return None
    return make_tokenizer(_with_entries(before, added_later), settings)


def _with_entries(engine: Engine, added: set[AddedEntry]) -> Engine:
    entries = {entry.id: entry for entry in (*engine.added_tokens, *added)}
    return engine.with_added_tokens(tuple(sorted(entries.values())))


def _guessed_origin(state: State, name: str) -> tuple[Folder, dict[str, Any]]:
    """For a tokenizer from a pickle, which knows only its name and its config."""
    folder = locate(name, local_files_only=True)
    plain = open_engine(folder, "auto", {})[1]["config"]
    return folder, {key: value for key, value in state.settings()["config"].items() if plain.get(key) != value}


def _is_read(file: ListedFile, options: ReadOptions) -> bool:
    if not file.is_from_folder:
        return True
    name = os.path.basename(file.below)
    is_data = name not in _NOT_DATA and suffix_and_compression(name)[0] in _SUFFIXES
    return not name.startswith(".") and (is_data or options.input_format == "text")


def _suffix_and_compression(location: str) -> tuple[str, str | None]:
    """Version 1 took the start of a chained URL for the name, even if that was only `simplecache`."""
    return suffix_and_compression(location.partition("::")[0])
