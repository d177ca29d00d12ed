"""From a tokenizer's files, or its pickled pipeline, to an engine, through the compiled cache."""

from __future__ import annotations

import contextlib
import functools
import json
import os

from tokenmill import _core
from tokenmill.engine import store
from tokenmill.engine.engine import Engine
from tokenmill.errors import LoadError
from tokenmill.load.folder import GGUF, TOKENIZER_JSON

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

    from tokenmill.load.folder import Folder
    from tokenmill.settings import Follow, Settings

# The subpackages whose code decides what a folder compiles to.
_COMPILER = ("spec", "unicode", "regex", "load", "compile", "engine")


def open_engine(folder: Folder, follow: Follow, overrides: Mapping[str, Any]) -> tuple[Engine, Settings]:
    """`overrides` holds the keyword arguments of `from_pretrained`, as JSON values."""
    cache = store.cache_folder()
    key = _cache_key(folder, follow, overrides) if cache else None
    if cache and key:
        with contextlib.suppress(ValueError):  # the core refuses a table
            if tables := store.read(cache, key):
                return Engine.from_tables(tables), json.loads(bytes(tables["settings"]))

    from tokenmill.load.reader import read_tokenizer

    spec, settings = read_tokenizer(folder, follow, overrides, checks_merges=False)
    try:
        engine = Engine.from_spec(spec)
    except (TypeError, ValueError) as error:
        read_tokenizer(folder, follow, overrides)  # If a merge is at fault, this says which.
        if not isinstance(error, LoadError):
            raise
        culprit = folder.files.get(TOKENIZER_JSON) or folder.files.get(GGUF, folder.name)
        raise type(error)(f"{culprit}: {error}") from None
    # A file that changed while it was read must not be stored under its old content.
    if cache and key and key == _cache_key(folder, follow, overrides):
        store.write(cache, key, engine.to_tables() | {"settings": json.dumps(settings).encode()})
    return engine, settings


def open_pipeline(pipeline: str, corrected: bool, name: str) -> Engine:
    """`pipeline` is a tokenizer.json written from a live tokenizer, so its ids and scores count as they stand."""
    cache = store.cache_folder()
    key = _pipeline_key(pipeline, corrected) if cache else None
    if cache and key:
        with contextlib.suppress(ValueError):  # the core refuses a table
            if tables := store.read(cache, key):
                return Engine.from_tables(tables)

    from tokenmill.load.json_reader import parse_tokenizer_json, spec_from_own_json

    engine = Engine.from_spec(spec_from_own_json(parse_tokenizer_json(pipeline, name), corrected))
    if cache and key:
        store.write(cache, key, engine.to_tables())
    return engine


def pipeline_text(engine: Engine) -> str:
    """The text that `open_pipeline` takes. Also caches the tables, or every worker that gets a pickle would compile."""
    from tokenmill.load.json_writer import spec_to_json

    pipeline = json.dumps(spec_to_json(engine.spec), ensure_ascii=False, separators=(",", ":"))
    if cache := store.cache_folder():
        key = _pipeline_key(pipeline, engine.spec.corrected)
        if not store.has(cache, key):
            store.write(cache, key, engine.to_tables())
    return pipeline


def _pipeline_key(pipeline: str, corrected: bool) -> str:
    import hashlib

    digest = hashlib.sha256(pipeline.encode(errors="surrogatepass")).hexdigest()
    return json.dumps([compiler_version(), digest, corrected])


def _cache_key(folder: Folder, follow: Follow, overrides: Mapping[str, Any]) -> str | None:
    try:
        paths = sorted(folder.files.items())
        files = {name: (os.path.abspath(path), _fingerprint(name, path)) for name, path in paths}
    except OSError:
        return None  # the reader will say what is wrong
    return json.dumps([compiler_version(), folder.name, files, follow, overrides])


def _fingerprint(name: str, path: str) -> object:
    if name != GGUF:
        return _core.checksum(store.map_file(path))
    # Hashing the weights would take minutes, and only a parse could tell where they begin.
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        return _core.checksum(file.read(1 << 20)), status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.cache
def compiler_version() -> int:
    """Changes with any file of the compiler or the core, so a checkout under edit needs no version number."""
    package = os.path.dirname(os.path.dirname(__file__))
    stamps = []
    pending = [package, *(os.path.join(package, part) for part in _COMPILER)]
    for directory in pending:
        for entry in os.scandir(directory):
            if entry.is_file():
                status = entry.stat()
                stamps.append(f"{entry.name} {status.st_size} {status.st_mtime_ns}")
            elif directory != package and entry.name != "__pycache__":
                pending.append(entry.path)
    return _core.checksum(os.fsencode(f"{'/'.join(sorted(stamps))} {os.stat(_core.__file__).st_mtime_ns}"))
