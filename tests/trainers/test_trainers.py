"""The three trainers, against those of tokenizers and sentencepiece."""

import io
import json
import math
import random

import pytest
import sentencepiece
from differential import FULL
from support import documents
from tokenizers import AddedToken, Tokenizer, models, pre_tokenizers, trainers
from training_support import (
    AWKWARD,
    KINDS,
    LATIN,
    assert_same_in_transformers,
    files_in,
    ids_of,
    language,
    small,
    token_count,
    write_corpus,
)

import tokenmill


def model_of(tokenizer):
    return json.loads(getattr(tokenizer, "backend_tokenizer", tokenizer).to_str())["model"]


def bare(tmp_path, model):
    """A tokenizer that splits at white space, with no vocabulary to speak of."""
    oracle = Tokenizer(model)
    oracle.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    oracle.save(str(tmp_path / "tokenizer.json"))
    return oracle, tokenmill.AutoTokenizer.from_pretrained(tmp_path / "tokenizer.json")


@pytest.mark.parametrize("corpus", [None, "code", "zh", "multi"])
def test_byte_level_bpe_has_the_merges_and_ids_of_tokenizers(tmp_path, corpus):
    texts = [text[:3000] for text in documents(corpus, 3000 if FULL else 30)] if corpus else language()
    oracle = Tokenizer(models.BPE())
    oracle.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    oracle.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=1500, show_progress=False, **options))
    assert model_of(tokenmill.train(write_corpus(tmp_path / "a.jsonl", texts), vocab_size=1500)) == model_of(oracle)


def test_ties_runs_and_limits_fall_as_in_tokenizers(tmp_path):
    _, ours = bare(tmp_path, models.BPE({"a": 0}, []))
    for seed in range(400 if FULL else 25):
        draw = random.Random(seed)
        letters = draw.choice(["a", "ab", "aab", "abcé中"])
        texts = ["".join(draw.choices(letters, k=draw.choice([1, 2, 3, 7, 40, 300]))) for _ in range(30)]
        options = draw.choice([{}, {"min_frequency": 3}, {"max_token_length": 5}, {"initial_alphabet": ["z"]}])
        oracle, size = Tokenizer(models.BPE()), draw.choice([20, 60, 5000])
        oracle.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=size, show_progress=False, **options))
        assert model_of(ours.train_new_from_iterator(texts, size, **options)) == model_of(oracle), (seed, options)


@pytest.mark.parametrize("model", ["unigram", "wordpiece"])
def test_held_out_text_takes_no_more_tokens_than_with_the_peers(model):
    ours, held_out = small(model), language(seed=1)
    oracle = Tokenizer.from_str(ours.backend_tokenizer.to_str())
    # tokenizers' trainer knows nothing of byte fallback, whose tokens take room.
    size = 900 - 256 * (model == "unigram")
    options = {"vocab_size": size, "special_tokens": ours.all_special_tokens, "show_progress": False}
    trainer = trainers.UnigramTrainer(unk_token="<unk>", **options) if model == "unigram" else None
    oracle.train_from_iterator(language(), trainer or trainers.WordPieceTrainer(**options))
    counts = [sum(map(len, oracle.encode_batch(held_out, add_special_tokens=False)))]
    if model == "unigram":
        proto = io.BytesIO()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(language()),
            model_writer=proto,
            vocab_size=900,
            byte_fallback=True,
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            minloglevel=2,
            num_threads=1,
        )
        counts.append(
            sum(map(len, sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue()).encode(held_out)))
        )
    assert len(ours) == 900
    assert token_count(ours, held_out) <= 1.01 * min(counts)


def test_unigram_scores_are_the_log_probabilities_of_its_tokens():
    tokenizer = small("unigram")
    entries = [(token, math.exp(score)) for token, score in model_of(tokenizer)["vocab"] if score]
    assert sum(share for _, share in entries) == pytest.approx(1, abs=0.01)
    tokens = [token for text in language() for token in tokenizer.tokenize(text)]
    for token, share in entries[:10]:
        assert share == pytest.approx(tokens.count(token) / len(tokens), rel=0.1)


@pytest.mark.parametrize("model", ["bpe", "unigram", "wordpiece"])
def test_the_files_do_not_depend_on_threads_or_on_the_order_of_documents(tmp_path, model):
    texts, before = language(documents=1000), tokenmill.get_num_threads()
    try:
        for threads, order in ((1, texts), (4, texts[::-1])):
            tokenmill.set_num_threads(threads)
            corpus = write_corpus(tmp_path / "a.jsonl", order)
            tokenmill.train(corpus, model=model, vocab_size=2000, out=tmp_path / str(threads))
    finally:
        tokenmill.set_num_threads(before)
    assert files_in(tmp_path / "1") == files_in(tmp_path / "4")


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_huge_words_train_and_load(tmp_path, model):
    noise = "".join(random.Random(0).choices([chr(code) for code in range(0x4E00, 0x4E80)], k=60_000))
    corpus = write_corpus(tmp_path / "a.jsonl", ["a" * 300_000, noise, "\0\0\0 \0\0\0"])
    tokenmill.train(corpus, model=model, vocab_size=400, out=tmp_path / "out")
    loaded = tokenmill.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert len(loaded.tokenize("a" * 1600)) < 110
    assert loaded.decode(loaded.encode(noise), skip_special_tokens=True) == noise


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_the_preset_gives_any_text_back(tmp_path, model):
    parts = [
        *" \t\n\r\0\x85\xa0▁Ġ<>é\u0301ﬁ①😀中\ufffd\ufeff\U0010ffff",
        "<0x41>",
        "<0xc3>",
        " ,",
        " 's",
        "<unk>",
        "bak",
    ]
    draw = random.Random(0)
    texts = [*AWKWARD, *("".join(draw.choices(parts, k=draw.randint(1, 12))) for _ in range(2000))]
    for number, seen in enumerate([language(), language() + texts * 3]):
        corpus = write_corpus(tmp_path / "a.jsonl", seen)
        trained = tokenmill.train(corpus, model=model, vocab_size=900, out=tmp_path / str(number))
        reference = assert_same_in_transformers(trained, tmp_path / str(number), texts)
        for tokenizer in (trained, tokenmill.AutoTokenizer.from_pretrained(tmp_path / str(number)), reference):
            assert tokenizer.batch_decode(ids_of(tokenizer, texts)) == texts


@pytest.mark.parametrize(("model", "token"), [("bpe", "§"), ("unigram", "<0x41>")])
def test_a_special_token_cannot_take_the_place_of_a_byte(tmp_path, model, token):
    with pytest.raises(ValueError, match="spells a byte"):
        tokenmill.train(write_corpus(tmp_path / "a.jsonl", language()), model=model, special_tokens=[token])


def test_characters_that_do_not_fit_are_named_in_a_notice(tmp_path):
    corpus = write_corpus(tmp_path / "a.jsonl", [*language(), " ".join(map(chr, range(0x4E00, 0x5000)))])
    with pytest.warns(UserWarning, match="characters do not fit"):
        tokenizer = tokenmill.train(corpus, model="unigram", vocab_size=300)
    assert len(tokenizer) == 300
    assert set("".join(LATIN)) <= tokenizer.get_vocab().keys()


def test_a_pipeline_that_never_splits_learns_no_token_across_words():
    assert [token for token in KINDS["fallback"]().get_vocab() if "▁" in token.lstrip("▁")] == []


def test_train_new_from_iterator_gives_the_ids_of_transformers(tmp_path):
    from transformers import AutoTokenizer

    small(None, tokenizer_class="RobertaTokenizer").save_pretrained(tmp_path)
    texts = language(seed=2)
    batches = [texts[start : start + 50] for start in range(0, len(texts), 50)]
    options = {"new_special_tokens": ["<x>", AddedToken("<y>", lstrip=True)], "special_tokens_map": {"<s>": "<go>"}}
    ours, theirs = (
        loader.from_pretrained(tmp_path).train_new_from_iterator(iter(batches), 700, show_progress=False, **options)
        for loader in (tokenmill.AutoTokenizer, AutoTokenizer)
    )
    # transformers adds a renamed token again under its old name, behind the vocabulary.
    assert ours.get_vocab() | {"<s>": 700} == theirs.get_vocab()
    assert ours.special_tokens_map == theirs.special_tokens_map
    assert ours.all_special_tokens == theirs.all_special_tokens
    assert ours("a <y> <go><x>", texts[0])["input_ids"] == theirs("a <y> <go><x>", texts[0])["input_ids"]


def test_train_new_from_iterator_keeps_the_most_frequent_whole_words(tmp_path):
    _, ours = bare(tmp_path, models.WordLevel({"?": 0}, "?"))
    assert ours.train_new_from_iterator(["b a c c", ["d d d a"]], 4).get_vocab() == {"?": 0, "d": 1, "a": 2, "c": 3}


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("one text", {}, "one str"),
        ([{"text": "a"}], {}, "not records"),
        ([["a", None]], {}, "not NoneType"),
        (["a"], {"shrinking_factor": 0.5}, "shrinking_factor"),
    ],
)
def test_train_new_from_iterator_refuses(texts, options, message):
    with pytest.raises(TypeError, match=message):
        small("bpe").train_new_from_iterator(texts, 300, **options)
