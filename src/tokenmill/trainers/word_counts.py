"""Counts the words in texts. The trainers learn from these counts, and never see the texts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tokenmill import _core
from tokenmill.engine import Engine
from tokenmill.engine.texts import native_texts
from tokenmill.spec import Spec
from tokenmill.spec.models import WordLevel
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Split
from tokenmill.trainers.progress import notice

NO_MEMORY_LIMIT = 1 << 62


def count_words(spec: Spec, batches: Iterable[Any], budget: int = NO_MEMORY_LIMIT) -> _core.Words:
    """Counts the words that the spec's normalizers and pre-tokenizers make. Added tokens are left out."""
    counter = _core.WordCounter(_word_finder(spec)._encoder, budget)
    for texts in batches:
        counter.add(native_texts(texts))
    words = counter.finish()
    if not len(words):
        raise ValueError("no word fits in --max-memory" if counter.dropped else "the input holds no text to learn from")
    if counter.dropped:
        notice(f"--max-memory left out {counter.dropped:,} occurrences of rare words, and kept {len(words):,} words")
    return words


def _word_finder(spec: Spec) -> Engine:
    """The spec's pipeline with an empty WordLevel model. With BPE or Unigram, the engine could cut inside words."""
    added = tuple(entry._replace(id=number) for number, entry in enumerate(spec.added_tokens))
    spec = Spec(WordLevel({}), added, spec.normalizers, spec.pre_tokenizers, corrected=spec.corrected)
    engine = Engine.from_spec(spec)
    words = engine.pre_tokenize(engine.normalize("a b"))
    space = re.search("a(.)b", words[0][0]) if len(words) == 1 else None
    if not space:
        return engine
    # A pipeline that never splits, such as Llama 2's, would make each document one word. Split before spaces, as
    # sentencepiece does in training.
    before_spaces = Split(Pattern(f"\\x{{{ord(space[1]):X}}}+", is_regex=True), "MergedWithNext")
    return Engine.from_spec(replace(spec, pre_tokenizers=(*spec.pre_tokenizers, before_spaces)))
