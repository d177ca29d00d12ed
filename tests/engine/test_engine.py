"""What comparing ids cannot show: that real tokenizers stay on the fast path, and that sampling is fair."""

import math
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from differential import added_token, assert_same_encodings, engine_for, oracle_for, tokenizer_json
from support import HUB, TARGETS, ZOO, source

import tokenmill
from tokenmill.engine import EncodeOptions, Engine
from tokenmill.load.json_reader import spec_from_json
from tokenmill.spec.models import Sampling
from tokenmill.state import state_of

DRAWS = 20_000
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True}


def unigram(entries, **parts):
    return tokenizer_json(model={"type": "Unigram", "unk_id": 0, "vocab": [["<unk>", 0.0], *entries]}, **parts)


def shares(rows):
    return {row: count / DRAWS for row, count in Counter(map(tuple, rows)).items()}


def draw(engine, text):
    return engine.plan().rows([text] * DRAWS, None, 0).lists("input_ids")


@pytest.mark.parametrize("name", TARGETS + HUB + ZOO)
def test_a_real_tokenizer_has_cuts(name):
    engine = state_of(tokenmill.AutoTokenizer.from_pretrained(source(name))).engine
    assert "cuts.edge" in engine._overlay
    assert ("unigram_cuts.edge" in engine._overlay) == (engine.model_type == "Unigram")


@pytest.mark.parametrize("part_size", [None, 64])
def test_unigram_has_no_seams_where_its_sums_round(part_size):
    """Two single dots win by a last bit, which a long word before them rounds away."""
    entries = [["▁", -1.0], ["a", -3.0], [".", -1.0], ["..", -2.0 - 2.0**-44]]
    description = unigram(entries, pre_tokenizer=METASPACE)
    oracle, engine = oracle_for(description), engine_for(description, part_size=part_size)
    assert oracle.encode("a..").tokens[-1] != oracle.encode("a" * 5000 + "..").tokens[-1]
    assert "unigram_cuts.edge" in engine._overlay
    assert_same_encodings(engine, oracle, [f"a.. {'a' * length}.. a.." for length in (*range(1, 300, 7), 5000)])


def test_an_added_token_may_end_inside_the_white_space_that_another_stripped():
    tokens = [added_token(1, "a", rstrip=True), added_token(2, "\n")]
    description = tokenizer_json(added_tokens=tokens)
    assert_same_encodings(engine_for(description), oracle_for(description), ["a\n\n", "a\n" + " " * 300 + "\nb"])


def test_an_empty_prepend_takes_the_first_characters_offsets():
    description = unigram([["é", -1.0], ["b", -1.0]], normalizer={"type": "Prepend", "prepend": ""})
    description["added_tokens"] = [added_token(3, "<s>")]
    assert_same_encodings(engine_for(description), oracle_for(description), ["é", "ébb", "b<s>éb"])


def test_dropout_is_distributed_as_the_references():
    merges = [["a", "b"], ["c", "d"], ["ab", "cd"], ["b", "c"]]
    vocab = {token: index for index, token in enumerate([*"abcd", *map("".join, merges)])}
    description = tokenizer_json(model={"type": "BPE", "vocab": vocab, "merges": merges, "dropout": 0.3})
    expected = shares(encoding.ids for encoding in oracle_for(description).encode_batch(["abcd"] * DRAWS))
    assert len(expected) == 6
    assert shares(draw(engine_for(description), "abcd")) == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("candidates", [-1, 2])
def test_unigram_draws_a_path_in_proportion_to_its_weight(candidates):
    spec = spec_from_json(unigram([["a", -1.0], ["b", -1.5], ["ab", -2.0], ["ba", -4.0]]))
    sampled = replace(spec, model=replace(spec.model, sampling=Sampling(0.5, candidates, seed=1)))
    scores = [((3, 1), -3.0), ((1, 2, 1), -3.5), ((1, 4), -5.0)]
    weights = {path: math.exp(0.5 * score) for path, score in (scores if candidates < 0 else scores[:candidates])}
    expected = {path: weight / sum(weights.values()) for path, weight in weights.items()}
    assert shares(draw(Engine.from_spec(sampled), "aba")) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("name", ["openai-community/gpt2", "google-t5/t5-small"])
def test_a_full_cache_and_any_number_of_threads_give_the_same_result(name):
    random = Random(name)
    words = ["".join(random.choices("abcdełż.-中", k=random.choice([2, 5, 9, 30]))) for _ in range(60_000)]
    counts = [0, 1, 150_000, 40, *random.choices([0, 1, 2, 30], k=3000), *[0] * 5000, 20_000]
    texts = [" ".join(random.choices(words, k=count)) for count in counts]
    engine = state_of(tokenmill.AutoTokenizer.from_pretrained(source(name))).engine
    ids, starts, spans = Engine.from_spec(engine.spec, without=frozenset({"cache", "cuts"})).plan().flat(texts, True)
    threads = tokenmill.get_num_threads()
    try:
        tokenmill.set_word_cache_size(1)
        for count in (1, 2, 7):
            tokenmill.set_num_threads(count)
            found_ids, found_starts, _ = engine.plan().flat(texts, False)
            assert (found_ids == ids).all() and (found_starts == starts).all()
            found = engine.plan().flat(texts, True)
            assert all((ours == exact).all() for ours, exact in zip(found, (ids, starts, spans), strict=True))
    finally:
        tokenmill.set_num_threads(threads)
        tokenmill.set_word_cache_size(64)


def test_trimmed_and_untrimmed_offsets_can_take_turns_on_one_encoder():
    text = "two  spaces and more spaces"
    trimming = state_of(tokenmill.AutoTokenizer.from_pretrained(source("FacebookAI/roberta-base"))).engine
    plain = trimming.with_post_processors(())
    for _ in range(2):
        for engine, spans in (
            (plain, [(0, 3), (3, 4), (4, 11), (11, 15), (15, 20), (20, 27)]),
            (trimming, [(0, 3), (4, 4), (5, 11), (12, 15), (16, 20), (21, 27)]),
        ):
            plan = engine.plan(EncodeOptions(add_special_tokens=False))
            assert list(map(tuple, plan.flat([text], True)[2].tolist())) == spans
            assert plan.rows([text], None, 1).lists("offset_mapping") == [spans]
