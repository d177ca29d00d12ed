"""The targets, the zoo and the Hub tokenizers load into the pipelines that transformers builds."""

import pytest
from load_support import assert_same, read
from support import HUB, TARGETS, ZOO, reference, source


@pytest.mark.parametrize("name", TARGETS + ZOO + HUB)
def test_pipeline_and_settings_are_the_references(name):
    assert_same(read(source(name)), reference(name))
