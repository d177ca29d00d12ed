"""Packs one unit, here or on a cluster's worker, and leaves a receipt from which a later run carries on."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple, TypedDict

from tokenmill.corpus.documents import DocumentEncoder, Framing
from tokenmill.corpus.manifest import ShardEntry, is_intact
from tokenmill.corpus.records import Batch, Parse, ReadOptions, parsed, text_view
from tokenmill.corpus.shards import Destination, ShardWriter
from tokenmill.corpus.sources import Piece
from tokenmill.corpus.staging import StagedFile, write_json
from tokenmill.corpus.threads import Advance, map_ahead
from tokenmill.corpus.units import Unit, bad_record_error, read_unit

if TYPE_CHECKING:
    from tokenmill.corpus.layouts import Array


class Receipt(TypedDict):
    shards: list[ShardEntry]
    is_done: bool  # the counts below hold only then
    text_bytes: int
    unknown_tokens: int  # not in those of version 1
    skipped: int
    lines_in_last_piece: int


class Job(NamedTuple):
    to: Destination
    reading: ReadOptions
    framing: Framing

    def receipt(self, number: int) -> Receipt:
        """What earlier attempts at a unit have left that is still there and undamaged."""
        receipt: Receipt = {
            "shards": [],
            "is_done": False,
            "text_bytes": 0,
            "unknown_tokens": 0,
            "skipped": 0,
            "lines_in_last_piece": 0,
        }
        try:
            with open(self._receipt_path(number), "rb") as file:
                stored: Receipt = json.load(file)
        except (FileNotFoundError, ValueError):
            return receipt
        receipt["shards"] = list(takewhile(self._is_intact, stored["shards"]))
        is_whole = stored["is_done"] and receipt["shards"] == stored["shards"]
        if is_whole and stored["skipped"]:
            # Without `skip_bad`, reading the unit again ends at its first bad record.
            is_whole = self.reading.skip_bad and os.path.exists(self.skipped_path(number))
        return stored if is_whole else receipt

    def skipped_path(self, number: int) -> str:
        """Its lines are JSON lists: whether the record is in the unit's first piece, the file, the line, the reason."""
        return os.path.join(self.to.staging, f"{number}.skipped")

    def pack(self, encoder: DocumentEncoder, number: int, unit: Unit, threads: int, advance: Advance) -> Receipt:
        receipt = self.receipt(number)
        if receipt["is_done"]:
            return receipt

        def published(shard: ShardEntry) -> None:
            receipt["shards"].append(shard)
            # Each receipt repeats the last, so a unit of very many shards writes ever fewer.
            if (count := len(receipt["shards"])) % (count // 64 + 1) == 0:
                write_json(self._receipt_path(number), self.to.staging, receipt)

        def encode(task: tuple[Piece, Parse, int]) -> tuple[Piece, Batch, Array, Array, int]:
            piece, parse, already_packed = task
            batch = parse()
            ids, ends, unknown = encoder.encode(batch.texts[already_packed:], threads)
            if already_packed:
                unknown += encoder.unknown.count(batch.texts[:already_packed])
            return piece, batch, ids.astype(self.to.dtype, copy=False), ends, unknown

        tasks = _after(sum(shard["documents"] for shard in receipt["shards"]), read_unit(unit, self.reading))
        with (
            ShardWriter(self.to, number, len(receipt["shards"]), published) as writer,
            StagedFile(self.skipped_path(number), self.to.staging) as skipped,
            closing(map_ahead(encode, tasks, threads)) as results,
        ):
            for piece, batch, ids, ends, unknown in results:
                if batch.bad and not self.reading.skip_bad:
                    raise bad_record_error(piece, batch.bad[0], self.reading)
                for record in batch.bad:
                    skipped.write(json.dumps([piece is unit[0], *record]).encode() + b"\n")
                writer.add(ids, ends)
                receipt["text_bytes"] += len(text_view(batch.texts))
                receipt["unknown_tokens"] += unknown
                receipt["skipped"] += len(batch.bad)
                receipt["lines_in_last_piece"] += batch.lines if piece is unit[-1] else 0
                advance(batch.input_bytes)
            if receipt["skipped"]:
                skipped.publish()
            writer.finish()
        receipt["is_done"] = True
        write_json(self._receipt_path(number), self.to.staging, receipt)
        return receipt

    def _receipt_path(self, number: int) -> str:
        return os.path.join(self.to.staging, f"{number}.receipt")

    def _is_intact(self, shard: ShardEntry) -> bool:
        return all(is_intact(self.to.folder, file) for file in shard["files"])


def _after(documents: int, parses: Iterator[tuple[Piece, Parse]]) -> Iterator[tuple[Piece, Parse, int]]:
    """Adds how many of each batch's documents are among the first `documents`, which need no encoding."""
    for piece, parse in parses:
        if not documents:
            yield piece, parse, 0
            continue
        batch = parse()
        passed = min(documents, len(batch.texts))
        documents -= passed
        yield piece, parsed(batch), passed
