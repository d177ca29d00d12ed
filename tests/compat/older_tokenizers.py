"""Compares patched and unpatched tokenizers in a process of its own, and prints the version of tokenizers."""

import sys
from pathlib import Path

import tokenizers

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from tokenizers_support import ADDITIONS, EDITS, KINDS, compare, compare_streams, small_json

import tokenmill

steps = int(sys.argv[1])
for kind in KINDS:
    theirs = tokenizers.Tokenizer.from_str(small_json(kind))
    with tokenmill.patch("tokenizers"):
        ours, stream_class = tokenizers.Tokenizer.from_str(small_json(kind)), tokenizers.decoders.DecodeStream
    assert tokenmill.is_accelerated(ours)
    compare_streams(stream_class, ours, theirs, steps * 3)
    compare(ours, theirs, ADDITIONS, steps)
    compare_streams(stream_class, ours, theirs, steps)
    compare(ours, theirs, EDITS, steps // 3)
print(tokenizers.__version__)
