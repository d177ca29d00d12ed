"""Extending keeps every old id, and pruning every encoding that needs no removed token."""

import json
import random

import pytest
from differential import FULL
from sentencepiece import sentencepiece_model_pb2
from support import ZOO, documents, source
from toy_folders import TEXTS, sentencepiece_model
from training_support import (
    AWKWARD,
    CYRILLIC,
    KINDS,
    assert_same_in_transformers,
    ids_of,
    language,
    small,
    token_count,
    write_corpus,
)

import tokenmill
from tokenmill.state import state_of

every_kind = pytest.mark.parametrize("kind", KINDS)


@every_kind
def test_extending_keeps_old_ids_and_shortens_the_new_language(tmp_path, kind):
    old = KINDS[kind]().__copy__()
    old.add_tokens(["<behind>"])
    corpus, held_out = write_corpus(tmp_path / "a.jsonl", language(CYRILLIC)), language(CYRILLIC, seed=1)
    new, old_ids = tokenmill.extend(old, corpus, add=600, out=tmp_path)
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert list(old_ids) == list(range(len(old), len(old) + 600))
    assert {part for parts in old_ids.values() for part in parts} <= set(range(len(old)))
    assert token_count(new, held_out) < 0.5 * sum(map(len, held_out))
    assert new.unk_token_id not in new.encode(held_out[0], add_special_tokens=False)
    assert_same_in_transformers(new, tmp_path, [*held_out[:5], "a<behind>b"])
    stored = json.loads((tmp_path / "new_tokens.json").read_text())
    assert stored == {"version": 1, "old_ids": {str(key): parts for key, parts in old_ids.items()}}


@every_kind
def test_a_new_token_is_spelled_by_its_old_ids(tmp_path, kind):
    old = KINDS[kind]()
    new, old_ids = tokenmill.extend(old, write_corpus(tmp_path / "a.jsonl", language(seed=3)), add=300)
    for token_id, parts in old_ids.items():
        first, *rest = old.convert_ids_to_tokens(parts)
        assert rest
        assert first + "".join(part.removeprefix("##") for part in rest) == new.convert_ids_to_tokens(token_id)
    assert token_count(new, language(seed=1)) < token_count(old, language(seed=1))


def test_too_little_text_to_extend_by(tmp_path):
    with pytest.raises(ValueError, match=r"too little text.*--add 3 or less"):
        tokenmill.extend(small("bpe"), write_corpus(tmp_path / "a.jsonl", ["QWER"]), add=10)


def test_extending_gpt2_cuts_held_out_polish_by_a_quarter(tmp_path):
    texts, old = documents("pl", 200), tokenmill.AutoTokenizer.from_pretrained("openai-community/gpt2")
    new, _ = tokenmill.extend(old, write_corpus(tmp_path / "a.jsonl", texts[:150]), add=5000)
    assert old.get_vocab().items() <= new.get_vocab().items()
    assert token_count(new, texts[150:]) <= 0.75 * token_count(old, texts[150:])


def assert_kept_text_is_unchanged(old, new, old_to_new, texts):
    assert old.convert_ids_to_tokens(list(old_to_new)) == new.convert_ids_to_tokens(list(old_to_new.values()))
    pairs = zip(old(texts)["input_ids"], new(texts)["input_ids"], strict=True)
    pairs = [(before, after) for before, after in pairs if old_to_new.keys() >= set(before)]
    assert len(pairs) > len(texts) / 10
    assert [[old_to_new[token_id] for token_id in before] for before, _ in pairs] == [after for _, after in pairs]


@every_kind
def test_pruning_keeps_tokens_and_coverage(tmp_path, kind):
    old = KINDS[kind]().__copy__()
    old.add_tokens(["<behind>"])
    corpus, held_out = write_corpus(tmp_path / "a.jsonl", language()[:30]), language(seed=1)[:50]
    new, old_to_new = tokenmill.prune(old, corpus, vocab_size=700, out=tmp_path)
    assert (new.vocab_size, len(new)) == (700, 701)
    assert_kept_text_is_unchanged(old, new, old_to_new, " ".join(held_out).split(" "))
    texts = [*AWKWARD, *held_out]
    assert new.batch_decode(ids_of(new, texts)) == old.batch_decode(ids_of(old, texts))
    assert_same_in_transformers(new, tmp_path, ["a<behind>b"])
    stored = json.loads((tmp_path / "id_map.json").read_text())
    assert stored == {"version": 1, "old_to_new": {str(key): value for key, value in old_to_new.items()}}


@every_kind
def test_pruning_keeps_what_the_text_uses(tmp_path, kind):
    old, texts = KINDS[kind](), [language()[0][:200]]
    new, _ = tokenmill.prune(old, write_corpus(tmp_path / "a.jsonl", texts), vocab_size=700)
    assert new.tokenize(texts[0]) == old.tokenize(texts[0])


@pytest.mark.parametrize("name", ZOO if FULL else ["zoo/llama2"])
def test_pruning_follows_the_merge_that_is_used_where_a_token_has_several(tmp_path, name):
    old, texts = tokenmill.AutoTokenizer.from_pretrained(source(name)), documents("en", 20)
    new, old_to_new = tokenmill.prune(old, write_corpus(tmp_path / "a.jsonl", texts), vocab_size=9000)
    words = " ".join(texts).split(" ")
    samples = [" ".join(words[at : at + 3]) for at in random.Random(0).sample(range(len(words)), 3000)]
    assert_kept_text_is_unchanged(old, new, old_to_new, samples)


@pytest.mark.parametrize(("size", "message"), [(256, "too small.* 257"), (900, "removes nothing")])
def test_sizes_that_pruning_refuses(tmp_path, size, message):
    with pytest.raises(ValueError, match=message):
        tokenmill.prune(small("bpe"), write_corpus(tmp_path / "a.jsonl", ["a"]), vocab_size=size)


@pytest.mark.filterwarnings("ignore:the (vocabulary has|added tokens)")
@pytest.mark.parametrize("follow", ["auto", "files"])
def test_a_new_tokenizer_keeps_its_reading_and_only_its_own_ties(tmp_path, follow):
    message = sentencepiece_model_pb2.ModelProto.FromString(sentencepiece_model(model_type="bpe"))
    for piece in message.pieces:
        piece.score //= 4
    (tmp_path / "a.model").write_bytes(message.SerializeToString())
    old = tokenmill.AutoTokenizer.from_pretrained(tmp_path / "a.model", follow=follow)
    corpus = write_corpus(tmp_path / "a.jsonl", [*TEXTS, *language()[:20]])
    made = {
        "extended": tokenmill.extend(old, corpus, add=10).tokenizer,
        "pruned": tokenmill.prune(old, corpus, vocab_size=100).tokenizer,
        "retrained": old.train_new_from_iterator(TEXTS, 150),
        "other kind": tokenmill.train(corpus, like=old, model="wordpiece", vocab_size=300),
    }
    specs = {name: state_of(tokenizer).engine.spec for name, tokenizer in made.items()}
    assert {spec.corrected for spec in specs.values()} == {follow == "auto"}
    assert specs["extended"].model.tied_tokens == state_of(old).engine.spec.model.tied_tokens
    assert set() < {token for group in specs["pruned"].model.tied_tokens for token in group} <= {*made["pruned"].vocab}
    assert specs["retrained"].model.tied_tokens is None
