"""`encode` answers its commonest call in the core, and is otherwise an ordinary method."""

import copy
import inspect
import pickle
import pydoc
import sys
import weakref
from unittest import mock

import pytest
from toy_folders import write_bpe, write_config

from tokenmill import AutoTokenizer
from tokenmill.state import state_of

TEXT = "The quick brown fox </s> zażółć"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_bpe(folder := tmp_path_factory.mktemp("toy"))
    return write_config(folder, tokenizer_class="RobertaTokenizer")


@pytest.fixture
def tokenizer(folder):
    """One whose next plain call stays in the core."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    for adds in (False, True):
        tokenizer.encode("", add_special_tokens=adds)
    return tokenizer


def called_ids(tokenizer, *arguments, **options):
    return tokenizer(*arguments, **options)["input_ids"]


def test_the_plain_call_runs_no_python(tokenizer):
    entered, before = [], sys.getprofile()
    sys.setprofile(lambda frame, event, _: event == "call" and entered.append(frame.f_code.co_name))
    try:
        found = tokenizer.encode(TEXT), tokenizer.encode(TEXT, add_special_tokens=False)
    finally:
        sys.setprofile(before)
    assert entered == []
    assert found == (called_ids(tokenizer, TEXT), called_ids(tokenizer, TEXT)[1:-1])


@pytest.mark.parametrize(
    "options",
    [
        {},
        *({"add_special_tokens": value} for value in (True, False, 0, 1)),
        {"".join(["add_special", "_tokens"]): False},  # a name that is not interned
        {"split_special_tokens": True},
        {"text_pair": "dogs"},
        {"add_special_tokens": False, "truncation": True, "max_length": 2},
    ],
    ids=str,
)
def test_every_way_to_call_it_gives_the_ids_of_a_call(tokenizer, options):
    class Text(str):
        pass

    for text in (TEXT, "", TEXT * 500, Text(TEXT)):
        expected = called_ids(tokenizer, text, **options)
        assert tokenizer.encode(text, **options) == tokenizer.encode(text=text, **options) == expected
        assert type(tokenizer).encode(tokenizer, text, **options) == expected


def test_it_describes_itself_as_a_method(tokenizer):
    assert list(inspect.signature(tokenizer.encode).parameters)[:3] == ["text", "text_pair", "add_special_tokens"]
    assert next(iter(inspect.signature(type(tokenizer).encode).parameters)) == "self"
    assert inspect.ismethod(tokenizer.encode) and tokenizer.encode.__name__ == "encode"
    assert inspect.getdoc(tokenizer.encode).startswith("The ids of a text")
    assert "The ids of a text" in pydoc.render_doc(tokenizer.encode)
    assert "def encode(" in inspect.getsource(tokenizer.encode)


@pytest.mark.parametrize("module", ["pickle", "dill", "cloudpickle"])
def test_a_bound_method_can_be_pickled(tokenizer, module):
    tokenizer.add_tokens(["brown fox"])
    pickler = pytest.importorskip(module)
    assert pickler.loads(pickler.dumps(tokenizer.encode))(TEXT) == called_ids(tokenizer, TEXT)
    assert pickler.loads(pickler.dumps(type(tokenizer).encode)) is type(tokenizer).encode


def test_a_bound_method_can_be_copied_and_weakly_referred_to(tokenizer):
    assert (
        copy.deepcopy(tokenizer.encode)(TEXT) == weakref.WeakMethod(tokenizer.encode)()(TEXT) == tokenizer.encode(TEXT)
    )


def test_it_can_be_overridden_and_patched(tokenizer):
    class Reversing(type(tokenizer)):
        def encode(self, text, **options):
            return super().encode(text, **options)[::-1]

    expected = called_ids(tokenizer, TEXT)
    with mock.patch.object(type(tokenizer), "encode", return_value=[7]):
        assert tokenizer.encode(TEXT) == [7]
    assert tokenizer.encode(TEXT) == expected
    tokenizer.__class__ = Reversing
    assert tokenizer.encode(TEXT) == expected[::-1]


def test_errors_are_those_of_the_python_function(tokenizer):
    def error_of(function, *arguments, **options):
        with pytest.raises((TypeError, ValueError, AttributeError)) as caught:
            function(*arguments, **options)
        return caught.type, str(caught.value)

    native = type(tokenizer).encode
    texts = ("a\ud800", "a" * 5000 + "\ud800", None, 5, b"a")
    for arguments in ((), (tokenizer,), (object(), TEXT), *((tokenizer, text) for text in texts)):
        assert error_of(native, *arguments) == error_of(native.__wrapped__, *arguments)
    assert error_of(tokenizer.encode, TEXT, text=TEXT)[0] is TypeError
    assert tokenizer.encode(TEXT) == called_ids(tokenizer, TEXT)


@pytest.mark.parametrize(
    "change",
    [
        lambda tokenizer: tokenizer.add_tokens(["brown fox"]),
        lambda tokenizer: tokenizer.add_special_tokens({"mask_token": "quick brown"}),
        lambda tokenizer: setattr(tokenizer, "split_special_tokens", True),
    ],
    ids=["add_tokens", "add_special_tokens", "split_special_tokens"],
)
def test_a_bound_method_sees_a_change_and_a_copy_does_not(tokenizer, change):
    encode, twin, before = tokenizer.encode, pickle.loads(pickle.dumps(tokenizer)), tokenizer.encode(TEXT)
    change(tokenizer)
    assert encode(TEXT) == encode(TEXT) == called_ids(tokenizer, TEXT) != before
    assert twin.encode(TEXT) == before


def test_calls_keep_no_references(tokenizer):
    text = TEXT + str(id(tokenizer))
    watched = (tokenizer, text, state_of(tokenizer), *state_of(tokenizer).encode_plans.values())
    before = list(map(sys.getrefcount, watched))
    for _ in range(100):
        tokenizer.encode(text)
        tokenizer.encode(text, add_special_tokens=1)
    assert list(map(sys.getrefcount, watched)) == before
