"""From files or texts to the counted words that the trainers learn from."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from tokenmill import _core
from tokenmill.corpus.reading import BadRecord, LeftOut, Paths, ReadOptions, find_sources, read_batches
from tokenmill.corpus.sizes import in_bytes
from tokenmill.engine import Engine
from tokenmill.engine.texts import native_texts
from tokenmill.spec import Spec
from tokenmill.spec.models import WordLevel
from tokenmill.spec.patterns import Pattern
from tokenmill.spec.pre_tokenizers import Split

# Is told the name of a stage, and the share of it that is done.
Progress = Callable[[str, float], None]

_LEAST_MEMORY, _ALL_MEMORY = 10**6, 1 << 62
_MOST_SHOWN = 3


def no_progress(stage: str, done: float) -> None:
    pass


def notice(message: str) -> None:
    warnings.warn(message, stacklevel=2)


def read_texts(files: Paths, options: ReadOptions, progress: Progress) -> Iterator[Any]:
    """Batches of documents. The files are found at once, and read one batch ahead of the caller."""
    left_out: list[LeftOut] = []
    sources = find_sources(files, options, left_out.append)
    if left_out:
        notice(_listing(f"files left out: {len(left_out):,}", [f"{file}: {why}" for file, why in left_out]))

    def batches() -> Iterator[Any]:
        total, done, skipped = sum(source.size for source in sources), 0, 0
        first_bad: list[BadRecord] = []
        has_texts = False
        reading = read_batches(sources, options)
        with ThreadPoolExecutor(1) as reader:
            coming = reader.submit(next, reading, None)
            while (batch := coming.result()) is not None:
                coming = reader.submit(next, reading, None)
                yield batch.texts
                done, skipped = done + batch.input_bytes, skipped + len(batch.bad)
                first_bad += batch.bad[: _MOST_SHOWN + 1 - len(first_bad)]
                has_texts = has_texts or len(batch.texts) > 0
                progress("Reading", done / max(total, 1))
        if skipped and not has_texts:
            raise first_bad[0].nothing_else_error()
        if skipped:
            places = [f"{file}:{line}: {why}" for file, line, why in first_bad]
            notice(_listing(f"bad records skipped: {skipped:,}", places))

    return batches()


def _listing(heading: str, items: list[str]) -> str:
    return f"{heading} ({'; '.join(items[:_MOST_SHOWN])}{'; ...' if len(items) > _MOST_SHOWN else ''})"


def memory_budget(max_memory: int | str | None) -> int:
    """In bytes, from a number or a text such as "500MB" or "2 GiB"."""
    if max_memory is None:
        return _ALL_MEMORY
    budget = in_bytes("--max-memory", max_memory)
    if budget < _LEAST_MEMORY:
        raise ValueError(f"--max-memory must be at least 1MB, and {max_memory!r} is {budget:,} bytes")
    return min(budget, _ALL_MEMORY)


def count_words(spec: Spec, batches: Iterable[Any], budget: int = _ALL_MEMORY) -> _core.Words:
    """The words that the spec's model would be given. Added tokens are no part of them."""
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
    """With a model that looks at whole words, every cut lies between two."""
    added = tuple(entry._replace(id=number) for number, entry in enumerate(spec.added_tokens))
    spec = Spec(WordLevel({}), added, spec.normalizers, spec.pre_tokenizers, corrected=spec.corrected)
    engine = Engine.from_spec(spec)
    words = engine.pre_tokenize(engine.normalize("a b"))
    space = re.search("a(.)b", words[0][0]) if len(words) == 1 else None
    if not space:
        return engine
    # A pipeline that never splits would make each document one word. sentencepiece too trains on these parts.
    before_spaces = Split(Pattern(f"\\x{{{ord(space[1]):X}}}+", is_regex=True), "MergedWithNext")
    return Engine.from_spec(replace(spec, pre_tokenizers=(*spec.pre_tokenizers, before_spaces)))
