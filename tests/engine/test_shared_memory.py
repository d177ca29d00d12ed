"""The word cache that threads share, and result arrays that share pages."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import numpy as np
import pytest
from differential import engine_for, oracle_for, replace
from random_vocabularies import byte_level, random_byte_level, random_text

import tokenmill
from tokenmill.engine import IDS, OFFSETS, WORDS, EncodeOptions


@pytest.fixture(autouse=True)
def restored_settings():
    threads = tokenmill.get_num_threads()
    yield
    tokenmill.set_num_threads(threads)
    tokenmill.set_word_cache_size(64)


@pytest.fixture(scope="module")
def many_words():
    """Far more different words than the smallest cache holds, in texts that also repeat some."""
    random = Random(1)
    description, _ = random_byte_level(random, "abcdé中 ", "rising")
    words = [random_text(random, "abcdé中", random.choice([3, 7, 7, 7, 12, 40])) for _ in range(60_000)]
    texts = [" ".join(words[at : at + 200] + random.choices(words[: at + 1], k=50)) for at in range(0, len(words), 200)]
    encodings = oracle_for(description).encode_batch(texts)
    expected = {
        (IDS, "input_ids"): [encoding.ids for encoding in encodings],
        (OFFSETS, "offset_mapping"): [encoding.offsets for encoding in encodings],
        (WORDS, "word_ids"): [encoding.word_ids for encoding in encodings],
    }
    return description, texts, expected


@pytest.mark.parametrize("megabytes", [1, 64], ids=["replaced", "growing"])
@pytest.mark.parametrize("callers", [1, 4])
def test_a_cache_may_grow_or_be_replaced_under_its_readers(many_words, megabytes, callers):
    description, texts, expected = many_words
    tokenmill.set_word_cache_size(megabytes)
    tokenmill.set_num_threads(callers)
    plan = engine_for(description).plan()

    def read(caller):
        # Small batches, because a large one gets a large cache from the start.
        starts = list(range(0, len(texts), 10)) * (2 if callers == 1 else 1)
        for at in Random(caller).sample(starts, len(starts)):
            for (detail, column), rows in expected.items():
                assert plan.rows(texts[at : at + 10], None, detail).lists(column) == rows[at : at + 10]

    with ThreadPoolExecutor(callers) as pool:
        list(pool.map(read, range(callers)))


def test_the_bound_may_change_while_a_cache_is_in_use(many_words):
    description, texts, expected = many_words
    plan = engine_for(description).plan()
    for megabytes in (1, 64, 1, 2):
        tokenmill.set_word_cache_size(megabytes)
        assert list(map(plan.encode, texts)) == expected[IDS, "input_ids"]


def test_pieces_with_one_hash_keep_their_own_ids():
    """Zeros behind a short piece leave its hash as it is."""
    plan = engine_for(byte_level([], [], None), ["cuts"]).plan()
    texts = [start + "\0" * zeros for start in ("\0", "ab") for zeros in range(18)]
    for text in texts * 3 + sorted(texts * 3):
        assert plan.encode(text) == list(text.encode())


def test_a_short_piece_may_have_more_ids_than_a_record_can_count():
    plan = engine_for(byte_level([], [], None, normalizer=replace("a", "é" * 10_000)), ["cuts"]).plan()
    assert [plan.count(["a" * 60]).tolist() for _ in range(2)] == [[1_200_000]] * 2


def test_result_arrays_keep_their_values_while_others_come_and_go():
    """Arrays from 128 KiB to 2 MiB are cut from one mapping, and the dropped ones are used again."""
    random, engine, kept = Random(2), engine_for(byte_level([], [], None)), []
    edges = [kibibytes * 128 + step for kibibytes in (128, 192, 1984, 2048) for step in (-1, 0, 1)]
    for number in range(300):
        size = random.choice([random.choice(edges), random.randrange(2, 70_000), random.randrange(2, 270_000)])
        plan = engine.plan(EncodeOptions(padding="max_length", max_length=size), pad_id=number)
        array = plan.rows(["a"], None, IDS).array("input_ids")
        assert array.shape == (1, size) and array[0, 0] == ord("a") and (array[0, 1:] == number).all()
        array[:] = -number
        # A view is all that keeps some of them alive.
        kept.append((-number, array[0, ::2] if number % 2 else array))
        while len(kept) > random.choice([2, *[30] * 30]):
            value, dropped = kept.pop(random.randrange(len(kept)))
            assert np.all(dropped == value)
    assert all(np.all(array == value) for value, array in kept)
