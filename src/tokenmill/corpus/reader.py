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

from tokenmill.corpus import columns, delimited, json_lists, lines, text_files
from tokenmill.corpus.file_names import suffix_and_compression
from tokenmill.corpus.paths import Paths
from tokenmill.corpus.records import BATCH_BYTES, BadRecord, Batch, LazyBatch, LeftOut, ReadOptions
from tokenmill.corpus.sources import Segment, Source, choose_sources
from tokenmill.corpus.streams import open_segment

__all__ = ["BadRecord", "Batch", "LeftOut", "Paths", "ReadOptions", "Source", "find_sources", "read_batches"]


def find_sources(
    paths: Paths,
    options: ReadOptions,
    leave_out: Callable[[LeftOut], object] = lambda file: None,
    *,
    outside: str | None = None,
) -> list[Source]:
    """The files to read, none of them under the folder `outside`. `leave_out` is called for each README or the like."""
    sources = choose_sources(paths, options, outside, leave_out)
    # If no file uses an option that was given, the user probably expects another format.
    texts = [source for source in sources if source.format == "text"]
    if texts and options.chat:
        raise ValueError(f"{texts[0].name} is read as plain text, which has no chat records: give --input-format")
    if len(texts) == len(sources) and options.field != "text":
        raise ValueError(f"{sources[0].name} is read as plain text, which has no --field: give --input-format")
    if not texts and (options.split != "file" or options.separator is not None):
        raise ValueError(f"--split and --separator are for plain text, and {sources[0].name} is {sources[0].format}")
    if options.separator is not None:
        text_files.check_separator_occurs(texts, options.separator)
    return sources


def read_batches(sources: Iterable[Source], options: ReadOptions) -> Iterator[Batch]:
    for source in sources:
        for parse in read_segment(Segment(source, 0, source.size), options):
            batch = parse()
            if batch.bad and not options.skip_bad:
                raise batch.bad[0].error()
            yield batch


def read_segment(segment: Segment, options: ReadOptions) -> Iterator[LazyBatch]:
    if _may_be_list(segment.source, options) and json_lists.starts_with_list(segment):
        return json_lists.read_json_list(segment)
    if _is_line_based(segment.source, options):
        return lines.read_lines(segment, options)
    readers = {"parquet": columns.read_parquet, "arrow": columns.read_arrow, "text": text_files.read_text}
    return readers.get(segment.source.format, delimited.read_delimited)(segment, options)


def is_divisible(source: Source, options: ReadOptions) -> bool:
    """Whether a segment may be less than the whole file."""
    if source.compression or _may_be_list(source, options):
        return False
    return source.format == "parquet" or _is_line_based(source, options)


def lines_before(segment: Segment, options: ReadOptions) -> int:
    """A segment numbers its lines from 1. This reads the file up to the segment, to find what to add."""
    if not (segment.start and _is_line_based(segment.source, options)):
        return 0
    count, left = 1, segment.start - 1  # the first newline from here on ends the last line of the segment before
    with open_segment(segment) as stream:
        while left and (block := stream.content.read(min(left, BATCH_BYTES))):
            count, left = count + lines.count_newlines(block), left - len(block)
    return count


def _may_be_list(source: Source, options: ReadOptions) -> bool:
    return options.chat and source.format == "jsonl" and suffix_and_compression(source.location)[0] == "json"


def _is_line_based(source: Source, options: ReadOptions) -> bool:
    return source.format == "jsonl" or (source.format == "text" and options.split == "line")
