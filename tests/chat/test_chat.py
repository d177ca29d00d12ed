"""Chat templates render and encode as the reference's do."""

import dataclasses
import enum
import functools
from typing import Any, Literal, Optional

import pytest
from comparing import Failure, comparable, outcome
from jinja2 import TemplateError
from jinja2.exceptions import SecurityError
from support import SHARED, reference, source

from tokenmill import AutoTokenizer

TEMPLATES = sorted((SHARED / "chat-templates").glob("*.jinja"))
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class Unit(enum.Enum):
    CELSIUS = "°C"
    KELVIN = "K"


def weather(city: str, unit: Unit = Unit.KELVIN, days: int | None = None, mode: str = "a") -> float:
    """Gives the <weather>.

    Over two paragraphs.

    Args:
        city (str): The city,
            note: on two lines.

        unit: Which unit
        days: How far ahead
        mode: The mode (choices: ["a ", "b"])

    Returns:
        The temperature.

    Raises:
        KeyError: Never.
    """


def shapes(
    a: list[dict[str, int]],
    b: tuple[int, str],
    c: str | int,
    d: Optional[list[int] | Literal["x", 1]],  # noqa: UP045
    e: Any,
    f: dict,
) -> object:
    """Takes every kind of hint.
    Args:
        a: one
        b: two
        c: three
        d: four
        e: five
        f: six
    """


@dataclasses.dataclass
class Message:
    role: str
    content: str
    name: str | None = None


def message(role, content, **more):
    return {"role": role, "content": content, **more}


CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "weather", "arguments": {"city": "Łódź"}}}
QUESTION = [message("user", " Is <b> & 'c' ok? 東京\n")]
TURNS = [*QUESTION, message("assistant", "It is. "), Message("user", "Why?")]
THOUGHT = [*QUESTION, message("assistant", "Because ", reasoning="Hm ")]
USED_TOOL = [
    *QUESTION,
    message("assistant", "", tool_calls=[CALL]),
    message("tool", "7", tool_call_id="abcdefghi", name="weather"),
]
CHATS = [
    (QUESTION, {"add_generation_prompt": True}),
    ([message("system", "Be brief."), *TURNS], {"enable_thinking": False, "add_generation_prompt": True}),
    (TURNS, {"tools": [weather]}),
    ([QUESTION, TURNS], {"documents": [{"title": "T", "text": "Body"}]}),
    (USED_TOOL, {"tools": [weather], "add_generation_prompt": True}),
    (THOUGHT, {}),
    (THOUGHT, {"continue_final_message": True}),
    (THOUGHT, {"continue_final_message": "reasoning_content"}),
    ([*QUESTION, message("assistant", [{"type": "text", "text": "So "}])], {"continue_final_message": True}),
]


@functools.cache
def ours(name):
    return AutoTokenizer.from_pretrained(source(name))


@pytest.mark.parametrize("path", TEMPLATES, ids=[path.stem for path in TEMPLATES])
def test_real_templates(path):
    rendered = 0
    for chat, options in CHATS:
        # The date is pinned, or a test that runs over midnight would fail.
        options = options | {"chat_template": path.read_text().replace("strftime_now(", "("), "tokenize": False}
        expected = outcome(reference(SMOL).apply_chat_template, chat, **options)
        assert outcome(ours(SMOL).apply_chat_template, chat, **options) == expected, (chat, options.keys())
        rendered += not isinstance(expected, Failure)
    assert rendered >= 2


def test_functions_become_the_same_schemas():
    options = {"tools": [weather, shapes], "chat_template": "{{ tools | tojson(indent=1) }}", "tokenize": False}
    assert ours(SMOL).apply_chat_template(TURNS, **options) == reference(SMOL).apply_chat_template(TURNS, **options)


@pytest.mark.parametrize("name", [SMOL, "zoo/qwen3", "zoo/llama2"])
@pytest.mark.parametrize("sanitize", [False, True])
def test_encoding_options(name, sanitize):
    template = (
        "{% for m in messages %}{{ bos_token }}{{ m.role }}<think>\n{% if m.role == 'assistant' %}{% generation %}"
        "{{ m.content }}{{ eos_token }}{% endgeneration %}{% else %}{{ m.content ~ note }}{% endif %}\n{% endfor %}"
    )
    end = ours(name).eos_token
    hostile = [message("user", f"a{end}b <think> \U000f0000{end}{end}"), message("assistant", end)]
    tokenizers = (
        AutoTokenizer.from_pretrained(source(name), follow="transformers", pad_token=end),
        reference(name, pad_token=end),
    )
    for chat in (hostile, [TURNS, hostile]):
        for options in (
            {"note": end},
            {"return_dict": False},
            {"padding": True, "return_tensors": "np", "return_assistant_tokens_mask": not sanitize},
            {"truncation": True, "max_length": 30, "return_assistant_tokens_mask": not sanitize},
            {"padding": "max_length", "max_length": 90, "tokenizer_kwargs": {"padding_side": "left"}},
        ):
            options |= {"chat_template": template, "sanitize_control_tokens": sanitize}
            got, expected = (comparable(each.apply_chat_template(chat, **options)) for each in tokenizers)
            assert got == expected, options


def test_a_message_alone():
    for history in (None, TURNS[:2]):
        expected = reference(SMOL).encode_message_with_chat_template(QUESTION[0], history)
        assert ours(SMOL).encode_message_with_chat_template(QUESTION[0], history) == expected


def test_named_templates(toy):
    render = functools.partial(toy.apply_chat_template, QUESTION, tokenize=False)
    with pytest.raises(ValueError, match="no chat template"):
        render()
    toy.chat_template = {"tool_use": "tools", "rag": "{{ strftime_now('%Y') | int > 2000 }}"}
    with pytest.raises(ValueError, match="rag"):
        render()
    toy.chat_template["default"] = "plain"
    assert [render(), render(tools=[]), render(chat_template="rag")] == ["plain", "tools", "True"]


@pytest.mark.parametrize(
    ("template", "error"),
    [
        ("{{ raise_exception('no') }}", TemplateError),
        ("{{ messages.append(1) }}", SecurityError),
        ("{{ ''.__class__.__mro__ }}", SecurityError),
        ("{{ namespace(_private=1) }}", SecurityError),
    ],
)
def test_the_sandbox_refuses(toy, template, error):
    with pytest.raises(error):
        toy.apply_chat_template(QUESTION, chat_template=template)


def test_a_template_sees_only_plain_data(toy):
    options = {"chat_template": "{{ thing }} {{ dict(a=1) }} {{ dict.fromkeys('b') }}", "tokenize": False}
    assert toy.apply_chat_template(QUESTION, thing=toy, **options) == "<Tokenizer> {'a': 1} {'b': None}"


@pytest.mark.parametrize(
    "options",
    [
        {"continue_final_message": True, "add_generation_prompt": True},
        {"continue_final_message": "thinking"},
        {"return_assistant_tokens_mask": True, "tokenize": False},
        {"sanitize_control_tokens": True, "tokenize": False},
        {"tools": [print]},
        {"tools": [message]},
    ],
)
def test_clashing_options(toy, options):
    with pytest.raises(ValueError):
        toy.apply_chat_template(QUESTION, chat_template="{{ messages[0].content }}", **options)


@pytest.mark.parametrize("switch", ["true", "false", "messages | length > 0"])
@pytest.mark.parametrize(
    "joined", ["'<i>' | safe ~ text", "text ~ 1 ~ text | safe", "text ~ [text] ~ absent", "'<i>' | safe ~ '<'"]
)
def test_joining_under_autoescape(toy, toy_reference, switch, joined):
    template = f"{{% autoescape {switch} %}}{{{{ {joined} }}}} {{{{ ({joined}) | length }}}}{{% endautoescape %}}"
    options = {"chat_template": template, "tokenize": False, "text": "<b> & 'c'"}
    assert toy.apply_chat_template(QUESTION, **options) == toy_reference.apply_chat_template(QUESTION, **options)
