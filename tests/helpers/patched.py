"""Compares a patched tokenizer with an unpatched one, on whichever version of transformers is installed."""

import copy
import inspect
import pickle
import random
import tempfile
import warnings
from pathlib import Path

import tokenizers
import transformers
from comparing import comparable, random_text

import tokenmill

TEMPLATE = "{% for m in messages %}{{ m.role }}: {{ m.content }}{{ m.name }}{{ eos_token }}{% endfor %}"


def load_both(name, **options):
    theirs = transformers.AutoTokenizer.from_pretrained(name, **options)
    with tokenmill.patch(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "transformers does not give")
        ours = transformers.AutoTokenizer.from_pretrained(name, **options)
    assert tokenmill.is_accelerated(ours) and not tokenmill.is_accelerated(theirs), name
    return ours, theirs


def described(result):
    if not isinstance(result, transformers.BatchEncoding):
        return comparable(result)
    rows = [(row.tokens, row.word_ids, row.offsets, row.type_ids) for row in result.encodings or ()]
    return type(result), comparable(result), rows


def result_of(step, tokenizer):
    try:
        return described(step(tokenizer))
    except Exception:  # tokenizers raises the base class, where tokenmill has a narrower one
        return "an error"


def saved_files(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        tokenizer.save_pretrained(folder)
        return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def random_call(rng, reference):
    size = rng.choice([None, None, 1, 3])
    is_split = rng.random() < 0.15

    def sample():
        text = random_text(rng, reference)
        return [*text.split(), "end"] if is_split else text

    texts = [sample() if size is None else [sample() for _ in range(size)] for _ in range(rng.choice([1, 1, 2]))]
    choices = {
        "add_special_tokens": [False],
        "padding": [True, "max_length"],
        "padding_side": ["left", "right"],
        "truncation": [True, False, "only_first"],
        "return_tensors": ["np"],
        "split_special_tokens": [True],
        **{f"return_{name}": [True, False] for name in ("token_type_ids", "attention_mask", "length")},
        **{f"return_{name}": [True] for name in ("overflowing_tokens", "special_tokens_mask", "offsets_mapping")},
    }
    options = {name: rng.choice(values) for name, values in choices.items() if rng.random() < 0.2}
    if options.get("truncation") or options.get("padding") == "max_length":
        options["max_length"] = rng.choice([12, 16, 40])
    if options.get("return_tensors"):
        options["padding"] = options.get("padding", True)
    return lambda tok: tok(*texts, is_split_into_words=is_split, **options)


def random_step(rng, reference):
    text, flag = random_text(rng, reference), rng.random() < 0.5
    ids = [*reference.encode(text), *rng.choices(list(reference.added_tokens_decoder), k=2)]
    clean_up = rng.choice([None, True, False])
    chat = [{"role": "user", "content": text, "name": None}]
    return rng.choice(
        [
            *[random_call(rng, reference)] * 6,
            lambda tok: tok.encode(text),
            lambda tok: tok.encode(text, add_special_tokens=flag),
            lambda tok: tok.encode(text, None, flag, max_length=9, truncation=True),
            lambda tok: tok.tokenize(text),
            lambda tok: tok(text, text_target=text),
            lambda tok: tok.decode(ids, skip_special_tokens=flag, clean_up_tokenization_spaces=clean_up),
            lambda tok: tok.decode(ids[0], flag),
            lambda tok: tok.batch_decode([ids, ids[:2]], skip_special_tokens=flag, spaces_between_special_tokens=False),
            lambda tok: tok.batch_decode(ids),
            lambda tok: tok.convert_tokens_to_string(tok.convert_ids_to_tokens(ids)),
            lambda tok: tok.apply_chat_template(chat, chat_template=TEMPLATE),
            lambda tok: tok.apply_chat_template(chat, chat_template=TEMPLATE, sanitize_control_tokens=True),
        ]
    )


CHANGES = [
    lambda tok: tok.add_special_tokens({"pad_token": "<padding>"}),
    lambda tok: tok.add_tokens([tokenizers.AddedToken("fox", lstrip=True, normalized=False)]),
    lambda tok: (setattr(tok, "padding_side", "left"), setattr(tok, "truncation_side", "left")),
    lambda tok: setattr(tok, "add_eos_token", True),
    lambda tok: setattr(tok, "clean_up_tokenization_spaces", True),
    lambda tok: setattr(tok.backend_tokenizer, "pre_tokenizer", tokenizers.pre_tokenizers.Whitespace()),
    lambda tok: tok.add_tokens(["Quick", "brown", tokenizers.AddedToken(" Naïve", lstrip=True)]),
]


def compare(name, steps=25, changes=CHANGES, **options):
    ours, theirs = load_both(name, **options)
    assert (type(ours).__name__, repr(ours)) == (type(theirs).__name__, repr(theirs))
    assert isinstance(ours, type(theirs))
    for method in ("__call__", "encode", "decode", "batch_decode", "apply_chat_template"):
        assert inspect.signature(getattr(ours, method)) == inspect.signature(getattr(theirs, method))
    rng, errors = random.Random(0), 0
    for change in [lambda _: None, *changes]:
        assert tokenmill.is_accelerated(ours)
        for step in [change, *(random_step(rng, copy.copy(theirs)) for _ in range(steps))]:
            got, expected = result_of(step, ours), result_of(step, theirs)
            assert got == expected, (name, [cell.cell_contents for cell in step.__closure__ or ()], got, expected)
            errors += got == "an error"
    assert errors < steps * (len(changes) + 1) / 3
    # The last change is one that tokenizers 0.22 may have to run itself.
    assert tokenmill.is_accelerated(ours) or tokenizers.__version__.startswith("0.22")
    ours("a", truncation=True, max_length=20), theirs("a", truncation=True, max_length=20)
    assert saved_files(ours) == saved_files(theirs)
    twin = pickle.loads(pickle.dumps(ours))
    assert tokenmill.is_accelerated(twin) == tokenmill.is_accelerated(ours)
    assert twin.encode("The Quick fox") == theirs.encode("The Quick fox")
