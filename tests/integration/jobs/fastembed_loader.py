"""Loads a tokenizer as fastembed does, and encodes batches as it does for its ONNX models."""

from pathlib import Path

from fastembed.common.preprocessor_utils import load_tokenizer
from huggingface_hub import snapshot_download

with open("texts.txt", encoding="utf-8") as file:
    texts = file.read().splitlines()

files = ["config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"]
folder = snapshot_download("sentence-transformers/all-MiniLM-L6-v2", allow_patterns=files)
tokenizer, special_ids = load_tokenizer(Path(folder))
print(special_ids, tokenizer.truncation, tokenizer.padding)
for start in range(0, len(texts), 256):
    for encoding in tokenizer.encode_batch(texts[start : start + 256]):
        print(encoding.ids, sum(encoding.attention_mask))
