"""What transformers has no method for: flat batches, counts, chunks and streams."""

import pickle
import random

import numpy as np
import pyarrow as pa
import pytest
from comparing import random_text

from tokenmill import AutoTokenizer


def test_flat_batches_and_counts_equal_the_call(both):
    ours, theirs = both
    rng = random.Random(3)
    texts = [random_text(rng, ours) for _ in range(30)]
    for options in ({}, {"add_special_tokens": False}, {"split_special_tokens": True}, {"max_length": 7}):
        expected = theirs(texts, return_offsets_mapping=True, **options)
        batch = ours.encode_batch(texts, return_offsets=True, **options)
        assert [row.tolist() for row in batch] == expected["input_ids"]
        assert list(map(tuple, batch.offsets.tolist())) == [span for row in expected["offset_mapping"] for span in row]
        if "max_length" not in options:
            assert ours.count(texts, **options).tolist() == list(map(len, expected["input_ids"]))
            assert ours.count(texts[0], **options) == len(expected["input_ids"][0])


TEXTS = ["a b", "", "é ab", "c"]


@pytest.mark.parametrize(
    "texts",
    [
        tuple(TEXTS),
        dict.fromkeys(TEXTS).keys(),
        np.array(TEXTS),
        np.array(TEXTS, object),
        pa.array(TEXTS),
        pa.array(TEXTS, pa.large_string()),
        pa.array(TEXTS, pa.string_view()),
        pa.array(TEXTS).dictionary_encode(),
        pa.array([None, "b", *TEXTS, None])[2:-1],
        pa.chunked_array([TEXTS[:1], [], TEXTS[1:2], TEXTS[2:]], pa.string()),
    ],
)
def test_every_container_of_texts(toy, texts):
    batch = toy.encode_batch(texts)
    assert batch.to_arrow().to_pylist() == toy(TEXTS)["input_ids"]
    assert toy.count(texts).tolist() == np.diff(batch.row_starts).tolist() == [4, 2, 5, 3]


def test_a_flat_batch_is_a_sequence_of_views(toy):
    batch = toy.encode_batch(TEXTS)
    assert (len(batch), batch.ids.dtype, batch.offsets) == (4, np.uint32, None)
    assert batch[-1].tolist() == pickle.loads(pickle.dumps(batch))[3].tolist() == [1, 6, 2]
    assert np.shares_memory(batch[0], batch.ids)
    assert len(toy.encode_batch([])) == len(toy.encode_batch(pa.array([], pa.string())).to_arrow()) == 0
    with pytest.raises(IndexError):
        batch[4]


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        (pa.chunked_array([["a"], ["b", None]]), ValueError, "text 2 is null"),
        (pa.array([1]), TypeError, "must hold strings"),
        (np.array([["a"]]), ValueError, "one dimension"),
        ("a b", TypeError, "not one str"),
        (["a", None], TypeError, "str"),
    ],
)
def test_bad_batches(toy, texts, error, message):
    with pytest.raises(error, match=message):
        toy.encode_batch(texts)


def test_chunks_fit_and_cover(both):
    ours, _ = both
    rng = random.Random(4)
    for _ in range(15):
        text, budget = random_text(rng, ours, most=80), rng.choice([9, 16, 40])
        chunks = ours.chunk(text, budget)
        assert "".join(chunks) == text
        assert all(chunks)
        assert len(chunks) <= 2 * ours.count(text) / (budget - 2) + 1
        overlapping = ours.chunk(text, budget, overlap=rng.randint(1, 5))
        assert len(overlapping) >= len(chunks) - 1
        assert all(chunk in text for chunk in overlapping)
        assert not text or (text.startswith(overlapping[0]) and text.endswith(overlapping[-1]))
        assert all(len(ours.encode(chunk)) <= budget for chunk in chunks + overlapping)


def test_chunks_by_example(toy):
    assert toy.chunk("a b c a b", 5) == ["a b c", " a b"]
    assert toy.chunk("a b c . ,", 3, overlap=1, add_special_tokens=False) == ["a b c", " c . ,"]
    assert toy.chunk("  ", 5) == ["  "]
    for arguments, message in (((2,), "no room"), ((5, 3), "overlap"), ((5, -1), "overlap")):
        with pytest.raises(ValueError, match=message):
            toy.chunk("a", *arguments)


def test_a_character_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match="single character '🙂' at position 1"):
        AutoTokenizer.from_pretrained("openai-community/gpt2").chunk("a🙂", 1)


def test_a_stream_gives_the_decode(both):
    ours, _ = both
    rng = random.Random(5)
    for _ in range(40):
        ids, skip = ours.encode(random_text(rng, ours).replace("\ufffd", "")), rng.random() < 0.5
        stream = ours.decode_stream(skip_special_tokens=skip)
        pieces = [stream.step(token_id) for token_id in ids]
        assert "".join(pieces) + stream.finish() == ours.decode(ids, skip, clean_up_tokenization_spaces=False)
        cut = rng.randint(0, len(ids))
        primed = ours.decode_stream(ids[:cut], skip_special_tokens=skip)
        assert [primed.step(token_id) for token_id in ids[cut:]] == pieces[cut:]


def test_a_stream_holds_half_a_character_back():
    gpt2 = AutoTokenizer.from_pretrained("openai-community/gpt2")
    first, second = gpt2.encode("🙂")
    assert gpt2.token_bytes(first) + gpt2.token_bytes(second) == "🙂".encode()
    stream = gpt2.decode_stream()
    assert [stream.step(first), stream.step(second), stream.step(first), stream.finish()] == ["", "🙂", "", "\ufffd"]
    with pytest.raises(IndexError):
        gpt2.token_bytes(len(gpt2))
