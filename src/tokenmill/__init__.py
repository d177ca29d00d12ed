"""Runs Hugging Face tokenizers quickly, with transformers' interface."""

from __future__ import annotations

from importlib import import_module

from tokenmill.errors import LoadError, UnsupportedError

# Importing this from typing would take a quarter of a cached load.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from tokenmill.api.added_token import AddedToken
    from tokenmill.api.batch_encoding import BatchEncoding
    from tokenmill.api.encoding import Encoding
    from tokenmill.api.flat import FlatBatch
    from tokenmill.api.stream import DecodeStream
    from tokenmill.api.tokenizer import AutoTokenizer, Tokenizer
    from tokenmill.corpus.counting import Counts, count
    from tokenmill.corpus.packed import PackedCorpus, open_packed
    from tokenmill.corpus.packing import pack
    from tokenmill.engine import get_num_threads, set_num_threads, set_word_cache_size
    from tokenmill.inspection.check import check
    from tokenmill.inspection.diff import diff
    from tokenmill.inspection.show import show
    from tokenmill.training.conversion import convert
    from tokenmill.training.extending import Extended, extend
    from tokenmill.training.pruning import Pruned, prune
    from tokenmill.training.train import train

__version__ = "0.1.0"

__all__ = [
    "AddedToken",
    "AutoTokenizer",
    "BatchEncoding",
    "Counts",
    "DecodeStream",
    "Encoding",
    "Extended",
    "FlatBatch",
    "LoadError",
    "PackedCorpus",
    "Pruned",
    "Tokenizer",
    "UnsupportedError",
    "check",
    "convert",
    "count",
    "diff",
    "extend",
    "get_num_threads",
    "open_packed",
    "pack",
    "prune",
    "set_num_threads",
    "set_word_cache_size",
    "show",
    "train",
]

# Each name is imported on first use, which keeps `import tokenmill` quick.
_MODULE_OF = {
    "AddedToken": "api.added_token",
    "AutoTokenizer": "api.tokenizer",
    "BatchEncoding": "api.batch_encoding",
    "Counts": "corpus.counting",
    "DecodeStream": "api.stream",
    "Encoding": "api.encoding",
    "Extended": "training.extending",
    "FlatBatch": "api.flat",
    "PackedCorpus": "corpus.packed",
    "Pruned": "training.pruning",
    "Tokenizer": "api.tokenizer",
    "check": "inspection.check",
    "convert": "training.conversion",
    "count": "corpus.counting",
    "diff": "inspection.diff",
    "extend": "training.extending",
    "get_num_threads": "engine",
    "open_packed": "corpus.packed",
    "pack": "corpus.packing",
    "prune": "training.pruning",
    "set_num_threads": "engine",
    "set_word_cache_size": "engine",
    "show": "inspection.show",
    "train": "training.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'tokenmill' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"tokenmill.{_MODULE_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
