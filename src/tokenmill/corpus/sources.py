"""Chooses the files of a corpus, and the format in which each is read."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import NamedTuple

from tokenmill.corpus.arguments import InputFormat
from tokenmill.corpus.file_names import ARCHIVES, FORMAT_OF, MARKUP, suffix_and_compression, why_not_data
from tokenmill.corpus.paths import ListedFile, Paths, as_strings, list_files
from tokenmill.corpus.records import LeftOut, ReadOptions
from tokenmill.corpus.urls import without_secrets


class Source(NamedTuple):
    """One input file."""

    location: str  # an absolute path or a URL
    size: int
    version: str  # its modification time or ETag
    format: InputFormat
    compression: str | None
    is_checked: bool = True  # False skips the checks for lost documents, which version1.py must do without

    @property
    def name(self) -> str:
        """For messages and manifests, so without a URL's login or signature."""
        return without_secrets(self.location)


class Segment(NamedTuple):
    """A range of a file's bytes. A record belongs to the segment in which it starts."""

    source: Source
    start: int
    stop: int


def choose_sources(
    paths: Paths, options: ReadOptions, outside: str | None, leave_out: Callable[[LeftOut], object]
) -> list[Source]:
    """Each file once, in the order given, and by name within a folder or a glob."""
    sources: dict[Hashable, Source] = {}
    left_out: dict[str, str] = {}
    for path in as_strings(paths):
        files = list_files(path, outside)
        reasons = {file.location: why for file in files if file.below and (why := why_not_data(file.below, path))}
        if not (files := [file for file in files if file.location not in reasons]):
            but = "".join(f": {without_secrets(file)} is {why}" for file, why in list(reasons.items())[:1])
            raise FileNotFoundError(f"{without_secrets(path)} names no input file{but}")
        left_out |= reasons
        for file in files:
            status = file.status()
            if (first := sources.get(status.identity)) is None:
                sources[status.identity] = _source(file, status.size, status.version, options)
            else:
                left_out[file.location] = f"the same file as {first.name}"
    read = {source.location for source in sources.values()}
    for location, reason in left_out.items():
        if location not in read:
            leave_out(LeftOut(without_secrets(location), reason))
    return list(sources.values())


def _source(file: ListedFile, size: int, version: str, options: ReadOptions) -> Source:
    name = without_secrets(file.location)
    suffix, compression = suffix_and_compression(file.location)
    if suffix in ARCHIVES:
        by_url = f", or name its files as in '{'zip' if suffix == 'zip' else 'tar'}://*::{name}'"
        raise ValueError(f"{name} is an archive: unpack it first{'' if suffix in ('7z', 'rar') else by_url}")
    if compression and not size:
        raise ValueError(f"{name} is empty, so it is not a whole {compression} file")
    chosen = options.input_format or FORMAT_OF.get(suffix)
    if chosen is None and suffix in MARKUP and not file.is_from_folder:
        chosen = "text"
    if chosen is None:
        or_glob = ", or name only the files to read, as in 'data/**/*.jsonl'" if file.below else ""
        raise ValueError(
            f"the name of {name} does not tell its format: "
            f"give --input-format (input_format= in Python) as jsonl, parquet, arrow, csv, tsv or text{or_glob}"
        )
    return Source(file.location, size, version, chosen, compression)
