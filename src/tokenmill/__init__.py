"""Runs Hugging Face tokenizers quickly, with transformers' interface."""

from __future__ import annotations

from importlib import import_module

from tokenmill.errors import LoadError, UnsupportedError

# Importing this from typing would take a quarter of a cached load.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.api.added_token import AddedToken as AddedToken
    from tokenmill.api.batch_encoding import BatchEncoding as BatchEncoding
    from tokenmill.api.encoding import Encoding as Encoding
    from tokenmill.api.flat import FlatBatch as FlatBatch
    from tokenmill.api.stream import DecodeStream as DecodeStream
    from tokenmill.api.tokenizer import AutoTokenizer as AutoTokenizer, Tokenizer as Tokenizer
    from tokenmill.compat.patching.switch import is_accelerated as is_accelerated, patch as patch, unpatch as unpatch
    from tokenmill.corpus.counting import Counts as Counts, count as count
    from tokenmill.corpus.packed import PackedCorpus as PackedCorpus, open_packed as open_packed
    from tokenmill.corpus.packing import pack as pack
    from tokenmill.engine.resources import (
        get_num_threads as get_num_threads,
        set_num_threads as set_num_threads,
        set_word_cache_size as set_word_cache_size,
    )
    from tokenmill.inspection.check import check as check
    from tokenmill.inspection.diff import diff as diff
    from tokenmill.inspection.show import show as show
    from tokenmill.training.conversion import convert as convert
    from tokenmill.training.extending import Extended as Extended, extend as extend
    from tokenmill.training.pruning import Pruned as Pruned, prune as prune
    from tokenmill.training.train import train as train

__version__ = "0.1.0"

# The public names, by module. Each is imported on first use, which keeps `import tokenmill` quick.
_NAMES_IN = {
    "api.added_token": ["AddedToken"],
    "api.batch_encoding": ["BatchEncoding"],
    "api.encoding": ["Encoding"],
    "api.flat": ["FlatBatch"],
    "api.stream": ["DecodeStream"],
    "api.tokenizer": ["AutoTokenizer", "Tokenizer"],
    "compat.patching.switch": ["is_accelerated", "patch", "unpatch"],
    "corpus.counting": ["Counts", "count"],
    "corpus.packed": ["PackedCorpus", "open_packed"],
    "corpus.packing": ["pack"],
    "engine.resources": ["get_num_threads", "set_num_threads", "set_word_cache_size"],
    "inspection.check": ["check"],
    "inspection.diff": ["diff"],
    "inspection.show": ["show"],
    "training.conversion": ["convert"],
    "training.extending": ["Extended", "extend"],
    "training.pruning": ["Pruned", "prune"],
    "training.train": ["train"],
}
_MODULE_OF = {name: module for module, names in _NAMES_IN.items() for name in names}
__all__ = ["LoadError", "UnsupportedError", *_MODULE_OF]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tokenmill' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"tokenmill.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
