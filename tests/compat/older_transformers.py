"""Compares these tokenizers patched and unpatched, in a process of its own, and prints the version of transformers."""

import sys
from pathlib import Path

import transformers

sys.path.insert(0, str(Path(__file__).parents[1] / "helpers"))
from patched import compare

transformers.logging.set_verbosity_error()
for name in sys.argv[1:]:
    compare(name, steps=15)
print(transformers.__version__)
