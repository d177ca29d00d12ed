"""What a file's name says: its format, its compression, and whether it is data at all."""

from __future__ import annotations

import fnmatch
import glob
import os
import re
from itertools import dropwhile

from tokenmill.corpus.arguments import InputFormat
from tokenmill.corpus.urls import is_url, split_chain, without_secrets

FORMAT_OF: dict[str, InputFormat] = {
    **dict.fromkeys(["jsonl", "jsonlines", "jl", "ndjson", "ldjson", "json"], "jsonl"),
    **dict.fromkeys(["parquet", "parq", "pq"], "parquet"),
    **dict.fromkeys(["arrow", "arrows", "feather", "ipc"], "arrow"),
    "csv": "csv",
    "tsv": "tsv",
    **dict.fromkeys(["txt", "text"], "text"),
}
# Plain text too, but in a folder these are as likely to be notes about the data.
MARKUP = ("md", "markdown", "rst")
ARCHIVES = ("tar", "tgz", "tbz2", "txz", "zip", "7z", "rar")
_COMPRESSION_OF = {"gz": "gzip", "gzip": "gzip", "zst": "zstd", "zstd": "zstd", "bz2": "bz2", "xz": "xz"}

_NOT_DATA_FOLDERS = {
    "a hidden folder": r"\..*",
    "a tool's own folder": r"__MACOSX|__pycache__|_temporary|_spark_metadata|_delta_log|_logs",
}
_NOT_DATA_FILES = {
    "a hidden file": r"\..*",
    # `README_zh.md` and `license.txt`, but neither `license_plates.txt` nor `LICENSES.jsonl`.
    "a note about the data": r"""
        (?: (?i:read_?me|licen[cs]e|copying) (?:\.[a-z]{2}(?:-[A-Z]{2})?)?
          | (?:README|LICEN[CS]ES?|COPYING|COPYRIGHT|NOTICE) (?:[-_][\w-]+(?:\.\d+)*|\.[A-Z]+)?
          | AUTHORS | CHANGELOG | CITATION | CONTRIBUTING | UNLICENSE )
        (?i:\.(?:txt|md|markdown|rst|html|pdf|cff|bib))?""",
    "a tool's own file": r"""
        _SUCCESS | _(?:common_)?metadata | _(?:started|committed)_\w+ | .*_\$folder\$  # Spark and Hadoop
        | dataset_(?:infos?|dict)\.json | state\.json | cache-[0-9a-f]{16}\w*\.arrow    # `datasets`
        | (?i:thumbs\.db|desktop\.ini) | ~\$.* | .*~ | .*\.lock""",
    "a list of checksums": r"(?i:(?:md5|sha\d+|check)sums?(?:\.txt)?|.*\.(?:crc|md5|sha\d+))",
    "a picture": r"(?i:.*\.(?:png|jpe?g|gif|webp|ico))",
}


def suffix_and_compression(location: str) -> tuple[str, str | None]:
    """Shard numbers in the name are ignored.

    >>> suffix_and_compression("data/train.jsonl-00001-of-00008.gz")
    ('jsonl', 'gzip')
    """
    path = split_chain(without_secrets(location))[1] if is_url(location) else location
    suffixes = re.findall(r"\.([a-z0-9]+)(?:-[-0-9of]+)?(?=\.|$)", os.path.basename(path).lower())
    compression = _COMPRESSION_OF.get(suffixes[-1]) if suffixes else None
    words = [suffix for suffix in suffixes[: -1 if compression else None] if not suffix.isdigit()]
    return words[-1] if words else "", compression


def why_not_data(below: str, argument: str) -> str | None:
    """Why to leave out a file, such as "a picture", or None. `below` is its path in the folder or glob `argument`."""
    *folders, name = below.split("/")
    for part, patterns in [*((folder, _NOT_DATA_FOLDERS) for folder in folders), (name, _NOT_DATA_FILES)]:
        if (reason := _first_match(part, patterns)) and not _is_asked_for(part, argument, patterns):
            return reason if patterns is _NOT_DATA_FILES else f"in {reason}"
    return None


def _first_match(name: str, patterns: dict[str, str]) -> str | None:
    return next((reason for reason, pattern in patterns.items() if re.fullmatch(pattern, name, re.VERBOSE)), None)


def _is_asked_for(name: str, argument: str, patterns: dict[str, str]) -> bool:
    """`**/README*.md` asks for the files that `**/*.md` leaves out."""
    parts = dropwhile(lambda part: not glob.has_magic(part), split_chain(argument)[1].replace(os.sep, "/").split("/"))
    return any(
        fnmatch.fnmatchcase(name, part) and not part.startswith("*") and _first_match(part.replace("*", ""), patterns)
        for part in parts
    )
