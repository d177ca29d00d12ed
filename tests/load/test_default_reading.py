"""`follow="auto"`: the folder's own pipeline decides the ids, and all else is as in transformers."""

import pickle
import random
import unicodedata

import pytest
import sentencepiece
import tokenizers
import transformers
from differential import added_token, precompiled, replace, tokenizer_json
from load_support import assert_sentencepieces_ids, awkward_texts
from sentencepiece import sentencepiece_model_pb2
from support import HUB, TARGETS, ZOO, documents, source
from toy_folders import TEXTS, other_options, sentencepiece_model, write_class_folder, write_config, write_json

from tokenmill import AddedToken, AutoTokenizer
from tokenmill.load.recipes import RECIPES
from tokenmill.load.recipes.byte_level import word_pattern

load = AutoTokenizer.from_pretrained
SMOL, XLMR, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/xlm-roberta-base", "openai-community/gpt2"
CLASSES = [name for name, recipe in RECIPES.items() if recipe.pipeline]


def spans(tok, text):
    found = tok(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    return [text[start:end] for start, end in found]


def from_parts(folder, **parts):
    write_json(folder / "tokenizer.json", tokenizer_json(**parts))
    return load(folder)


def letters(alphabet, **more):
    return {"type": "BPE", "vocab": {letter: at for at, letter in enumerate(alphabet)}, "merges": []} | more


@pytest.mark.parametrize("name", sorted({*TARGETS, *ZOO, *HUB} - {SMOL, "targets/t5"}))
def test_for_most_folders_nothing_changes(name):
    auto, reference = load(source(name)), load(source(name), follow="transformers")
    texts = [text[:3000].strip() for corpus in ("en", "code", "zh", "pl") for text in documents(corpus, 15)]
    texts = [unicodedata.normalize("NFC", text) for text in texts if "``" not in text and "''" not in text]
    ours, theirs = (tok(texts, return_offsets_mapping=True) for tok in (auto, reference))
    assert ours == theirs
    assert auto.batch_decode(ours["input_ids"]) == reference.batch_decode(ours["input_ids"])
    assert auto.added_tokens_decoder == reference.added_tokens_decoder
    assert auto.all_special_ids == reference.all_special_ids


def test_a_pre_tokenizer_that_the_class_would_drop(tmp_path):
    from huggingface_hub import hf_hub_download

    tok, text = load(source(SMOL)), "in  1984,\n\n3 cats"
    expected = tokenizers.Tokenizer.from_file(hf_hub_download(SMOL, "tokenizer.json")).encode(text).ids
    assert tok.encode(text) == expected != load(SMOL, follow="transformers").encode(text)
    assert load(SMOL, add_prefix_space=True).encode(text) == tok.encode(f" {text}")
    tok.save_pretrained(tmp_path)
    assert load(tmp_path).encode(text) == transformers.AutoTokenizer.from_pretrained(tmp_path).encode(text) == expected


@pytest.mark.parametrize("follow", ["auto", "transformers"])
def test_a_pickle_keeps_its_reading(follow):
    tok, text = load(source(XLMR), follow=follow), unicodedata.normalize("NFD", "\x01Tiếng Việt")
    twin = pickle.loads(pickle.dumps(tok))
    assert twin(text, return_offsets_mapping=True) == tok(text, return_offsets_mapping=True)


@pytest.mark.parametrize("name", CLASSES)
def test_keys_act_on_a_saved_folder_as_in_transformers(name, tmp_path):
    folder = write_class_folder(tmp_path / "old", RECIPES[name])
    load(folder, follow="transformers").save_pretrained(tmp_path)
    write_config(tmp_path, tokenizer_class=name)
    for options in ({}, other_options(RECIPES[name])):
        auto, reference = load(tmp_path, **options), load(tmp_path, follow="transformers", **options)
        ids = [reference.encode(text, add_special_tokens=False) for text in TEXTS]
        assert [auto.encode(text, add_special_tokens=False) for text in TEXTS] == ids, options
        assert auto.batch_decode(ids) == reference.batch_decode(ids), options


def test_a_key_acts_on_a_pipeline_that_no_class_builds(tmp_path):
    steps = [{"type": "NFKD"}, {"type": "StripAccents"}, {"type": "Lowercase"}, replace("x", "e")]
    model = {"type": "Unigram", "unk_id": 0, "vocab": [[token, -1.0] for token in ("<unk>", *"eEéÉ")]}
    from_parts(tmp_path, model=model, normalizer={"type": "Sequence", "normalizers": steps})
    write_config(tmp_path, tokenizer_class="AlbertTokenizer")
    assert load(tmp_path).tokenize("Éx") == ["e", "e"]
    assert load(tmp_path, do_lower_case=False).tokenize("Éx") == ["E", "e"]
    assert load(tmp_path, keep_accents=True).tokenize("Éx") == ["é", "e"]


def test_the_file_decides_what_no_key_states(tmp_path):
    load(write_class_folder(tmp_path / "old", RECIPES["BertTokenizer"], do_lower_case=False)).save_pretrained(tmp_path)
    write_config(tmp_path, tokenizer_class="BertTokenizer")
    assert load(tmp_path).tokenize("Hello") == ["Hello"]
    assert not load(tmp_path).do_lower_case
    assert load(tmp_path, do_lower_case=True).tokenize("Hello") != ["Hello"]


def test_llamas_keys():
    folder = source("zoo/llama2")
    assert load(folder).tokenize(" a</s>b") == ["▁", "▁a", "</s>", "b"]
    assert load(folder, legacy=False).tokenize(" a</s>b") == ["▁a", "</s>", "b"]
    assert load(folder, add_prefix_space=False).tokenize("a") == ["a"]
    tok = load(folder)
    tok.add_eos_token = True
    assert tok.encode("a") == load(folder, add_eos_token=True).encode("a") == [1, 263, 2]


def test_nothing_is_sampled(tmp_path):
    tok = from_parts(tmp_path, model=letters(["a", "aa"], merges=[["a", "a"]], dropout=0.9))
    assert tok.encode("a" * 200) == [1] * 100


def test_mistrals_own_vocabulary_gets_its_own_split(tmp_path):
    vocab = {"Ā": 1000, "a": 1097, "ĠĠ": 1256, "Ġt": 1257, "er": 1258, "in": 1259, "A": 1065, "aA": 1300}
    wrong = {"type": "Split", "pattern": {"Regex": word_pattern()}, "behavior": "Isolated", "invert": False}
    stages = {"type": "Sequence", "pretokenizers": [wrong, {"type": "Digits"}]}
    model = {"type": "BPE", "vocab": vocab, "merges": [["a", "A"]]}
    assert from_parts(tmp_path, model=model, pre_tokenizer=stages).tokenize("aA") == ["a", "A"]
    assert load(tmp_path, fix_mistral_regex=False).tokenize("aA") == ["aA"]
    vocab["a"] = 7
    assert from_parts(tmp_path, model=model, pre_tokenizer=stages).tokenize("aA") == ["aA"]


# SentencePiece models


def test_the_t5_target_keeps_indentation_and_numbers_words():
    tok, code = load(source("targets/t5")), "if x:\n\ty = 1\n" + " " * 27 + "z  \n"
    assert tok.decode(tok.encode(code), skip_special_tokens=True) == code
    assert tok("one two  three", add_special_tokens=False).word_ids()[-1] == 2
    texts = documents("code", 20)
    assert tok(texts) == load(source("targets/t5"), follow="files")(texts)


@pytest.mark.parametrize("name", ["T5Tokenizer", "ReformerTokenizer", "LlamaTokenizer", "PreTrainedTokenizerFast"])
def test_a_class_does_not_replace_a_sentencepiece_models_settings(name, tmp_path):
    kind = "unigram" if name == "T5Tokenizer" else "bpe"
    model = sentencepiece_model(model_type=kind, remove_extra_whitespaces=False, user_defined_symbols=("▁▁", "<x>"))
    (tmp_path / "tokenizer.model").write_bytes(model)
    sampling = {"enable_sampling": True, "alpha": 0.5}
    write_config(tmp_path, tokenizer_class=name, extra_ids=0, sp_model_kwargs=sampling)
    assert_sentencepieces_ids(load(tmp_path), model, awkward_texts(100))


def edited(tmp_path, edit, **options):
    message = sentencepiece_model_pb2.ModelProto.FromString(sentencepiece_model(**options))
    edit(message)
    (tmp_path / "m.model").write_bytes(message.SerializeToString())
    return load(tmp_path / "m.model"), sentencepiece.SentencePieceProcessor(model_proto=message.SerializeToString())


def assert_same_ids(tok, oracle, texts):
    assert [tok.encode(text, add_special_tokens=False) for text in texts] == oracle.encode(texts)


@pytest.mark.parametrize("model_type", ["unigram", "bpe"])
@pytest.mark.parametrize("noted", [0, 1, -1])
def test_the_unknown_piece_is_the_one_of_that_type(model_type, noted, tmp_path):
    def edit(message):
        message.trainer_spec.unk_id = noted
        message.trainer_spec.unk_piece = "<none>"

    tok, oracle = edited(tmp_path, edit, model_type=model_type, unk_id=2, eos_id=0)
    assert_same_ids(tok, oracle, ["fox ☃☃ dogs"])
    assert tok.unk_token_id == 2


@pytest.mark.parametrize("seed", range(4))
def test_merges_of_equal_score_go_leftmost_first(seed, tmp_path):
    draw = random.Random(seed)

    def edit(message):
        del message.pieces[3:]
        tokens = {"".join(draw.choices("ab", k=draw.randint(2, 5))) for _ in range(30)}
        for token in sorted(tokens | set("▁ab")):
            message.pieces.add(piece=token, score=-draw.randrange(3))

    texts = ["".join(draw.choices("aab", k=draw.randint(1, length))) for length in (12, 200) for _ in range(200)]
    tok, oracle = edited(tmp_path, edit, model_type="bpe")
    tok.save_pretrained(tmp_path / "saved")
    for twin in (tok, pickle.loads(pickle.dumps(tok)), load(tmp_path / "saved")):
        assert_same_ids(twin, oracle, texts)


def test_a_model_needs_no_normalizer_spec(tmp_path):
    tok, oracle = edited(tmp_path, lambda message: message.ClearField("normalizer_spec"), model_type="bpe")
    assert_same_ids(tok, oracle, TEXTS)


def test_white_space_as_a_suffix(tmp_path):
    tok, oracle = edited(tmp_path, lambda _: None, model_type="bpe", treat_whitespace_as_suffix=True)
    assert_same_ids(tok, oracle, [*TEXTS, " "])


# The three corrections


def test_a_character_map_takes_the_longest_match():
    tok = load(source(XLMR))
    for text in ("Tiếng Việt", "한국어", "Ελληνικά ᾧ"):
        assert tok.encode(unicodedata.normalize("NFD", text)) == tok.encode(text)


def test_a_deleted_first_character_keeps_the_prefix(tmp_path):
    first = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": True}
    tok = from_parts(tmp_path, model=letters("▁a"), normalizer=precompiled(), pre_tokenizer=first)
    assert tok.tokenize("\x01\x02a") == tok.convert_ids_to_tokens(tok.encode("\x01\x02a")) == ["▁", "a"]


def test_offsets_point_at_a_tokens_own_characters(tmp_path):
    assert spans(load(source(XLMR)), "\x01\x02blue sky") == ["blue", "sky"]
    assert spans(from_parts(tmp_path, model=letters("ab")), "xaxxb") == ["a", "b"]
    composing = from_parts(tmp_path, model=letters("éệx"), normalizer={"type": "NFC"})
    assert spans(composing, "e\u0301xe\u0302\u0323x") == ["e\u0301", "x", "e\u0302\u0323", "x"]
    assert spans(from_parts(tmp_path, model=letters('"a'), normalizer=replace("``", '"')), "````a") == ["``", "``", "a"]
    scored = [[token, -1.0] for token in ("<unk>", "<0x61>", "<0x62>")]
    by_bytes = from_parts(tmp_path, model={"type": "Unigram", "unk_id": 0, "vocab": scored, "byte_fallback": True})
    assert spans(by_bytes, "ab") == ["a", "b"]


@pytest.mark.parametrize("normalized", [False, True])
def test_a_prefix_space_takes_no_letter(normalized):
    tok = load(source("FacebookAI/roberta-base"), add_prefix_space=True)
    tok.add_tokens([AddedToken("<b>", normalized=normalized)])
    assert spans(tok, "cold<b>rain <b> snow") == ["cold", "<b>", "rain", "", "<b>", "snow"]


@pytest.mark.parametrize("name", [*TARGETS, *ZOO, *HUB])
def test_an_added_token_decodes_to_its_own_text(name):
    # CLIP's class takes every </w> out of a decoded text.
    tok, words = load(source(name)), ["Crèmz", "ĠÑandú", "<é|ü>", "##zq", "zq</w>"][: 4 if "clip" in name else 5]
    tok.add_tokens(words)
    for word in words:
        ids = tok.encode(f"one{word} two", add_special_tokens=False)
        token_id, stream = tok.convert_tokens_to_ids(word), tok.decode_stream()
        assert token_id in ids
        assert tok.decode([token_id]) == tok.convert_tokens_to_string([word]) == word
        assert word in tok.decode(ids) == "".join(map(stream.step, ids)) + stream.finish()


def test_an_added_token_that_the_model_makes_too_decodes_as_the_models(tmp_path):
    tok = load(source(GPT2))
    tok.add_tokens(["Ġthe", "é"])
    assert tok.decode(tok.encode("in the 鳥")) == "in the 鳥"
    decoder = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    added = [added_token(1, "Müsli")]
    unmade = from_parts(tmp_path, model=letters(["a", "Müsli"]), added_tokens=added, decoder=decoder)
    assert unmade.decode([0, 1]) == "aMüsli"


# Settings that shape the special tokens


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
@pytest.mark.parametrize("name", ["MBartTokenizer", "MBart50Tokenizer", "NllbTokenizer"])
def test_a_saved_translator_still_switches_language(name, follow, tmp_path):
    tok = load(write_class_folder(tmp_path / "old", RECIPES[name]), follow=follow)
    tok.add_special_tokens({"extra_special_tokens": ["qq_QQ", "xx_XX"]}, replace_extra_special_tokens=False)
    tok.src_lang = "qq_QQ"
    for turn in ("first", "second"):
        tok.save_pretrained(tmp_path / turn)
        expected, tok = tok.encode("fox"), load(tmp_path / turn, follow=follow)
        assert tok.encode("fox") == expected
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / turn).encode("fox") == expected
    tok.src_lang, tok.tgt_lang = "xx_XX", "qq_QQ"
    result = tok("fox", text_target="fox")
    assert "xx_XX" in tok.convert_ids_to_tokens(result["input_ids"])
    assert "qq_QQ" in tok.convert_ids_to_tokens(result["labels"])
    assert load(tmp_path / turn, follow=follow, src_lang="xx_XX").encode("fox") == result["input_ids"]


@pytest.mark.parametrize("follow", ["auto", "transformers", "files"])
def test_whispers_attributes_shape_its_prefix(follow, tmp_path):
    tok = load(write_class_folder(tmp_path / "old", RECIPES["WhisperTokenizer"]), follow=follow, language="zh")
    tok.language, tok.task, tok.predict_timestamps = "german", "transcribe", True
    tok.save_pretrained(tmp_path / "saved")
    for twin in (tok, load(tmp_path / "saved", follow=follow), pickle.loads(pickle.dumps(tok))):
        assert twin.convert_ids_to_tokens(twin.prefix_tokens)[1:] == ["<|de|>", "<|transcribe|>"]
        assert twin.language == "german"
