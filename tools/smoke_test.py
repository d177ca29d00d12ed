"""Checks an installed tokenmill with nothing but its required dependencies. The argument is the examples folder."""

import importlib.resources
import json
import sys
from pathlib import Path

import tokenmill
from tokenmill import _core

examples = Path(sys.argv[1])
for name in ("py.typed", "_core.pyi"):
    assert (importlib.resources.files("tokenmill") / name).is_file(), f"{name} was not installed"

tokenizer = tokenmill.AutoTokenizer.from_pretrained(examples / "tiny")
texts = [json.loads(line)["text"] for line in (examples / "corpus.jsonl").read_bytes().splitlines()]
rows = [row.tolist() for row in tokenizer.encode_batch(texts, add_special_tokens=False)]
assert tokenizer.batch_decode(rows) == texts
# Words are found without cuts, the word cache and SIMD.
assert [tokenizer.convert_tokens_to_ids(tokenizer.tokenize(text)) for text in texts] == rows
assert "Hello" in tokenizer.apply_chat_template([{"role": "user", "content": "Hello"}], tokenize=False)
print(f"Python {sys.version.split()[0]}, kernel {_core.KERNEL}: {sum(map(len, rows))} tokens")
