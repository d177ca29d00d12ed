"""The compiler's shortcuts change no result: seeded random templates render as they do in the reference."""

import random

import pytest
from comparing import Failure, outcome

CHAT = [
    {"role": "user", "content": " a<b \n", "get": "own", "n": 3},
    {"role": "assistant", "content": [{"text": "t"}], "tool_calls": []},
    {"role": "tool", "content": "x" * 300},
]
ATOMS = [
    *("m", "m", "m", "x", "x", "ns", "loop", "messages", "messages[::-1]", "absent", "none", "true", "0", "2", "-1"),
    *("'role'", "'user'", "''", "' {a}\\\\ '", "'\\x00'", "'<i>' | safe", "[1, 'a']", "{'role': 1}", "1.5"),
    *("m.role", "m.content", "ns.v", "loop.index0", "loop.last", "messages | length"),
]
FORMS = [
    *(f"(@).{name}" for name in ("role", "content", "n", "v", "other", "first", "index", "length", "_x")),
    *(f"{name}.{key}" for name in ("m", "x", "ns") for key in ("role", "content", "v", "absent")),
    *(f"loop.{name}" for name in ("first", "index", "revindex", "length", "previtem", "nextitem", "depth")),
    *(
        "(@)['content']",
        "(@)[0]",
        "(@)[@]",
        "x[1:]",
        "m[1:]",
        "(@).get('role')",
        "(@).get('no', 'd')",
        "(@).items() | list",
    ),
    *("(@).strip()", "(@).lstrip(' a')", "(@).split('<')", "(@).startswith(' ')", "(@).endswith('a', 'b')"),
    *("(@) | trim", "(@) | length", "(@) is string", "(@) is defined", "(@) is none", "(@) is mapping", "not (@)"),
    *(f"(@) {operator} (@)" for operator in ("+", "+", "-", "%", "~", "==", "!=", "<", "in", "and", "or")),
    *("'a' + (@) + (@)", "(@) in ['user', 0]", "(@) not in ()", "(@) if (@) else (@)", "f(@)", "-(@)"),
]
STATEMENTS = [
    *("{{ @ }}", "{{ @ }}", "{{ @ }}", "{% set x = @ %}", "{% set m = @ %}", "{% set ns.v = @ %}", "{% set x.v = 1 %}"),
    *("{% if @ %}#{% else %}#{% endif %}", "{% for m in messages %}##{% endfor %}", "{% for x in @ %}#{% endfor %}"),
    *(
        "{% for m in messages if @ %}#{% else %}#{% endfor %}",
        "{% set x %}#{% endset %}",
        "{% with m = @ %}#{% endwith %}",
    ),
    *("{% generation %}#{% endgeneration %}", "{% autoescape true %}#{% endautoescape %}"),
    "{% macro g(loop) %}#{% endmacro %}{{ g(@) }}",
]


def expanded(draw, form, depth):
    def part(character):
        if character == "@":
            return expanded(draw, draw.choice(FORMS), depth + 1) if draw.random() > depth / 4 else draw.choice(ATOMS)
        if character == "#":
            return expanded(draw, draw.choice(STATEMENTS if depth < 2 else STATEMENTS[:1]), depth + 1)
        return character

    return "".join(map(part, form))


@pytest.mark.parametrize("seed", range(2))
def test_random_templates(toy, toy_reference, seed):
    draw, rendered = random.Random(seed), 0
    start = "{% set ns = namespace(v=' v') %}{% set x = 'x ' %}{% macro f(m) %}{{ m }}{{ m.role }}{% endmacro %}"
    for _ in range(80):
        template = start + expanded(draw, "{% for m in messages %}#{{ x }}{% endfor %}{{ ns.v }}", 0)
        options = {"chat_template": template, "tokenize": False}
        expected = outcome(toy_reference.apply_chat_template, CHAT, **options)
        got = outcome(toy.apply_chat_template, CHAT, **options)
        if isinstance(expected, Failure):  # of two faults in one sum, either may be met first
            assert isinstance(got, Failure), template
        elif " at 0x" not in expected:
            assert got == expected, template
            rendered += 1
    assert rendered > 30


def test_a_block_sees_what_the_template_has_set(toy, toy_reference):
    template = (
        "{% set a = 1 %}{% block top %}{{ a }}{{ b }}{% endblock %}"
        "{% for m in messages %}{% block each scoped %}{{ m.role }}{{ loop.index }}{% endblock %}"
        "{% endfor %}{{ self.top() }}"
    )
    options = {"chat_template": template, "tokenize": False, "b": 2}
    assert toy.apply_chat_template(CHAT, **options) == toy_reference.apply_chat_template(CHAT, **options)


def test_the_callers_messages_stay_as_they_are(toy):
    chat = [{"role": "user", "content": "a"}]
    toy.apply_chat_template(chat, chat_template="{{ messages[0].content }}", continue_final_message=True)
    assert chat == [{"role": "user", "content": "a"}]
