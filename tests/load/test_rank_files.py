"""tiktoken's rank files give tiktoken's ids."""

import json
import random
import unicodedata
from unittest import mock

import pytest
import random_texts
import tiktoken
from differential import FULL
from load_support import assert_same, read, reference_of
from support import documents, shared, source
from tiktoken.load import load_tiktoken_bpe
from tiktoken_ext import openai_public
from toy_folders import TEXTS, ranks, write_config, write_ranks

import tokenmill
from tokenmill import AutoTokenizer, LoadError, UnsupportedError
from tokenmill.load.formats import rank_patterns

LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+"
    r"|\s+(?!\S)|\s+"
)
LETTERS = "aA1'sL /\n.é"


@pytest.fixture(autouse=True)
def no_tiktoken_cache(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")


def assert_same_ids(tok, pattern, mergeable, texts):
    oracle = tiktoken.Encoding("oracle", pat_str=pattern, mergeable_ranks=mergeable, special_tokens={})
    for text in texts:
        assert tok.encode(text) == oracle.encode(text), text
        assert tok.decode(oracle.encode(text)) == text


def ranks_of_all_pairs():
    """Any two neighbours can merge, so a word boundary in the wrong place changes the ids."""
    draw, parts = random.Random(1), sorted({bytes([byte]) for byte in LETTERS.encode()})
    tokens = [left + right for left in parts for right in parts]
    draw.shuffle(tokens)
    tokens += [draw.choice(tokens) + draw.choice(parts) for _ in range(200)]
    return {token: rank for rank, token in enumerate(dict.fromkeys([*ranks(), *tokens]))}


def random_lines():
    draw = random.Random(2)
    return TEXTS + [random_texts.text(draw, list(LETTERS), ["the", "Hello"], draw.randint(1, 30)) for _ in range(500)]


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "cl100k_base", "o200k_base"])
def test_each_of_openais_vocabularies_is_split_as_in_tiktoken(name, tmp_path, monkeypatch):
    """The real files are not at hand, so a small one is given each one's digest."""
    digests = []
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda _, expected_hash: digests.append(expected_hash))
    pattern = getattr(openai_public, name)()["pat_str"]
    monkeypatch.setattr(
        rank_patterns, "hashlib", mock.Mock(**{"sha256.return_value.hexdigest.return_value": digests[0]})
    )
    write_ranks(path := tmp_path / "a.tiktoken", mergeable := ranks_of_all_pairs())
    assert_same_ids(AutoTokenizer.from_pretrained(path), pattern, mergeable, random_lines())


@pytest.mark.parametrize("name", ["cl100k_base.tiktoken", "tokenizer.model", "0a1b2c"])
def test_a_vocabulary_is_known_by_its_content(tmp_path, name):
    gpt2 = AutoTokenizer.from_pretrained(source("openai-community/gpt2"))
    tokenmill.convert(gpt2, out=tmp_path / "out", to="tiktoken")
    lines = (tmp_path / "out" / "ranks.tiktoken").read_bytes().splitlines()
    (tmp_path / name).write_bytes(b"\r\n".join(lines[:1] + lines[:0:-1]))
    text = "In 1234567 they'RE\n\n  gone"
    assert AutoTokenizer.from_pretrained(tmp_path / name).encode(text) == gpt2.encode(text)


@pytest.mark.parametrize("name", ["cl100k_base.tiktoken", "other.tiktoken", "tokenizer.model", "tiktoken.model"])
def test_an_unknown_vocabulary_needs_a_pattern_whatever_its_name(tmp_path, name):
    write_ranks(tmp_path / name, mergeable := ranks_of_all_pairs())
    for place in (tmp_path, tmp_path / name):
        with pytest.raises(LoadError, match=rf"{name}: .*split_pattern=.*tiktoken\.json"):
            AutoTokenizer.from_pretrained(place)
    given = AutoTokenizer.from_pretrained(tmp_path / name, split_pattern=r"\S+|\s+")
    assert_same_ids(given, r"\S+|\s+", mergeable, random_lines())
    (tmp_path / "tiktoken.json").write_text(json.dumps({"pat_str": LLAMA3_PATTERN}))
    for place in (tmp_path, tmp_path / name):
        assert_same_ids(AutoTokenizer.from_pretrained(place), LLAMA3_PATTERN, mergeable, random_lines())


def rank_folder(folder, mergeable=None, **settings):
    write_ranks(folder / "ranks.tiktoken", mergeable or ranks())
    (folder / "tiktoken.json").write_text(json.dumps({"pat_str": r"\S+|\s+"} | settings))
    return folder


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
def test_special_tokens_keep_their_ids_before_among_and_after_the_ranks(tmp_path, follow):
    mergeable = {token: rank + (2 if rank > 99 else 1) for token, rank in ranks().items()}
    special = {"<a>": 0, "<b>": 101, "<c>": 400, "<d>": 407}
    tok = AutoTokenizer.from_pretrained(rank_folder(tmp_path, mergeable, special_tokens=special), follow=follow)
    tok.add_tokens(["<e>"])
    assert tok.encode("<a><b>the<c><d><e>") == [0, 101, mergeable[b"the"], 400, 407, 408]
    assert tok.decode([0, 101, mergeable[b"the"], 407], skip_special_tokens=True) == "the"


def test_a_gap_among_the_ranks_does_not_give_a_new_token_a_used_id(tmp_path):
    mergeable = ranks() | {b"lo": len(ranks()) + 1}
    tok = AutoTokenizer.from_pretrained(rank_folder(tmp_path, mergeable))
    tok.add_tokens(["<new>"])
    assert tok.encode("lo<new>") == [len(ranks()) + 1, len(ranks()) + 2]


def test_text_that_pat_str_does_not_match_is_dropped_as_in_tiktoken(tmp_path):
    oracle = tiktoken.Encoding("oracle", pat_str=r"\p{L}+", mergeable_ranks=ranks(), special_tokens={})
    tok = AutoTokenizer.from_pretrained(rank_folder(tmp_path, pat_str=r"\p{L}+"))
    assert tok.encode("the 12 Hello") == oracle.encode("the 12 Hello")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pat_str": r"\p{N}{1,3}+|\s++$"}, "read otherwise than tiktoken"),
        ({"pat_str": None}, "pat_str must be a string"),
        ({"special_tokens": ["<a>"]}, "special_tokens must be an object"),
        ({"special_tokens": {"<a>": 5}}, "a rank has that id"),
    ],
)
def test_a_bad_tiktoken_json_is_named(tmp_path, settings, message):
    with pytest.raises(LoadError, match=rf"tiktoken\.json: .*{message}"):
        AutoTokenizer.from_pretrained(rank_folder(tmp_path, **settings))


def test_two_rank_files_are_ambiguous(tmp_path):
    for name in ("a.tiktoken", "b.tiktoken"):
        write_ranks(tmp_path / name, ranks())
    with pytest.raises(LoadError, match=r"a\.tiktoken, b\.tiktoken"):
        AutoTokenizer.from_pretrained(tmp_path, split_pattern=".")


def test_the_empty_token_holds_its_id(tmp_path):
    path = rank_folder(tmp_path, special_tokens={"<end>": len(ranks()) + 1}) / "ranks.tiktoken"
    path.write_bytes(path.read_bytes() + b"= %d\n" % len(ranks()))
    tok = AutoTokenizer.from_pretrained(path)
    assert_same_ids(tok, r"\S+|\s+", load_tiktoken_bpe(str(path)), TEXTS)
    assert (len(tok), tok.decode([104, len(ranks()), 105])) == (len(ranks()) + 2, "hi")
    tok.save_pretrained(tmp_path / "json")
    tokenmill.convert(tmp_path / "json", out=tmp_path / "again", to="tiktoken")
    assert (tmp_path / "again" / "ranks.tiktoken").read_bytes() == path.read_bytes()


@pytest.mark.skipif(not FULL, reason="slow")
def test_llama3s_rank_file():
    path = shared("zoo/llama3/llama3.tiktoken")
    texts = [text for corpus in ("en", "code", "zh", "multi") for text in documents(corpus, 30)]
    assert_same_ids(AutoTokenizer.from_pretrained(path), LLAMA3_PATTERN, load_tiktoken_bpe(str(path)), texts)


@pytest.mark.parametrize("name", ["tiktoken.model", "tokenizer.model"])
def test_a_folder_with_a_rank_file_loads_as_in_the_reference(name, tmp_path):
    write_ranks(tmp_path / name, ranks())
    added = {len(ranks()) + 2: {"content": "<end>", "special": True}}
    write_config(tmp_path, tokenizer_class="PreTrainedTokenizerFast", added_tokens_decoder=added, eos_token="<end>")
    assert_same(read(tmp_path), reference_of(tmp_path))


KIMI_WORDS = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]%s[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]%s"
KIMI_PATTERN = "|".join(
    [
        r"[\p{Han}]+",
        *(
            rf"[^\r\n\p{{L}}\p{{N}}]?{KIMI_WORDS % counts}(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
            for counts in map(tuple, ("*+", "+*"))
        ),
        r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ]
)


def remote_folder(folder, name, code, mergeable, **config):
    write_ranks(folder / name, mergeable)
    return write_config(
        folder, tokenizer_class=code.partition(".")[2], auto_map={"AutoTokenizer": [code, None]}, **config
    )


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
def test_kimis_class_brings_its_pattern_and_reserved_tokens(follow, tmp_path):
    mergeable = ranks_of_all_pairs()
    mergeable |= {"a中".encode()[:2]: len(mergeable)}
    end = len(mergeable)
    added = {end: {"content": "[BOS]", "special": True}, end + 2: {"content": "<call>", "special": False}}
    remote_folder(
        tmp_path, "tiktoken.model", "tokenization_kimi.TikTokenTokenizer", mergeable, added_tokens_decoder=added
    )
    tok = AutoTokenizer.from_pretrained(tmp_path, follow=follow)
    tok.save_pretrained(tmp_path / "saved")
    assert "auto_map" not in (tmp_path / "saved" / "tokenizer_config.json").read_text()
    for twin in (tok, AutoTokenizer.from_pretrained(tmp_path / "saved", follow=follow)):
        assert_same_ids(twin, KIMI_PATTERN, mergeable, [*random_lines(), "a中a"])
        ids = twin.encode(f"[BOS]<call><|reserved_token_{end + 255}|>")
        assert (ids, len(twin), twin.bos_token_id) == ([end, end + 2, end + 255], end + 256, end)
        assert twin.decode(ids, skip_special_tokens=True) == "<call>"


def test_the_first_qwens_class_brings_its_pattern_nfc_and_special_tokens(tmp_path):
    mergeable = ranks_of_all_pairs()
    tok = AutoTokenizer.from_pretrained(
        remote_folder(tmp_path, "qwen.tiktoken", "tokenization_qwen.QWenTokenizer", mergeable)
    )
    composed = [unicodedata.normalize("NFC", line) for line in random_lines()]
    assert_same_ids(tok, LLAMA3_PATTERN.replace("{1,3}", ""), mergeable, composed)
    assert tok.encode("e\u0301") == tok.encode("é")
    assert tok.encode("<|endoftext|><|im_end|><|extra_204|>") == [len(mergeable) + offset for offset in (0, 2, 207)]
    (tmp_path / "config.json").write_text('{"visual": {}}')  # Qwen-VL has other code under the same name.
    with pytest.raises(UnsupportedError, match="never runs"):
        AutoTokenizer.from_pretrained(tmp_path)


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_an_unknown_class_is_refused_until_its_pattern_is_given(follow, tmp_path):
    remote_folder(tmp_path, "tiktoken.model", "tokenization_other.TikTokenTokenizer", mergeable := ranks_of_all_pairs())
    with pytest.raises(UnsupportedError, match=r"never runs\. To load tiktoken\.model.*pat_str.*special_tokens"):
        AutoTokenizer.from_pretrained(tmp_path, follow=follow)
    added = {len(mergeable): "<end>"}
    given = AutoTokenizer.from_pretrained(
        tmp_path, follow=follow, split_pattern=KIMI_PATTERN, added_tokens_decoder=added
    )
    described = {"pat_str": KIMI_PATTERN, "special_tokens": {"<end>": len(mergeable)}}
    (tmp_path / "tiktoken.json").write_text(json.dumps(described))
    for tok in (given, AutoTokenizer.from_pretrained(tmp_path, follow=follow)):
        assert_same_ids(tok, KIMI_PATTERN, mergeable, random_lines())
        assert tok.encode("<end>") == [len(mergeable)]
