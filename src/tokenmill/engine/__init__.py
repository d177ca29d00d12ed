"""A compiled tokenizer, ready to run. Importing this is cheap: the compiler is imported only when it is needed."""

from tokenmill.engine.engine import IDS, OFFSETS, SHORTCUTS, TOKENS, WORDS, Engine
from tokenmill.engine.loader import open_engine
from tokenmill.engine.options import EncodeOptions
from tokenmill.engine.resources import get_num_threads, set_num_threads, set_word_cache_size

__all__ = [
    "IDS",
    "OFFSETS",
    "SHORTCUTS",
    "TOKENS",
    "WORDS",
    "EncodeOptions",
    "Engine",
    "get_num_threads",
    "open_engine",
    "set_num_threads",
    "set_word_cache_size",
]
