"""Packs one unit, here or on a cluster's worker, and leaves a receipt from which a later run carries on."""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import takewhile
from typing import NamedTuple

from tokenmill.corpus.chats import ChatEncoder
from tokenmill.corpus.documents import DocumentEncoder, Encoded, TokenRules
from tokenmill.corpus.manifest import ShardEntry, is_intact
from tokenmill.corpus.records import LazyBatch, ReadOptions
from tokenmill.corpus.shards import Output, ShardWriter
from tokenmill.corpus.sources import Segment
from tokenmill.corpus.staged_files import StagedFile, write_json
from tokenmill.corpus.threads import Advance, map_ahead
from tokenmill.corpus.units import Totals, Unit, add_batch, add_encoded, read_unit


class Receipt(Totals):
    shards: list[ShardEntry]
    is_done: bool  # the totals are right only then


class Job(NamedTuple):
    output: Output
    options: ReadOptions
    rules: TokenRules

    def receipt(self, number: int) -> Receipt:
        """What earlier attempts at a unit have left that is still there and undamaged."""
        receipt = Receipt(shards=[], is_done=False, text_bytes=0, unknown_tokens=0, skipped=0, lines_in_last_piece=0)
        try:
            with open(self._receipt_path(number), "rb") as file:
                stored: Receipt = json.load(file)
        except (FileNotFoundError, ValueError):
            return receipt
        receipt["shards"] = list(takewhile(self._is_intact, stored["shards"]))
        is_whole = stored["is_done"] and receipt["shards"] == stored["shards"]
        if is_whole and stored["skipped"]:
            # Without `skip_bad` the unit is read again, so that its first bad record stops the run.
            is_whole = self.options.skip_bad and os.path.exists(self.skipped_path(number))
        return stored if is_whole else receipt

    def skipped_path(self, number: int) -> str:
        """The unit's bad records, one on a line: [is it in the unit's first segment, file, line, reason]."""
        return os.path.join(self.output.staging, f"{number}.skipped")

    def pack(
        self, encoder: DocumentEncoder | ChatEncoder, number: int, unit: Unit, threads: int, advance: Advance
    ) -> Receipt:
        receipt = self.receipt(number)
        if receipt["is_done"]:
            return receipt

        def published(shard: ShardEntry) -> None:
            receipt["shards"].append(shard)
            # A receipt lists all shards so far. After 64 shards write it ever less often, or the work is quadratic.
            if (count := len(receipt["shards"])) % (count // 64 + 1) == 0:
                write_json(self._receipt_path(number), self.output.staging, receipt)

        packed, batches = sum(shard["documents"] for shard in receipt["shards"]), read_unit(unit, self.options)
        if isinstance(encoder, ChatEncoder):
            # Only its template tells whether a record is bad, so the packed ones are encoded again and passed over.
            results = ((segment, encoder.encode(parse(), segment.source.name)) for segment, parse in batches)
            repeated = packed
        else:
            results, repeated = self._encode_texts(encoder, batches, packed, threads), 0
        with (
            ShardWriter(self.output, number, len(receipt["shards"]), published, repeated) as writer,
            StagedFile(self.skipped_path(number), self.output.staging) as skipped,
            closing(results),
        ):
            for segment, encoded in results:
                add_batch(receipt, unit, segment, encoded.batch, self.options)
                add_encoded(receipt, encoded)
                for record in encoded.batch.bad:
                    skipped.write(json.dumps([segment is unit[0], *record]).encode() + b"\n")
                writer.add(encoded.ids.astype(self.output.dtype, copy=False), encoded.ends, encoded.mask)
                advance(encoded.batch.input_bytes)
            if receipt["skipped"]:
                skipped.publish()
            writer.finish()
        receipt["is_done"] = True
        write_json(self._receipt_path(number), self.output.staging, receipt)
        return receipt

    def _encode_texts(
        self, encoder: DocumentEncoder, batches: Iterator[tuple[Segment, LazyBatch]], packed: int, threads: int
    ) -> Generator[tuple[Segment, Encoded]]:
        def encode(task: tuple[Segment, LazyBatch, int]) -> tuple[Segment, Encoded]:
            segment, parse, already_packed = task
            batch = parse()
            ids, ends, unknown = encoder.encode(batch.texts[already_packed:], threads)
            if already_packed:
                unknown += encoder.unknown.count(batch.texts[:already_packed])
            return segment, Encoded(batch, ids.astype(self.output.dtype, copy=False), ends, unknown)

        return map_ahead(encode, _with_packed_counts(packed, batches), threads)

    def _receipt_path(self, number: int) -> str:
        return os.path.join(self.output.staging, f"{number}.receipt")

    def _is_intact(self, shard: ShardEntry) -> bool:
        return all(is_intact(self.output.folder, file) for file in shard["files"])


def _with_packed_counts(
    documents: int, batches: Iterator[tuple[Segment, LazyBatch]]
) -> Iterator[tuple[Segment, LazyBatch, int]]:
    """An earlier run packed the unit's first `documents`. Adds to each batch how many of those it holds."""
    for segment, parse in batches:
        if not documents:
            yield segment, parse, 0
            continue
        batch = parse()
        passed = min(documents, len(batch.texts))
        documents -= passed
        yield segment, batch.lazy(), passed
