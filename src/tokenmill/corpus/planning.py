"""Turns the arguments of `pack` into a recipe and units of work, by the rules that the output folder was begun with."""

from __future__ import annotations

import hashlib
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokenmill.api.tokenizer import Tokenizer, make_tokenizer
from tokenmill.chat.control_tokens import control_tokens
from tokenmill.corpus import manifest, version1
from tokenmill.corpus.documents import Framing, TokenizerOrName, as_tokenizer, id_count
from tokenmill.corpus.fingerprint import fingerprint
from tokenmill.corpus.framing import Token, begin_tokens, end_tokens
from tokenmill.corpus.reading import LeftOut, Paths, ReadOptions, Source, find_sources
from tokenmill.corpus.shards import LAYOUTS, MOST_UNITS
from tokenmill.corpus.units import Unit, divide
from tokenmill.state import state_of

if TYPE_CHECKING:
    from tokenmill.corpus.folder import OutputFolder
    from tokenmill.corpus.manifest import Recipe
    from tokenmill.settings import Follow


class Request(NamedTuple):
    """The arguments of `pack` that decide what is written."""

    tokenizer: TokenizerOrName
    files: Paths
    reading: ReadOptions
    format: str
    shard_size: int
    begin_token: str | None
    end_token: str | None
    allow_special: bool


class PackPlan(NamedTuple):
    recipe: Recipe
    tokenizer: Tokenizer  # a copy, which no other thread changes
    framing: Framing
    units: list[Unit]
    left_out: list[LeftOut]


def plan_pack(request: Request, folder: OutputFolder) -> PackPlan:
    """A folder keeps its manifest's version and its tokenizer's reading, unless it has no shard and another recipe."""
    earlier = folder.stored_recipe()
    if earlier is not None and (follow := manifest.reading_of(earlier)) != "auto":
        if earlier["tokenmill_manifest"] == 1:
            plan = _plan_version1(request, folder.path, earlier)
        else:
            plan = _plan(request, folder.path, follow)
        if folder.has_output() or manifest.difference(earlier, plan.recipe) is None:
            return plan
    return _plan(request, folder.path, "auto")


def _plan(request: Request, out: str, follow: Follow) -> PackPlan:
    left_out: list[LeftOut] = []
    sources = find_sources(request.files, request.reading, left_out.append, outside=out)
    tokenizer = _frozen(as_tokenizer(request.tokenizer, follow))
    engine = state_of(tokenizer).engine
    begin, end = begin_tokens(engine, request.begin_token), end_tokens(tokenizer, request.end_token)
    control_ids: set[int] = set()
    if not request.allow_special:
        added = {entry.id for entry in engine.added_tokens if not entry.content.isspace()}
        control_ids = {
            *control_tokens(state_of(tokenizer)).values(),
            *added.intersection(token.id for token in begin + end),
        }
    plan = _assemble(request, sources, tokenizer, begin, end, frozenset(control_ids))
    plan.recipe["options"]["begin_ids"] = list(plan.framing.begin_ids)
    plan.recipe["tokenizer"] |= {
        "follow": state_of(tokenizer).follow,
        "control_tokens": "sha256:" + hashlib.sha256(repr(sorted(control_ids)).encode()).hexdigest(),
    }
    return plan._replace(left_out=left_out)


def _plan_version1(request: Request, out: str, earlier: Recipe) -> PackPlan:
    sources = version1.find_sources(request.files, request.reading, out)
    tokenizer = as_tokenizer(request.tokenizer, "transformers")
    tokenizer = _frozen(version1.as_stored(tokenizer, earlier["tokenizer"]["fingerprint"]))
    begin = begin_tokens(state_of(tokenizer).engine, request.begin_token or "")
    end = end_tokens(tokenizer, tokenizer.eos_token if request.end_token is None else request.end_token)
    plan = _assemble(request, sources, tokenizer, begin, end, frozenset())
    plan.recipe["tokenmill_manifest"] = 1
    return plan


def _frozen(tokenizer: Tokenizer) -> Tokenizer:
    copy = make_tokenizer(state_of(tokenizer).engine, state_of(tokenizer).settings())
    copy.name_or_path = tokenizer.name_or_path
    if state_of(copy).engine.is_random:
        raise ValueError("this tokenizer draws its tokens at random (dropout or sampling), so no run could be repeated")
    return copy


def _assemble(
    request: Request,
    sources: list[Source],
    tokenizer: Tokenizer,
    begin: list[Token],
    end: list[Token],
    control_ids: frozenset[int],
) -> PackPlan:
    """The recipe has the keys that all versions share."""
    units = list(islice(divide(sources, request.reading, request.shard_size), MOST_UNITS + 1))
    if len(units) > MOST_UNITS:
        raise ValueError(f"that would make over {MOST_UNITS:,} shards: use a larger --shard-size")
    engine = state_of(tokenizer).engine
    ids = id_count(engine)
    dtype = LAYOUTS[request.format].dtype_for(ids)
    if ids - 1 > np.iinfo(dtype).max:
        raise ValueError(f"the id {ids - 1} does not fit the {dtype} of the format {request.format}")
    options: dict[str, Any] = {
        "begin_token": "".join(token.text for token in begin) or None,
        "end_token": end[0].text if end else None,
        "begin_id": begin[0].id if begin else None,
        "end_id": end[0].id if end else None,
        "allow_special": request.allow_special,
        "shard_size": request.shard_size,
    }
    recipe: Recipe = {
        "tokenmill_manifest": manifest.VERSION,
        "format": request.format,
        "dtype": dtype,
        "tokenizer": {"name": tokenizer.name_or_path, "fingerprint": fingerprint(engine.spec), "vocab_size": ids},
        "options": options | asdict(request.reading),
        "inputs": [{"name": source.name, "size": source.size, "version": source.version} for source in sources],
    }
    begin_ids, end_ids = (tuple(token.id for token in tokens) for tokens in (begin, end))
    return PackPlan(recipe, tokenizer, Framing(begin_ids, end_ids, control_ids, request.allow_special), units, [])
