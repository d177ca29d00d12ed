"""Made-up languages to train on, and the check that transformers reads a folder as tokenmill does."""

import functools
import json
import random
from pathlib import Path

import tokenmill

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
AWKWARD = ["", " x", "a  b\n\t  c <s> [MASK] <mask></s>", "日本語 😀 e\u0301 ﬁ <0x41>  ", "-------", " " * 24 + "y"]
LATIN, CYRILLIC = ("bdfghklmnprstvz", "aeiouyó"), ("бвгджклмнпрстш", "аеиоуыя")


@functools.cache
def language(letters=LATIN, documents=300, seed=0):
    """Stems and endings of a few syllables, some far more frequent than others. The seed draws only the text."""
    draw = random.Random(str(letters))
    syllables = [start + vowel + end for start in letters[0] for vowel in letters[1] for end in ("", *letters[0][:3])]
    stems = ["".join(draw.choices(syllables, k=draw.randint(1, 3))) for _ in range(3000)]
    endings = ["", "", *draw.sample(syllables, 12)]
    weights = [1 / rank for rank in range(1, len(stems) + 1)]
    draw.seed(seed)
    gaps = [" "] * 20 + [", ", ". ", ".\n", " 12 ", "  ", "!!! "]
    return [
        "".join(stem + draw.choice(endings) + draw.choice(gaps) for stem in draw.choices(stems, weights, k=60))
        for _ in range(documents)
    ]


def write_corpus(path, texts):
    path.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    return path


def ids_of(tokenizer, texts):
    return tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]


def token_count(tokenizer, texts):
    return sum(map(len, ids_of(tokenizer, texts)))


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same_in_transformers(tokenizer, folder, texts=()):
    from transformers import AutoTokenizer

    reference, texts = AutoTokenizer.from_pretrained(folder), [*AWKWARD, *language(seed=1)[:5], *texts]
    assert reference.get_vocab() == tokenizer.get_vocab()
    assert sorted(tokenizer.get_vocab().values()) == list(range(len(tokenizer)))
    assert reference.special_tokens_map == tokenizer.special_tokens_map
    for arguments in ((texts,), (texts[1:], texts[:0:-1])):
        assert tokenizer(*arguments)["input_ids"] == reference(*arguments)["input_ids"]
    return reference


@functools.cache
def small(model, **config):
    """A tokenizer of the Latin language, from a preset or from a config."""
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        like = Path(scratch, "like.json")
        like.write_text(json.dumps(config))
        corpus = write_corpus(Path(scratch, "corpus.jsonl"), language())
        return tokenmill.train(corpus, model=model, like=like if config else None, vocab_size=900)


# One of each kind of vocabulary.
KINDS = {
    "bytes": lambda: small("bpe"),
    "unigram": lambda: small("unigram"),
    "wordpiece": lambda: small("wordpiece"),
    "fallback": lambda: small(None, tokenizer_class="LlamaTokenizer"),
    "suffix": lambda: small(None, tokenizer_class="CLIPTokenizer"),
}
