"""`tokenmill.count`: how many tokens a corpus has, and how long its documents are."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np

from tokenmill.chat.control_tokens import control_tokens
from tokenmill.corpus.documents import DocumentEncoder, Framing, TokenizerOrName, as_tokenizer
from tokenmill.corpus.reading import find_sources
from tokenmill.corpus.records import (
    MOST_LISTED,
    BadRecord,
    Batch,
    LeftOut,
    Parse,
    ReadKeywords,
    ReadOptions,
    text_view,
)
from tokenmill.corpus.sources import Paths, Piece
from tokenmill.corpus.threads import Advance, map_ahead, run_in_lanes
from tokenmill.corpus.units import Progress, Unit, bad_record_error, divide, line_offsets, read_unit, reporter
from tokenmill.state import state_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_UNIT_BYTES = 256 << 20
_PERCENTILES = {"min": 0, "p25": 25, "p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "max": 100}
# transformers takes any larger `model_max_length` for no limit.
_LARGEST_LIMIT = 10**20


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The result of `count`. Tokens are the texts' own, with no template and no end token."""

    documents: int
    tokens: int
    unknown_tokens: int  # which stand for text that the vocabulary lacks
    text_bytes: int  # in UTF-8
    bytes_per_token: float | None
    lengths: dict[str, int]  # in tokens: "min", "p25" ... "p99" and "max"; empty with no documents
    model_max_length: int | None  # None for no limit
    over_max_length: int  # the documents that would be truncated, so with the template's tokens
    share_over_max_length: float
    skipped: int
    skipped_records: list[BadRecord]  # the first thousand
    left_out: int  # the files of folders and globs that are no data, or were read under another name
    left_out_files: list[LeftOut]  # the first thousand


class _Tally:
    def __init__(self) -> None:
        self.lengths = Counter[int]()
        self.text_bytes = self.unknown_tokens = self.skipped = self.lines_in_last_piece = 0
        self.listed: list[tuple[bool, BadRecord]] = []  # with whether each is in the unit's first piece


def count(
    tokenizer: TokenizerOrName,
    files: Paths,
    *,
    allow_special: bool = False,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Counts:
    """Count the tokens in files, folders, globs or URLs. The options are those of `pack`."""
    reading = ReadOptions(**read_options)
    left_out: list[LeftOut] = []
    sources = find_sources(files, reading, left_out.append)
    loaded = as_tokenizer(tokenizer)
    engine = state_of(loaded).engine
    control_ids = frozenset(() if allow_special else control_tokens(state_of(loaded)).values())
    encoder = DocumentEncoder(engine, Framing((), (), control_ids, bool(allow_special)))
    units = list(divide(sources, reading, _UNIT_BYTES))
    advance = reporter(progress, 0, sum(source.size for source in sources))
    tallies = run_in_lanes(lambda unit, threads, note: _tally(encoder, reading, unit, threads, note), units, advance)

    lengths, listed = Counter[int](), list[BadRecord]()
    offsets = line_offsets(units, (tally.lines_in_last_piece for tally in tallies))
    for tally, offset in zip(tallies, offsets, strict=True):
        lengths.update(tally.lengths)
        for in_first_piece, record in tally.listed[: MOST_LISTED - len(listed)]:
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
        unknown_tokens=sum(tally.unknown_tokens for tally in tallies),
        text_bytes=size,
        bytes_per_token=size / tokens if tokens else None,
        lengths=_percentiles(lengths) if documents else {},
        model_max_length=limit,
        over_max_length=over,
        share_over_max_length=over / max(documents, 1),
        skipped=sum(tally.skipped for tally in tallies),
        skipped_records=listed,
        left_out=len(left_out),
        left_out_files=left_out[:MOST_LISTED],
    )


def _tally(encoder: DocumentEncoder, reading: ReadOptions, unit: Unit, threads: int, advance: Advance) -> _Tally:
    def measure(task: tuple[Piece, Parse]) -> tuple[Piece, Batch, dict[int, int], int]:
        piece, parse = task
        batch = parse()
        each_length, unknown = encoder.lengths(batch.texts, threads)
        lengths, times = np.unique(each_length, return_counts=True)
        return piece, batch, dict(zip(lengths.tolist(), times.tolist(), strict=True)), unknown

    tally = _Tally()
    with closing(map_ahead(measure, read_unit(unit, reading), threads)) as results:
        for piece, batch, lengths, unknown in results:
            if batch.bad and not reading.skip_bad:
                raise bad_record_error(piece, batch.bad[0], reading)
            tally.lengths.update(lengths)
            tally.text_bytes += len(text_view(batch.texts))
            tally.unknown_tokens += unknown
            tally.skipped += len(batch.bad)
            tally.listed += [(piece is unit[0], record) for record in batch.bad[: MOST_LISTED - len(tally.listed)]]
            tally.lines_in_last_piece += batch.lines if piece is unit[-1] else 0
            advance(batch.input_bytes)
    return tally


def _percentiles(lengths: Counter[int]) -> dict[str, int]:
    """For each share, the smallest length that so many of the documents do not exceed."""
    ordered = sorted(lengths)
    at_most = list(accumulate(lengths[length] for length in ordered))
    return {name: ordered[bisect_left(at_most, -(-share * at_most[-1] // 100))] for name, share in _PERCENTILES.items()}
