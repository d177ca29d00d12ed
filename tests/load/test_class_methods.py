"""The classes that do something outside their pipeline, each on a tiny vocabulary or a small real one."""

import copy
import pickle

import pytest
import tokenizers
import transformers

from tokenmill import AutoTokenizer

SPECIAL = ["<s>", "<pad>", "</s>", "<unk>"]
LETTERS = ["▁", "a", "b", "▁a"]
SCORED = {"vocab": [(token, -1.0) for token in SPECIAL + LETTERS]}
MERGED = {"vocab": {token: at for at, token in enumerate(SPECIAL + LETTERS)}, "merges": [("▁", "a")]}


def both_load(folder, **arguments):
    ours = AutoTokenizer.from_pretrained(folder, follow="transformers", **arguments)
    return ours, transformers.AutoTokenizer.from_pretrained(folder, **arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "languages"),
    [
        ("MBartTokenizer", SCORED, ["de_DE", "fr_XX"]),
        ("MBart50Tokenizer", SCORED, ["de_DE", "fr_XX"]),
        ("NllbTokenizer", MERGED, ["deu_Latn", "fra_Latn"]),
        ("SeamlessM4TTokenizer", MERGED, ["__deu__", "__spa__"]),
    ],
)
def test_translation(name, arguments, languages, tmp_path):
    made = getattr(transformers, name)(**arguments)
    made.add_special_tokens({"extra_special_tokens": [*languages, "__eng__", "__fra__", "eng_Latn"]}, False)
    made.save_pretrained(tmp_path)
    ours, theirs = both_load(tmp_path)
    for source, target in (languages, languages[::-1]):
        for tokenizer in (ours, theirs):
            tokenizer.src_lang = source
        assert ours.encode("a b", "b") == theirs.encode("a b", "b")
        for tokenizer in (ours, theirs):
            tokenizer.tgt_lang = target
        expected = theirs(["a b"], text_target=["ba"])
        assert ours.lang_code_to_id[target] in expected["labels"][0]
        for twin in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
            assert twin(["a b"], text_target=["ba"]) == expected
    if name == "SeamlessM4TTokenizer":
        call = {"text": "a", "text_target": "b", "src_lang": "deu", "tgt_lang": "spa"}
        assert ours(**call) == theirs(**call)


def test_infilling(tmp_path):
    transformers.CodeLlamaTokenizer(**MERGED).save_pretrained(tmp_path)
    for text, options in (
        ("a b", {}),
        ("a<FILL_ME> b", {}),
        ("a<FILL_ME>", {}),
        ("a<FILL_ME> b", {"suffix_first": True, "add_special_tokens": False}),
        ("a", {"suffix": "b a"}),
        (["a", "b"], {"suffix": ["b", "a"]}),
    ):
        for method in ("__call__", "encode", "tokenize")[: 3 if isinstance(text, str) else 1]:
            # Anew each time, because filling a gap changes how the reference encodes later texts.
            ours, theirs = both_load(tmp_path)
            assert getattr(ours, method)(text, **options) == getattr(theirs, method)(text, **options), (text, method)


def test_ctc(tmp_path):
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(**MERGED))
    backend.decoder = tokenizers.decoders.Metaspace()
    transformers.ParakeetTokenizer(tokenizer_object=backend, pad_token="<pad>").save_pretrained(tmp_path)
    ours, theirs = both_load(tmp_path)
    frames = [7, 7, 1, 5, 5, 1, 5, 6, 6, 7]
    for ids in (frames, [frames, frames[3:]]):
        for options in ({}, {"group_tokens": False}):
            assert ours.decode(ids, **options) == theirs.decode(ids, **options)
            assert ours.batch_decode(ids, **options) == theirs.batch_decode(ids, **options)
    assert "".join(map(ours.decode_stream().step, frames)) == theirs.decode(frames) == "aaab a"


def test_lasr_collapses_repeats_too(tmp_path):
    transformers.LasrTokenizer(**SCORED, extra_ids=0).save_pretrained(tmp_path)
    ours, theirs = both_load(tmp_path)
    frames = [7, 7, 1, 5, 5, 1, 5, 6, 6, 7]
    assert ours.decode(frames) == theirs.decode(frames) == "aaab a"


def test_whisper():
    ours, theirs = both_load("openai/whisper-tiny")
    assert ours.encode("Hi") == theirs.encode("Hi")
    assert ours.get_decoder_prompt_ids("translate", "polish") == theirs.get_decoder_prompt_ids("translate", "polish")
    for tokenizer in (ours, theirs):
        tokenizer.set_prefix_tokens(language="de", predict_timestamps=True)
    ids = theirs.encode("<|0.00|> Hallo<|1.00|>")
    assert ours.encode("<|0.00|> Hallo<|1.00|>") == ids
    assert "".join(map(ours.decode_stream().step, ids)) == theirs.decode(ids)
    prompt = theirs.get_prompt_ids("Names").tolist()
    for row in (ids, prompt + ids, prompt):
        for skip in (False, True):
            assert ours.decode(row, skip) == theirs.decode(row, skip)
            assert ours.batch_decode([row], skip) == theirs.batch_decode([row], skip)
