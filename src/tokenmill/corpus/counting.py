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
from tokenmill.corpus.chats import ChatEncoder, encoder_for
from tokenmill.corpus.documents import DocumentEncoder, Encoded, TokenizerOrName, TokenRules, as_tokenizer
from tokenmill.corpus.paths import Paths
from tokenmill.corpus.reader import find_sources
from tokenmill.corpus.records import (
    MOST_LISTED,
    BadRecord,
    ChatReadOptions,
    LazyBatch,
    LeftOut,
    ReadKeywords,
    ReadOptions,
)
from tokenmill.corpus.sources import Segment
from tokenmill.corpus.threads import Advance, Progress, map_ahead, reporter, run_in_lanes
from tokenmill.corpus.units import Totals, Unit, add_batch, add_encoded, line_offsets, read_unit, split_into_units
from tokenmill.state import state_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

_UNIT_BYTES = 256 << 20
_PERCENTILES = {"min": 0, "p25": 25, "p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "max": 100}
# transformers takes any larger `model_max_length` for no limit.
_LARGEST_LIMIT = 10**20


@dataclass(frozen=True, kw_only=True)
class Counts:
    """The result of `count`. Tokens are the texts' own, with no template and no end token. A chat's are all."""

    documents: int
    tokens: int
    unknown_tokens: int  # which stand for text that the vocabulary lacks
    text_bytes: int  # in UTF-8
    bytes_per_token: float | None
    lengths: dict[str, int]  # in tokens: "min", "p25" ... "p99" and "max"; empty with no documents
    model_max_length: int | None  # None for no limit
    over_max_length: int  # the documents that a call would truncate, counting special tokens such as [CLS]
    share_over_max_length: float
    skipped: int
    skipped_records: list[BadRecord]  # the first thousand
    left_out: int  # the files of folders and globs that are no data, or were read under another name
    left_out_files: list[LeftOut]  # the first thousand
    # None for text:
    trained_tokens: int | None = None
    share_trained: float | None = None
    lost_tool_calls: int | None = None  # the chats with tool calls that the template leaves out


class _Tally(Totals):
    lengths: Counter[int]
    listed: list[tuple[bool, BadRecord]]  # the first bad records, and whether each is in the unit's first segment


def count(
    tokenizer: TokenizerOrName,
    files: Paths,
    *,
    chat: bool = False,
    allow_special: bool = False,
    progress: Progress | None = None,
    **read_options: Unpack[ReadKeywords],
) -> Counts:
    """Count the tokens in files, folders, globs or URLs. The options are those of `pack`."""
    options = (ChatReadOptions if chat else ReadOptions)(**read_options)
    left_out: list[LeftOut] = []
    sources = find_sources(files, options, left_out.append)
    state = state_of(tokenizer := as_tokenizer(tokenizer))
    control_ids = frozenset(() if allow_special else control_tokens(state).values())
    encoder = encoder_for(tokenizer, TokenRules((), (), control_ids, bool(allow_special)), options)
    units = list(split_into_units(sources, options, _UNIT_BYTES))
    advance = reporter(progress, 0, sum(source.size for source in sources))
    tallies = run_in_lanes(lambda unit, threads, note: _tally(encoder, options, unit, threads, note), units, advance)

    lengths, listed = Counter[int](), list[BadRecord]()
    for tally, offset in zip(tallies, line_offsets(units, tallies), strict=True):
        lengths.update(tally["lengths"])
        for in_first_segment, record in tally["listed"][: MOST_LISTED - len(listed)]:
            listed.append(record._replace(line=record.line + offset * in_first_segment))
    if listed and not lengths:
        raise listed[0].nothing_else_error()
    documents, size = lengths.total(), sum(tally["text_bytes"] for tally in tallies)
    tokens = sum(length * times for length, times in lengths.items())
    limit = int(state.model_max_length) if state.model_max_length <= _LARGEST_LIMIT else None
    template = 0 if chat else state.engine.num_special_tokens(pair=False)
    over = 0 if limit is None else sum(times for length, times in lengths.items() if length + template > limit)
    trained = sum(tally.get("trained_tokens", 0) for tally in tallies)
    return Counts(
        documents=documents,
        tokens=tokens,
        unknown_tokens=sum(tally["unknown_tokens"] for tally in tallies),
        text_bytes=size,
        bytes_per_token=size / tokens if tokens and not chat else None,
        lengths=_percentiles(lengths) if documents else {},
        model_max_length=limit,
        over_max_length=over,
        share_over_max_length=over / max(documents, 1),
        skipped=sum(tally["skipped"] for tally in tallies),
        skipped_records=listed,
        left_out=len(left_out),
        left_out_files=left_out[:MOST_LISTED],
        trained_tokens=trained if chat else None,
        share_trained=trained / max(tokens, 1) if chat else None,
        lost_tool_calls=sum(tally.get("lost_tool_calls", 0) for tally in tallies) if chat else None,
    )


def _tally(
    encoder: DocumentEncoder | ChatEncoder, options: ReadOptions, unit: Unit, threads: int, advance: Advance
) -> _Tally:
    def measure(task: tuple[Segment, LazyBatch]) -> tuple[Segment, Encoded, dict[int, int]]:
        segment, parse = task
        if isinstance(encoder, ChatEncoder):
            encoded = encoder.encode(parse(), segment.source.name)
        else:
            each_length, unknown = encoder.lengths((batch := parse()).texts, threads)
            encoded = Encoded(batch, np.zeros(0), np.cumsum(each_length, dtype=np.int64), unknown)  # no ids are needed
        lengths, times = np.unique(np.diff(encoded.ends, prepend=0), return_counts=True)
        return segment, encoded, dict(zip(lengths.tolist(), times.tolist(), strict=True))

    tally = _Tally(lengths=Counter(), listed=[], text_bytes=0, unknown_tokens=0, skipped=0, lines_in_last_piece=0)
    # A template holds the GIL, so more threads would only wait for each other.
    with closing(map_ahead(measure, read_unit(unit, options), 1 if options.chat else threads)) as results:
        for segment, encoded, lengths in results:
            add_batch(tally, unit, segment, batch := encoded.batch, options)
            add_encoded(tally, encoded)
            tally["lengths"].update(lengths)
            room = MOST_LISTED - len(tally["listed"])
            tally["listed"] += [(segment is unit[0], record) for record in batch.bad[:room]]
            advance(batch.input_bytes)
    return tally


def _percentiles(lengths: Counter[int]) -> dict[str, int]:
    """For each share, the smallest length that so many of the documents do not exceed."""
    ordered = sorted(lengths)
    at_most = list(accumulate(lengths[length] for length in ordered))
    return {name: ordered[bisect_left(at_most, -(-share * at_most[-1] // 100))] for name, share in _PERCENTILES.items()}
