"""Other people's code finds the names, signatures and arguments of transformers' tokenizers."""

import copy
import inspect
import json
import os
import pickle
import random
import subprocess
import sys

import pytest
import tokenizers
import transformers
from comparing import comparable
from differential import added_token, engine_for, tokenizer_json
from support import new_reference, source
from toy_folders import write_class_folder

from tokenmill import AutoTokenizer, BatchEncoding, UnsupportedError
from tokenmill.load.recipes import RECIPES

load = AutoTokenizer.from_pretrained
CLASSES = [f"{name}Tokenizer" for name in ("Bert", "GPT2", "Roberta", "Llama", "Gemma", "T5", "CLIP", "Albert")]
MISSING = {
    "vocab_file": "a tokenizer keeps no paths: it may come from a pickle",
    "get_sentinel_tokens": "raises AttributeError in transformers",
    "get_sentinel_token_ids": "raises AttributeError in transformers",
}
REFUSED = {
    *("convert_added_tokens", "convert_to_native_format", "register_for_auto_class"),
    *("save_chat_templates", "save_vocabulary", "set_truncation_and_padding"),
}
OTHER_DEFAULTS = {
    ("from_pretrained", "revision"): 'None means "main"',
    ("from_pretrained", "trust_remote_code"): "has no effect",
}


def names_of(instance):
    """`dir` would ask `__class__`, which also lists the names of transformers' class."""
    return {name for name in [*dir(type(instance)), *vars(instance)] if not name.startswith("_")}


def signature_gaps(name, ours, theirs):
    """What a caller could pass to theirs and not, or with another meaning, to ours."""
    our, their = (inspect.signature(method).parameters for method in (ours, theirs))
    takes_any = any(each.kind == each.VAR_KEYWORD for each in our.values())
    for at, (key, each) in enumerate(their.items()):
        if each.kind == each.VAR_POSITIONAL:  # arguments for a class's constructor, which tokenmill has not
            continue
        if key not in our:
            is_met = takes_any and each.kind != each.POSITIONAL_OR_KEYWORD
        elif each.kind == each.POSITIONAL_OR_KEYWORD and (our[key].kind, list(our).index(key)) != (each.kind, at):
            is_met = False
        else:
            is_met = our[key].default == each.default or (name, key) in OTHER_DEFAULTS
        if not is_met:
            yield f"{name}({key})"


def gaps(ours, theirs):
    found = sorted(names_of(theirs) - names_of(ours) - MISSING.keys())
    for name in sorted({"__call__", "__init__"} | names_of(theirs) & names_of(ours)):
        method = getattr(theirs, name, None)
        if name in REFUSED:
            with pytest.raises(NotImplementedError):
                getattr(ours, name)()
        elif inspect.ismethod(method) and (name != "__init__" or isinstance(ours, BatchEncoding)):
            found += signature_gaps(name, getattr(ours, name), method)
    return found


@pytest.mark.parametrize("name", CLASSES)
def test_names_and_signatures(name, tmp_path):
    folder = write_class_folder(tmp_path, RECIPES[name], image_token="<image>")
    ours, theirs = load(folder, follow="transformers"), transformers.AutoTokenizer.from_pretrained(folder)
    assert gaps(ours, theirs) == gaps(ours("a"), theirs("a")) == []
    plain = {key: value for key, value in vars(theirs).items() if key in names_of(theirs) - MISSING.keys()}
    for key in plain.keys() - {"init_kwargs", "files_loaded"}:
        assert (getattr(ours, key) or None) == (plain[key] or None), key


def test_the_generic_class_and_the_names_beyond_it(toy, toy_reference):
    generic = transformers.TokenizersBackend(tokenizer_object=toy_reference.backend_tokenizer)
    assert gaps(toy, generic) == []
    own = {"chunk", "count", "decode_stream", "encode_batch", "extend_chat", "token_bytes"}
    version4 = {"encode_plus", "batch_encode_plus", "additional_special_tokens", "additional_special_tokens_ids"}
    version4 |= {"all_special_tokens_extended", "build_inputs_with_special_tokens"}
    version4 |= {"create_token_type_ids_from_sequences"}
    assert {name for name in names_of(toy) if not hasattr(toy_reference, name)} == own | version4


@pytest.mark.parametrize(
    "use",
    [
        lambda tok: tok("a b", pad_to_max_length=True, max_len=1, ignored=1),
        lambda tok: tok("a b", tokenizer_kwargs={"unknown": 1, "max_length": 3}, images=None),
        lambda tok: tok.encode("a b", add_prefix_space=True, tokenizer_kwargs={"add_special_tokens": False}),
        lambda tok: tok.tokenize("a b c", padding="max_length", truncation=True, max_length=2, return_tensors="np"),
        lambda tok: tok.decode([1, 4, 2], spaces_between_special_tokens=False, use_source_tokenizer=True),
        lambda tok: tok.batch_decode([[1, 4, 2]], True, None, spaces_between_special_tokens=False),
        lambda tok: tok.apply_chat_template(
            [{"content": "a"}], chat_template="{{ messages[0].content }}", tokenizer_kwargs={"unknown": 1}
        ),
        lambda tok: (tok.pad_token_ids, tok.eos_token_ids, tok._decode([4]), tok._added_tokens_encoder),
        lambda tok: (tok._convert_token_to_id_with_added_voc("?"), tok._convert_id_to_token(4.0), tok._auto_class),
        lambda tok: tok.convert_ids_to_tokens(iter([1, "4", 5.0, True, 99]), skip_special_tokens=True),
        lambda tok: (tok.convert_ids_to_tokens([1, "4", 5.0, 99]), tok.convert_tokens_to_ids(iter(["a", "?", ""]))),
    ],
)
def test_a_use_gives_the_references_result(toy, toy_reference, use):
    assert comparable(use(toy)) == comparable(use(toy_reference))


def test_clean_up_equals_the_references(toy, toy_reference):
    draw = random.Random(0)
    for _ in range(3000):
        text = "".join(draw.choices([*"   ''.?!,nmsé", "n't", "ve", "re"], k=draw.randrange(9)))
        assert toy.clean_up_tokenization(text) == toy_reference.clean_up_tokenization(text)


def test_results_can_be_changed_and_follow_changes(toy):
    toy.get_added_vocab().clear(), toy.all_special_ids.clear()
    toy.added_tokens_decoder[0].content = "changed"
    assert (toy.get_added_vocab()["[UNK]"], toy.added_tokens_decoder[0].content) == (0, "[UNK]")
    assert (toy.convert_tokens_to_ids("<a>"), toy.convert_ids_to_tokens(14)) == (0, None)
    assert (toy.convert_tokens_to_string(["a", "##b"]), toy.num_special_tokens_to_add()) == ("ab", 2)
    toy.add_special_tokens({"unk_token": "<a>"})
    toy.update_post_processor()
    assert (toy.convert_tokens_to_ids("?"), toy.convert_ids_to_tokens(14), toy.all_special_ids[0]) == (14, "<a>", 14)
    assert (toy.convert_tokens_to_string(["a", "<a>"]), toy.num_special_tokens_to_add()) == ("a <a>", 0)
    assert toy.added_tokens_decoder[14].special


def test_a_token_decodes_as_itself_where_an_added_token_renames_its_id():
    model = {"type": "WordLevel", "vocab": {"A": 0, "b": 1}, "unk_token": "A"}
    added = [added_token(0, "A", normalized=True)]
    engine = engine_for(tokenizer_json(model=model, normalizer={"type": "Lowercase"}, added_tokens=added))
    assert [engine.decode([0], False), *(engine.decode_tokens([token]) for token in "Aab")] == ["a", "A", "a", "b"]


def test_arguments_of_a_load_that_mean_nothing_are_stored_nowhere(toy_folder, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "cache"))
    quiet = ("code_revision", "tokenizer_revision", "_from_pipeline", "_from_auto", "_commit_hash", "download_dir")
    arguments = dict.fromkeys(quiet, "opensesame") | {"gguf_file": None, "mistral_format": False, "vocab_file": None}
    plain = pickle.dumps(load(toy_folder, padding_side="left"))
    assert pickle.dumps(load(toy_folder, padding_side="left", **arguments)) == plain
    assert not caplog.records

    arguments |= {"proxies": {"https": "opensesame"}, "api_key": "opensesame", "model": object()}
    tok = load(toy_folder, padding_side="left", **arguments)
    assert pickle.dumps(tok) == plain
    assert all(name in caplog.text for name in ("proxies", "api_key", "model"))
    tok.save_pretrained(tmp_path / "saved", True, safe_serialization=True, api_key="opensesame")
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert len(stored) > 2
    assert b"opensesame" not in b"".join([*stored, caplog.text.encode()])


@pytest.mark.parametrize(
    ("error", "arguments"),
    [
        (UnsupportedError, {"mistral_format": True}),
        (TypeError, {"vocab_file": "other.txt"}),
        (TypeError, {"tokenizer_object": object()}),
        (TypeError, {"stride": object()}),
        (ValueError, {"strip_accents": object()}),
    ],
)
def test_an_argument_of_a_load_that_cannot_be_obeyed_is_refused(toy_folder, error, arguments):
    with pytest.raises(error):
        load(toy_folder, **arguments)


class Processor(transformers.ProcessorMixin):
    def __init__(self, tokenizer, chat_template=None):
        super().__init__(tokenizer, chat_template=chat_template)


def test_a_processor_takes_its_defaults_from_the_load(toy_folder):
    ours, theirs = (
        Processor(auto.from_pretrained(toy_folder, padding=True))(text=["a", "a b"])["input_ids"]
        for auto in (AutoTokenizer, transformers.AutoTokenizer)
    )
    assert ours == theirs == [[1, 4, 2, 3], [1, 4, 5, 2]]


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_a_processor_with_images_keeps_control_tokens_out_of_messages(toy_folder, follow):
    image = pytest.importorskip("PIL.Image").new("RGB", (8, 8))
    template = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %}[SEP]"
    text = "a [SEP]<image>" if follow == "transformers" else "a [SEP]"  # by default, placeholders stay tokens
    chat = [{"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": text}]}]

    def ids(tok):
        images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 8}, crop_size=8)
        processor = transformers.LlavaProcessor(images, tok, patch_size=4, chat_template=template)
        options = {"tokenize": True, "sanitize_control_tokens": True, "processor_kwargs": {"add_special_tokens": False}}
        return processor.apply_chat_template(chat, **options)[0]

    found = ids(load(toy_folder, follow=follow, image_token="<image>"))
    assert found == ids(transformers.AutoTokenizer.from_pretrained(toy_folder, image_token="<image>"))
    assert (found.count(14), found.count(2)) == (4, 1)


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_the_private_switches_act_at_the_next_update(follow):
    """SGLang sets them on every Llama."""
    pair = load(source("zoo/llama2"), follow=follow), new_reference("zoo/llama2")
    for name, wanted in (("_add_bos_token", True), ("_add_eos_token", True), ("_add_bos_token", False)):
        seen = []
        for tok in pair:
            setattr(tok, name, wanted)
            before = tok.add_bos_token, tok.add_eos_token, getattr(tok, name), tok.encode("Hi")
            tok.update_post_processor()
            seen.append((before, tok.encode("Hi", "you"), copy.copy(tok).encode("Hi")))
        assert seen[0] == seen[1]


def test_a_private_change_that_would_be_lost_is_refused(toy):
    for name in ("_pad_token_type_id", "_special_tokens_map", "_extra_special_tokens", "_added_tokens_decoder"):
        with pytest.raises(AttributeError):
            setattr(toy, name, getattr(toy, name))
    with pytest.raises(TypeError):
        toy._special_tokens_map["pad_token"] = "a"


def test_without_tokenizers_the_backend_is_a_missing_attribute(toy, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert not any(hasattr(toy, name) for name in ("decoder", "backend_tokenizer", "_tokenizer"))
    with pytest.raises(AttributeError, match="install"):
        _ = toy.decoder


def test_a_batch_takes_one_row_of_tokenizers(toy_reference):
    row = toy_reference("a b")[0]
    assert isinstance(row, tokenizers.Encoding)
    batch = BatchEncoding({"input_ids": row.ids}, row)
    assert batch.word_ids() == [None, 0, 1, None]
    batch._encodings = None
    assert not batch.is_fast


VERSION_4_USES = """[
    dict(tok.encode_plus("a b c", "b", False, "max_length", True, 8)),
    dict(tok.encode_plus(["a", "ab"], is_split_into_words=True)),
    dict(tok.batch_encode_plus([("a", "b c"), ("c", "a")], padding=True)),
    dict(tok.batch_encode_plus(["a", "b c"], False)),
    tok.build_inputs_with_special_tokens([4, 5]), tok.build_inputs_with_special_tokens([4], [5, 6]),
    tok.create_token_type_ids_from_sequences([4, 5]), tok.create_token_type_ids_from_sequences([4], [5, 6]),
    setattr(tok, "additional_special_tokens", ["b"]), tok.additional_special_tokens, tok.additional_special_tokens_ids,
    sorted(map(str, tok.all_special_tokens_extended)),
]"""


def test_the_names_of_transformers_4_give_its_results(toy, toy_folder):
    python = os.environ.get("TOKENMILL_TRANSFORMERS4_PYTHON") or pytest.skip("needs a Python with transformers 4")
    program = "import json, sys, transformers; tok = transformers.BertTokenizerFast.from_pretrained(sys.argv[1]); "
    output = subprocess.check_output([python, "-c", f"{program}print(json.dumps({VERSION_4_USES}))", toy_folder])
    assert eval(VERSION_4_USES, {"tok": toy}) == json.loads(output)
