"""Small tokenizer folders in every format, made from a few lines of text."""

import base64
import functools
import io
import json
import random
import tempfile
from pathlib import Path

import sentencepiece
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

TEXTS = [
    "Hello world. The quick brown fox doesn't jump over 1234 lazy dogs!",
    "  two  spaces\tand a tab\n\nZażółć gęślą jaźń, café ﬁn ``quoted'' 中文 ",
    "def f(x):\n    if x:\n        return x + 1\n",
    "-------",
    "",
]
MARKERS = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", "[CLS]", "[SEP]", "<|endoftext|>"]
WHISPER_MARKERS = [f"<|{name}|>" for name in ("startoftranscript", "en", "zh", "de", "transcribe", "notimestamps")]


def _lines():
    draw, words = random.Random(1), " ".join(TEXTS).split()
    return [" ".join(draw.choices(words, k=8)) for _ in range(200)]


@functools.cache
def sentencepiece_model(**options):
    """The bytes of a model. Lists of symbols are given as tuples."""
    model = io.BytesIO()
    options = {key: list(value) if isinstance(value, tuple) else value for key, value in options.items()}
    with tempfile.TemporaryDirectory() as folder:
        if "normalization_rule_name" not in options:  # The usual map is 240 kB, and slow to write and read.
            options["normalization_rule_tsv"] = f"{folder}/rules.tsv"
            Path(folder, "rules.tsv").write_text("9\t20\nA\t20\nFB01\t66 69\n1\t\n")
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(_lines()),
            model_writer=model,
            vocab_size=(400 if options.get("byte_fallback") else 130) + len(options.get("user_defined_symbols", ())),
            hard_vocab_limit=False,
            minloglevel=2,
            num_threads=1,
            **options,
        )
    return model.getvalue()


@functools.cache
def _trained(kind):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]") if kind == "words" else models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel() if kind == "bytes" else pre_tokenizers.BertPreTokenizer()
    options = {"special_tokens": MARKERS + WHISPER_MARKERS, "vocab_size": 340, "show_progress": False}
    if kind == "bytes":
        options["initial_alphabet"] = pre_tokenizers.ByteLevel.alphabet()
    if kind == "ends":
        options["end_of_word_suffix"] = "</w>"
    tokenizer.train_from_iterator(
        _lines(), (trainers.WordPieceTrainer if kind == "words" else trainers.BpeTrainer)(**options)
    )
    return json.loads(tokenizer.to_str())["model"]


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")


def write_config(folder, **config):
    write_json(folder / "tokenizer_config.json", config)
    return folder


def write_bpe(folder, kind="bytes"):
    write_json(folder / "vocab.json", _trained(kind)["vocab"])
    merges = "".join(f"{left} {right}\n" for left, right in _trained(kind)["merges"])
    (folder / "merges.txt").write_text(f"#version: 0.2\n{merges}", encoding="utf-8")


def write_word_list(folder):
    vocab = _trained("words")["vocab"]
    (folder / "vocab.txt").write_text("".join(f"{token}\n" for token in sorted(vocab, key=vocab.get)), encoding="utf-8")


def ranks():
    tokens = [bytes([byte]) for byte in range(256)] + "he,th,the, t, the,ll,llo,Hello,  ,é".encode().split(b",")
    return {token: rank for rank, token in enumerate(tokens)}


def write_ranks(path, mergeable):
    path.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in mergeable.items()))


def write_class_folder(folder, recipe, **config):
    """A folder with the vocabulary files that the class was first published with."""
    folder.mkdir(exist_ok=True)
    if recipe.vocab_file == "vocab.txt":
        write_word_list(folder)
    elif recipe.vocab_file == "vocab.json":
        write_bpe(folder, "ends" if recipe.name.startswith(("Herbert", "OpenAI")) else "bytes")
    elif recipe.vocab_file:
        options = {"model_type": "bpe", "byte_fallback": True} if recipe.sentencepiece_bpe else {}
        if recipe.vocab_file == "spiece.model" or not recipe.arrange:
            # With the unknown piece where the class assumes it.
            unk_id = recipe.fixed_ids.get("unk_token", recipe.defaults.get("unk_id", 2))
            others = [index for index in range(4) if index != unk_id]
            options |= dict(zip(("pad_id", "eos_id", "bos_id"), others, strict=True))
            options |= {"unk_id": unk_id, "control_symbols": ("[CLS]", "[SEP]")}
        (folder / recipe.vocab_file).write_bytes(sentencepiece_model(user_defined_symbols=("<x>", "▁▁"), **options))
    return write_config(folder, tokenizer_class=recipe.name, **config)


OTHER_VALUES = {
    "add_prefix_space": True,
    "strip_accents": True,
    "extra_ids": 3,
    "offset": 5,
    "wordpieces_prefix": "@@",
    "language": "German",
    "task": "transcribe",
    "src_lang": "de_DE",
    "tgt_lang": "fr_XX",
    "pad_token": "<filler>",
    "mask_token": {"__type": "AddedToken", "content": "<gap>", "rstrip": True},
}
DECLARED = {
    "additional_special_tokens": ["<one>", {"__type": "AddedToken", "content": "<two>", "lstrip": True}],
    "added_tokens_decoder": {"9000": {"content": "plain"}, "8000": {"content": "<early>", "special": True}},
    "image_token": "<image>",
    "model_max_length": 77,
}


def other_options(recipe):
    """Every option of the class at a value that is not its default."""
    options = {key: OTHER_VALUES[key] for key in recipe.defaults if key in OTHER_VALUES}
    options |= {key: not value for key, value in recipe.defaults.items() if isinstance(value, bool)}
    options.pop("return_token_type_ids", None)  # In transformers it changes the class for the rest of the process.
    return options
