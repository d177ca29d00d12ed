"""A small tokenizer in which `check` finds nothing, and ways to spoil it."""

import copy
import json

from differential import added_token, tokenizer_json

from tokenmill.spec.byte_alphabet import ALPHABET

MERGES = [["c", "a"], ["ca", "t"], ["Ġ", "cat"], ["Ġ", "Ġ"], ["1", "2"]]
ENTRIES = [*ALPHABET, *map("".join, MERGES)]
BOS, EOS, PAD, NEXT = range(len(ENTRIES), len(ENTRIES) + 4)
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ eos_token }}{% endfor %}"
JSON, CONFIG = "tokenizer.json", "tokenizer_config.json"
_SPECIAL = [added_token(at, text, special=True) for at, text in enumerate(["<s>", "</s>", "<pad>"], BOS)]
SOUND = {
    JSON: tokenizer_json(
        model={"type": "BPE", "vocab": {entry: at for at, entry in enumerate(ENTRIES)}, "merges": MERGES},
        added_tokens=_SPECIAL,
        pre_tokenizer=BYTE_LEVEL,
        post_processor={"type": "BertProcessing", "cls": ["<s>", BOS], "sep": ["</s>", EOS]},
        decoder=BYTE_LEVEL,
    ),
    CONFIG: {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "pad_token": "<pad>",
        "model_max_length": 64,
        "chat_template": CHAT,
    },
    "config.json": {"vocab_size": 300, "max_position_embeddings": 64, "eos_token_id": [EOS, 5]},
}


def write(folder, *edits):
    """Each edit changes the files in place. A file that is set to None is left out."""
    files = copy.deepcopy(SOUND)
    for edit in edits:
        edit(files)
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return folder


def config(**keys):
    return lambda files: files[CONFIG].update(keys)


def pipeline(**stages):
    return lambda files: files[JSON].update(stages)


def model(**fields):
    return lambda files: files[JSON]["model"].update(fields)


def file(name, content):
    return lambda files: files.update({name: content})


def added(*tokens, **flags):
    def edit(files):
        rows = files[JSON]["added_tokens"]
        rows += [added_token(at, text, **flags) for at, text in enumerate(tokens, BOS + len(rows))]

    return edit


def declared(tokens, **flags):
    """The config's added_tokens_decoder: the special tokens of SOUND, and these tokens by id."""
    rows = {str(row["id"]): {key: row[key] for key in row if key != "id"} for row in _SPECIAL}
    return config(added_tokens_decoder=rows | {str(at): {"content": text, **flags} for at, text in tokens.items()})


def entries(*tokens):
    """Puts tokens in the vocabulary, in place of the bytes from 0xF5 up, which UTF-8 never uses."""

    def edit(files):
        vocab = files[JSON]["model"]["vocab"]
        vocab.update({token: vocab.pop(ALPHABET[0xF5 + at]) for at, token in enumerate(tokens)})

    return edit


def t5(*tokens, **keys):
    """A T5 folder. Its class takes the third token for the unknown token."""
    vocab = [[token, -1.0] for token in (*tokens, "▁", *"abcdefghijklmnopqrstuvwxyz")]
    marks = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}

    def edit(files):
        unigram = {"type": "Unigram", "vocab": vocab, "unk_id": tokens.index("<unk>")}
        files[JSON] = tokenizer_json(model=unigram, pre_tokenizer=marks, decoder=marks)
        files[CONFIG] = {"tokenizer_class": "T5Tokenizer", "extra_ids": 0, **keys}
        files["config.json"] = None

    return edit


LOWER = pipeline(normalizer={"type": "Lowercase"})
_TRIMMING = [BYTE_LEVEL | {"trim_offsets": True}, SOUND[JSON]["post_processor"]]
TRIM_OFFSETS = pipeline(post_processor={"type": "Sequence", "processors": _TRIMMING})
