"""Tokenizes a data set in two processes."""

import tempfile
import zlib

from datasets import Dataset
from transformers import AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
with tempfile.TemporaryDirectory() as folder:
    table = Dataset.from_text("texts.txt", cache_dir=folder)
    table = table.map(lambda rows: tokenizer(rows["text"]), batched=True, num_proc=2, remove_columns="text")
    ids = table.data["input_ids"].combine_chunks()
    print(table[0], zlib.crc32(ids.offsets.to_numpy()), zlib.crc32(ids.values.to_numpy()))
