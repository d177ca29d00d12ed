"""A chat gives the same ids and mask however it was saved, or an error with its line and the cause."""

import copy
import csv
import datetime
import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet
import pytest
from chat_support import TEMPLATE, as_json, expected, said, some_chats, stored, tool, write_records
from corpus_support import BEGIN, END, write, write_byte_level_tokenizer

import tokenmill

CHATS = some_chats(25)
SHAREGPT = {"user": "human", "assistant": "gpt", "tool": "observation", "system": "system"}


@pytest.fixture
def pack(chatty, tmp_path):
    def run(records, tokenizer=chatty, **options):
        path = write_records(tmp_path / "a.jsonl", records) if isinstance(records, list) else records
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        return stored(tokenmill.pack(tokenizer, path, out, chat=True, **options))

    return run


def with_template(tokenizer, template):
    tokenizer = copy.copy(tokenizer)
    tokenizer.chat_template = template
    return tokenizer


def type_of(values):
    """With keys in the order of their first use. Older versions of PyArrow sort the keys that they infer."""
    values = [value for value in values if value is not None]
    if values and isinstance(values[0], list):
        return pa.list_(type_of(item for value in values for item in value))
    if values and isinstance(values[0], dict):
        keys = dict.fromkeys(key for value in values for key in value)
        return pa.struct({key: type_of(value.get(key) for value in values) for key in keys})
    return pa.array(values).type


def table_of(records):
    columns = {name: [record.get(name) for record in records] for name in ("messages", "tools")}
    return pa.table({name: pa.array(column, type_of(column)) for name, column in columns.items()})


def with_json_strings(record):
    record = copy.deepcopy(record)
    for message in record["messages"]:
        for call in message.get("tool_calls", ()):
            call["function"]["arguments"] = json.dumps(call["function"]["arguments"])
        message.setdefault("tool_calls", [])
    return record | {"tools": json.dumps(record.get("tools", []))}


def as_sharegpt(record):
    turns, more = [], {"tools": json.dumps([each["function"] for each in record.get("tools", ())])}
    for message in record["messages"]:
        if message["role"] == "system":
            more["system"] = message["content"]
        elif calls := [call["function"] for call in message.get("tool_calls", ())]:
            turns.append({"from": "function_call", "value": json.dumps(calls if calls[1:] else calls[0])})
        else:
            turns.append({"from": SHAREGPT[message["role"]], "value": message["content"], "weight": None})
    return {"conversations": turns} | more


def write_parquet(path, table):
    pyarrow.parquet.write_table(table, path, row_group_size=7)
    return path


def write_arrow(path, table):
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, 7)
    return path


def write_csv(path, cell, delimiter=","):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = ([n, cell(r["messages"]), cell(r["tools"]) if "tools" in r else ""] for n, r in enumerate(CHATS))
        csv.writer(file, delimiter=delimiter).writerows([["", "Messages", "Tools"], *rows])
    return path


def json_column():
    if not hasattr(pa, "json_"):
        pytest.skip("this version of PyArrow has no JSON type")
    lists = pa.array([list(map(json.dumps, record["messages"])) for record in CHATS])
    messages = pa.ListArray.from_arrays(lists.offsets, pa.ExtensionArray.from_storage(pa.json_(), lists.values))
    return pa.table({"messages": messages, "tools": [json.dumps(record.get("tools")) for record in CHATS]})


SAVED = {
    "a.jsonl": lambda path: write_records(path, CHATS),
    "lines.json": lambda path: write_records(path, CHATS),
    "strings.jsonl": lambda path: write_records(path, map(with_json_strings, CHATS)),
    "from-a-table.jsonl": lambda path: write_records(path, table_of(CHATS).to_pylist()),
    "sharegpt.json": lambda path: write(path, json.dumps(list(map(as_sharegpt, CHATS)), indent=2)),
    "list.json.gz": lambda path: write(path, gzip.compress(b"\xef\xbb\xbf\r\n" + as_json(CHATS).encode())),
    "structs.parquet": lambda path: write_parquet(path, table_of(CHATS)),
    "strings.parquet": lambda path: write_parquet(path, table_of(list(map(with_json_strings, CHATS)))),
    "json-type.parquet": lambda path: write_parquet(path, json_column()),
    "structs.arrow": lambda path: write_arrow(path, table_of(CHATS)),
    "json.csv": lambda path: write_csv(path, json.dumps),
    "twice.csv": lambda path: write_csv(path, lambda value: json.dumps(json.dumps(value)), ";"),
    "pandas.tsv": lambda path: write_csv(path, repr, "\t"),
    "numpy.csv": lambda path: write_csv(path, lambda items: "[" + "\n ".join(map(repr, items)) + "]"),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_ids_and_masks(name, pack, tmp_path, set_batch_bytes):
    set_batch_bytes(301)
    assert pack(SAVED[name](tmp_path / name), shard_size="4kB") == list(map(expected, CHATS))


def test_other_forms_of_a_message(pack):
    clean = {"messages": said("Hi", "Hello")}
    blocks = [{"type": "text", "text": "Hel", "image": None}, {"type": "text", "text": "lo"}]
    forms = [
        {"conversations": {"from": ["Human", "GPT"], "value": ["Hi", "Hello"]}},
        {"conversation": said("Hi", blocks), "tools": None, "system": ""},
        clean | {"prompt": "Hi", "completion": None, "conversations": []},
        {"messages": None, "prompt": json.dumps(clean["messages"][:1]), "completion": clean["messages"][1:]},
    ]
    assert pack(forms) == [expected(clean)] * len(forms)
    assert pack([{"chosen": clean["messages"], "messages": said("No", "No")}], field="chosen") == [expected(clean)]
    assert pack([clean | {"chat_template_kwargs": {"mood": "!"}}])[0][0] == [ord("!"), *expected(clean)[0]]


@pytest.mark.parametrize(("role", "stand_in"), [("developer", "system"), ("ipython", "tool")])
def test_a_role_that_the_template_lacks_has_a_stand_in(role, stand_in, pack, chatty):
    def record(role):
        return {"messages": [{"role": role, "content": "Note"}, *said("Hi", "Hello")]}

    assert pack([record(role)]) == [expected(record(stand_in))]
    naming = with_template(chatty, f"{{% set known = '{role}' %}}{TEMPLATE}")
    assert pack([record(role)], naming) == [expected(record(role))]


@pytest.mark.parametrize("role", ["system", "user", "tool"])
def test_a_message_that_the_template_leaves_out_is_a_bad_record(role, pack, chatty):
    skipping = with_template(chatty, TEMPLATE.replace("in messages", "in messages if m.name != 'skip'"))

    def record(content):
        return {"messages": [*said("Hi", "Hi"), {"role": role, "name": "skip", "content": content}]}

    with pytest.raises(ValueError, match=f"a.jsonl:1: message 2: the chat template leaves out this '{role}' message"):
        pack([record("Hi")], skipping)
    assert pack([record("")], skipping) == [expected({"messages": said("Hi", "Hi")})]


def test_other_forms_of_a_tool_call(pack):
    function = {"name": "look", "arguments": {"at": None}}  # a null that is meant stays

    def record(result="[1]", **reply):
        return {"messages": [*said("Hi"), {"role": "assistant", **reply}, {"role": "tool", "content": result}]}

    clean = record(tool_calls=[{"function": function}]) | {"tools": [tool("look")]}
    forms = [
        clean,
        record(function_call=function, content=None) | {"functions": [tool("look")["function"]]},
        record([1], tool_calls=json.dumps([function])) | {"tools": [json.dumps(tool("look"))]},
    ]
    assert pack(forms) == [expected(clean)] * len(forms)


def test_a_template_that_wants_arguments_as_text_gets_them(pack, chatty):
    joining = with_template(chatty, TEMPLATE.replace("call.function | tojson", "'=' + call.function.arguments"))
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "add", "arguments": {"a": 1}}}]}
    assert pack([{"messages": [*said("Hi"), call]}], joining) == [expected({"messages": said("Hi", '={"a": 1}')})]


@pytest.mark.parametrize("is_marked", [False, True])
def test_replies_in_a_prompt_or_without_weight_are_not_trained(is_marked, pack, chatty):
    reply = "{% if m.role == 'assistant' %}{% generation %}{{ m.content }}</s>{% endgeneration %}"
    marked = re.sub(r"\{\{ m.content.*</s>", reply + "{% else %}{{ m.content }}</s>{% endif %}", TEMPLATE)
    messages = said("Same", "Same", "Same", "Same", "Same", "Same")
    weighted = [message | {"weight": int(at != 3)} for at, message in enumerate(messages)]
    records = [{"prompt": messages[:3], "completion": messages[3:]}, {"messages": weighted}]
    found = pack(records, with_template(chatty, marked) if is_marked else chatty)
    assert found == [expected({"messages": messages}, untrained) for untrained in ([1], [3])]


def test_a_plain_prompt_and_completion_need_no_template(pack, toy):
    records = [{"prompt": "2+2=", "completion": "4"}, {"prompt": "2+2=", "completion": "4</s>"}]
    assert pack(records, toy) == [([BEGIN, *b"2+2=4", END], [0, 0, 0, 0, 0, 1, 1])] * 2
    spelled = [{"prompt": "<s>a</s>", "completion": "b"}]
    assert pack(spelled, toy)[0][0] == [BEGIN, *b"<s>a</s>b", END]
    assert pack(spelled, toy, allow_special=True) == [([BEGIN, 97, END, 98, END], [0, 0, 0, 1, 1])]
    with pytest.raises(ValueError, match="no chat template: give --chat-template"):
        pack(CHATS, toy)


def test_a_token_across_the_end_of_a_plain_prompt_is_trained(pack, tmp_path):
    folder = write_byte_level_tokenizer(tmp_path / "merging", eos_token="<|stop|>")
    description = json.loads((folder / "tokenizer.json").read_text())
    description["pre_tokenizer"] = description["decoder"]
    write(folder / "tokenizer.json", json.dumps(description))
    assert pack([{"prompt": "a4", "completion": "2"}], folder) == [([257, 97, 256, 260], [0, 0, 1, 1])]


def called(**function):
    return {"messages": [*said("Hi"), {"role": "assistant", "tool_calls": [{"function": function}]}]}


BAD = [
    ({"text": "Hi"}, "no field 'messages', .* one of these: 'text'"),
    ({"messages": None}, "'messages' has no messages"),
    ({"messages": "Hi"}, "'messages' is a string that is not the JSON of a list"),
    ({"messages": 4}, "'messages' is a number, not a list"),
    ({"messages": [None]}, "message 0: it has no string as its 'role'"),
    ({"messages": said("Hi")}, "no assistant's message"),
    ({"messages": said("Hi", None)}, "message 1: its 'content' or 'value' is null"),
    ({"messages": said("Hi", 4)}, "message 1: its content is a number"),
    ({"messages": said([{"type": "image"}], "A cat")}, "message 0: .* not text"),
    ({"messages": said("Hi", "\ud800")}, "half of a surrogate pair"),
    ({"conversations": [{"from": "Ann", "value": "Hi"}]}, "the role 'Ann' is unknown"),
    ({"conversations": [{"from": "", "value": "Hi"}]}, "the role '' is unknown"),
    ({"messages": [{"role": "assistant", "content": "", "weight": 0.5}]}, "its 'weight' is 0.5"),
    (called(name="look", arguments='{"at": '), "message 1: the 'arguments' of its call to 'look' is a string that"),
    (called(arguments={}), "a tool call has no name"),
    ({"messages": said("a", "b"), "tools": "[{"}, "'tools' is a string that is not the JSON"),
    ({"messages": said("a", "b"), "prompt": "a", "completion": "b"}, "choose --field messages or --field prompt"),
    ({"messages": said("a", "b"), "chat_template_kwargs": {"truncation": True}}, "holds 'truncation'"),
    ({"prompt": "Hi", "completion": said("a", "b")}, "make both text, or both lists"),
    ({"prompt": "Hi", "completion": None}, "'completion' is null"),
    ({"prompt": "a", "completion": "b", "system": "Be brief."}, "must be lists of messages"),
    ({"prompt": '[{"role": "user", "content": "Cut', "completion": "b"}, "'prompt' is a string that is not the JSON"),
    ({"prompt": said("a", "b"), "completion": said("c")}, "the completion has no assistant's message"),
    ({"messages": "[" * 100_000}, "nested too deeply"),
]


def test_a_bad_record_is_named_with_its_line_and_cause(chatty, pack, tmp_path):
    path = write_records(tmp_path / "bad.jsonl", [CHATS[0], *(record for record, _ in BAD)])
    counts = tokenmill.count(chatty, path, chat=True, skip_bad=True)
    assert (counts.documents, [record.line for record in counts.skipped_records]) == (1, list(range(2, len(BAD) + 2)))
    for record, (_, cause) in zip(counts.skipped_records, BAD, strict=True):
        assert re.search(cause, record.reason)
    with pytest.raises(ValueError, match=r"bad\.jsonl:2: there is no field 'messages'"):
        pack(path)


def test_a_record_that_the_template_refuses_is_bad(pack, chatty):
    check = "{% if messages[0].content == 'No' %}{{ raise_exception('Not that') }}{% endif %}"
    with pytest.raises(ValueError, match=r"a\.jsonl:2: the chat template fails: Not that"):
        pack([{"messages": said(text, "b")} for text in ("Yes", "No")], with_template(chatty, check + TEMPLATE))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", '[\n{"messages": []},\n{"messages": [', r"a\.json:3: the file is not one JSON list"),
        ("a.json", '[\n{"messages": []}\n', "cut short"),
        ("a.json", "[]\n[]", r"a\.json:2: .*more follows"),
        ("a.json", "[\n\n12345]", r"a\.json:3 on: the list holds a number"),
        ("a.csv", "id,text\n1,Hi\n", "no field 'messages'"),
        ("a.txt", "Hi", "no chat records"),
    ],
)
def test_a_file_without_chats_is_refused(name, content, message, pack, tmp_path):
    with pytest.raises(ValueError, match=message):
        pack(write(tmp_path / name, content), skip_bad=True)


def test_a_value_that_json_lacks_is_refused(pack, tmp_path):
    record = called(name="look", arguments={"at": datetime.date(2020, 1, 2)})
    with pytest.raises(ValueError, match=r"a\.parquet:1: .* it is a date"):
        pack(write_parquet(tmp_path / "a.parquet", pa.Table.from_pylist([record])))
