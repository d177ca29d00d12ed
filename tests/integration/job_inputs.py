"""Writes what the scripts in jobs/ read from their working folder, besides texts.txt."""

import hashlib
import shutil

from huggingface_hub import hf_hub_download

GPT2_URL = "https://openaipublic.blob.core.windows.net/gpt-2/encodings/main/"
NO_TELEMETRY = {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


def write_tiktoken_cache(folder):
    """tiktoken's `gpt2` files are those of the Hub's model. Returns the variable that makes tiktoken look here."""
    cache = folder / "tiktoken-cache"
    cache.mkdir()
    for name, name_on_hub in [("vocab.bpe", "merges.txt"), ("encoder.json", "vocab.json")]:
        key = hashlib.sha1((GPT2_URL + name).encode()).hexdigest()
        shutil.copy(hf_hub_download("openai-community/gpt2", name_on_hub), cache / key)
    return {"TIKTOKEN_CACHE_DIR": str(cache)}


def write_clip_processor(folder, tokenizer):
    from transformers import CLIPImageProcessorPil, CLIPProcessor

    tokenizer.model_max_length = 77
    CLIPProcessor(CLIPImageProcessorPil(), tokenizer).save_pretrained(folder / "clip")
