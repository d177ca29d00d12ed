"""A toy tokenizer whose ids anyone can work out, and small corpora."""

import json
import random
import subprocess
import sys
from pathlib import Path

from differential import added_token, tokenizer_json

from tokenmill.spec.byte_alphabet import ALPHABET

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


def write_byte_level_tokenizer(folder, without="", **config):
    """A chat model's in small. It splits digits, so its one merge, of `4` and `2`, is for those that do not."""
    vocab = {letter: byte for byte, letter in enumerate(ALPHABET) if chr(byte) not in without} | {"42": 256}
    specials = ["<|begin|>", "<|endoftext|>", "<|im_end|>", "<|stop|>"]
    added = [added_token(257 + place, token, special=True) for place, token in enumerate(specials)]
    added += [added_token(261, "<|User|>"), added_token(262, "<b>")]
    begin, text = {"SpecialToken": {"id": "<|begin|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
    description = tokenizer_json(
        model={"type": "BPE", "vocab": vocab | {t["content"]: t["id"] for t in added}, "merges": [["4", "2"]]},
        added_tokens=added,
        pre_tokenizer={
            "type": "Sequence",
            "pretokenizers": [{"type": "Digits", "individual_digits": True}, byte_level],
        },
        post_processor={
            "type": "TemplateProcessing",
            "single": [begin, text],
            "pair": [begin, text, {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<|begin|>": {"id": "<|begin|>", "ids": [257], "tokens": ["<|begin|>"]}},
        },
        decoder=byte_level,
    )
    write(folder / "tokenizer.json", json.dumps(description))
    write(folder / "tokenizer_config.json", json.dumps(config))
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
    assert all((document[0], document[-1]) == (BEGIN, END) for document in documents)
    return [bytes(document[1:-1]).decode() for document in documents]


def content_of(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def command(*arguments, **options):
    words = [sys.executable, "-m", "tokenmill", *map(str, arguments)]
    return subprocess.run(words, **({"capture_output": True, "text": True} | options))
