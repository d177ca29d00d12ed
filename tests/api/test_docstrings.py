"""Every public method of the Tokenizer has an example, and it prints what the docstring shows."""

import doctest
import inspect

import pytest
from support import source

from tokenmill import AutoTokenizer, Tokenizer

METHODS = [
    name
    for name, member in vars(Tokenizer).items()
    if inspect.isroutine(member) and hasattr(member, "__name__") and (name == "__call__" or not name.startswith("_"))
]


@pytest.mark.parametrize("name", METHODS)
def test_the_example(name, tmp_path, monkeypatch):
    for hub_name in ("google-bert/bert-base-uncased", "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"):
        source(hub_name)
    monkeypatch.chdir(tmp_path)
    own = inspect.getdoc(getattr(Tokenizer, name))
    assert ">>> " in own
    text = f"{inspect.getdoc(Tokenizer)}\n\n{own}"
    test = doctest.DocTestParser().get_doctest(text, {"AutoTokenizer": AutoTokenizer}, name, None, 0)
    assert doctest.DocTestRunner(verbose=False).run(test).failed == 0
