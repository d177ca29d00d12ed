"""Reads documents from files of any supported format, about a megabyte at a time.

    sources = find_sources(["data/", "more/*.jsonl.gz", "s3://bucket/key.parquet"], options)
    for batch in read_batches(sources, options):
        use(batch.texts)            # a PyArrow array of valid strings, perhaps empty
        advance(batch.input_bytes)  # these add up to the sum of `source.size`

Every fault in a file is a ValueError or an OSError that names it. A bad record raises too, unless `options.skip_bad`
is set, and then it is in `batch.bad`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from tokenmill.corpus import columns, delimited, lines, text_files
from tokenmill.corpus.opening import open_piece
from tokenmill.corpus.records import BATCH_BYTES, BadRecord, Batch, LeftOut, Parse, ReadOptions
from tokenmill.corpus.sources import Paths, Piece, Source, choose_sources

__all__ = ["BadRecord", "Batch", "LeftOut", "Paths", "ReadOptions", "Source", "find_sources", "read_batches"]


def find_sources(
    paths: Paths,
    options: ReadOptions,
    leave_out: Callable[[LeftOut], object] = lambda file: None,
    *,
    outside: str | None = None,
) -> list[Source]:
    """The files to read, none of them under the folder `outside`. `leave_out` is told of the others."""
    sources = choose_sources(paths, options, outside, leave_out)
    # An option that no file uses means that a file is not what its owner thinks.
    texts = [source for source in sources if source.format == "text"]
    if len(texts) == len(sources) and options.field != "text":
        raise ValueError(f"{sources[0].name} is read as plain text, which has no --field: give --input-format")
    if not texts and (options.split != "file" or options.separator is not None):
        raise ValueError(f"--split and --separator are for plain text, and {sources[0].name} is {sources[0].format}")
    if options.separator is not None:
        text_files.check_separator_occurs(texts, options.separator)
    return sources


def read_batches(sources: Iterable[Source], options: ReadOptions) -> Iterator[Batch]:
    for source in sources:
        for parse in read_piece(Piece(source, 0, source.size), options):
            batch = parse()
            if batch.bad and not options.skip_bad:
                raise batch.bad[0].error()
            yield batch


def read_piece(piece: Piece, options: ReadOptions) -> Iterator[Parse]:
    if _has_a_record_a_line(piece.source, options):
        return lines.read_lines(piece, options)
    readers = {"parquet": columns.read_parquet, "arrow": columns.read_arrow, "text": text_files.read_text}
    return readers.get(piece.source.format, delimited.read_delimited)(piece, options)


def is_divisible(source: Source, options: ReadOptions) -> bool:
    """Whether a piece may be less than the whole file."""
    return not source.compression and (source.format == "parquet" or _has_a_record_a_line(source, options))


def lines_before(piece: Piece, options: ReadOptions) -> int:
    """What to add to the line numbers of a piece's bad records. It reads all that comes before."""
    if not (piece.start and _has_a_record_a_line(piece.source, options)):
        return 0
    count, left = 1, piece.start - 1  # the first newline from here on ends the last line of the piece before
    with open_piece(piece) as opened:
        while left and (block := opened.content.read(min(left, BATCH_BYTES))):
            count, left = count + lines.count_newlines(block), left - len(block)
    return count


def _has_a_record_a_line(source: Source, options: ReadOptions) -> bool:
    return source.format == "jsonl" or (source.format == "text" and options.split == "line")
