"""Compare what the loader builds with what transformers builds, and its ids with sentencepiece's."""

import json
import os
import random
import subprocess

import pytest
import random_texts
import sentencepiece
from tokenizers import Tokenizer
from toy_folders import TEXTS

from tokenmill.load.json_reader import spec_from_own_json
from tokenmill.load.json_writer import spec_to_text
from tokenmill.load.reader import read_tokenizer
from tokenmill.load.source import locate


def read(source, follow="transformers", **overrides):
    return read_tokenizer(locate(source), follow, overrides)


def reference_of(folder, **arguments):
    reference = pytest.importorskip("transformers").AutoTokenizer.from_pretrained(folder, **arguments)
    reference("")  # SeamlessM4T has its target template until the first call.
    return reference


def in_version_4(code, given):
    """The `answer` that `code` makes of `given` with transformers 4's AutoTokenizer. Both are JSON values."""
    python = os.environ.get("TOKENMILL_TRANSFORMERS4_PYTHON")
    if not python:
        pytest.skip("TOKENMILL_TRANSFORMERS4_PYTHON is not set")
    start = "import json, sys\nfrom transformers import AutoTokenizer\ngiven = json.load(sys.stdin)"
    program = f"{start}\n{code}\njson.dump(answer, sys.stdout)"
    return json.loads(subprocess.check_output([python, "-c", program], input=json.dumps(given), text=True))


def in_tokenizers(spec):
    return Tokenizer.from_str(spec_to_text(spec))


def spec_of(reference):
    return spec_from_own_json(json.loads(reference.backend_tokenizer.to_str()), corrected=False)


def assert_same(loaded, reference):
    spec, settings = loaded
    expected = spec_of(reference)
    for stage in ("added_tokens", "normalizers", "pre_tokenizers", "post_processors", "decoders"):
        assert getattr(spec, stage) == getattr(expected, stage), stage
    for field, value in vars(expected.model).items():
        same = getattr(spec.model, field) == value  # kept out of the assert, which would diff whole vocabularies
        assert same, f"model.{field}"
    assert settings["tokenizer_class"] == type(reference).__name__
    assert settings["special_tokens"] == reference.special_tokens_map
    assert settings["extra_special_tokens"] == reference.extra_special_tokens
    every_token = [*settings["special_tokens"].values(), *settings["extra_special_tokens"]]
    assert list(dict.fromkeys(every_token)) == reference.all_special_tokens
    for key in (
        *("model_max_length", "padding_side", "truncation_side", "model_input_names"),
        *("clean_up_tokenization_spaces", "split_special_tokens", "chat_template"),
    ):
        assert settings[key] == getattr(reference, key), key


def assert_sentencepieces_ids(tok, model, texts):
    oracle = sentencepiece.SentencePieceProcessor(model_proto=model)
    for text in texts:
        ours, theirs = tok.encode(text, add_special_tokens=False), oracle.encode(text)
        if ours != theirs:  # A tie may fall either way.
            assert "".join(oracle.id_to_piece(ours)) == "".join(oracle.id_to_piece(theirs)), text
            assert sum(oracle.get_score(ours)) == pytest.approx(sum(oracle.get_score(theirs)), rel=1e-6), text
        if oracle.unk_id() not in theirs and "▁" not in text:
            assert tok.decode(theirs, clean_up_tokenization_spaces=False) == oracle.decode(theirs), text


def awkward_texts(count):
    draw, known = random.Random(3), [*" ".join(TEXTS).split(), "<x>", "a.b", "<0x41>", "<u12>"]
    return TEXTS + [
        random_texts.text(draw, random_texts.alphabet(draw), known, draw.randint(1, 25)) for _ in range(count)
    ]
