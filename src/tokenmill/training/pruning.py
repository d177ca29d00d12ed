"""Removes a tokenizer's least used tokens, so that text which needs none of them is tokenized as before."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.compile.models import tokens_and_ids
from tokenmill.corpus.paths import Paths
from tokenmill.corpus.records import ReadKeywords, ReadOptions
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.engine.texts import native_texts
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram, WordLevel, ids_by_token, without_sampling
from tokenmill.trainers.alphabets import Affixes, byte_symbols, fallback_tokens
from tokenmill.trainers.blueprint import unk_token_of
from tokenmill.trainers.progress import Progress, no_progress, notice
from tokenmill.trainers.reserved_ids import check_count
from tokenmill.trainers.template_ids import renumbered, template_tokens
from tokenmill.training.inputs import read_texts
from tokenmill.training.merge_tree import MergeTree
from tokenmill.training.model_configs import with_new_ids
from tokenmill.training.output import ID_MAP, destination_for, make_and_save, spec_and_settings

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Pruned(NamedTuple):
    tokenizer: Tokenizer
    old_to_new: dict[int, int]  # the ids of the tokens that stay, in the order of both


def prune(
    tokenizer: Tokenizer | str | os.PathLike[str],
    files: Paths,
    *,
    vocab_size: int,
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Pruned:
    """Keep the `vocab_size` tokens that serve the files best, and save the tokenizer if `out` is given."""
    size, destination = check_count("--vocab-size", vocab_size), destination_for(out, force)
    progress = progress or no_progress
    texts = read_texts(files, ReadOptions(**read_options), progress)
    spec, settings = spec_and_settings(tokenizer)
    if size >= len(spec.model.vocab):
        raise ValueError(f"--vocab-size {size} removes nothing: the vocabulary has {len(spec.model.vocab):,} tokens")
    fixed_ids = {*(entry.id for entry in spec.added_tokens), *template_tokens(spec.post_processors)}
    selection = _Selection(spec, size, fixed_ids, destination.model_tokens(spec) if destination else set())
    kept = selection.fill(_count_uses(spec, texts)) | fixed_ids
    old_to_new = {old: new for new, old in enumerate(sorted(kept))}

    pruned = replace(
        spec,
        model=_pruned_model(spec.model, old_to_new),
        added_tokens=tuple(entry._replace(id=old_to_new[entry.id]) for entry in spec.added_tokens),
        post_processors=renumbered(spec.post_processors, lambda token, old: (token, old_to_new[old])),
    )
    settings["config"] = with_new_ids(settings["config"], lambda _, old: old_to_new.get(old))
    records = {ID_MAP: {"old_to_new": old_to_new}}
    return Pruned(make_and_save(pruned, settings, destination, spec, records), old_to_new)


def _count_uses(spec: Spec, batches: Iterable[Any]) -> Counter[int]:
    engine = Engine.from_spec(replace(spec, model=without_sampling(spec.model)))
    plan = engine.plan(EncodeOptions(add_special_tokens=False))
    uses = np.zeros(0, np.int64)
    for texts in batches:
        found = np.bincount(plan.flat(native_texts(texts), False)[0], minlength=len(uses))
        found[: len(uses)] += uses
        uses = found
    if not uses.any():
        raise ValueError("the input holds no text to count tokens in")
    return Counter({int(token_id): int(uses[token_id]) for token_id in np.flatnonzero(uses)})


class _Selection:
    """Chooses the ids that stay. A token stays only with its ancestors, the tokens that it is merged from."""

    def __init__(self, spec: Spec, size: int, fixed_ids: set[int], named: set[str]) -> None:
        """The `fixed_ids` and the `named` tokens stay however little they are used."""
        model, tree = spec.model, MergeTree(spec.model)
        tokens, ids = tokens_and_ids(model)
        texts, known = dict(zip(ids, tokens, strict=True)), ids_by_token(model)
        bytes_ = (*fallback_tokens(model), *byte_symbols(spec))
        needed = {known[token] for token in (unk_token_of(model), *bytes_, *named) if token in known}
        needed |= texts.keys() & fixed_ids
        if len(needed) > size:
            raise ValueError(f"--vocab-size {size} is too small: added tokens and bytes alone take {len(needed):,}")

        self._size, self._texts, self._kept = size, texts, needed
        self._parents = cache(lambda child: [known[text] for text in tree.parents(texts[child]) if text in known])
        bare = Affixes.of(model).bare
        needs_letters = not (bytes_ or isinstance(model, WordLevel))
        self._letters = {token_id for token_id, text in texts.items() if needs_letters and len(bare(text)) == 1}

    def fill(self, uses: Counter[int]) -> set[int]:
        total_uses = self._with_descendants(Counter({key: count for key, count in uses.items() if key in self._texts}))
        ranking = sorted(self._texts, key=lambda token_id: (-total_uses[token_id], token_id))
        # An added token stays anyway. If the model makes it from the text too, its parents must stay as well.
        for token_id in sorted(self._kept):
            if total_uses[token_id]:
                self._keep(self._parents(token_id))
        if 2 * len(self._letters) <= self._size - len(self._kept):
            self._keep(self._letters)
        self._keep(self._letters & total_uses.keys())
        while len(self._kept) < self._size:
            for token_id in ranking:
                if len(self._kept) < self._size and token_id not in self._kept:
                    self._keep([token_id])
        if lost := len(self._letters - self._kept):
            notice(f"the vocabulary has too many characters to keep them all: {lost:,} become unknown")
        return self._kept

    def _with_ancestors(self, ids: Iterable[int], known: set[int]) -> set[int]:
        found, pending = set(), list(ids)
        while pending:
            if (token_id := pending.pop()) not in found and token_id not in known:
                found.add(token_id)
                pending += self._parents(token_id)
        return found

    def _with_descendants(self, uses: Counter[int]) -> Counter[int]:
        """Adds each token's uses to its ancestors': every "owl" is also a use of "ow"."""
        family = self._with_ancestors(uses, set())
        for token_id in sorted(family, key=lambda token_id: (-len(self._texts[token_id]), token_id)):
            for parent in self._parents(token_id):
                uses[parent] += uses[token_id]
        return uses

    def _keep(self, ids: Iterable[int]) -> None:
        """Keeps these ids and their ancestors if all fit, and else none."""
        family = self._with_ancestors(ids, self._kept)
        if len(self._kept) + len(family) <= self._size:
            self._kept |= family


def _pruned_model(model: Model, new_ids: dict[int, int]) -> Model:
    if isinstance(model, Unigram):
        return replace(
            model,
            vocab=[entry for token_id, entry in enumerate(model.vocab) if token_id in new_ids],
            unk_id=None if model.unk_id is None else new_ids[model.unk_id],
            unmatched_ids=frozenset(new_ids[token_id] for token_id in model.unmatched_ids & new_ids.keys()),
        )
    vocab = {token: new_ids[token_id] for token, token_id in model.vocab.items() if token_id in new_ids}
    if not isinstance(model, BPE):
        return replace(model, vocab=vocab)
    skipped = len(Affixes.of(model).prefix)
    merges = [(a, b) for a, b in model.merges if a in vocab and b in vocab and a + b[skipped:] in vocab]
    groups = (tuple(token for token in group if token in vocab) for group in model.tied_tokens or ())
    tied = None if model.tied_tokens is None else tuple(group for group in groups if len(group) > 1)
    return replace(model, vocab=vocab, merges=merges, tied_tokens=tied)
