"""Other libraries take our objects for transformers', and their edits of the backend count."""

import copy
import pickle
import subprocess
import sys

import pytest
import tokenizers
import transformers

import tokenmill

OURS = "import tokenmill; tok = tokenmill.AutoTokenizer.from_pretrained(sys.argv[1]); isinstance(tok, int)\n"
THEIRS = "from transformers import PreTrainedTokenizerBase\n"


@pytest.mark.parametrize("imports", [OURS + THEIRS, THEIRS + OURS], ids=["ours first", "theirs first"])
def test_either_import_order(toy_folder, imports):
    program = f"import sys\n{imports}print(isinstance(tok, PreTrainedTokenizerBase), tok.encode('a'))"
    assert subprocess.check_output([sys.executable, "-c", program, toy_folder], text=True) == "True [1, 4, 2]\n"


def test_ordinary_use_imports_nothing_heavy(toy, toy_folder):
    heavy = {"transformers", "tokenizers", "torch", "numpy", "jinja2", "huggingface_hub", "logging"}
    program = f"import sys\n{OURS}tok.decode(tok.encode('a')); tok(['a'], padding=True); print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", program, toy_folder], text=True).split())


def test_instances_of_both(toy):
    assert isinstance(toy, transformers.PreTrainedTokenizerFast)
    assert type(toy) is tokenmill.Tokenizer
    assert isinstance(toy("a"), transformers.BatchEncoding)
    assert pickle.loads(pickle.dumps(copy.copy(toy("a")))).tokens() == ["[CLS]", "a", "[SEP]"]
    assert set(tokenmill.__all__) <= {name for name in dir(tokenmill) if getattr(tokenmill, name)}


def test_a_copy_can_be_given_a_subclass(toy):
    class Caching(toy.__class__):
        def __len__(self):
            return 99

    twin = copy.copy(toy)
    twin.__class__ = Caching
    twin.pad_token = "b"
    assert (len(twin), len(toy), twin(["", "a"], padding=True).input_ids[0]) == (99, 14, [1, 2, 5])
    assert not hasattr(twin, "image_token")
    assert tokenizers.decoders.DecodeStream(skip_special_tokens=False).step(twin._tokenizer, 4) == "a"


def test_edits_of_the_backend_count(toy):
    toy.backend_tokenizer.normalizer = tokenizers.normalizers.Replace("x", "b")
    assert toy.encode("x A") == [1, 5, 0, 2]

    held = toy._tokenizer
    assert toy.encode("a") == [1, 4, 2]
    toy.pad_token = "b"
    held.post_processor = tokenizers.processors.TemplateProcessing("$A c", special_tokens=[("c", 6)])
    assert toy.encode("a") == [4, 6]
    held.add_tokens(["zz"])
    del held
    assert pickle.loads(pickle.dumps(toy)).encode("zz x") == [14, 5, 6]

    toy.add_tokens("yy")
    assert toy.backend_tokenizer.token_to_id("yy") == 15


EDITS = {
    "a model of the same size": lambda backend: setattr(
        backend,
        "model",
        tokenizers.models.WordLevel({token: 13 - at for token, at in backend.get_vocab(False).items()}, "a"),
    ),
    "a token of the vocabulary": lambda backend: backend.add_tokens(["b"]),
    "a special token": lambda backend: backend.add_special_tokens(["c"]),
    "a model's option": lambda backend: setattr(backend.model, "unk_token", "c"),
    "a component's option": lambda backend: setattr(backend.normalizer[0], "lowercase", False),
    "a step of a sequence": lambda backend: backend.normalizer.__setitem__(0, tokenizers.normalizers.NFC()),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_no_edit_of_the_backend_is_lost(toy, edit):
    backend, text = toy.backend_tokenizer, "a A bb cc yy"
    backend.normalizer = tokenizers.normalizers.Sequence([tokenizers.normalizers.BertNormalizer()])
    toy.add_tokens("yy")
    before = toy.encode(text)
    assert before == backend.encode(text).ids
    edit(backend)
    assert toy.encode(text) == backend.encode(text).ids != before


def test_a_backend_that_is_held_gets_the_tokenizers_changes(toy):
    backend = toy.backend_tokenizer
    toy.add_special_tokens({"eos_token": "<end>"})
    toy.add_eos_token = True
    assert backend.encode("a<end>").ids == toy.encode("a<end>") == [4, 14, 14]


def test_the_backend_can_be_replaced(toy):
    toy._tokenizer = backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "a": 1}, "?"))
    assert (toy.encode("a"), len(toy)) == ([1], 2)
    backend.normalizer = tokenizers.normalizers.Lowercase()
    assert toy.encode("A") == [1]


def test_a_component_in_python_is_refused_until_it_is_gone(toy):
    toy.backend_tokenizer.normalizer = tokenizers.normalizers.Normalizer.custom(object())
    for _ in range(2):
        with pytest.raises(tokenmill.UnsupportedError, match="written in Python"):
            toy.encode("a")
    toy.backend_tokenizer.normalizer = None
    assert toy.encode("a") == [1, 4, 2]


def test_dropout_set_on_the_backend_keeps_look_ups_true():
    gpt2 = tokenmill.AutoTokenizer.from_pretrained("openai-community/gpt2")
    gpt2._tokenizer.model.dropout = 0.5
    batch = gpt2(["unbelievably interesting"] * 20)
    assert len(set(map(tuple, batch.input_ids))) > 1
    assert [gpt2.convert_tokens_to_ids(batch.tokens(row)) for row in range(20)] == batch.input_ids
