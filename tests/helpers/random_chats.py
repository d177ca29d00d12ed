"""Seeded random chats with tools, reasoning, repeats and empty turns, and the templates to try them on."""

import functools
import importlib.util
import json
import re
from pathlib import Path

from support import SHARED, source

from tokenmill import AutoTokenizer

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEMPLATES = sorted((SHARED / "chat-templates").glob("*.jinja"))
_TRL = importlib.util.find_spec("trl")
MARKED_BY_TRL = sorted((Path(_TRL.origin).parent / "chat_templates").glob("*_training.jinja")) if _TRL else []

PARAMETERS = {"type": "object", "properties": {"at": {"type": "string", "description": "Where"}}, "required": ["at"]}
TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look.", "parameters": PARAMETERS}}]
_TEXTS = ["Yes.", "Yes.", "", " padded \n", "\nTwo\n\nlines", "a < b", "assistant", "<b>東京</b>", "user\n"]
_TOKEN = re.compile(
    r"<[|｜][^<>\s'\"{}+~]{1,40}>|<[^<>\s'\"{}+~|]{2,40}\|>|</?(?:\w+[_:]\w+|think|s)>|\[/?[A-Z_]{3,}\]"
)


def read(path):
    """The date is pinned, or a test that runs over midnight would fail."""
    return path.read_text(encoding="utf-8").replace("strftime_now(", "(")


@functools.cache
def _tokenizer():
    tok = AutoTokenizer.from_pretrained(source(SMOL), bos_token="<s>", eos_token="</s>")
    tokens = {token for path in (*TEMPLATES, *MARKED_BY_TRL) for token in _TOKEN.findall(read(path))}
    tok.add_tokens(sorted({*tokens, "[e~[", "]~b]"}))
    return tok


def tokenizer_for(template):
    """One small tokenizer that has the tokens of all the templates, now with this one."""
    _tokenizer().chat_template = template
    return _tokenizer()


def random_chat(draw, text=None):
    """The messages and the options. `text(role)` gives a message's text."""
    text = text or (lambda role: draw.choice(_TEXTS))
    has_tools, as_blocks, as_json = draw.random() < 0.5, draw.random() < 0.2, draw.random() < 0.25
    chat = []

    def add(role, content=None, **more):
        content = text(role) if content is None else content
        chat.append({"role": role, "content": [{"type": "text", "text": content}] if as_blocks else content, **more})

    def reply(**more):
        style = draw.randrange(4)
        content = "" if more and draw.random() < 0.6 else text("assistant")
        if style == 0:
            more["reasoning_content"] = text("assistant")
        elif style == 1 and content:
            content = f"<think>\n{text('assistant')}\n</think>\n\n{content}"
        add("assistant", content, **more)

    if draw.random() < 0.4:
        add("system")
    for _ in range(draw.randint(1, 3)):
        add("user")
        while has_tools and draw.random() < 0.45:
            calls = []
            for _ in range(draw.choice((1, 1, 2))):
                arguments = {"at": text("assistant")}
                function = {"name": "look", "arguments": json.dumps(arguments) if as_json else arguments}
                calls.append({"id": f"call{len(chat):03}{len(calls):02}", "type": "function", "function": function})
            reply(tool_calls=calls)
            for call in calls:
                add("tool", name="look", tool_call_id=call["id"])
        reply()
    if draw.random() < 0.3:
        del chat[max(draw.randrange(len(chat)), 2) :]
    options = {"tools": TOOLS} if has_tools else {}
    if draw.random() < 0.3:
        options["enable_thinking"] = draw.random() < 0.5
    return chat, options
