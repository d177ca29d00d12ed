"""The targets, the zoo and the Hub tokenizers load into the pipelines that transformers builds."""

import pytest
from differential import FULL
from load_support import assert_same, read, spec_of
from support import HUB, TARGETS, ZOO, reference, source
from transformers import TokenizersBackend

SMALL = [*TARGETS[:4], "zoo/llama2", "zoo/clip", "google-t5/t5-small"]
NAMES = TARGETS + ZOO + HUB if FULL else SMALL


@pytest.mark.parametrize("name", NAMES)
def test_pipeline_and_settings_are_the_references(name):
    assert_same(read(source(name)), reference(name))


@pytest.mark.parametrize("name", [name for name in NAMES if name not in TARGETS[1:4]])
def test_following_files_runs_tokenizer_json_as_the_generic_class_does(name):
    spec, expected = read(source(name), "files")[0], spec_of(TokenizersBackend.from_pretrained(source(name)))
    for stage in ("added_tokens", "normalizers", "pre_tokenizers", "post_processors", "decoders"):
        assert getattr(spec, stage) == getattr(expected, stage), stage
    same_model = spec.model == expected.model
    assert same_model
