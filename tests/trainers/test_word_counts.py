"""The words that training counts are those that the reference's pipeline gives its model."""

from collections import Counter

import pytest
from differential import FULL, ONE_TOKEN, PANICKED, oracle_for, outcome
from hypothesis import assume, given, settings
from pipeline_strategies import any_stages, cases, usual_stages
from training_support import language

import tokenmill
from tokenmill import _core
from tokenmill.engine import Engine
from tokenmill.load.json_reader import spec_from_json
from tokenmill.trainers.blueprint import PRESETS
from tokenmill.trainers.word_counts import count_words
from tokenmill.training.inputs import memory_budget


def as_counter(words):
    return Counter(dict(words.most_frequent(len(words))))


def check_counts(case):
    # With no token that matches, a Unigram model shows each word as one unknown token with the word's text.
    added = [token | {"id": number} for number, token in enumerate(case.description["added_tokens"], 1)]
    description = case.description | {"added_tokens": added, "post_processor": None}
    oracle = outcome(oracle_for, description | {"model": {"type": "Unigram", "unk_id": 0, "vocab": [["\uf8ff", 0.0]]}})
    assume(oracle != PANICKED)
    encodings = [(text, outcome(oracle.encode, text)) for text in case.texts]
    encodings = [(text, encoding) for text, encoding in encodings if not isinstance(encoding, str)]
    expected = Counter(
        token for _, found in encodings for token, token_id in zip(found.tokens, found.ids, strict=True) if not token_id
    )
    spec = spec_from_json(description | {"model": ONE_TOKEN | {"vocab": {"\uf8ff": 0}}})
    for part_size in (None, 8):
        counter = _core.WordCounter(Engine.from_spec(spec, part_size=part_size)._encoder, 1 << 40)
        counter.add([text for text, _ in encodings])
        assert as_counter(counter.finish()) == expected


@pytest.mark.parametrize("stages", [any_stages, usual_stages], ids=["any", "usual"])
def test_random_pipelines_count_the_words_of_the_reference(stages):
    settings(max_examples=500 if FULL else 8)(given(cases(stages))(check_counts))()


def test_a_memory_bound_drops_only_rare_words_and_the_same_ones_on_any_threads():
    texts, before = language(documents=3000), tokenmill.get_num_threads()
    exact, found = as_counter(count_words(PRESETS["bpe"], [texts])), []
    try:
        for threads in (1, 3):
            tokenmill.set_num_threads(threads)
            with pytest.warns(UserWarning, match="left out"):
                found.append(as_counter(count_words(PRESETS["bpe"], [texts], 4 * 10**6)))
    finally:
        tokenmill.set_num_threads(before)
    assert found[0] == found[1]
    assert len(found[0]) < len(exact) / 2
    assert all(found[0][word] == count for word, count in exact.most_common(200))


def test_memory_sizes():
    assert [memory_budget(size) for size in ("500MB", "1.5 gib", "2G", 10**7)] == [5e8, 1.5 * 2**30, 2e9, 1e7]
    for size in ("lots", "-1GB", "500", "1,5GB", True):
        with pytest.raises(ValueError, match="--max-memory"):
            memory_budget(size)
