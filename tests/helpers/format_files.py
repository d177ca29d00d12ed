"""Write small GGUF and tekken files."""

import base64
import functools
import hashlib
import json
import random
import struct
from itertools import product

from tokenmill.spec.byte_alphabet import ALPHABET, to_alphabet

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
TEKKEN_PATTERN = r"[^\r\n\p{L}\p{N}]?\p{Lu}*\p{Ll}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s+(?!\S)|\s+|\p{L}"
# For each character class that one of llama.cpp's pre-tokenizers names, a member or two.
SPLIT_PARTS = [
    *"aAsSéÉǅяЯաʰ中々〇あア가ㄱㄅกក𠀀Ᲊ1٣²𐵀\u0301\u0897.,!?'/~`$+^|(-_…。，！‘“—।😀🫩\x01\u200d\u2028\u3000\xa0\t\r\n",
    *(" ", " ", " ", "  ", "    ", "\n\n", "'s", "'LL", "'ſ", "12", "1234567", "Aa", "aA", "<sentinel:1>", "IMGIMGABZ"),
]


def gguf_bytes(keys, order="<", version=3):
    """A GGUF file with no tensors. A key with no dot is short for tokenizer.ggml.KEY, and None leaves a key out."""

    def typed(value):
        if isinstance(value, str):
            data = value.encode(errors="surrogateescape")
            return 8, struct.pack(f"{order}Q", len(data)) + data
        if isinstance(value, bytes):
            return 9, struct.pack(f"{order}IQ", 0, len(value)) + value
        if isinstance(value, list):
            if value and type(value[0]) is int:
                return 9, struct.pack(f"{order}IQ{len(value)}i", 5, len(value), *value)
            items = list(map(typed, value))
            head = struct.pack(f"{order}IQ", items[0][0] if items else 8, len(items))
            return 9, head + b"".join(data for _, data in items)
        kind, code = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}[type(value)]
        return kind, struct.pack(order + code, value)

    keys = {key: value for key, value in ({"general.architecture": "llama"} | keys).items() if value is not None}
    parts = [b"GGUF", struct.pack(f"{order}IQQ", version, 0, len(keys))]
    for key, value in keys.items():
        kind, data = typed(value)
        parts += typed(key if "." in key else f"tokenizer.ggml.{key}")[1], struct.pack(f"{order}I", kind), data
    return b"".join(parts)


def write_gguf(path, keys):
    data = gguf_bytes(keys)
    path.write_bytes(data + bytes(-len(data) % 32))
    return path


def byte_level_keys(merges=("t h", "th e", "Ġ the"), **special):
    """`special` gives the further tokens of each type, as in `control=["<a>"]`."""
    tokens = [*ALPHABET, *(merge.replace(" ", "") for merge in merges)]
    types = [NORMAL] * len(tokens)
    for name, texts in special.items():
        tokens += texts
        types += [{"normal": NORMAL, "control": CONTROL, "user_defined": USER_DEFINED}[name]] * len(texts)
    return {"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "token_type": types, "merges": list(merges)}


def scored_keys(model, pieces):
    """A llama or t5 vocabulary: three special tokens, then `pieces`, which map a text to its score and type."""
    entries = {"<unk>": (0.0, UNKNOWN), "<s>": (0.0, CONTROL), "</s>": (0.0, CONTROL)} | pieces
    if model == "llama":
        entries |= dict.fromkeys(BYTE_TOKENS, (0.0, BYTE))
    scores, types = map(list, zip(*entries.values(), strict=True))
    ids = {"unknown_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
    return {"model": model, "tokens": list(entries), "scores": scores, "token_type": types} | ids


def word_piece_keys(*pieces):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *pieces]
    ids = {"padding_token_id": 0, "unknown_token_id": 1, "bos_token_id": 2, "seperator_token_id": 3}
    return {"model": "bert", "tokens": tokens, "token_type": [CONTROL] * 4 + [NORMAL] * len(pieces)} | ids


@functools.cache
def split_probe(marks_spaces=False, is_byte_level=True):
    """A text, and a vocabulary in which any two of its symbols merge, so that a misplaced split changes the ids."""
    draw = random.Random(1)
    text = "".join(draw.choices(SPLIT_PARTS, k=30_000)) + "".join(f"a{' ' * count}" for count in (9, 40, 700)) + "b"
    spelled = to_alphabet(text.encode()) if is_byte_level else text.replace(" ", "▁" if marks_spaces else " ")
    symbols = sorted(set(spelled))
    pairs = list(product(symbols, repeat=2))
    draw.shuffle(pairs)
    singles = list(ALPHABET) if is_byte_level else [*symbols, *BYTE_TOKENS]
    unreachable = ["aAa", "'LL"]  # by merges; they show `ignore_merges`
    tokens = [*singles, *map("".join, pairs), *unreachable]
    return text, {"model": "gpt2", "tokens": tokens, "merges": list(map(" ".join, pairs)), "bos_token_id": 0}


def digest(ids):
    return hashlib.sha256(json.dumps(ids).encode()).hexdigest()[:12]


def tekken_json(tokens, special_count=30, unused=0, special_tokens=None, **config):
    """`tokens` are bytes, in the order of their ranks. The model leaves out the last `unused`."""
    sizes = {"default_vocab_size": special_count + len(tokens) - unused, "default_num_special_tokens": special_count}
    data = {
        "config": {"pattern": TEKKEN_PATTERN, "version": "v13" if special_tokens else "v3", **sizes, **config},
        "vocab": [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for rank, token in enumerate(tokens)],
    }
    if special_tokens:
        data["special_tokens"] = [{"rank": rank, "token_str": text} for rank, text in enumerate(special_tokens)]
    return data
