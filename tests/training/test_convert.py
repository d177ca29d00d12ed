"""Converted folders give the same ids in transformers, and ranks in tiktoken, or else are refused."""

import base64
import json
import random

import pytest
import tiktoken
import toy_folders
from differential import FULL, added_token, split, tokenizer_json
from support import CORPORA, documents, source
from training_support import AWKWARD, assert_same_in_transformers, ids_of, language, small
from transformers import AutoTokenizer

import tokenmill
from tokenmill.load.recipes import RECIPES
from tokenmill.spec.byte_alphabet import ALPHABET

BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}


def in_tiktoken(folder, texts):
    lines = map(bytes.split, (folder / "ranks.tiktoken").read_bytes().splitlines())
    stored = json.loads((folder / "tiktoken.json").read_bytes())
    assert stored.pop("version") == 1
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    encoding = tiktoken.Encoding("test", mergeable_ranks=ranks, **stored)
    return [encoding.encode(text, allowed_special="all") for text in texts]


def byte_level(tmp_path, tokens=(), merges=(), ignore_merges=False, **parts):
    vocab = {token: token_id for token_id, token in enumerate([*ALPHABET, *tokens])}
    model = {"type": "BPE", "vocab": vocab, "merges": list(merges), "ignore_merges": ignore_merges}
    (tmp_path / "source.json").write_text(
        json.dumps(tokenizer_json(**{"model": model, "pre_tokenizer": BYTES} | parts))
    )
    return tokenmill.AutoTokenizer.from_pretrained(tmp_path / "source.json")


def splitting(pattern):
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [split(pattern), BYTES | {"use_regex": False}]}}


@pytest.mark.filterwarnings("ignore:transformers will")
@pytest.mark.parametrize("follow", ["transformers", "files"])
@pytest.mark.parametrize("name", ["GPT2Tokenizer", "T5Tokenizer", "LlamaTokenizer"])
def test_the_folder_pins_the_reading(tmp_path, name, follow):
    old = tokenmill.AutoTokenizer.from_pretrained(
        toy_folders.write_class_folder(tmp_path / "old", RECIPES[name]), follow=follow
    )
    tokenmill.convert(old, out=tmp_path / "new")
    assert_same_in_transformers(old, tmp_path / "new", toy_folders.TEXTS)


def test_following_the_files_keeps_the_indented_code_of_t5(tmp_path):
    old, code = tokenmill.AutoTokenizer.from_pretrained(source("targets/t5"), follow="files"), "if x:\n        y = 1"
    tokenmill.convert(old, out=tmp_path)
    reference = assert_same_in_transformers(old, tmp_path, [code])
    assert reference.decode(reference.encode(code), skip_special_tokens=True) == code


def test_what_transformers_cannot_follow_gets_a_notice(tmp_path):
    folder = toy_folders.write_class_folder(
        tmp_path / "old", RECIPES["T5Tokenizer"], sp_model_kwargs={"enable_sampling": True}
    )
    with pytest.warns(UserWarning) as notices:
        tokenmill.convert(tokenmill.AutoTokenizer.from_pretrained(folder, follow="files"), out=tmp_path / "new")
    assert any("will not sample" in str(notice.message) for notice in notices)


def test_ranks_come_back_as_they_were(tmp_path):
    toy_folders.write_ranks(tmp_path / "a.tiktoken", toy_folders.ranks())
    (tmp_path / "tiktoken.json").write_text(json.dumps({"pat_str": r" ?\S+|\s+"}))
    tokenmill.convert(tmp_path / "a.tiktoken", out=tmp_path / "json")
    tokenmill.convert(tmp_path / "json", out=tmp_path / "ranks", to="tiktoken")
    assert (tmp_path / "ranks" / "ranks.tiktoken").read_bytes() == (tmp_path / "a.tiktoken").read_bytes()
    texts = toy_folders.TEXTS
    assert in_tiktoken(tmp_path / "ranks", texts) == ids_of(AutoTokenizer.from_pretrained(tmp_path / "json"), texts)


@pytest.mark.parametrize("name", [None, "openai-community/gpt2", *(["zoo/llama3", "zoo/o200k"] if FULL else [])])
def test_tiktoken_gives_the_same_ids(tmp_path, name):
    texts = [*AWKWARD, "a<|endoftext|>b", *language(seed=1)[:20]]
    texts += [text[:3000] for corpus in (CORPORA if name else ()) for text in documents(corpus, 5)]
    tokenizer = tokenmill.AutoTokenizer.from_pretrained(source(name)) if name else small("bpe")
    tokenmill.convert(tokenizer, out=tmp_path, to="tiktoken")
    assert in_tiktoken(tmp_path, texts) == ids_of(tokenizer, texts)
    for place, follow in (("", "auto"), ("", "transformers"), ("ranks.tiktoken", "auto"), ("tiktoken.json", "auto")):
        loaded = tokenmill.AutoTokenizer.from_pretrained(tmp_path / place, follow=follow)
        assert ids_of(loaded, texts) == ids_of(tokenizer, texts)
        assert loaded.get_vocab() == tokenizer.get_vocab()


def test_random_merges_are_exact_or_refused(tmp_path):
    outcomes = set()
    for seed in range(500 if FULL else 30):
        draw, tokens, merges = random.Random(seed), ["a", "b"], []
        for _ in range(draw.randint(2, 7)):
            merges.append(draw.choices(tokens, k=2))
            tokens += {"".join(merges[-1])} - set(tokens)
        plain = splitting(r"[\s\S]+")
        tokenizer = byte_level(tmp_path, tokens[2:], merges, ignore_merges=draw.random() < 0.5, **plain)
        try:
            tokenmill.convert(tokenizer, out=tmp_path / "out", to="tiktoken", force=True)
        except ValueError as error:
            outcomes.add(str(error)[:45])
            continue
        outcomes.add("exact")
        texts = tokens + ["".join(draw.choices(tokens, k=draw.randint(1, 6))) for _ in range(300)]
        assert in_tiktoken(tmp_path / "out", texts) == ids_of(tokenizer, texts), seed
    assert len(outcomes) == 3


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}}, "only BPE"),
        ({"model": {"type": "BPE", "vocab": {"a": 0}, "merges": []}}, "every byte"),
        ({"pre_tokenizer": None}, "merges characters"),
        ({"normalizer": {"type": "Lowercase"}}, "applies Lowercase"),
        ({"pre_tokenizer": BYTES | {"add_prefix_space": True}}, "no space"),
        (splitting(r"\p{N}{1,3}+|[\s\S]"), "another way"),
        (splitting(r"\s+$|[\s\S]"), "another way"),
        (splitting(r"\p{L}+|\s+"), "may make others"),
        ({"added_tokens": [added_token(256, "<a>", lstrip=True)]}, "surrounds"),
        ({"added_tokens": [added_token(256, "  "), added_token(257, "   ")]}, "may find"),
        ({"added_tokens": [added_token(256, "ab", normalized=True), added_token(257, "bc")]}, "one pass"),
        ({"tokens": ["bc", "ab"], "merges": [["a", "b"], ["b", "c"]]}, "order of the ids"),
        ({"tokens": ["ab"]}, "'ab' where the merges do not"),
    ],
)
def test_what_tiktoken_cannot_match_is_refused_with_the_reason(tmp_path, parts, reason):
    with pytest.raises(ValueError, match=reason):
        tokenmill.convert(byte_level(tmp_path, **parts), out=tmp_path / "out", to="tiktoken")
    assert [path.name for path in tmp_path.iterdir()] == ["source.json"]
