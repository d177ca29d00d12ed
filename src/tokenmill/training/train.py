"""Trains a tokenizer on files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.arguments import check_choice
from tokenmill.corpus.paths import Paths
from tokenmill.corpus.records import ReadKeywords, ReadOptions
from tokenmill.load.reader import collector_paused
from tokenmill.load.writer import imposed_class
from tokenmill.trainers.blueprint import PRESETS
from tokenmill.trainers.learner import Learner
from tokenmill.trainers.progress import Progress, no_progress
from tokenmill.trainers.reserved_ids import reserve_ids
from tokenmill.trainers.vocabulary import build_spec
from tokenmill.trainers.word_counts import count_words
from tokenmill.training.blueprint_loader import blueprint_for
from tokenmill.training.inputs import memory_budget, read_texts
from tokenmill.training.output import destination_for, make_and_save

if TYPE_CHECKING:
    from typing_extensions import Unpack


def train(
    files: Paths,
    *,
    out: str | os.PathLike[str] | None = None,
    like: Tokenizer | str | os.PathLike[str] | None = None,
    model: Literal["bpe", "unigram", "wordpiece"] | None = None,
    vocab_size: int | None = None,
    special_tokens: Sequence[str] = (),
    max_memory: int | str | None = None,
    force: bool = False,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Tokenizer:
    """Learn a vocabulary from the files, and save the tokenizer if `out` is given.

    `like` is a tokenizer or a lone tokenizer_config.json, and gives the pipeline, the added tokens and their ids.
    Without it, `model` chooses a preset. A special token is a text, or a name and a text: "pad_token=<pad>".
    """
    if model is not None:
        check_choice("model", model, PRESETS)
    if isinstance(special_tokens, str) or not isinstance(special_tokens, Sequence):
        raise TypeError(f"special_tokens must be a list of str, not {type(special_tokens).__name__}")
    destination, budget = destination_for(out, force), memory_budget(max_memory)
    progress = progress or no_progress
    texts = read_texts(files, ReadOptions(**read_options), progress)
    blueprint = blueprint_for(like, model, special_tokens, imposed_class(destination.path) if destination else None)
    reserved = reserve_ids(blueprint, vocab_size)

    learner = Learner(count_words(blueprint.spec, texts, budget), progress)
    with collector_paused():
        spec = build_spec(blueprint, reserved, learner)
        return make_and_save(spec, blueprint.settings, destination, blueprint.spec if blueprint.size else None, {})
