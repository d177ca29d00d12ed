"""`follow="files"` obeys what a folder declares. The oracles are sentencepiece and transformers 4."""

import functools
import json
import unicodedata

import pytest
from load_support import assert_sentencepieces_ids, awkward_texts, in_version_4
from support import documents, source
from toy_folders import TEXTS, sentencepiece_model, write_class_folder, write_config

from tokenmill import AutoTokenizer, LoadError, UnsupportedError
from tokenmill.load.recipes import RECIPES

following = functools.partial(AutoTokenizer.from_pretrained, follow="files")
CODE = "def f(x):\n    if x:\n\treturn  1\r\n" + " " * 30 + "pass\n"
RAW = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False}
SYMBOLS = {"user_defined_symbols": ("<x>", "▁▁", "\n", "a.b")}


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {"normalization_rule_name": "nmt_nfkc"},
        SYMBOLS | {"normalization_rule_name": "nmt_nfkc_cf", "byte_fallback": True},
        SYMBOLS | {"remove_extra_whitespaces": False},
        SYMBOLS | RAW | {"byte_fallback": True, "split_by_whitespace": False},
        SYMBOLS | RAW | {"byte_fallback": True, "add_dummy_prefix": False},
        {"add_dummy_prefix": False},
    ],
)
def test_a_sentencepiece_model_gives_its_own_ids(model_type, options, tmp_path):
    (tmp_path / "m.model").write_bytes(model := sentencepiece_model(model_type=model_type, **options))
    assert_sentencepieces_ids(following(tmp_path / "m.model"), model, awkward_texts(400))


def test_thousands_of_user_defined_pieces(tmp_path):
    symbols = tuple(f"<u{number}>" for number in range(5000))
    model = sentencepiece_model(model_type="bpe", user_defined_symbols=symbols, add_dummy_prefix=False, **RAW)
    (tmp_path / "m.model").write_bytes(model)
    assert_sentencepieces_ids(following(tmp_path / "m.model"), model, awkward_texts(200))


@pytest.mark.parametrize("name", ["targets/t5/spiece.model", "zoo/llama2/tokenizer.model", "zoo/albert/spiece.model"])
def test_real_models_give_their_own_ids(name):
    tok = following(source(name).removesuffix("/spiece.model") if "t5" in name else source(name))
    texts = [text[:2000] for corpus in ("en", "code", "multi") for text in documents(corpus, 10)] + awkward_texts(300)
    with open(source(name), "rb") as model:
        plain = [text for text in texts if not any(token in text for token in tok.all_special_tokens)]
        assert_sentencepieces_ids(tok, model.read(), plain)


def test_t5_gives_indented_code_back():
    tok = following(source("targets/t5"))
    assert "▁▁▁▁" in tok.tokenize(CODE)
    for text in (CODE, f"   {CODE}"):
        assert tok.decode(tok.encode(text), skip_special_tokens=True) == text
    assert "▁▁▁▁" not in AutoTokenizer.from_pretrained(source("targets/t5"), follow="transformers").tokenize(CODE)


@pytest.mark.parametrize("name", ["fast-v5", "roberta", "t5", "herbert", "qwen-modernbert"])
def test_the_targets_tokens_have_the_stated_ids(name):
    tok = following(source(f"targets/{name}"))
    with open(source(f"targets/{name}/tokenizer_config.json"), encoding="utf-8") as file:
        config = json.load(file)
    for token_id, token in config["added_tokens_decoder"].items():
        assert tok.convert_tokens_to_ids(token["content"]) == int(token_id)
    for key in [key for key in config if key.endswith("_token")] + ["model_max_length", "clean_up_tokenization_spaces"]:
        assert getattr(tok, key) == config[key]


SENTENCES = ["Hello world , it 's zażółć .", "go</s>home", "a[MASK]b", "x 日本😀"]
IN_VERSION_4 = [  # The last item chooses the fast class, where only that one obeys the key.
    ("t5", {}, False),
    ("t5", {"legacy": False}, False),
    ("t5", {"add_prefix_space": False}, True),
    ("t5", {"extra_ids": 3}, False),
    ("roberta", {"add_prefix_space": True, "trim_offsets": False}, True),
    ("roberta", {"errors": "ignore"}, False),
    ("fast-v5", {"clean_up_tokenization_spaces": True}, True),
]
RESULTS = """
def results(tok, texts, exact_decode):
    rows = [dict(tok(text)) for text in texts]
    cut = [row["input_ids"][:-2] for row in rows] if exact_decode else []
    return [rows, len(tok), [tok.decode(ids, skip_special_tokens=True) for ids in cut]]
"""


def test_keys_act_as_in_transformers_4():
    cases = [(source(f"targets/{name}"), keys, fast, fast or name != "t5") for name, keys, fast in IN_VERSION_4]
    expected = in_version_4(
        RESULTS + "answer = [results(AutoTokenizer.from_pretrained(folder, use_fast=fast, **keys), given[1], exact)"
        " for folder, keys, fast, exact in given[0]]",
        [cases, SENTENCES],
    )
    exec(RESULTS, names := {})
    for (folder, keys, _, exact), wanted in zip(cases, expected, strict=True):
        assert names["results"](following(folder, **keys), SENTENCES, exact) == wanted, (folder, keys)


def test_herberts_keys(tmp_path):
    folder = write_class_folder(tmp_path, RECIPES["HerbertTokenizer"], do_lowercase_and_remove_accent=True)
    ignoring, obeying = AutoTokenizer.from_pretrained(folder), following(folder)
    text = "Zażółć CAFÉ"
    folded = "".join(c for c in unicodedata.normalize("NFD", text.lower()) if unicodedata.category(c) != "Mn")
    assert obeying.encode(text) == ignoring.encode(folded) != ignoring.encode(text)
    assert obeying("a", "b")["token_type_ids"] == [0, 0, 0, 1, 1]
    assert "token_type_ids" not in ignoring("a", "b")


def test_clean_up_applies_to_bpe(tmp_path):
    folder = write_class_folder(tmp_path, RECIPES["GPT2Tokenizer"], clean_up_tokenization_spaces=True)
    for tok, expected in ((following(folder), "a, b."), (AutoTokenizer.from_pretrained(folder), "a , b .")):
        assert tok.decode(tok.encode("a , b .")) == expected


@pytest.mark.parametrize("name", ["T5Tokenizer", "LlamaTokenizer"])
def test_sampling_is_seeded(name, tmp_path):
    folder = write_class_folder(tmp_path, RECIPES[name], sp_model_kwargs={"enable_sampling": True, "alpha": 0.3})

    def draws(tok):
        return [tuple(tok.tokenize(TEXTS[0])) for _ in range(10)]

    first, again, other = (draws(following(folder, seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert len(set(first)) > 1
    assert len({"".join(tokens) for tokens in first}) == 1
    assert len(set(draws(AutoTokenizer.from_pretrained(folder)))) == 1
    with pytest.raises(UnsupportedError, match="sp_model_kwargs has 'reverse'"):
        following(folder, sp_model_kwargs={"reverse": True})


def test_stated_ids_are_the_ids(tmp_path):
    added = {"900": {"content": "<late>"}, "800": {"content": "<early>"}}
    folder = write_class_folder(tmp_path, RECIPES["GPT2Tokenizer"], added_tokens_decoder=added)
    assert following(folder).encode("<early><late>") == [800, 900]
    tok = AutoTokenizer.from_pretrained(folder)
    assert tok.encode("<early><late>") == [tok.vocab_size, tok.vocab_size + 1]


@pytest.mark.parametrize(
    ("added", "clash"),
    [
        ({"1": "<new>"}, "gives '<new>' the id 1, but that id belongs to '<pad>'"),
        ({"900": "<pad>"}, "gives '<pad>' the id 900, but it already has the id 1"),
        ({"900": "<new>", "901": "<new>"}, "gives '<new>' the id 900, but it already has the id 901"),
    ],
)
def test_a_clash_of_ids_is_an_error(added, clash, tmp_path):
    write_class_folder(tmp_path, RECIPES["GPT2Tokenizer"])
    write_config(tmp_path, tokenizer_class="GPT2Tokenizer", added_tokens_decoder=added)
    with pytest.raises(LoadError, match=f"tokenizer_config.json: added_tokens_decoder {clash}"):
        following(tmp_path)
