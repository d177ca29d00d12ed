"""The classes that transformers runs as Python give its results."""

import copy
import json
import pickle
import random
from dataclasses import replace
from itertools import product

import mock_hub
import numpy
import pytest
import transformers
from differential import FULL
from load_support import read
from python_classes import NAMES, assert_same_result, assert_same_results, assert_same_tokens, write_folder
from support import is_on_hand
from toy_folders import DECLARED, TEXTS, write_config, write_json

import tokenmill
from tokenmill import AutoTokenizer, LoadError, UnsupportedError
from tokenmill.engine import Engine
from tokenmill.load.recipes import RECIPES
from tokenmill.state import state_of

WAV2VEC2 = "facebook/wav2vec2-base-960h"
COUNT = 300 if FULL else 24
STRIPPING = {"__type": "AddedToken", "content": "<gap>", "lstrip": True, "rstrip": True}
LISTED = DECLARED | {"added_tokens_decoder": {"900": {"content": "plain"}, "901": {"content": "<gap>", "lstrip": True}}}
NFKC = {"normalization_rule_name": "nmt_nfkc"}
OPTIONS = [
    ("ByT5Tokenizer", {"extra_ids": 3, "eos_token": STRIPPING, "truncation_side": "left"}),
    ("DiaTokenizer", {"offset": 3}),
    ("EsmTokenizer", {"split_special_tokens": True}),
    ("VitsTokenizer", {"language": "ron", "pad_token": "_", "truncation_side": "left"}),
    ("VitsTokenizer", {"normalize": False, "add_blank": False}),
    ("Wav2Vec2CTCTokenizer", {"do_lower_case": True, "word_delimiter_token": "_", "replace_word_delimiter_char": "-"}),
    ("Wav2Vec2CTCTokenizer", {"target_lang": "pol"}),
    ("SentencePieceBackend", {"special_tokens_pattern": "bos_eos", "bos_token": "<s>", "eos_token": "</s>"}),
    ("SentencePieceBackend", {"model_options": {"model_type": "bpe", "add_dummy_prefix": False}}),
    ("SiglipTokenizer", {"do_lower_case": False, "legacy": False, "model_options": NFKC}),
    ("GPTSw3Tokenizer", {"legacy": False, "do_lower_case": True, "model_options": {"model_type": "unigram"}}),
    ("MarianTokenizer", {"separate_vocabs": True}),
    ("M2M100Tokenizer", {"language_codes": "wmt21", "tgt_lang": "de", "additional_special_tokens": ["__en__"]}),
    ("Speech2TextTokenizer", {"lang_codes": "mustc", "tgt_lang": "de", "do_upper_case": True}),
    ("PLBartTokenizer", {"language_codes": "multi", "tgt_lang": "go"}),
    ("PLBartTokenizer", {"src_lang": "java"}),
    ("BertTokenizerLegacy", {"do_lower_case": False, "strip_accents": True, "tokenize_chinese_chars": False}),
    ("BertTokenizerLegacy", {"never_split": ["Don't"], "strip_accents": False}),
    ("ProphetNetTokenizer", {"do_basic_tokenize": False}),
]
# Canine's vocabulary of a million takes seconds to compile.
QUICK_NAMES = [name for name in NAMES if FULL or name != "CanineTokenizer"]


def both(folder, follow="transformers"):
    return AutoTokenizer.from_pretrained(folder, follow=follow), transformers.AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize(("name", "config"), [*((name, {}) for name in NAMES), *OPTIONS])
def test_a_class_gives_the_references_results(name, config, tmp_path):
    ours, reference = both(write_folder(tmp_path, name, **config), "transformers" if config else "auto")
    assert type(reference).__name__ == name
    assert_same_tokens(ours, reference)
    assert_same_results(ours, reference, COUNT, seed=name)


@pytest.mark.parametrize("name", QUICK_NAMES)
def test_added_tokens_outlast_saving_and_pickling(name, tmp_path):
    # Bartpho leaves a gap before the tokens of a config, and then gives new tokens the same ids as those.
    ours, reference = both(write_folder(tmp_path / "first", name, **({} if name == "BartphoTokenizer" else LISTED)))
    assert_same_tokens(ours, reference)
    zebra, mask = {"VitsTokenizer": ("zebra", "<m>"), "BartphoTokenizer": ("Zebra", "<mask>")}.get(
        name, ("Zebra", "<M>")
    )
    for method, arguments in [
        ("add_tokens", lambda: [[zebra, "fox", "plain", transformers.AddedToken("<t>", rstrip=True)]]),
        ("add_special_tokens", lambda: [{"mask_token": mask, "extra_special_tokens": ["<one>", "<e>"]}, False]),
    ]:
        assert getattr(ours, method)(*arguments()) == getattr(reference, method)(*arguments())
    copy = pickle.loads(pickle.dumps(ours))
    assert_same_tokens(copy, reference)
    assert_same_results(copy, reference, COUNT // 2)

    copy.save_pretrained(tmp_path / "saved")
    reloaded, reference = both(tmp_path / "saved")
    assert_same_tokens(reloaded, reference)
    assert_same_results(reloaded, reference, COUNT // 4)
    text = "The zebra<t> <M>Zebra fox <gap><e>"
    assert reloaded(text, text) == ours(text, text)


@pytest.mark.parametrize("name", ["google/siglip-base-patch16-224", "facebook/esm2_t6_8M_UR50D", WAV2VEC2])
def test_a_published_tokenizer_gives_the_references_results(name):
    if not is_on_hand(name):
        pytest.skip(f"{name} is not cached, and the Hub cannot be reached")
    ours, reference = both(name, "auto")
    assert_same_tokens(ours, reference)
    assert_same_results(ours, reference, COUNT)


def test_unigram_sums_round_as_sentencepieces_do(tmp_path):
    """The text is long enough for sentencepiece to start its sum afresh."""
    ours, reference = both(
        write_folder(tmp_path, "SentencePieceBackend", {"user_defined_symbols": ("--", "---", "----", "-----")})
    )
    draw = random.Random(1)
    text = " ".join(draw.choice(["-" * draw.randint(1, 20), "Hello", "lazy", "ß"]) for _ in range(12_000))
    expected = reference.encode(text)
    assert ours.encode(text) == expected

    spec = state_of(ours).engine.spec
    in_doubles = replace(spec.model, divider=replace(spec.model.divider, single_precision=False))
    assert Engine.from_spec(replace(spec, model=in_doubles)).plan().encode(text) != expected


@pytest.mark.parametrize(
    "name", ["BertTokenizerLegacy", "GPTSw3Tokenizer", "BlenderbotSmallTokenizer", "ByT5Tokenizer"]
)
def test_a_long_text_of_many_characters_goes_in_parts(name, tmp_path):
    ours, reference = both(write_folder(tmp_path, name))
    codes = [code for code in range(1, 0x110000, 1 if FULL else 499) if not 0xD800 <= code < 0xE000]
    text = "".join(f"aΣ{chr(code)}Σ{chr(code)}e\u0301\n"[code % 4 :] for code in codes)
    spec = state_of(ours).engine.spec
    assert Engine.from_spec(spec, part_size=64).plan().flat([text], False)[0].tolist() == reference.encode(text)


@pytest.mark.parametrize("target_lang", [None, "eng"])
def test_ctc_decoding_and_its_offsets(target_lang, tmp_path):
    ours, reference = both(write_folder(tmp_path, "Wav2Vec2CTCTokenizer", target_lang=target_lang))
    if target_lang:
        for tokenizer in (ours, reference):
            tokenizer.set_target_lang("pol")
        assert_same_tokens(ours, reference)
        assert_same_results(ours, reference, COUNT)
    draw, ids = random.Random(2), [*ours.all_special_ids, ours.pad_token_id, 7, 8, 9, -100]
    names = ("skip_special_tokens", "output_char_offsets", "output_word_offsets", "spaces_between_special_tokens")
    for _ in range(COUNT * 3):
        frames = numpy.repeat(draw.choices(ids, k=8), draw.choices([0, 1, 3], k=8))
        options = {name: draw.random() < 0.5 for name in (*names, "group_tokens")}
        assert assert_same_result(ours, reference, "decode", frames, **options)
        assert_same_result(ours, reference, "batch_decode", [frames, frames[::-1]], **options)
    stream, frames = ours.decode_stream(), [7, 7, ours.pad_token_id, 7, ours.word_delimiter_token_id, 8]
    assert "".join(map(stream.step, frames)) == reference.decode(frames)


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("M2M100Tokenizer", {"src_lang": "pl", "tgt_lang": "zh"}),
        ("PLBartTokenizer", {"src_lang": "python", "tgt_lang": "java", "clean_up_tokenization_spaces": False}),
        ("Wav2Vec2CTCTokenizer", {"do_lower_case": True, "unk_token": "<s>"}),
        ("VitsTokenizer", {"add_blank": False, "normalize": False}),
        ("EsmTokenizer", {"split_special_tokens": True, "cls_token": "<pad>"}),
        ("ProphetNetTokenizer", {"do_basic_tokenize": False}),
        ("SiglipTokenizer", {"do_lower_case": False, "padding_side": "left"}),
    ],
)
def test_setting_an_attribute_acts_at_once(name, attributes, tmp_path):
    ours, reference = both(write_folder(tmp_path, name))
    before = copy.copy(ours)
    for tokenizer, (key, value) in product((ours, reference), attributes.items()):
        setattr(tokenizer, key, value)
    assert_same_results(ours, reference, COUNT // 2)
    assert_same_results(before, transformers.AutoTokenizer.from_pretrained(tmp_path), 4)


def test_the_classes_own_methods(tmp_path):
    text, ids = "Hello <s>wörld", [5, 9, 1, 20, 2]
    for name, calls in {
        "MarianTokenizer": [("get_src_vocab",), ("decode", ids, {"use_source_tokenizer": False})],
        "M2M100Tokenizer": [("get_lang_id", "pl"), ("get_lang_token", "pl"), ("convert_tokens_to_ids", "__pl__")],
        "GPTSw3Tokenizer": [("encode_fast", text), ("encode_fast", [text, "a"]), ("decode_fast", [0, 300, *ids])],
        "VitsTokenizer": [("encode", text, {"normalize": False})],
        "SpeechT5Tokenizer": [("tokenize", text, {"is_split_into_words": True})],
        "EsmTokenizer": [("token_to_id", "M"), ("id_to_token", 99)],
        "ByT5Tokenizer": [
            *((method, ids, [1]) for method in ("build_inputs_with_special_tokens", "get_special_tokens_mask")),
            ("create_token_type_ids_from_sequences", ids),
            ("truncate_sequences", ids, ids, 2, "only_second", 1),
            ("prepare_for_model", ids, ids, {"max_length": 8, "truncation": True}),
        ],
    }.items():
        ours, reference = both(write_folder(tmp_path / name, name))
        for method, *arguments in calls:
            keywords = arguments.pop() if arguments and isinstance(arguments[-1], dict) else {}
            assert assert_same_result(ours, reference, method, *arguments, **keywords), (name, method)


@pytest.mark.parametrize(
    ("name", "config", "cause"),
    [
        ("VitsTokenizer", {"phonemize": True}, "phonemize"),
        ("VitsTokenizer", {"is_uroman": True}, "is_uroman"),
        ("VitsTokenizer", {"mask_token": "<M>"}, "'<M>' is not supported"),
        ("SpeechT5Tokenizer", {"normalize": True}, "normalize"),
        ("BertweetTokenizer", {"normalization": True}, "normalization"),
        ("BertGenerationTokenizer", {"legacy": False}, "legacy"),
        ("MarianTokenizer", {"sp_model_kwargs": {"enable_sampling": True}}, "sampling"),
        ("BertTokenizerLegacy", {"never_split": ["no token"]}, "never_split"),
        ("SiglipTokenizer", {"mask_token": "a b"}, "'a b' is not supported"),
        ("EsmTokenizer", {"special_tokens_pattern": "eos"}, "special_tokens_pattern"),
        ("ByT5Tokenizer", {"added_tokens_decoder": {"500": {"content": "owl", "single_word": True}}}, "single_word"),
    ],
)
def test_what_would_not_be_exact_is_refused_by_name(name, config, cause, tmp_path):
    with pytest.raises(UnsupportedError, match=rf"tokenizer_config\.json: .*{cause}"):
        AutoTokenizer.from_pretrained(write_folder(tmp_path, name, **config), follow="transformers")


def test_a_save_that_would_change_ids_is_refused(tmp_path):
    tok = AutoTokenizer.from_pretrained(write_folder(tmp_path / "first", "PhobertTokenizer"))
    tok.pad_token = tok.eos_token
    with pytest.raises(ValueError, match="PhobertTokenizer would load with other ids"):
        tok.save_pretrained(tmp_path / "saved")


def test_the_default_reading_keeps_a_word_delimiter_that_transformers_overlooks(tmp_path):
    ours, reference = both(write_folder(tmp_path / "first", "Wav2Vec2CTCTokenizer", word_delimiter_token="_"), "auto")
    assert (ours.tokenize("a b"), reference.tokenize("a b")) == (["a", "_", "b"], ["a", "|", "b"])
    ours.save_pretrained(tmp_path / "saved")
    assert [each.tokenize("a b") for each in both(tmp_path / "saved")] == [["a", "_", "b"]] * 2


def test_its_files_are_fetched_and_read_beside_a_tokenizer_json(tmp_path, monkeypatch):
    stored = {"model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}, "added_tokens": []}
    files = {"config.json": '{"model_type": "esm"}', "tokenizer.json": json.dumps(stored), "merges.txt": "needless"}
    for hub in mock_hub.serve(monkeypatch, tmp_path):
        hub.commit("org/protein", files | {"vocab.txt": "<cls>\n<pad>\n<eos>\n<unk>\nM\n"})
        assert AutoTokenizer.from_pretrained("org/protein", token=False).encode("MM") == [0, 4, 4, 2]
        assert "merges.txt" not in hub.downloads()
        hub.commit("org/protein", files)
        with pytest.raises(LoadError, match=r"needs vocab\.txt.* load that file"):
            AutoTokenizer.from_pretrained("org/protein", token=False)


@pytest.mark.parametrize("name", QUICK_NAMES)
def test_a_wrong_value_or_a_broken_file_is_a_load_error_or_harmless(name, tmp_path):
    draw, recipe = random.Random(name), RECIPES[name]
    config = json.loads((write_folder(tmp_path, name) / "tokenizer_config.json").read_text())
    sound = {file: (tmp_path / file).read_bytes() for file in recipe.files}
    refusals = 0
    for _ in range(300 if FULL else 12):
        files, spoiled = dict(sound), dict(config)
        if sound and draw.random() < 0.3:
            file = draw.choice(list(sound))
            files[file] = draw.choice([sound[file][: draw.randrange(len(sound[file]))], b"", b"\xff", b"[]", b"{}"])
        else:
            spoiled[draw.choice([*recipe.defaults, "unk_token"])] = draw.choice(
                [None, 7, -1, "", "x y", [], {}, [1], True]
            )
        for file, content in files.items():
            (tmp_path / file).write_bytes(content)
        try:
            json.dumps(read(write_config(tmp_path, **spoiled))[1])
        except LoadError as error:
            assert str(error).startswith(str(tmp_path))
            refusals += 1
    assert refusals


@pytest.mark.parametrize("name", ["ByT5Tokenizer", "M2M100Tokenizer", "PLBartTokenizer", "Wav2Vec2CTCTokenizer"])
def test_folders_that_transformers_saved_now_and_long_ago(name, tmp_path):
    reference, saved = both(write_folder(tmp_path / "first", name, **LISTED))[1], tmp_path / "saved"
    reference.add_tokens(["owl"])
    reference.save_pretrained(saved)
    assert_same_tokens(*both(saved))

    config = json.loads((saved / "tokenizer_config.json").read_text())
    del config["added_tokens_decoder"]
    named = {key: {"content": text, "lstrip": True} for key, text in reference.special_tokens_map.items()}
    config.pop("additional_special_tokens", None)
    write_json(
        saved / "special_tokens_map.json", named | {"additional_special_tokens": config.pop("extra_special_tokens")}
    )
    ours, reference = both(write_config(saved, **config))
    assert_same_tokens(ours, reference)
    assert_same_results(ours, reference, COUNT // 2)


def test_a_dictionary_as_an_editor_saves_it(tmp_path):
    expected = AutoTokenizer.from_pretrained(write_folder(tmp_path, "PhobertTokenizer")).encode(TEXTS[0])
    for name in ("vocab.txt", "bpe.codes"):
        (tmp_path / name).write_bytes(
            b"\xef\xbb\xbf" + (tmp_path / name).read_bytes().replace(b"\n", b"\r\n") + b" \r\n"
        )
    assert AutoTokenizer.from_pretrained(tmp_path).encode(TEXTS[0]) == expected


def test_the_tools_take_such_a_class_or_say_why_not(tmp_path):
    marian, byt5 = (write_folder(tmp_path / name, name) for name in ("MarianTokenizer", "ByT5Tokenizer"))
    tok, corpus = AutoTokenizer.from_pretrained(marian), tmp_path / "corpus.txt"
    corpus.write_text("Hello world.")
    assert "Lookup" in str(tokenmill.show(tok))
    assert tokenmill.check(marian).errors == []
    assert tokenmill.diff(tok, AutoTokenizer.from_pretrained(byt5)).changes
    tokenmill.pack(tok, corpus, out=tmp_path / "packed")
    assert tokenmill.open_packed(tmp_path / "packed")[0].tolist() == tok.encode("Hello world.")
    for change in (
        lambda: tok.train_new_from_iterator(["owl"], 100),
        lambda: tokenmill.train(corpus, like=marian, vocab_size=20, out=tmp_path / "new"),
        lambda: tokenmill.convert(tok, out=tmp_path / "new"),
    ):
        with pytest.raises(UnsupportedError, match="MarianTokenizer runs as Python"):
            change()
