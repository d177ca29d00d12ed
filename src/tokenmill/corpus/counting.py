"""`tokenmill.count`: how many tokens a corpus has, and how long its documents are."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tokenmill.api.flat import native_texts
from tokenmill.corpus.documents import Plans, TokenizerOrName, as_tokenizer, text_bytes
from tokenmill.corpus.records import BadRecord, Batch, InputFormat, Parse, ReadOptions, Split
from tokenmill.corpus.sources import Paths, Piece, find_sources
from tokenmill.corpus.threads import Advance, map_ahead, run_in_lanes
from tokenmill.corpus.units import (
    Progress,
    Unit,
    bad_record_error,
    check_options_apply,
    divide,
    line_offsets,
    read_unit,
    reporter,
)

_UNIT_BYTES = 256 << 20
_MOST_LISTED = 1000
_PERCENTILES = {"min": 0, "p25": 25, "p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "max": 100}
# transformers takes any larger `model_max_length` for no limit.
_LARGEST_LIMIT = 10**20


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The result of `count`. Tokens are the texts' own, with no template and no end token."""

    documents: int
    tokens: int
    text_bytes: int  # in UTF-8
    bytes_per_token: float | None
    lengths: dict[str, int]  # in tokens: "min", "p25" ... "p99" and "max"; empty with no documents
    model_max_length: int | None  # None for no limit
    over_max_length: int  # the documents that would be truncated, so with the template's tokens
    share_over_max_length: float
    skipped: int
    skipped_records: list[BadRecord]  # the first thousand


class _Tally:
    def __init__(self) -> None:
        self.lengths = Counter[int]()
        self.text_bytes = self.skipped = self.lines_in_last_piece = 0
        self.listed: list[tuple[bool, BadRecord]] = []  # with whether each is in the unit's first piece


def count(
    tokenizer: TokenizerOrName,
    files: Paths,
    *,
    field: str = "text",
    input_format: InputFormat | None = None,
    split: Split = "file",
    separator: str | None = None,
    skip_bad: bool = False,
    allow_special: bool = False,
    progress: Progress | None = None,
) -> Counts:
    """Count the tokens in files, folders, globs or URLs. The options are those of `pack`."""
    reading = ReadOptions(field, input_format, split, separator, bool(skip_bad))
    sources = find_sources(files, reading)
    check_options_apply(sources, reading)
    loaded = as_tokenizer(tokenizer)
    engine = loaded._snapshot.engine
    plans = Plans(engine, allow_special, with_template=False)
    units = list(divide(sources, reading, _UNIT_BYTES))
    advance = reporter(progress, 0, sum(source.size for source in sources))
    tallies = run_in_lanes(lambda unit, threads, note: _tally(plans, reading, unit, threads, note), units, advance)

    lengths, listed = Counter[int](), list[BadRecord]()
    offsets = line_offsets(units, (tally.lines_in_last_piece for tally in tallies))
    for tally, offset in zip(tallies, offsets, strict=True):
        lengths.update(tally.lengths)
        for in_first_piece, record in tally.listed[: _MOST_LISTED - len(listed)]:
            listed.append(record._replace(line=record.line + offset * in_first_piece))
    if listed and not lengths:
        raise listed[0].nothing_else_error()
    documents, size = lengths.total(), sum(tally.text_bytes for tally in tallies)
    tokens = sum(length * times for length, times in lengths.items())
    limit = int(loaded.model_max_length) if loaded.model_max_length <= _LARGEST_LIMIT else None
    template = engine.num_special_tokens(pair=False)
    over = 0 if limit is None else sum(times for length, times in lengths.items() if length + template > limit)
    return Counts(
        documents=documents,
        tokens=tokens,
        text_bytes=size,
        bytes_per_token=size / tokens if tokens else None,
        lengths=_percentiles(lengths) if documents else {},
        model_max_length=limit,
        over_max_length=over,
        share_over_max_length=over / max(documents, 1),
        skipped=sum(tally.skipped for tally in tallies),
        skipped_records=listed,
    )


def _tally(plans: Plans, reading: ReadOptions, unit: Unit, threads: int, advance: Advance) -> _Tally:
    def measure(task: tuple[Piece, Parse]) -> tuple[Piece, Batch, dict[int, int]]:
        piece, parse = task
        batch = parse()
        plan = plans.choose(batch.texts, threads)
        lengths, times = np.unique(plan.count(native_texts(batch.texts)), return_counts=True)
        return piece, batch, dict(zip(lengths.tolist(), times.tolist(), strict=True))

    tally = _Tally()
    with closing(map_ahead(measure, read_unit(unit, reading), threads)) as results:
        for piece, batch, lengths in results:
            if batch.bad and not reading.skip_bad:
                raise bad_record_error(piece, batch.bad[0], reading)
            tally.lengths.update(lengths)
            tally.text_bytes += text_bytes(batch.texts)
            tally.skipped += len(batch.bad)
            tally.listed += [(piece is unit[0], record) for record in batch.bad[: _MOST_LISTED - len(tally.listed)]]
            tally.lines_in_last_piece += batch.lines if piece is unit[-1] else 0
            advance(batch.input_bytes)
    return tally


def _percentiles(lengths: Counter[int]) -> dict[str, int]:
    """For each share, the smallest length that so many of the documents do not exceed."""
    ordered = sorted(lengths)
    at_most = list(accumulate(lengths[length] for length in ordered))
    return {name: ordered[bisect_left(at_most, -(-share * at_most[-1] // 100))] for name, share in _PERCENTILES.items()}
