"""A chat template for the toy tokenizer, seeded chats, and their ids and masks worked out without either."""

import json
import random

from corpus_support import BEGIN, END, some_texts, write, write_tokenizer

TEMPLATE = (
    "{% if tools %}{{ tools | tojson }}{% endif %}{% if mood %}{{ mood }}{% endif %}"
    "{% for m in messages %}<s>{{ m.role }}:{{ '\\n' }}{{ m.content }}"
    "{% if 'tool_calls' in m %}{% for call in m.tool_calls %}{{ call.function | tojson }}{% endfor %}{% endif %}"
    "</s>{{ '\\n' }}{% endfor %}{% if add_generation_prompt %}<s>assistant:{{ '\\n' }}{% endif %}"
)
ARGUMENTS = {"look": {"at": "東京", "far": True}, "add": {"a": 1, "more": [2, 3]}, "wait": {}}
PROPERTIES = {
    "look": {"at": {"type": "string", "description": "Where"}, "far": {"type": "boolean"}},
    "add": {"a": {"type": "integer"}, "more": {"type": "array"}},
    "wait": {},
}


def write_chat_tokenizer(folder, template=TEMPLATE):
    return write_tokenizer(folder, config={"eos_token": "</s>", "chat_template": template})


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {"properties": PROPERTIES[name]}}}


def said(*turns):
    """Messages of the user and the assistant by turns."""
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(turns)]


def some_chats(count, seed=0):
    draw, texts = random.Random(seed), iter(some_texts(count * 12, seed, most_words=6))
    records = []
    for _ in range(count):
        messages = [{"role": "system", "content": next(texts)}] if draw.random() < 0.3 else []
        names = draw.sample(sorted(ARGUMENTS), draw.choice([0, 0, 1, 2]))
        for turn in range(draw.randint(1, 2)):
            question, answer = said(next(texts), next(texts))
            messages.append(question)
            if names and not turn:
                calls = [{"type": "function", "function": {"name": n, "arguments": ARGUMENTS[n]}} for n in names]
                messages += [{"role": "assistant", "tool_calls": calls}, {"role": "tool", "content": next(texts)}]
            messages.append(answer)
        records.append({"messages": messages} | ({"tools": list(map(tool, names))} if names else {}))
    return records


def expected(record, untrained=()):
    ids = list(as_json(record["tools"]).encode()) if "tools" in record else []
    mask = [0] * len(ids)
    for index, message in enumerate(record["messages"]):
        header = [BEGIN, *f"{message['role']}:\n".encode()]
        calls = "".join(as_json(call["function"]) for call in message.get("tool_calls", ()))
        body = [*(message.get("content", "") + calls).encode(), END]
        ids += [*header, *body, 10]
        mask += [0] * len(header) + [int(message["role"] == "assistant" and index not in untrained)] * len(body) + [0]
    return ids, mask


def as_json(value):
    return json.dumps(value, ensure_ascii=False)


def write_records(path, records):
    return write(path, "".join(json.dumps(record) + "\n" for record in records))


def stored(packed):
    return [(ids.tolist(), packed.loss_mask(index).tolist()) for index, ids in enumerate(packed)]
