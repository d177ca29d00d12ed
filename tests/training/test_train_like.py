"""A config alone, or an old tokenizer, becomes a new one that transformers reads alike."""

import json
import shutil

import pytest
from differential import FULL
from support import TARGETS, shared
from training_support import EXAMPLES, assert_same_in_transformers, files_in, language, small, write_corpus

import tokenmill
from tokenmill.load.recipes import RECIPES

pytestmark = pytest.mark.filterwarnings("ignore:the added tokens")
CLASSES = [name for name, recipe in RECIPES.items() if recipe.vocab_file]
SOME_CLASSES = ["T5Tokenizer", "GemmaTokenizer", "WhisperTokenizer", "MBart50Tokenizer", "XLNetTokenizer"]


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return write_corpus(tmp_path_factory.mktemp("corpus") / "a.jsonl", language())


def config_file(tmp_path, added=(), **config):
    decoder = {token_id: {"content": text, "special": True} for token_id, text in dict(added).items()}
    (tmp_path / "notes.txt").write_text(json.dumps(config | {"added_tokens_decoder": decoder}))
    return tmp_path / "notes.txt"


@pytest.mark.parametrize("name", [*(f"{target}/tokenizer_config.json" for target in TARGETS), "pasted-config.txt"])
def test_each_target_config_alone_keeps_its_tokens(tmp_path, corpus, name):
    text = shared(name).read_text(encoding="utf-8")
    config = json.loads(text[text.index("{") :])
    tokenizer = tokenmill.train(corpus, like=shared(name), vocab_size=1000, out=tmp_path)
    reference = assert_same_in_transformers(tokenizer, tmp_path)

    declared = {int(key): token for key, token in config["added_tokens_decoder"].items()}
    following = [token_id for token_id in declared if token_id > 1000]
    for token_id, token in declared.items():
        found = reference.added_tokens_decoder[1000 + following.index(token_id) if token_id > 1000 else token_id]
        assert {flag: getattr(found, flag) for flag in token} == token
    assert (tokenizer.vocab_size, len(tokenizer)) == (1000, 1000 + len(following))
    assert tokenizer.unk_token_id not in tokenizer.encode(language(seed=1)[0])
    assert tokenizer.encode("")[-1] in (tokenizer.sep_token_id, tokenizer.eos_token_id)
    assert (reference.pad_token, reference.model_max_length) == (config["pad_token"], config["model_max_length"])
    keeps_class = config["tokenizer_class"] in ("RobertaTokenizer", "HerbertTokenizer")
    assert type(reference).__name__ == (config["tokenizer_class"] if keeps_class else "TokenizersBackend")


@pytest.mark.parametrize("name", CLASSES if FULL else SOME_CLASSES)
def test_a_class_name_alone_is_enough(tmp_path, corpus, name):
    tokenizer = tokenmill.train(corpus, like=config_file(tmp_path, tokenizer_class=name), vocab_size=900, out=tmp_path)
    assert_same_in_transformers(tokenizer, tmp_path)
    assert len(tokenizer) == 900


@pytest.mark.parametrize(
    ("declared", "size", "ids", "total"),
    [
        ([0, 600, 601], None, [0, 600, 601], 602),
        ([0, 600, 601], 602, [0, 600, 601], 602),
        ([0, 600, 601], 400, [0, 400, 401], 402),
        ([0, 600, 601], 700, [0, 700, 701], 702),
        ([500, 600, 601], None, [500, 600, 601], 602),
        ([500, 600, 601], 400, [400, 401, 402], 403),
        ([0, 100, 101], 500, [0, 100, 101], 500),
    ],
)
def test_declared_ids_stay_or_follow_the_vocabulary(tmp_path, corpus, recwarn, declared, size, ids, total):
    like = config_file(tmp_path, zip(declared, ("<a>", "<b>", "<c>"), strict=True), cls_token="<b>", sep_token="<c>")
    tokenizer = tokenmill.train(corpus, like=like, vocab_size=size, out=tmp_path)
    assert tokenizer.encode("<a>") == [ids[1], ids[0], ids[2]]
    assert len(tokenizer) == total
    assert any("now follow" in str(warning.message) for warning in recwarn) == (ids != declared)
    assert_same_in_transformers(tokenizer, tmp_path)


@pytest.mark.parametrize("model", ["unigram", "wordpiece"])
def test_model_overrides_the_class_and_finds_its_unknown_token_behind_the_vocabulary(tmp_path, corpus, model):
    like = config_file(tmp_path, {600: "<unk>", 601: "<mask>"}, tokenizer_class="RobertaTokenizer")
    tokenizer = tokenmill.train(corpus, like=like, model=model, out=tmp_path)
    reference = assert_same_in_transformers(tokenizer, tmp_path)
    assert type(reference.backend_tokenizer.model).__name__.lower() == model
    assert tokenizer.encode("<unk>" if model == "unigram" else "中")[-2:] == [600, tokenizer.sep_token_id]


def test_a_whole_tokenizer_gives_its_pipeline_size_and_template(tmp_path, corpus):
    old = small("unigram")
    old.save_pretrained(tmp_path / "old")
    for like in (old, tmp_path / "old"):
        new = tokenmill.train(corpus, like=like)
        assert new.backend_tokenizer.to_str() == old.backend_tokenizer.to_str()


def test_a_folder_with_no_vocabulary_keeps_its_chat_template(tmp_path, corpus):
    shutil.copytree(EXAMPLES / "tiny", tmp_path / "like", ignore=shutil.ignore_patterns("tokenizer.json"))
    tokenizer = tokenmill.train(corpus, like=tmp_path / "like", vocab_size=300)
    assert tokenizer.apply_chat_template([{"role": "user", "content": "a"}], tokenize=False).startswith("<|start|>")


def test_special_tokens_join_or_replace_those_of_the_preset(tmp_path, corpus):
    given = ["eos_token=<end>", "pad_token=<pad>", "<a=b>"]
    tokenizer = tokenmill.train(corpus, vocab_size=300, special_tokens=given, out=tmp_path)
    assert tokenizer.get_added_vocab() == {"<end>": 0, "<pad>": 1, "<a=b>": 2}
    assert assert_same_in_transformers(tokenizer, tmp_path).all_special_tokens == ["<end>", "<pad>", "<a=b>"]


@pytest.mark.parametrize("model", ["bpe", "unigram"])
def test_too_little_text_names_the_size_that_works(tmp_path, model):
    corpus = write_corpus(tmp_path / "a.jsonl", language()[:3])
    with pytest.raises(ValueError, match="too little text for 32,000") as refusal:
        tokenmill.train(corpus, model=model, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
    most = int(str(refusal.value).split()[-3])
    assert len(tokenmill.train(corpus, model=model, vocab_size=most)) == most


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 256}, "too small.* 257"),
        ({"vocab_size": 0}, "between 1 and"),
        ({"vocab_size": 10**30}, "between 1 and"),
        ({"model": "BPE2"}, "one of bpe"),
        ({"special_tokens": ["pad_token="]}, "no text"),
        ({"split": "line"}, "for plain text"),
        ({"like": EXAMPLES / "corpus.jsonl"}, "corpus.jsonl: not valid JSON"),
    ],
)
def test_bad_arguments_are_named(corpus, options, message):
    with pytest.raises(ValueError, match=message):
        tokenmill.train(corpus, **options)


def test_the_example_tokenizer_is_what_its_command_makes(tmp_path):
    tokenmill.train(EXAMPLES / "corpus.jsonl", like=EXAMPLES / "tiny_config.json", vocab_size=1000, out=tmp_path)
    assert files_in(tmp_path) == files_in(EXAMPLES / "tiny")
