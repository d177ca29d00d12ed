"""A toy tokenizer whose ids anyone can work out, and small corpora."""

import json
import random
import subprocess
import sys
from pathlib import Path

from differential import added_token, tokenizer_json

FORMATS = ["flat", "megatron", "datatrove", "parquet"]
BEGIN, END = 256, 257
WORDS = ["owl", "Mill", "zażółć", "中文", "😀", "a,b", '"so"', "tab\there", "new\nline", "back\\slash", "</s>", "42"]


def write_tokenizer(folder, largest_id=END, config=None, **model):
    """Each byte's id is its value."""
    vocab = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"<s>": BEGIN, "</s>": END}
    vocab |= {"last": largest_id} if largest_id > END else {}
    description = tokenizer_json(
        model={"type": "BPE", "vocab": vocab, "merges": [], "byte_fallback": True} | model,
        added_tokens=[added_token(BEGIN, "<s>", special=True), added_token(END, "</s>", special=True)],
        post_processor={"type": "BertProcessing", "cls": ["<s>", BEGIN], "sep": ["</s>", END]},
    )
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(description))
    (folder / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>"} if config is None else config))
    return folder


def some_texts(count, seed=0, most_words=30):
    choose = random.Random(seed)
    return [" ".join([str(n), *choose.choices(WORDS, k=choose.randrange(most_words))]) for n in range(count)]


def as_jsonl(texts, **options):
    return "".join(json.dumps({"id": n, "text": text}, **options) + "\n" for n, text in enumerate(texts)).encode()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def texts_of(packed):
    documents = [document.tolist() for document in packed]
    assert all(document[-1] == END for document in documents)
    return [bytes(document[:-1]).decode() for document in documents]


def content_of(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def command(*arguments, **options):
    words = [sys.executable, "-m", "tokenmill", *map(str, arguments)]
    return subprocess.run(words, **({"capture_output": True, "text": True} | options))
