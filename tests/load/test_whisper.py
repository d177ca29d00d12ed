"""Whisper's own methods against transformers', on seeded random transcripts."""

import inspect
import pickle
import random
import re

import numpy as np
import pytest
import transformers
from differential import FULL
from transformers.models.whisper.tokenization_whisper import LANGUAGES as THEIR_LANGUAGES

from tokenmill import AutoTokenizer, LoadError
from tokenmill.load.recipes.whisper.languages import LANGUAGES

NAME = "openai/whisper-tiny"
ZERO = 50364  # <|0.00|>
WORDS = re.findall(
    "[^|]+", ' the| cat| Colour| unbelievable|s| twenty| café|你好|龘|🙂| 🙂|,|.|?| (|)| "|"| -| ¿|。| |\n'
)
SPOKEN = re.findall(
    r"\S+",
    """
    zero oh o one ones two three five six sixes eight nine ten eleven twelve nineteen twenty forty ninety twenties
    sixties zeroth first second third fifth eighth ninth nineth twelfth thirteenth twentieth hundred hundreds hundredth
    thousand thousandth million billions decillion minus plus negative dollar dollars cent cents euro pounds per percent
    per_cent and and and_a_half double triple point point 0 1 1s 7 10 007 1,000 2.5 3.0 0.25 $5 $0.05 ¢7 £1.50 5% % $ .
    2nd 3_rd a1b ٣ ½ cat colour Mr. mrs st Dr won't can't y'all i'ma ma'am gonna he's she'd been gone got done isn't 's
    n't 're 've 'm 'll 't um hmm mmm [music] <unk> (laughs) ( ) [ > () Æsop ÞŁ straße café ᴭ İ ﬁ — ! , ... 你好 का
    """,
)


@pytest.fixture(scope="module")
def both():
    return AutoTokenizer.from_pretrained(NAME), transformers.AutoTokenizer.from_pretrained(NAME)


def speech(rng, tokenizer, count):
    ids = tokenizer.encode("".join(rng.choices(WORDS, k=count)), add_special_tokens=False)
    return ids[rng.random() < 0.1 :]  # may start inside a character


def generated(rng, tokenizer, text, timed):
    """What a model might make of `text`: a prefix, perhaps a prompt, and timestamps that are mostly in order."""
    marker = tokenizer.convert_tokens_to_ids
    languages = marker(["<|en|>", "<|en|>", "<|zh|>", "<|de|>"])
    ids = [marker("<|startofprev|>"), *speech(rng, tokenizer, 2)] if rng.random() < 0.15 else []
    ids += [marker("<|startoftranscript|>"), rng.choice(languages), marker("<|transcribe|>")][
        : rng.choice([0, 1, 3, 3])
    ]
    step = rng.choice([0, 0, 40])
    for at, token_id in enumerate([*text, tokenizer.eos_token_id]):
        if timed and rng.random() < (0.8 if at in (0, len(text)) else 0.2):
            for _ in range(rng.choice([1, 2, 2, 2, 3]) if at else 1):
                ids.append(ZERO + step)
                step = rng.randrange(50) if rng.random() < 0.08 else min(step + rng.choice([0, 0, 7]), 1500)
        step = min(step + rng.randrange(60), 1500)
        ids += rng.choices([[token_id], [], [token_id, rng.choice(languages)]], [40, 2, 1])[0]
    return ids


def test_it_has_every_public_name_of_the_class(both):
    ours, theirs = both
    for name, member in vars(type(theirs)).items():
        if not name.startswith("_") and inspect.isfunction(member) and name != "save_vocabulary":
            expected = [each for each in inspect.signature(getattr(theirs, name)).parameters if each != "kwargs"]
            assert list(inspect.signature(getattr(ours, name)).parameters)[: len(expected)] == expected
    assert ours.timestamp_pat == theirs.timestamp_pat
    assert list(LANGUAGES.items()) == list(THEIR_LANGUAGES.items())
    for call in (
        lambda tok: (tok.timestamp_ids(), tok.timestamp_ids(0.01)),
        lambda tok: (tok.build_inputs_with_special_tokens([5]), tok.build_inputs_with_special_tokens([5], [6, 7])),
        lambda tok: (tok.get_special_tokens_mask([5]), tok.get_special_tokens_mask([5], [6, 7])),
        lambda tok: tok.get_special_tokens_mask([5, tok.eos_token_id], already_has_special_tokens=True),
        lambda tok: (tok.batch_decode([]), tok.decode([], decode_with_timestamps=True, output_offsets=True)),
    ):
        assert call(ours) == call(theirs)


@pytest.mark.parametrize("tensors", ["np", "pt", None])
def test_prompt_ids(both, tensors):
    if tensors == "pt":
        pytest.importorskip("torch")
    ours, theirs = (tok.get_prompt_ids("  Mr. Quilter, 你好 ", tensors) for tok in both)
    assert (type(ours), getattr(ours, "dtype", None), list(ours)) == (
        type(theirs),
        getattr(theirs, "dtype", None),
        list(theirs),
    )
    for tok in both:
        with pytest.raises(ValueError, match=r"disallowed special token: <\|de\|>"):
            tok.get_prompt_ids("a <|de|>", tensors)


def test_decoding(both):
    ours, theirs = both
    rng, segments = random.Random(1), 0
    switches = ("skip_special_tokens", "decode_with_timestamps", "normalize", "basic_normalize", "remove_diacritics")
    for _ in range(3000 if FULL else 150):
        rows = [generated(rng, ours, speech(rng, ours, rng.randrange(25)), rng.random() < 0.9) for _ in range(2)]
        options = {name: rng.random() < 0.4 for name in switches} | {"time_precision": rng.choice([0.02, 0.013])}
        ids = rng.choice([list, np.array])(rows[0] or [0])
        expected = theirs.decode(ids, output_offsets=True, **options)
        assert ours.decode(ids, output_offsets=True, **options) == expected
        segments += len(expected["offsets"])
        for batch in (rows, ids, np.array([ids, ids])):
            assert ours.batch_decode(batch, **options) == theirs.batch_decode(batch, **options)
    assert segments > 150
    assert ours.batch_decode([ids], output_offsets=True) == theirs.batch_decode([ids], output_offsets=True)
    with pytest.raises(ValueError, match="one sequence at a time"):
        ours.batch_decode([ids, ids], output_offsets=True)


@pytest.mark.parametrize("timestamps", [None, True, "word"])
def test_chunks_of_a_recording(both, timestamps):
    ours, theirs = both
    rng = random.Random(2)
    for _ in range(2000 if FULL else 60):
        text, count, outputs = speech(rng, ours, 60), rng.randint(1, 4), []
        has_strides, timed = rng.random() < 0.8, rng.random() < (0.9 if timestamps else 0.2)
        for index in range(count):
            heard = text[12 * index :][: rng.choice([0, 14, 18, 18, 24])]
            ids = generated(rng, ours, heard, timed) or [ours.eos_token_id]
            ends = np.sort([rng.uniform(0, 20) for _ in ids]).astype(np.float32)
            outputs.append({"tokens": np.array([ids]), "token_timestamps": ends[None]})
            if has_strides:
                outputs[-1]["stride"] = (15.0, 2.5 * (index > 0), 2.5 * (index < count - 1))
        options = {"return_timestamps": timestamps, "return_language": rng.random() < 0.5, "time_precision": 0.02}
        assert ours._decode_asr(outputs, **options) == theirs._decode_asr(outputs, **options)


def test_the_tokenizers_language_decides_on_words_where_the_model_names_none():
    ours, theirs = (
        auto.from_pretrained(NAME, language="Chinese") for auto in (AutoTokenizer, transformers.AutoTokenizer)
    )
    ids = np.array([ours.encode("你好世界", add_special_tokens=False)])
    outputs = [{"tokens": ids, "token_timestamps": np.arange(ids.size)[None]}]
    options = {"return_timestamps": "word", "return_language": True, "time_precision": 0.02}
    expected = theirs._decode_asr(outputs, **options)
    assert ours._decode_asr(outputs, **options) == expected
    assert len(expected[1]["chunks"]) > 1
    assert ours.language == theirs.language


def test_normalizers(both):
    ours, theirs = both
    rng = random.Random(3)
    for _ in range(60_000 if FULL else 2000):
        words = rng.choices(SPOKEN[: rng.choice([54, 75, None])], k=rng.randrange(9))
        text = "".join(word.replace("_", " ") + rng.choices([" ", "", "-", "\n"], [12, 1, 1, 1])[0] for word in words)
        assert ours.normalize(text) == theirs.normalize(text), text
        for plain in (False, True):
            assert ours.basic_normalize(text, plain) == theirs.basic_normalize(text, plain), text


def test_english_is_not_normalized_without_spellings():
    tok = AutoTokenizer.from_pretrained(NAME)
    tok.english_spelling_normalizer = None
    with pytest.raises(ValueError, match=r"normalizer\.json"):
        tok.normalize("colour")


def test_spellings_survive_saving_and_pickling(both, tmp_path):
    ours, theirs = both
    assert ours.english_spelling_normalizer == theirs.english_spelling_normalizer
    assert str(tmp_path / "normalizer.json") in ours.save_pretrained(tmp_path)
    assert "colour" not in (tmp_path / "tokenizer_config.json").read_text()
    loaded = [auto.from_pretrained(tmp_path) for auto in (AutoTokenizer, transformers.AutoTokenizer)]
    for tok in (*loaded, pickle.loads(pickle.dumps(ours))):
        assert tok.normalize("Colours") == "colors"
    (tmp_path / "normalizer.json").write_text('{"colour": 1}')
    with pytest.raises(LoadError, match=r"normalizer\.json: the spelling of 'colour' must be a string"):
        AutoTokenizer.from_pretrained(tmp_path)
