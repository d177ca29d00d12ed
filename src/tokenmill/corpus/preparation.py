"""Turns the arguments of `pack` into a PackConfig and units of work, before anything is written."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.chat.control_tokens import control_tokens
from tokenmill.corpus import manifest, version1
from tokenmill.corpus.boundary_tokens import Token, begin_tokens, end_tokens
from tokenmill.corpus.chats import template_fingerprint
from tokenmill.corpus.documents import TokenizerOrName, TokenRules, as_tokenizer, id_count
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.folder import OutputFolder
from tokenmill.corpus.manifest import PackConfig
from tokenmill.corpus.reader import LeftOut, Paths, ReadOptions, Source, find_sources
from tokenmill.corpus.shards import LAYOUTS, MOST_UNITS
from tokenmill.corpus.units import Unit, split_into_units
from tokenmill.settings import Follow
from tokenmill.state import state_of


class PackArguments(NamedTuple):
    """The arguments of `pack` that decide what is written."""

    tokenizer: TokenizerOrName
    files: Paths
    options: ReadOptions
    format: str
    shard_size: int
    begin_token: str | None
    end_token: str | None
    allow_special: bool


class PreparedPack(NamedTuple):
    config: PackConfig
    tokenizer: Tokenizer  # a copy, which no other thread changes
    rules: TokenRules
    units: list[Unit]
    left_out: list[LeftOut]


def prepare_pack(arguments: PackArguments, folder: OutputFolder) -> PreparedPack:
    """Uses the manifest version and the `follow` of an earlier run, if that left a shard or had the same arguments."""
    earlier = folder.stored_config()
    if earlier is not None and (follow := manifest.reading_of(earlier)) != "auto":
        if earlier["tokenmill_manifest"] == 1 and not arguments.options.chat:
            prepared = _prepare_version1(arguments, folder.path, earlier)
        else:
            prepared = _prepare(arguments, folder.path, follow)
        if folder.has_output() or manifest.difference(earlier, prepared.config) is None:
            return prepared
    return _prepare(arguments, folder.path, "auto")


def _prepare(arguments: PackArguments, out: str, follow: Follow) -> PreparedPack:
    left_out: list[LeftOut] = []
    sources = find_sources(arguments.files, arguments.options, left_out.append, outside=out)
    tokenizer = _private_copy(as_tokenizer(arguments.tokenizer, follow))
    state = state_of(tokenizer)
    begin, end = list[Token](), list[Token]()  # a chat's are up to its template
    if not arguments.options.chat:
        begin, end = begin_tokens(state.engine, arguments.begin_token), end_tokens(state, arguments.end_token)
    control_ids: set[int] = set()
    if not arguments.allow_special:
        added = {entry.id for entry in state.engine.added_tokens if not entry.content.isspace()}
        control_ids = {*control_tokens(state).values(), *added.intersection(token.id for token in begin + end)}
    prepared = _assemble(arguments, sources, tokenizer, begin, end, frozenset(control_ids))
    prepared.config["options"]["begin_ids"] = list(prepared.rules.begin_ids)
    prepared.config["tokenizer"] |= {
        "follow": state.follow,
        "control_tokens": "sha256:" + hashlib.sha256(repr(sorted(control_ids)).encode()).hexdigest(),
    }
    if arguments.options.chat:
        pad_id = state.special_token_id("pad_token" if state.special_tokens["pad_token"] else "eos_token")
        prepared.config["options"]["chat"] = True
        prepared.config["tokenizer"] |= {"chat_template": template_fingerprint(state), "pad_id": pad_id}
    return prepared._replace(left_out=left_out)


def _prepare_version1(arguments: PackArguments, out: str, earlier: PackConfig) -> PreparedPack:
    sources = version1.find_sources(arguments.files, arguments.options, out)
    tokenizer = as_tokenizer(arguments.tokenizer, "transformers")
    tokenizer = _private_copy(version1.as_stored(tokenizer, earlier["tokenizer"]["fingerprint"]))
    state = state_of(tokenizer)
    begin = begin_tokens(state.engine, arguments.begin_token or "")
    end = end_tokens(state, tokenizer.eos_token if arguments.end_token is None else arguments.end_token)
    prepared = _assemble(arguments, sources, tokenizer, begin, end, frozenset())
    prepared.config["tokenmill_manifest"] = 1
    return prepared


def _private_copy(tokenizer: Tokenizer) -> Tokenizer:
    state = state_of(tokenizer)
    if state.engine.is_random:
        raise ValueError("this tokenizer draws its tokens at random (dropout or sampling), so no run could be repeated")
    copy = make_tokenizer(state.engine, state.settings())
    copy.name_or_path = tokenizer.name_or_path
    return copy


def _assemble(
    arguments: PackArguments,
    sources: list[Source],
    tokenizer: Tokenizer,
    begin: list[Token],
    end: list[Token],
    control_ids: frozenset[int],
) -> PreparedPack:
    """The config gets the keys that all manifest versions share."""
    units = list(islice(split_into_units(sources, arguments.options, arguments.shard_size), MOST_UNITS + 1))
    if len(units) > MOST_UNITS:
        raise ValueError(f"that would make over {MOST_UNITS:,} shards: use a larger --shard-size")
    engine = state_of(tokenizer).engine
    ids = id_count(engine)
    dtype = LAYOUTS[arguments.format].dtype_for(ids)
    if ids - 1 > np.iinfo(dtype).max:
        raise ValueError(f"the id {ids - 1} does not fit the {dtype} of the format {arguments.format}")
    options: dict[str, Any] = {
        "begin_token": "".join(token.text for token in begin) or None,
        "end_token": end[0].text if end else None,
        "begin_id": begin[0].id if begin else None,
        "end_id": end[0].id if end else None,
        "allow_special": arguments.allow_special,
        "shard_size": arguments.shard_size,
    }
    config: PackConfig = {
        "tokenmill_manifest": manifest.VERSION,
        "format": arguments.format,
        "dtype": dtype,
        "tokenizer": {"name": tokenizer.name_or_path, "fingerprint": fingerprint(engine.spec), "vocab_size": ids},
        "options": options | asdict(arguments.options),
        "inputs": [{"name": source.name, "size": source.size, "version": source.version} for source in sources],
    }
    begin_ids, end_ids = (tuple(token.id for token in tokens) for tokens in (begin, end))
    rules = TokenRules(begin_ids, end_ids, control_ids, arguments.allow_special)
    return PreparedPack(config, tokenizer, rules, units, [])
