"""The table of vocabulary formats: which files make each, how to recognize them, and which module reads them.

To add a format, add a row to FORMATS and a module here with `read(builder, name) -> Spec`. A cached load imports this
table, so a row only names its reader.
"""

from __future__ import annotations

from collections.abc import Callable, Collection

from tokenmill.errors import LoadError
from tokenmill.load.class_files import needed_by_class
from tokenmill.load.folder import (
    GGUF,
    GGUF_MAGIC,
    MODEL_CONFIG,
    RANKS,
    RANKS_SETTINGS,
    SETTINGS_FILES,
    SPELLINGS,
    TEKKEN,
    TOKENIZER_JSON,
    is_template,
)


class Format:
    def __init__(
        self,
        reader: str,
        *names: str,
        companion: str = "",
        needs_class: bool = False,
        any_class: bool = False,
        suffix: str = "",
        recognizes: Callable[[str, bytes], bool] | None = None,
    ) -> None:
        self.reader = reader  # a module of this package
        self.names = names  # in a folder, the usual one first. A * stands for any text.
        self.companion = companion  # a second file that is read with it
        self.needs_class = needs_class  # holds no pipeline: it needs its folder's config, and any companion
        self.any_class = any_class  # is read even if the class expects another file
        self.suffix = suffix  # of a file that is given by its path, under any name
        self.recognizes = recognizes  # by the file's name and its first bytes

    def files_among(self, names: Collection[str]) -> list[str]:
        found = []
        for start, star, end in (pattern.partition("*") for pattern in self.names):
            if star:
                found += [name for name in names if name.startswith(start) and name.endswith(end) and "/" not in name]
            elif start in names:
                found.append(start)
        return found


def _is_rank_file(name: str, start: bytes) -> bool:
    """Its lines look like `IQ== 0`. Llama 3 calls it tokenizer.model, and tiktoken's cache names it by a hash."""
    if name.endswith(".model"):
        import re

        return bool(re.match(rb"(\xef\xbb\xbf)?\s*[A-Za-z0-9+/=]+[ \t]+\d+\s", start))
    fields = start[:100].partition(b"\n")[0].split()  # stricter, as this may be a title above JSON, like `Llama 3`
    return len(fields) == 2 and fields[0].endswith(b"==") and fields[1].isdigit()


def _is_tekken(_: str, start: bytes) -> bool:
    return b'"default_num_special_tokens":' in start or (b'"rank":' in start and b'"token_bytes":' in start)


_GGUF = Format("gguf", GGUF, any_class=True)
_JSON = Format("tokenizer_json", TOKENIZER_JSON, "tokenizer.*.json")
_SENTENCEPIECE = Format(
    "sentencepiece_model",
    *("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "sentencepiece.model", "spm.model"),
    companion=RANKS_SETTINGS,  # in case it is a rank file after all
    suffix=".model",
)
# The first row that fits a file, by its name or by its content, reads it.
FORMATS = (
    _JSON,
    _GGUF,
    Format("vocab_json", "vocab.json", companion="merges.txt", needs_class=True),
    Format("vocab_txt", "vocab.txt", needs_class=True),
    Format(
        "rank_file",
        *(RANKS, "tiktoken.model", "*.tiktoken"),
        companion=RANKS_SETTINGS,
        any_class=True,
        suffix=".tiktoken",
        recognizes=_is_rank_file,
    ),
    _SENTENCEPIECE,
    Format("tekken", TEKKEN, any_class=True, suffix=TEKKEN, recognizes=_is_tekken),
)
COMPANIONS = frozenset(row.companion for row in FORMATS if row.companion)
# Files that are no tokenizer by themselves. The path of one means its folder.
PARTS_OF_A_FOLDER = COMPANIONS.union(SETTINGS_FILES, *(row.names for row in FORMATS if row.needs_class))


def format_of(name: str, path: str | None = None) -> Format | None:
    """The format of a file called `name`. With its `path`, the content counts too."""
    for row in FORMATS:
        if row.files_among([name]) or (path and row.recognizes and row.recognizes(name, _start_of(path))):
            return row
    return None


def is_gguf(path: str) -> bool:
    """Ollama names its GGUF files by a hash."""
    return path.endswith(".gguf") or _start_of(path).startswith(GGUF_MAGIC)


def gguf_names(names: Collection[str]) -> str:
    """For a message: the first few GGUF files among `names`."""
    found = sorted(name for name in names if name.endswith(".gguf"))
    return ", ".join(map(repr, found[:5])) + (f" and {len(found) - 5} more" if len(found) > 5 else "")


def refuse_only_gguf(place: str, names: list[str]) -> None:
    """A folder often holds several GGUF files, and not all with a tokenizer, so the caller has to choose."""
    found = gguf_names(names)
    if found and all(name == MODEL_CONFIG or is_template(name) for name in needed_files(names, place)):
        raise LoadError(f"{place}: only GGUF files are here: {found}. Add one's name to the path, or pass gguf_file=")


def _start_of(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read(1 << 16)
    except OSError as error:
        raise LoadError(f"{path}: {error.strerror}") from error


def needed_files(names: list[str], directory: str) -> list[str]:
    """Those of a folder's files that loading may read. For most classes, tokenizer.json is the only vocabulary needed.

    `directory` is where the folder's configs are, if they have been fetched.
    """
    wanted = {*SETTINGS_FILES, SPELLINGS, *needed_by_class(names, directory)}
    for row in [_JSON] if TOKENIZER_JSON in names else FORMATS:
        if row is not _GGUF:  # It is read only if the caller names it, and never downloaded whole.
            wanted.update(row.files_among(names), [row.companion])
    return sorted(name for name in names if name in wanted or is_template(name))


def vocabulary_files(names: Collection[str], expected: str | None, *, is_generic: bool) -> list[str]:
    """Without a tokenizer.json: the vocabulary's file, then its companion. `expected` is the class's `vocab_file`."""
    # transformers prefers these two names to the class's own.
    candidates = ["tokenizer.model", "tiktoken.model", expected, *(_SENTENCEPIECE.names if is_generic else ())]
    candidates += [name for row in FORMATS if row.any_class for name in row.files_among(names)]
    for name in candidates if expected else ():
        if name and name in names and (row := format_of(name)):
            return [name, row.companion] if row.companion in names else [name]
    return []
