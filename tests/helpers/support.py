"""Where the test tokenizers and texts are, and the oracle that judges them."""

import functools
import json
import lzma
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
TARGETS = [f"targets/{name}" for name in ("fast-v5", "roberta", "t5", "herbert", "qwen-modernbert")]
ZOO = [f"zoo/{name}" for name in ("llama3", "qwen3", "deepseek-v3", "o200k", "llama2", "gemma3", "clip", "albert")]
HUB = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-t5/t5-small",
    "google-bert/bert-base-uncased",
    "answerdotai/ModernBERT-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
CORPORA = ["en", "code", "zh", "pl", "multi"]


def on_older_transformers(version, script, *arguments):
    """The output of a script that runs with that version first on its path; skips the test where there is none."""
    folders = os.environ.get("TOKENMILL_OLDER_TRANSFORMERS", "").split(os.pathsep)
    folder = next((each for each in folders if each.endswith(version)), None) or pytest.skip(f"needs {version}")
    path = os.pathsep.join(filter(None, (folder, os.environ.get("PYTHONPATH"))))
    environment = os.environ | {"PYTHONPATH": path, "USE_TORCH": "0"}
    return subprocess.check_output([sys.executable, script, *arguments], env=environment, text=True).strip()


def shared(relative):
    """A path in the shared material; skips the test where that is absent."""
    if not (SHARED / relative).exists():
        pytest.skip(f"../shared/{relative} is not here")
    return SHARED / relative


@functools.cache
def is_on_hand(name):
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError

    try:
        return bool(hf_hub_download(name, "config.json"))
    except LocalEntryNotFoundError:
        return False


def source(name):
    """What `from_pretrained` takes for a name in TARGETS, ZOO or HUB; skips the test where that cannot be had."""
    if name in HUB and not is_on_hand(name):
        pytest.skip(f"{name} is not cached, and the Hub cannot be reached")
    return name if name in HUB else str(shared(name))


def documents(corpus, limit=None):
    with lzma.open(shared(f"corpus/{corpus}.jsonl.xz"), "rt", encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in islice(lines, limit)]


def new_reference(name, **arguments):
    """transformers' tokenizer, with the ids that its classes fix replaced by those that the config states."""
    from tokenizers import models, processors

    tokenizer = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(source(name), **arguments)
    backend = tokenizer.backend_tokenizer
    if type(tokenizer).__name__ == "T5Tokenizer" and tokenizer.unk_token_id != 2:
        pieces = [tuple(entry) for entry in json.loads(backend.to_str())["model"]["vocab"]]
        backend.model = models.Unigram(pieces, tokenizer.unk_token_id)
    if type(tokenizer).__name__ == "HerbertTokenizer":
        backend.post_processor = processors.BertProcessing(
            (tokenizer.sep_token, tokenizer.sep_token_id), (tokenizer.cls_token, tokenizer.cls_token_id)
        )
    return tokenizer


# Shared between tests, so never change it. Never pickle or deepcopy it either: that moves its Unigram scores.
reference = functools.lru_cache(maxsize=4)(new_reference)
