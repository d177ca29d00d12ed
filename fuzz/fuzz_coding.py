"""Any bytes as text and as ids, under any options, give the same with every shortcut on as with all of them off.

An input is a tokenizer's number, five bytes of options, and the rest.
"""

import sys

import atheris
import numpy as np
from common import REFUSED, all_results, attempt, drawn_specs

from tokenmill._core import PackedTexts
from tokenmill.engine import IDS, SHORTCUTS, EncodeOptions, Engine

ENGINES = [
    (Engine.from_spec(spec, part_size=48), Engine.from_spec(spec, without=SHORTCUTS)) for spec, _ in drawn_specs()
]


def plan_options(switches, kinds, length, steps):
    sides = ("right", "left")
    return {
        "add_special_tokens": switches & 1,
        "split_special_tokens": switches & 2,
        "return_overflowing_tokens": switches & 4,
        "truncation_side": sides[switches >> 3 & 1],
        "padding_side": sides[switches >> 4 & 1],
        "truncation": (None, None, "longest_first", "only_first", "only_second")[kinds % 5],
        "padding": (None, None, "longest", "max_length")[kinds // 5 % 4],
        "max_length": length,
        "stride": steps % 4,
        "pad_to_multiple_of": steps // 32,
    }


def results(engine, head, raw):
    text = raw.decode(errors="ignore")
    cut = len(text) * head[5] // 255
    # Windows of pairs multiply.
    pairs = [text[cut:][:40]] if head[1] & 32 else None
    plan = attempt(lambda: engine.plan(EncodeOptions(**plan_options(*head[1:5]))))
    # Arrow hands over bytes that nobody has checked.
    packed = PackedTexts([(np.frombuffer(raw, np.uint8).copy(), np.array([0, len(raw)]))])
    ids = np.frombuffer(raw[: len(raw) // 2 * 2], np.uint16) >> head[5] % 10
    found = {
        "in a group": attempt(lambda: engine.plan().rows(text.split("e"), None, IDS).lists("input_ids")),
        "with options": plan if plan == REFUSED else all_results(plan, [text[:cut] if pairs else text], pairs),
        "given words": plan
        if plan == REFUSED
        else all_results(
            engine.plan(EncodeOptions(is_split_into_words=True, **plan_options(*head[1:5]))), [text[:200].split("e")]
        ),
        "one call": attempt(engine.plan().encode, text),
        "packed": attempt(lambda: engine.plan().flat(packed, False)[0].tolist()),
        "decoded": engine.decode_rows([ids.astype(np.int64), list(raw)], head[1] & 64),
    }
    if text.encode() != raw:
        assert found["packed"] == REFUSED
    elif not engine.is_random:
        assert found["packed"] == found["one call"]
    return found


def check(data):
    if len(data) < 6:
        return
    fast, exact = ENGINES[data[0] % len(ENGINES)]
    found = results(fast, data[:6], data[6:])
    # A text that needs a missing unknown token is refused only if truncation lets the encoder get that far.
    if not fast.is_random and found["one call"] != REFUSED:
        expected = results(exact, data[:6], data[6:])
        assert found == expected, [(found[name], expected[name]) for name in found if found[name] != expected[name]]


atheris.Setup(sys.argv, check)
atheris.Fuzz()
