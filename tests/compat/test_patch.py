"""Under `patch()`, transformers loads tokenizers that run on our engine, and no result changes."""

import copy
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import pytest
import small_folders
import tokenizers
import transformers
from patched import CHANGES, compare, load_both
from python_classes import NAMES, assert_same_results, write_folder
from support import on_older_transformers, source
from toy_folders import write_class_folder, write_config

import tokenmill
from tokenmill.load.recipes import RECIPES

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # its class drops the step that splits digits


@pytest.fixture(autouse=True)
def fresh_notices(monkeypatch):
    monkeypatch.setattr("tokenmill.compat.patching.notices._said", set())


def load(name, *libraries, loader=transformers.AutoTokenizer, follow="transformers", **options):
    """The tokenizer, and what two loads of it warned of."""
    with tokenmill.patch(*libraries, follow=follow), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        loaded = [loader.from_pretrained(name, **options) for _ in range(2)]
    return loaded[0], [str(each.message) for each in caught if "tokenmill" in str(each.message)]


def class_folders(tmp_path, *families):
    return [write_class_folder(tmp_path / family, RECIPES[f"{family}Tokenizer"]) for family in families]


@pytest.mark.parametrize("family", ["Bert", "Roberta", "T5", "Llama", "CodeLlama", "CLIP", "Nllb", "Whisper", "XLNet"])
def test_no_result_changes(tmp_path, family):
    compare(*class_folders(tmp_path, family))


@pytest.mark.parametrize("name", ["targets/fast-v5", "targets/roberta", "targets/t5", "targets/herbert"])
def test_no_result_changes_on_real_folders(name):
    compare(source(name), changes=CHANGES[:1])


@pytest.mark.parametrize("version", ["4.57.6", "5.16.1", "5.19.0"])
def test_no_result_changes_on_older_versions(tmp_path, version):
    folders = class_folders(tmp_path, "Bert", "Roberta", "Llama", "XLNet")
    assert on_older_transformers(version, Path(__file__).with_name("older_transformers.py"), *folders) == version


@pytest.mark.parametrize("name", [name for name in NAMES if name != "CanineTokenizer"])  # that one is slow to compile
def test_no_result_changes_for_a_class_in_python(tmp_path, name, monkeypatch):
    ours, theirs = load_both(write_folder(tmp_path, name))
    for tok in (ours, theirs):
        tok.padding_side, tok.model_max_length = "left", 30
    assert_same_results(ours, theirs, 6, seed=name)
    ours, expected = pickle.loads(pickle.dumps(ours)), theirs("a b")
    monkeypatch.setattr(type(theirs), "_tokenize", None)
    assert (type(ours("a b")), ours("a b"), isinstance(ours, type(theirs))) == (type(expected), expected, True)


def test_a_class_in_python_follows_its_language_and_is_handed_back_after_other_changes(tmp_path):
    ours, theirs = load_both(write_folder(tmp_path, "M2M100Tokenizer"))
    ours.tgt_lang = "fr"
    before = ours("a", text_target="b")
    for tok in (ours, theirs):
        tok.src_lang, tok.tgt_lang = "de", "pl"
    assert ours("a", text_target="b") == theirs("a", text_target="b") != before
    assert tokenmill.is_accelerated(ours)
    assert ours.add_tokens("zebra") == theirs.add_tokens("zebra")
    with pytest.warns(UserWarning, match="changed after loading"):
        assert (ours("zebra"), tokenmill.is_accelerated(ours)) == (theirs("zebra"), False)


def test_the_real_library_neither_encodes_nor_decodes(toy_folder, monkeypatch):
    tok, said = load(toy_folder)
    for method in ("encode", "encode_batch", "decode"):
        monkeypatch.setattr(tokenizers.Tokenizer, method, None)
    assert tok.batch_decode(tok(["a b", "c"], padding=True).input_ids, True) == ["a b", "c"]
    assert (tok.encode("a"), tok.tokenize("ab"), said) == ([1, 4, 2], ["a", "##b"], [])
    assert type(tok.backend_tokenizer) is tokenizers.Tokenizer


def test_it_is_a_tokenizer_of_both_libraries(toy_folder, tmp_path):
    tok, _ = load(toy_folder, loader=transformers.BertTokenizer)
    assert isinstance(tok, transformers.BertTokenizer) and isinstance(tok, tokenmill.Tokenizer)
    assert (tok.encode_batch(["a"]).ids.tolist(), tok.count("a b")) == ([1, 4, 2], 4)
    (tmp_path / "text.txt").write_text("a b")
    assert tokenmill.count(tok, tmp_path / "text.txt") == tokenmill.count(toy_folder, tmp_path / "text.txt")


def test_the_arguments_of_servers_pass_in_silence(toy_folder, caplog):
    tok, said = load(toy_folder, code_revision=None, download_dir=None, a_new_argument=1, padding_side="left")
    assert (tokenmill.is_accelerated(tok), tok.padding_side, said, caplog.text) == (True, "left", [], "")


def test_the_patch_comes_and_goes(toy_folder):
    def is_patched():
        return tokenmill.is_accelerated(transformers.AutoTokenizer.from_pretrained(toy_folder))

    before = dict(vars(transformers.PreTrainedTokenizerBase))
    with tokenmill.patch("tiktoken"):
        assert not is_patched()
        with tokenmill.patch("transformers"):
            tokenmill.patch()
            assert is_patched()
        assert not is_patched()
    tokenmill.patch()
    tokenmill.unpatch()
    assert not is_patched()
    assert vars(transformers.PreTrainedTokenizerBase) == before
    with pytest.raises(ValueError, match="not 'torch'"):
        tokenmill.patch("torch")


def test_patching_first_imports_none_of_the_libraries(toy_folder):
    program = """
import sys, tokenmill
tokenmill.patch()
assert not {"transformers", "tokenizers", "tiktoken", "numpy"} & set(sys.modules)
from transformers import AutoTokenizer
assert tokenmill.is_accelerated(AutoTokenizer.from_pretrained(sys.argv[1]))
"""
    subprocess.run([sys.executable, "-W", "error::UserWarning", "-c", program, toy_folder], check=True)


def test_other_ids_than_the_folders_are_told_once_and_auto_corrects_them():
    text, own = "a  1984", tokenmill.AutoTokenizer.from_pretrained(source(SMOL))
    tok, said = load(SMOL)
    assert tok.encode(text) == transformers.AutoTokenizer.from_pretrained(SMOL).encode(text) != own.encode(text)
    assert len(said) == 1 and 'patch(follow="auto")' in said[0]

    tok, said = load(SMOL, follow="auto")
    chat = [{"role": "user", "content": f"{text}<|im_end|>"}]
    for twin in (tok, pickle.loads(pickle.dumps(tok))):
        assert (twin(text).input_ids, said) == (own.encode(text), [])
        assert twin.apply_chat_template(chat).input_ids == own.apply_chat_template(chat).input_ids


def test_a_patched_tokenizer_extends_a_chat():
    tok, _ = load(source(SMOL))
    chat = [{"role": role, "content": "Hi"} for role in ("user", "assistant", "user")]
    ids = tok.apply_chat_template(chat[:2], continue_final_message=True).input_ids
    assert (
        tok.extend_chat(ids, chat[:2], chat[2:]) == tok.apply_chat_template(chat, add_generation_prompt=True).input_ids
    )


def test_auto_keeps_its_corrections_in_a_copy():
    name, text = source("google-t5/t5-small"), "Ａ\u0301b"
    tok, _ = load(name, follow="auto")
    own = tokenmill.AutoTokenizer.from_pretrained(name).encode(text)
    assert copy.deepcopy(tok).encode(text) == own != tok.backend_tokenizer.encode(text).ids


@pytest.mark.parametrize("follow", ["transformers", "auto"])
def test_clip_turns_its_suffix_into_spaces(follow):
    tok, _ = load(source("zoo/clip"), follow=follow)
    assert tok.decode(tok.encode("a cat"), skip_special_tokens=True) == "a cat"


class Mine(transformers.BertTokenizer):
    pass


def test_a_class_that_is_refused_is_left_with_one_warning(toy_folder, tmp_path):
    for folder, loader, reason in [
        (toy_folder, Mine, "Mine is not one of that library's own"),
        (toy_folder, transformers.LayoutLMv2Tokenizer, "boxes"),
        (write_config(tmp_path, tokenizer_class="MgpstrTokenizer"), transformers.AutoTokenizer, "MgpstrTokenizer"),
    ]:
        (tmp_path / "vocab.json").write_text('{"[GO]": 0, "[s]": 1, "a": 2}')
        tok, said = load(folder, loader=loader)
        assert not tokenmill.is_accelerated(tok)
        assert len(said) == 1 and reason in said[0]


def test_code_from_the_folder_is_left_to_transformers(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(sys, "path", list(sys.path))
    keys = small_folders.config(tokenizer_class="Own", auto_map={"AutoTokenizer": [None, "own.Own"]})
    code = "import transformers\nclass Own(transformers.TokenizersBackend): pass"
    folder = small_folders.write(tmp_path / "model", keys, small_folders.file("own.py", code))
    tok, said = load(folder, trust_remote_code=True)
    assert type(tok).__name__ == "Own" and not tokenmill.is_accelerated(tok)
    assert len(said) == 1 and "code from the model's folder" in said[0]


def test_a_version_that_was_never_compared_is_left_alone(toy_folder, monkeypatch):
    monkeypatch.setattr(tokenizers, "__version__", "1.0.1")
    tok, said = load(toy_folder, "transformers")
    assert not tokenmill.is_accelerated(tok)
    assert len(said) == 1 and "tokenizers is at 1.0," in said[0]


def test_an_edit_that_only_tokenizers_can_run_hands_the_tokenizer_back(toy_folder):
    class Reversing:
        def normalize(self, text):
            text.replace("a", "b")

    tok, _ = load(toy_folder)
    tok.backend_tokenizer.normalizer = tokenizers.normalizers.Normalizer.custom(Reversing())
    with pytest.warns(UserWarning, match="written in Python"):
        assert (tok.encode("a"), tok.decode([4]), tokenmill.is_accelerated(tok)) == ([1, 5, 2], "a", False)
    tok.backend_tokenizer.normalizer = None
    assert (tok.encode("a"), tokenmill.is_accelerated(tok)) == ([1, 4, 2], True)


def test_an_added_token_that_tokenizers_does_not_normalize_again_keeps_its_result(toy_folder):
    ours, theirs = load_both(toy_folder)
    for tok in (ours, theirs):
        tok.add_tokens("ZZ")
        tok.backend_tokenizer.normalizer.lowercase = False
    with pytest.warns(UserWarning, match="normalizes the added token 'ZZ' otherwise"):
        assert ours.encode("ZZ zz") == theirs.encode("ZZ zz") == [1, 0, 14, 2]


def test_a_special_token_that_the_config_makes_plain_is_still_skipped(tmp_path):
    plain = small_folders.declared({small_folders.BOS: "<s>"}, special=False, normalized=False)
    ours, theirs = load_both(small_folders.write(tmp_path, plain, small_folders.config(bos_token=None)))
    assert not ours.added_tokens_decoder[small_folders.BOS].special
    assert ours.decode([small_folders.BOS], True) == theirs.decode([small_folders.BOS], True) == ""


def test_shallow_copies_share_their_backend_as_in_transformers(toy_folder):
    for tok in load_both(toy_folder):

        class Caching(tok.__class__):
            pass

        twin = copy.copy(tok)
        twin.__class__ = Caching
        assert tok.encode("zz") == [1, 0, 2]
        twin.add_tokens("zz")
        assert tok.encode("zz") == twin.encode("zz") == [1, 14, 2]


def test_the_fingerprint_of_datasets_follows_the_vocabulary(toy_folder):
    hasher = pytest.importorskip("datasets.fingerprint").Hasher
    (first, _), (second, _) = load(toy_folder), load(toy_folder)
    second("a")
    assert hasher.hash(first) == hasher.hash(second)
    second.add_tokens("zz")
    assert hasher.hash(first) != hasher.hash(second)
