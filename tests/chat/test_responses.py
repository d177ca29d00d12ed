"""Random responses parse as the reference parses them, or fail in both."""

import random
from itertools import chain, groupby, pairwise

import pytest
from comparing import Failure, outcome
from support import reference

from tokenmill import AutoTokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
END, ANCHOR = "<|im_end|>", "<|im_start|>assistant\n"
CALL = {"type": "function", "function": {"name": "{name}", "arguments": "{content}"}}
NAMED = {"open_pattern": r"<call (?P<name>\w+)>", "close": "</call>", "repeats": True, "transform": CALL}
TAGS = {"tag_pattern": r"<(?P<key>\w)(?P<raw>!?)>(?P<value>.*?)</>"}
LOOSE_JSON = {"name": "json", "args": {"allow_non_json": True}}
TYPES = {"a": "integer", "b": ["number", "null"], "c": "boolean", "d": ["array", "string"], "e": "object"}
PROPERTIES = {name: {"type": kind} for name, kind in TYPES.items()}
TOOLS = [{"type": "function", "function": {"name": "f", "parameters": {"properties": PROPERTIES}}}]
VALUES = ["1", "2.0", "-2.5e3", " true", "None", "null", "[1]", '{"k": []}', "é, x:", "inf", "01", "9" * 17, END]
QUOTED = [
    '"1"',
    "'it\\'s \"'",
    '"\\u00e9\\n"',
    "'\\x41'",
    "'\\ud83d'",
    "'[1]'",
    "{'k': [None], 'l': {}}",
    "g()",
    "[1,]",
]


def arguments(rng, form, joint, values=VALUES):
    return joint.join(form.format(rng.choice("abcdez"), rng.choice(values)) for _ in range(rng.randint(0, 3)))


def named_call(body):
    return lambda rng: f"<call {rng.choice('ffg')}>{body(rng)}</call>"


DIALECTS = {
    "json": (
        NAMED | {"content": "json", "content_args": {"unquoted_keys": True, "string_delims": [["«", "»"]]}},
        named_call(lambda rng: "{" + arguments(rng, rng.choice(["{}:«{}»", '"{}": {}', ' {} : "{}"']), ",") + "}"),
    ),
    "tags": (
        NAMED | {"content": "xml-inline", "content_args": TAGS | {"merge_duplicates": True}},
        named_call(lambda rng: arguments(rng, "<{}>{}</>", "\n")),
    ),
    "tags of two kinds": (
        NAMED
        | {"content": "xml-inline"}
        | {"content_args": TAGS | {"value_parser_by": {"group": "raw", "parsers": {"!": LOOSE_JSON}}}},
        named_call(lambda rng: arguments(rng, rng.choice(["<{}>{}</>", "<{}!>{}</>"]), "")),
    ),
    "lines": (NAMED | {"content": "kv-lines"}, named_call(lambda rng: arguments(rng, "{} : {}", "\n"))),
    "python": (
        {"open": "<call>", "close": "</call>", "content": "python-call-list", "transform_each": True}
        | {"transform": {"function": {"name": "{name}", "arguments": "{arguments}"}}},
        lambda rng: f"<call>[f({arguments(rng, '{}={}', ', ', VALUES + QUOTED * 2)}){rng.choice(ENDINGS)}</call>",
    ),
    "numbers": (
        {"open": ["<n>", "<n>="], "close_pattern": ";|$", "content": "float", "optional": False},
        lambda rng: f"<n>{rng.choice(['', '='])}{rng.choice(VALUES[:4])};",
    ),
}
ENDINGS = ["]", "]", "] ", ", a.b-c ()]", ",]", "", "] x", ", 1]", ", g('a': 1)]"]


def streamed(tokenizer, chunks, schema, **options):
    parser = tokenizer.get_response_parser(schema, token_ids=isinstance(chunks[0], list), **options)
    steps = [parser.initial_events, *map(parser.feed, chunks)]
    message, last = parser.finalize()
    if isinstance(chunks[0], str):
        return steps, last, message
    # The reference's stream of ids holds whole characters back beside half of one, so its chunks end elsewhere.
    runs = groupby(chain(*steps, last), lambda event: event["type"] == "region_chunk")
    return ["".join(event["text"] for event in run) if is_text else list(run) for is_text, run in runs], message


@pytest.mark.parametrize("dialect", DIALECTS)
def test_random_responses(dialect):
    field, call = DIALECTS[dialect]
    thinking = {"open": "<think>", "close": "</think>", "repeats": True, "join": "\n"}
    fields = {"thinking": thinking, "calls": field, "content": {"close": END, "content_args": {"strip": False}}}
    template = {"start_anchor": ANCHOR, "defaults": {"role": "assistant"}, "fields": fields}
    ours, theirs = AutoTokenizer.from_pretrained(SMOL, follow="transformers"), reference(SMOL)
    rng = random.Random(dialect)
    parsed = 0
    for _ in range(120):
        fragments = [call(rng), call(rng), "<think>", "</think>", " Hello ", "東京", END]
        text = "".join(rng.choices(fragments, k=rng.randint(1, 5)))
        prefix = rng.choice(["", f"{ANCHOR}old{END}{ANCHOR}", f"{ANCHOR}<think>"])
        ids = theirs.encode(text, split_special_tokens=rng.random() < 0.5)
        response, prefix = rng.choice([(text, prefix), (ids, prefix), ([ids, ids], theirs.encode(prefix))])
        options = {"schema": template, "prefix": prefix, "tools": rng.choice([None, TOOLS])}
        expected = outcome(theirs.parse_response, response, **options)
        assert repr(outcome(ours.parse_response, response, **options)) == repr(expected), text
        parsed += not isinstance(expected, Failure)

        ends = sorted(rng.choices(range(len(text)), k=rng.randrange(12)))
        for whole in (text, ids):
            chunks = [whole[start:end] for start, end in pairwise([0, *ends, None])]
            got, expected = (outcome(streamed, each, chunks, **options) for each in (ours, theirs))
            assert repr(got) == repr(expected), (chunks, prefix)
    assert parsed > 20


@pytest.mark.parametrize(
    "changes",
    [
        {"version": 2},
        {"colour": 1},
        {"start_anchor": ""},
        {"fields": {"a": {}, "b": {}}},
        {"fields": {"a": {"content": "yaml"}}},
        {"fields": {"a": {"open_pattern": "("}}},
        {"fields": {"a": {"open_pattern": "(?P<unused>a)"}}},
        {"fields": {"a": {"join": ""}}},
        {"fields": {"a": {"transform": "is {content}"}}},
    ],
)
def test_a_faulty_template_is_refused(toy, changes):
    toy.response_template = {"start_anchor": "a", "fields": {"content": {}}}
    assert toy.parse_response("b", prefix="") == {"content": "b"}
    with pytest.raises(ValueError):
        toy.parse_response("b", toy.response_template | changes, prefix="")


def test_a_response_keeps_its_noncharacters(toy):
    toy.response_template = {"start_anchor": "a", "fields": {"content": {}}}
    assert toy.parse_response("b\ufdd2c", prefix="") == {"content": "b\ufdd2c"}
