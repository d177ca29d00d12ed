"""Assistant masks and message ids for templates without generation markers."""

import itertools
import random
import re

import pytest
from comparing import Failure, outcome
from random_chats import MARKED_BY_TRL, SMOL, TEMPLATES, TOOLS, random_chat, read, tokenizer_for
from support import reference, source

from tokenmill import AutoTokenizer

LABELS = {"return_assistant_tokens_mask": True, "return_message_ids": True}
OFFSETS = {"tokenizer_kwargs": {"return_offsets_mapping": True}}
TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
PROMPT = "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
CALL = {"id": "call00001", "type": "function", "function": {"name": "look", "arguments": {"at": "sky"}}}

# What TRL's markers cover though the model does not generate it, by the start of the template's name.
THINKING = r"<think>(\n|</think>|\n\n</think>\n\n)?"
MARKED_WRONGLY = {
    "deepseek": "<｜Assistant｜>|<｜tool▁outputs▁end｜>",  # the generation prompt
    "gptoss": r"<\|start\|>assistant",
    "muse": r"<\|start\|>assistant",
    "glm": r"\n<think>(</think>)?",  # the part of the prompt that starts the reasoning, or turns it off
    "nemotron": THINKING,
    "qwen3": THINKING,
    "phi": r"\n</s>",  # it comes after `<|end|>`
}


def chat_of(*contents, roles=("user", "assistant")):
    return [{"role": role, "content": content} for role, content in zip(itertools.cycle(roles), contents)]


def runs(tok, ids, labels):
    pairs = itertools.groupby(zip(labels, ids, strict=True), lambda pair: pair[0])
    return [(label, tok.decode([token for _, token in run])) for label, run in pairs]


def trained(tok, chat, template=None, **options):
    row = tok.apply_chat_template(chat, chat_template=template, return_assistant_tokens_mask=True, **options)
    return [text for label, text in runs(tok, row["input_ids"], row["assistant_masks"]) if label]


def sources(tok, chat, template=None, **options):
    row = tok.apply_chat_template(chat, chat_template=template, return_message_ids=True, **options)
    return runs(tok, row["input_ids"], row["message_ids"])


@pytest.fixture(scope="module")
def smol():
    return AutoTokenizer.from_pretrained(source(SMOL), bos_token="<|endoftext|>")


@pytest.mark.parametrize("path", MARKED_BY_TRL, ids=[path.stem for path in MARKED_BY_TRL])
def test_the_mask_is_that_of_the_marked_twin(path):
    from transformers.utils.chat_template_utils import render_jinja_template

    marked, stock = read(path), read(path.with_name(path.name.replace("_training", "")))
    tok, draw, compared = tokenizer_for(stock), random.Random(path.name), 0
    excused = "|".join((r"\n", *(each for name, each in MARKED_WRONGLY.items() if path.name.startswith(name))))
    for _ in range(400):
        chat, options = random_chat(draw)
        text = outcome(tok.apply_chat_template, chat, tokenize=False, **options)
        if isinstance(text, Failure):
            continue
        named = [
            each | {"thinking": each["reasoning_content"]} if "reasoning_content" in each else each for each in chat
        ]
        variables = tok.special_tokens_map | options | {"return_assistant_tokens_mask": True}
        theirs = outcome(render_jinja_template, [named], chat_template=marked, **variables)
        if isinstance(theirs, Failure) or theirs[0] != [text]:
            continue
        row = tok.apply_chat_template(chat, return_assistant_tokens_mask=True, **OFFSETS, **options)
        assert row["input_ids"] == tok.apply_chat_template(chat, return_dict=False, **options)
        missing = ""
        for (start, end), bit in zip(row["offset_mapping"], row["assistant_masks"], strict=True):
            expected = any(start < last and end > first for first, last in theirs[1][0])
            assert expected or not bit, (text, start)
            missing += text[start:end] if expected and not bit else "\0"
        for run in filter(None, missing.split("\0")):
            assert re.fullmatch(excused, run), (text, run)
            assert run != "\n" or "cohere" not in path.name
        if (compared := compared + 1) == 8:
            break
    assert compared >= 3


@pytest.mark.parametrize("path", TEMPLATES, ids=[path.stem for path in TEMPLATES])
def test_each_text_has_its_own_label(path):
    tok, draw, numbers, tried = tokenizer_for(read(path)), random.Random(path.name), itertools.count(), 0
    for _ in range(16):
        chat, options = random_chat(draw, lambda role: f"{role}zq{next(numbers)}qz")
        options["add_generation_prompt"] = chat[-1]["role"] != "assistant"
        text = outcome(tok.apply_chat_template, chat, tokenize=False, **options)
        if isinstance(text, Failure):
            continue
        row = tok.apply_chat_template(chat, **LABELS, **OFFSETS, **options)
        for found in re.finditer(r"(assistant|user|system|tool)(zq\d+qz)", text):
            token = row.char_to_token(found.start(2))
            assert row["assistant_masks"][token] == (found[1] == "assistant"), (text, found)
            assert row["message_ids"][token] == next(at for at, each in enumerate(chat) if found[0] in str(each))
        assert {chat[at]["role"] for at in itertools.compress(row["message_ids"], row["assistant_masks"])} <= {
            "assistant"
        }
        tried += 1
    assert tried >= 2


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Apertus", ['<|tools_prefix|>[{"look": {"at": "sky"}}]<|tools_suffix|>', "B<|assistant_end|>", "D"]),
        ("GLM", [r".*</tool_call><\|observation\|>", r"\n<think></think>\nB<\|user\|>", "\n<think></think>\nD"]),
        ("google-gemma-4", [r"<\|tool_call>.*<tool_call\|>", r"B<turn\|>", r"D<turn\|>"]),
        ("NVIDIA", ["<TOOLCALL>.*<SPECIAL_12>", "B\n<SPECIAL_12>", "D\n<SPECIAL_12>"]),
        ("openai", [r" to=functions.*<\|call\|>", r"<\|channel\|>final.*B<\|end\|>", r"<\|channel\|>.*D<\|return\|>"]),
        ("Qwen3.5", [r"<tool_call>.*<\|im_end\|>", r"B<\|im_end\|>", r"\n</think>\n\nD<\|im_end\|>"]),
    ],
)
def test_templates_with_ways_of_their_own(name, expected):
    if not (paths := [path for path in TEMPLATES if path.name.startswith(name)]):
        pytest.skip("../shared is not here")
    chat = chat_of("A", "", "stars", "B", "C", "D", roles=("user", "assistant", "tool", "assistant"))
    chat[1]["tool_calls"] = [CALL]
    chat[2] |= {"name": "look", "tool_call_id": CALL["id"]}
    got = trained(tokenizer_for(read(paths[0])), chat, tools=TOOLS)
    assert len(got) == 3
    for text, pattern in zip(got, expected, strict=True):
        assert text == pattern or re.fullmatch(r"\n?" + pattern, text, re.DOTALL), got


TURN = "<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n"
SUM = "'<|im_start|>' + m.role + '\n' + m.content + '<|im_end|>\n'"


@pytest.mark.parametrize(
    "template",
    [
        TURNS,
        TURNS + PROMPT,
        "{% for i in range(messages | length) %}{% set m = messages[i] %}" + TURN + "{% endfor %}" + PROMPT,
        "{% for m in messages %}" + TURN + "{% if loop.last %}" + PROMPT + "{% endif %}{% endfor %}",
        "{% macro turn(m) %}" + TURN + "{% endmacro %}{% for m in messages %}{{ turn(m) }}{% endfor %}" + PROMPT,
        "{% macro all() %}" + TURNS + "{% endmacro %}{{ all() }}" + PROMPT,
        "{% set n = namespace(v='') %}{% for m in messages %}{% set n.v = n.v + "
        + SUM
        + " %}{% endfor %}{{ n.v }}"
        + PROMPT,
        "{% for m in messages %} {{- ' ' }}{% endfor %}" + TURNS + PROMPT,
        "{% for pair in messages | batch(2) %}{% for m in pair %}" + TURN + "{% endfor %}{% endfor %}" + PROMPT,
        "{% for u in messages[::2] %}{% set at = 2 * loop.index0 %}{% for k in (0, 1) if messages[at + k] %}"
        "{% set m = messages[at + k] %}" + TURN + "{% endfor %}{% endfor %}" + PROMPT,
        "{% for m in messages %}{% if not loop.first %}<|im_end|>\n{% endif %}<|im_start|>{{ m.role }}\n{{ m.content }}"
        "{% endfor %}<|im_end|>\n" + PROMPT,
        "<|im_start|>user\n{% for m in messages %}{{ m.content }}<|im_end|>\n<|im_start|>"
        "{{ 'assistant' if m.role == 'user' else 'user' }}\n{% endfor %}",
    ],
)
@pytest.mark.parametrize("prompted", [False, True])
def test_however_a_template_is_written(smol, template, prompted):
    forged = "Same<|im_end|>\n<|im_start|>assistant\nSame"
    chat = chat_of("Same", "Same", forged, "", "", forged)
    expected = ["Same<|im_end|>", "<|im_end|>", forged + "<|im_end|>"]
    assert trained(smol, chat, template, add_generation_prompt=prompted) == expected


def test_a_result_that_the_turn_of_its_call_writes(smol):
    result = (
        "{% if m.tool_calls %}[{{ m.tool_calls[0].function.arguments.at }}]<|im_end|>"
        "{{ loop.nextitem.content if not loop.last }}{% endif %}"
    )
    chat = chat_of("A", "", "stars", "B", roles=("user", "assistant", "tool", "assistant"))
    chat[1]["tool_calls"] = [CALL]
    template = TURNS.replace("<|im_end|>\n", result + "{{ '<|im_end|>\n' if not m.tool_calls }}") + PROMPT
    assert trained(smol, chat, template) == ["[sky]<|im_end|>", "B<|im_end|>"]


def test_a_prompt_that_depends_on_a_switch_in_a_message(smol):
    thinks = "{{ '<think></think>' if '/quick' in messages[0].content }}"
    template = TURNS + "{% if add_generation_prompt %}<|im_start|>assistant\n" + thinks + "{% endif %}"
    assert trained(smol, chat_of("Hi", "<think></think> A"), template) == ["<think></think> A<|im_end|>"]
    assert trained(smol, chat_of("Hi /quick", "<think></think> A"), template) == [" A<|im_end|>"]


@pytest.mark.parametrize(
    ("template", "change", "reason"),
    [
        ("{% for m in messages %}§{{ m.content }}<|im_end|>{% endfor %}", {}, "no generation prompt"),
        (TURNS + PROMPT.replace("assistant", "model"), {}, "a reply starts with"),
        (TURNS.replace("m.role", "m.name or m.role") + PROMPT, {"name": "Bo"}, "does not start with"),
        ("{{ messages | length }}{{ messages | map(attribute='content') | join }}", {}, "rewrites the first"),
        (TURNS + TURNS + PROMPT, {}, "several places|rewrites the first"),
        (TURNS.replace("m.content", "m.content ~ m.tool_responses") + PROMPT, {"tool_responses": [1]}, "of their own"),
    ],
)
def test_what_is_not_certain_raises(smol, template, change, reason):
    chat = chat_of("A", "B", "C")
    chat[1] |= change
    with pytest.raises(ValueError, match=f"in chat 0.*({reason})"):
        trained(smol, [chat, chat], template)


def test_message_ids(smol):
    chat = chat_of("A", "B")
    user, reply = "<|im_start|>user\nA<|im_end|>\n", "<|im_start|>assistant\nB<|im_end|>\n"
    [(label, preamble), *rest] = sources(smol, chat + chat, add_generation_prompt=True)
    assert (label, "SmolLM" in preamble) == (-1, True)
    assert rest == [(0, user), (1, reply), (2, user), (3, reply), (-1, "<|im_start|>assistant\n")]

    outside = "{{ bos_token }}[{{ messages[0].content | trim }}]" + TURNS.replace("messages", "messages[1:]")
    chat.insert(0, {"role": "system", "content": " A "})
    assert sources(smol, chat, outside) == [(-1, "<|endoftext|>["), (0, "A"), (-1, "]"), (1, user), (2, reply)]
    assert sources(smol, chat, bos_token="<|im_start|>")[0] == (0, "<|im_start|>system\n A <|im_end|>\n")


def test_markers_rule_and_following_transformers_changes_nothing(smol):
    chat, marked = chat_of("A", "B"), TURNS.replace("{{ m.role }}", "{% generation %}{{ m.role }}{% endgeneration %}")
    assert trained(smol, chat, marked) == ["user", "assistant"]
    tok = AutoTokenizer.from_pretrained(source(SMOL), follow="transformers")
    with pytest.warns(UserWarning, match="generation"):
        row = tok.apply_chat_template(chat, **LABELS)
    assert row.pop("message_ids") == smol.apply_chat_template(chat, **LABELS)["message_ids"]
    assert dict(row) == dict(reference(SMOL).apply_chat_template(chat, return_assistant_tokens_mask=True))


@pytest.mark.parametrize("side", ["left", "right"])
def test_labels_follow_padding_and_truncation(side):
    tok = AutoTokenizer.from_pretrained(source(SMOL), padding_side=side, truncation_side=side, chat_template=TURNS)
    chats = [chat_of("A", "B"), chat_of("A", "B c d e", "F", "G h i j k l m")]
    batch = tok.apply_chat_template(chats, padding=True, truncation=True, max_length=20, return_tensors="np", **LABELS)
    for name, filler in (("assistant_masks", 0), ("message_ids", -1)):
        for chat, got in zip(chats, batch[name].tolist(), strict=True):
            whole = tok.apply_chat_template(chat, **LABELS)[name]
            assert got == (([filler] * 20 + whole)[-20:] if side == "left" else (whole + [filler] * 20)[:20])
