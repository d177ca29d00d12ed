"""The files of each class that transformers runs as Python. A cached load imports this module."""

from __future__ import annotations

import os

from tokenmill.load.folder import CONFIG, MAX_FILE_BYTES, MODEL_CONFIG, TOKENIZER_JSON
from tokenmill.load.model_types import CLASS_BY_TYPE

FILES_BY_CLASS = {
    "BartphoTokenizer": ("sentencepiece.bpe.model", "dict.txt"),
    "BertGenerationTokenizer": ("spiece.model",),
    "BertTokenizerLegacy": ("vocab.txt",),
    "BertweetTokenizer": ("vocab.txt", "bpe.codes"),
    "BlenderbotSmallTokenizer": ("vocab.json", "merges.txt"),
    "CTRLTokenizer": ("vocab.json", "merges.txt"),
    "EsmTokenizer": ("vocab.txt",),
    "GPTSw3Tokenizer": ("spiece.model",),
    "M2M100Tokenizer": ("vocab.json", "sentencepiece.bpe.model"),
    "MarianTokenizer": ("source.spm", "target.spm", "vocab.json", "target_vocab.json"),
    "PLBartTokenizer": ("sentencepiece.bpe.model",),
    "PhobertTokenizer": ("vocab.txt", "bpe.codes"),
    "ProphetNetTokenizer": ("prophetnet.tokenizer",),
    "SentencePieceBackend": ("tokenizer.model",),
    "SiglipTokenizer": ("spiece.model",),
    "Speech2TextTokenizer": ("vocab.json", "sentencepiece.bpe.model"),
    "SpeechT5Tokenizer": ("spm_char.model",),
    "VitsTokenizer": ("vocab.json",),
    "Wav2Vec2CTCTokenizer": ("vocab.json",),
}
_FILES = frozenset(name for names in FILES_BY_CLASS.values() for name in names)


def needed_by_class(names: list[str], directory: str) -> frozenset[str]:
    """Those of a folder's files that such a class may read. Beside a tokenizer.json, the configs have to name one."""
    present = _FILES.intersection(names)
    if not present or TOKENIZER_JSON not in names:
        return present
    config, model = (_content(os.path.join(directory, name)) for name in (CONFIG, MODEL_CONFIG))
    classes = [name.removesuffix("Fast") for name in _values(config + model, b'"tokenizer_class"')]
    classes += [CLASS_BY_TYPE.get(model_type, "") for model_type in _values(model, b'"model_type"')]
    return present.intersection(name for each in classes for name in FILES_BY_CLASS.get(each, ()))


def _content(path: str) -> bytes:
    """Empty for a file that cannot be read. The reader says what is wrong with it."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK) or os.path.getsize(path) > MAX_FILE_BYTES:
        return b""
    with open(path, "rb") as file:
        return file.read()


def _values(data: bytes, key: bytes) -> list[str]:
    """The string after each `key`. Parsing a large config would take longer than all the rest of a cached load."""
    quoted = (rest[:200].split(b'"') for rest in data.split(key, 16)[1:])
    return [parts[1].decode(errors="replace") for parts in quoted if len(parts) > 2]
