"""Real tokenizers give the reference's ids, offsets and decodes on real and on awkward text."""

import functools
import json
import lzma
from itertools import islice
from random import Random

import pytest
import random_texts
from differential import FULL, assert_same
from support import CORPORA, HUB, TARGETS, ZOO, documents, reference, shared, source

from tokenmill import AutoTokenizer

SAMPLE_DOCUMENTS, SAMPLE_LENGTH = 8, 3000


class Pair:
    def __init__(self, name):
        self.name = name
        self.ours, self.theirs = AutoTokenizer.from_pretrained(source(name), follow="transformers"), reference(name)

    def assert_agree(self, texts):
        options = {"return_offsets_mapping": True, "return_attention_mask": False, "verbose": False}
        expected = self.theirs(texts, **options)
        rows = expected["input_ids"]
        batch = self.ours.encode_batch(texts)
        if [batch[index].tolist() for index in range(len(batch))] != rows or self.ours(texts, **options) != expected:
            assert_same(self.ours.encode, self.theirs.encode, texts)
            assert_same(
                lambda text: dict(self.ours(text, **options)), lambda text: dict(self.theirs(text, **options)), texts
            )
            pytest.fail("a batch differs, though each of its texts agrees alone")
        for skip in (False, True):
            ours, theirs = (
                functools.partial(side.decode, skip_special_tokens=skip) for side in (self.ours, self.theirs)
            )
            assert_same(ours, theirs, rows)


@pytest.fixture(scope="module", params=TARGETS + HUB + ZOO)
def pair(request):
    return Pair(request.param)


@functools.cache
def sample(corpus):
    return [text[:SAMPLE_LENGTH] for text in Random(0).sample(documents(corpus, 100), SAMPLE_DOCUMENTS)]


def batches(corpus):
    if not FULL:
        yield sample(corpus)
        return
    with lzma.open(shared(f"corpus/{corpus}.jsonl.xz"), "rb") as lines:
        while batch := [json.loads(line)["text"] for line in islice(lines, 100)]:
            yield batch


def test_awkward_strings(pair):
    random = Random(pair.name)
    added = [token.content for token in pair.theirs.added_tokens_decoder.values()]
    for _ in range(1000 if FULL else 20):
        letters = random_texts.alphabet(random)
        known = [*random_texts.words(random, letters, 6), "the", "Hello", "nie", *random.choices(added, k=4)]
        lengths = [0, 1, 2, 4, 8, 12, 20, 40, 70, 200]
        pair.assert_agree([random_texts.text(random, letters, known, length) for length in lengths])


def test_code_points(pair):
    random = Random(pair.name)
    blocks = list(random_texts.code_point_blocks(unused_planes=FULL))
    if not FULL:
        blocks = [blocks[0][:384], *("".join(random.sample(block, 8)) for block in blocks)]
    for block in blocks:
        pair.assert_agree([block, " ".join(block), "a".join(block)])


def test_corpus(pair):
    for corpus in CORPORA:
        for batch in batches(corpus):
            pair.assert_agree(batch)


def test_decoding_random_ids(pair):
    random = Random(pair.name)
    size = len(pair.theirs)
    ranges = [range(size), range(300), range(size - 50, size + 2)]
    rows = [[random.choice(random.choice(ranges)) for _ in range(random.randrange(12))] for _ in range(200)]
    assert_same(pair.ours.decode, pair.theirs.decode, rows)
