"""A template that would run on or fill the memory is refused soon, and one that is merely given much is not."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from jinja2.exceptions import SecurityError

from tokenmill.chat.sandbox import budget

BIG = "{% set s = 'x' * 10 ** 6 %}"
NUMBER = "{% set x = ('f' * 10 ** 6) | int(base=16) %}"


def repeated(start, step, end="", times=99999):
    loop = f"{{% for i in range({times}) %}}{{% set n.v = {step} %}}{{% endfor %}}"
    return f"{{% set n = namespace(v={start}) %}}{loop}{end}"


TOO_LARGE = [
    "{{ 'x' * 10 ** 10 }}",
    "{{ 10 ** 10 * [0] }}",
    "{{ 9 ** (9 ** 9) }}",
    repeated("'x'", "n.v ~ n.v"),
    repeated("'x'", "n.v + n.v"),
    repeated("'xx'", "n.v.replace('x', n.v)"),
    repeated("'xx'", "n.v | replace('x', n.v)"),
    repeated("'xxx'", "n.v.join(n.v)"),
    repeated("'\\\\'", "n.v | tojson"),
    repeated("'x'", "[n.v, n.v]", "{{ n.v }}"),
    repeated("'x'", "(n.v, n.v)", "{{ {n.v: 1} | length }}", 90),
    repeated("'x'", "dict(a=n.v, b=n.v)", "{{ n.v | tojson }}", 90),
    repeated("'x' * 9999", "namespace(a=n.v, b=n.v)", "{{ n.v }}", 90),
    BIG + repeated("0", "namespace(before=n.v, text=s ~ i)"),
    BIG + repeated("0", "namespace(before=n.v, text=s[i:])"),
    "{% set s = [0] * 500000 %}" + repeated("0", "namespace(before=n.v, items=s[i:])"),
    "{% set s = [0] * 500000 %}" + repeated("0", "[n.v, s[i:]]"),
    BIG
    + "{% autoescape true %}{% macro f() %}{{ s }}.{% endmacro %}"
    + repeated("0", "namespace(before=n.v, text=f())", "{% endautoescape %}"),
    "{% set s = 'x' * 40000 %}{% set t %}{% for _ in range(99999) %}{{ s + s }}{% endfor %}{% endset %}",
    *(NUMBER + repeated("0", f"namespace(before=n.v, number={new})") for new in ("x - i", "x // 1", "-x")),
    BIG + "{% for _ in range(99999) %}{{ s }}{% endfor %}",
    BIG + "{% set t %}{% for _ in range(99999) %}{{ [s] }}{% endfor %}{% endset %}",
    BIG + "{{ [s] * 99999 }}",
    BIG + "{{ range(99999) | join(s) }}",
    BIG + "{{ s.join(range(99999) | map('string')) }}",
    BIG + "{{ range(99999) | map('center', 10 ** 6) | join }}",
    BIG + "{{ range(99999) | list | tojson(separators=(s[:9000], '')) }}",
    BIG + "{{ s.translate({120: s}) }}",
    BIG + "{{ s | wordwrap(1, wrapstring=s) }}",
    BIG + "{{ ('{0}' * 99999).format(s) }}",
    BIG + "{{ ('%(a)s' * 99999) % {'a': s} }}",
    BIG + "{{ s.encode().replace('x'.encode(), s.encode()) }}",
    "{{ 'x' | center(10 ** 10) }}",
    "{{ 'x'.ljust(10 ** 10) }}",
    "{{ ('x' | safe).zfill(10 ** 10) }}",
    "{{ '\t'.expandtabs(2 * 10 ** 9) }}",
    "{{ 'a\nb' | indent(10 ** 10) }}",
    "{{ [[1]] | tojson(indent=10 ** 10) }}",
    "{{ [1] | batch(10 ** 10, 0) | list }}",
    "{{ [1] | slice(10 ** 10) | list }}",
    "{{ 1.5 | round(10 ** 10, 'ceil') }}",
    "{{ (1).to_bytes(10 ** 10, 'big') }}",
    "{{ '%9999999999d' % 1 }}",
    "{{ '%*d' | format(10 ** 10, 1) }}",
    "{{ '{:{}{}}'.format(1, 99999, 99999) }}",
    "{{ '{a:9999999999}'.format_map({'a': 1}) }}",
    "{{ strftime_now('%2000000000Y') }}",
    "{{ 1 }}" * 100_000,
]
ENDLESS = [
    "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
    "{% set l = range(99999) | list %}{% for a in l %}{% for b in l if false %}{% endfor %}{% endfor %}",
    "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
    "{% for a in [1, 2] recursive %}{% if loop.depth < 60 %}{{ loop([1, 2]) }}{% endif %}{% endfor %}",
    "{% set l = range(99999) | list %}{{ l | select('in', l) | list | length }}",
    "{{ ([[0]] * 300000) | sum(start=[]) | length }}",
    "{% set s = 'x' * 10 ** 7 %}" + "{% if 'xxy' in s %}{% endif %}" * 999,
]

# The caps make the system end a process in which a refusal does not come.
PROGRAM = """
import json, resource, sys, time
import tokenmill
from tokenmill.chat.sandbox import budget
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
tokenizer = tokenmill.AutoTokenizer.from_pretrained(sys.argv[1])
chat = [{"content": sys.argv[2]}]
for template, seconds in json.load(sys.stdin):
    budget.BASE_SECONDS = seconds or budget.BASE_SECONDS
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 10, resource.RLIM_INFINITY))
    try:
        print("rendered", len(tokenizer.apply_chat_template(chat, chat_template=template)), flush=True)
    except Exception as error:
        print(type(error).__name__, error, flush=True)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs resource limits")
@pytest.mark.parametrize(
    ("runs", "complaint"),
    [
        ([(template, None) for template in TOO_LARGE], ("characters", "bytes", "bits")),
        # The real limit once, and a shorter one for the other ways to spend time.
        ([(ENDLESS[0], None), *((template, 0.2) for template in ENDLESS[1:])], ("seconds",)),
    ],
    ids=["too large", "endless"],
)
@pytest.mark.parametrize("content", ["a", "[SEP]"], ids=["plain", "tainted"])
def test_refusal_comes_within_a_cap_on_memory_and_time(toy_folder, runs, complaint, content):
    command = [sys.executable, "-c", PROGRAM, toy_folder, content]
    answers = subprocess.run(command, input=json.dumps(runs), stdout=subprocess.PIPE, text=True).stdout.splitlines()
    answers += ["no answer"] * (len(runs) - len(answers))
    assert [
        (template[:200], answer)
        for (template, _), answer in zip(runs, answers, strict=True)
        if not (answer.startswith("SecurityError") and answer.endswith(complaint))
    ] == []


@pytest.mark.parametrize(("template", "complaint"), [(ENDLESS[0], "seconds"), ("{{ 'x' * 10 ** 8 }}", "characters")])
def test_the_limits_hold_in_another_thread(toy, monkeypatch, template, complaint):
    monkeypatch.setattr(budget, "BASE_SECONDS", 0.1)
    with ThreadPoolExecutor(1) as pool, pytest.raises(SecurityError, match=complaint):
        pool.submit(toy.apply_chat_template, [{"content": "a"}], chat_template=template).result()


def test_the_limits_grow_with_the_conversation(toy):
    chat = [{"role": "user", "content": "word " * 8000}] * 300
    template = (
        "{% set n = namespace(v='') %}{% for m in messages %}{% set n.v = n.v + m.content %}{% endfor %}{{ n.v }}"
    )
    assert len(toy.apply_chat_template(chat, chat_template=template, tokenize=False)) == 12_000_000


def test_a_template_may_look_at_every_pair_of_messages(toy, monkeypatch):
    monkeypatch.setattr(budget, "BASE_SECONDS", 0)
    monkeypatch.setattr(budget, "SECONDS_PER_INPUT", 0)
    template = "{% for a in messages %}{% for b in messages if a.role != b.role %}{% endfor %}.{% endfor %}"
    assert toy.apply_chat_template([{"role": "user"}] * 300, chat_template=template, tokenize=False) == "." * 300


@pytest.mark.parametrize(
    "template",
    [
        "{% for a, b in [(1, 2), (3, 4)] if a < b %}{{ loop.revindex }}{{ loop.last }}{{ loop.nextitem }}{% endfor %}",
        "{% for a in missing %}{% else %}no{% endfor %}{% set a, b = 1, 2 %}{{ (a, b)[::-1] }}{{ none }}{{ b.c }}",
        "{% for a in [[1], [2]] recursive %}{{ loop(a) if a is iterable else '-'.join(['a', a|string]) }}{% endfor %}",
        "{{ 'a%s %05d%%' % ('b', 3) }} {{ 7 % 4 }} {{ '%(a)s' | format(a=1) }} {{ '{a:>{b}} {}'.format(1, a=2, b=4) }}",
        "{{ messages | map(attribute='role') | join(', ') }} {{ [1, 2] | sum }} {{ 'ab' | batch(3, 0) | list }}",
        "{{ 'a\nb' | indent(2, true) | replace('a', 1) | center(9) }} {{ 2.55 | round(1, 'floor') }} {{ 'a'|title }}",
        "{{ messages | tojson(indent=2, separators=(';', '=')) }} {{ 'a b c' | wordwrap(3) }} {{ namespace(a=[1]) }}",
        "{% filter upper %}a{{ 1 ~ [2] ~ missing }}{% endfilter %}{{ missing | join }}{{ 'a'.translate({97: 'bc'}) }}",
        "{% autoescape true %}{{ '<' }}{{ ['<'] }}{{ '<' | safe }}{% endautoescape %}{{ 1 is in [1] }}",
    ],
)
def test_the_limits_change_no_result(toy, toy_reference, template):
    options = {"conversation": [{"role": "user", "content": "a"}], "chat_template": template, "tokenize": False}
    assert toy.apply_chat_template(**options) == toy_reference.apply_chat_template(**options)
