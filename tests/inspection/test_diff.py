"""`diff` sees every change of behaviour, and no change in how the files write the same thing."""

import json
import random

import pytest
from differential import split
from small_folders import (
    BOS,
    BYTE_LEVEL,
    CHAT,
    EOS,
    JSON,
    LOWER,
    MERGES,
    SOUND,
    TRIM_OFFSETS,
    added,
    config,
    declared,
    entries,
    file,
    model,
    pipeline,
    t5,
    write,
)
from support import source

import tokenmill
from tokenmill.compile.lowering import BYTE_LEVEL_PATTERN

load = tokenmill.AutoTokenizer.from_pretrained


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return load(write(tmp_path_factory.mktemp("sound")))


def template(single, pair):
    def slots(text):
        items = (word.partition(":") for word in text.split())
        return [
            {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": int(type_id or 0)}}
            for name, _, type_id in items
        ]

    special = {text: {"id": text, "ids": [at], "tokens": [text]} for text, at in (("<s>", BOS), ("</s>", EOS))}
    processor = {"type": "TemplateProcessing", "single": slots(single), "pair": slots(pair), "special_tokens": special}
    return pipeline(post_processor=processor)


def test_spelling_is_no_difference(sound, tmp_path):
    steps = [split(BYTE_LEVEL_PATTERN.text), BYTE_LEVEL | {"use_regex": False, "trim_offsets": True}]
    vocab = dict(reversed(SOUND[JSON]["model"]["vocab"].items()))
    other = write(
        tmp_path,
        model(vocab=vocab, merges=list(map(" ".join, MERGES)), continuing_subword_prefix="", dropout=0.0),
        pipeline(normalizer={"type": "Sequence", "normalizers": []}, decoder=BYTE_LEVEL | {"add_prefix_space": True}),
        pipeline(pre_tokenizer={"type": "Sequence", "pretokenizers": steps}),
        template("<s> A </s>", "<s> A </s> B:1 </s>:1"),
        declared({}),
        config(chat_template=None, pad_token={"content": "<pad>", "special": True}, stride=0),
        file("chat_template.jinja", CHAT),
    )
    result = tokenmill.diff(sound, other)
    assert (result.changes, result.examples, result.differs) == ([], [], False)


@pytest.mark.parametrize("name", ["targets/roberta", "targets/t5"])
def test_a_saved_copy_behaves_alike(name, tmp_path):
    load(source(name)).save_pretrained(tmp_path)
    result = tokenmill.diff(source(name), tmp_path)
    assert (result.changes, result.differs) == ([], False)


RARE = pipeline(normalizer={"type": "Replace", "pattern": {"String": "ᚠ"}, "content": "f"})


@pytest.mark.parametrize(
    ("edits", "parts", "aspect", "smallest"),
    [
        ([LOWER], ["pipeline"], "ids", "A"),
        ([RARE], ["pipeline"], "ids", "ᚠ"),
        ([model(merges=MERGES[:2] + MERGES[3:])], ["merges"], "ids", " cat"),
        ([added("<new>")], ["vocabulary", "added_tokens"], "ids", "<new>"),
        ([declared({EOS: "</s>"}, special=True, lstrip=True)], ["added_tokens"], "ids", " </s>"),
        ([template("A </s>", "<s> A </s> B:1 </s>:1")], ["template"], "template", [""]),
        ([template("<s> A </s>", "<s> A </s> B </s>")], ["template"], "template", ["", "a"]),
        ([TRIM_OFFSETS], ["template"], "offsets", " "),
        ([pipeline(decoder=None)], ["pipeline"], "decode", " "),
        ([entries("dog")], ["vocabulary"], "decode", [0xF5]),
        ([config(padding_side="left")], ["settings"], None, None),
        ([config(model_max_length=None)], ["settings"], None, None),
        ([config(pad_token="</s>")], ["special_tokens"], None, None),
    ],
)
def test_a_change_is_named_with_its_smallest_example(sound, tmp_path, edits, parts, aspect, smallest):
    result = tokenmill.diff(sound, write(tmp_path, *edits))
    assert result.differs
    assert [change.part for change in result.changes] == parts
    assert [(example.aspect, example.input) for example in result.examples[:1]] == [(aspect, smallest)] * bool(aspect)
    assert json.loads(json.dumps(result.to_dict())) == result.to_dict()
    assert str(result).endswith("Behaviour differs.")


def test_dropout_is_a_difference_in_a_reading_that_samples(sound, tmp_path):
    folder = write(tmp_path, model(dropout=0.1))
    result = tokenmill.diff(sound, load(folder, follow="files"))
    assert (result.differs, [change.part for change in result.changes], result.examples) == (True, ["model"], [])
    assert not tokenmill.diff(sound, folder).differs


def test_the_special_flag_shows_in_decoding(tmp_path):
    a, b = (write(tmp_path / str(flag), added("<x>", special=flag)) for flag in (True, False))
    assert tokenmill.diff(a, b).to_dict()["examples"] == [
        {"aspect": "decode_skipping_special", "input": "<x>", "a": "", "b": "<x>"}
    ]


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        ("{# a remark #}" + CHAT, False),
        (CHAT + "{% if add_generation_prompt %}assistant:{% endif %}", True),
        (CHAT + "{% if tools %}!{% endif %}", True),
        (None, True),
    ],
)
def test_chat_templates_are_compared_by_what_they_write(sound, tmp_path, other, differs):
    result = tokenmill.diff(sound, write(tmp_path, config(chat_template=other)))
    assert [change.part for change in result.changes] == ["chat_template"]
    assert (result.differs, [example.aspect for example in result.examples]) == (differs, ["chat"] * differs)


def test_two_kinds_of_model_and_one_that_refuses_text(tmp_path):
    refusing = write(tmp_path / "a", model(vocab={"a": 0}, merges=[], unk_token="?"), pipeline(added_tokens=[]))
    result = tokenmill.diff(refusing, write(tmp_path / "b", t5("<pad>", "</s>", "<unk>")))
    assert result.differs
    assert result.examples[0].a.startswith("error: ")


def test_the_corpus_is_counted_as_one_would_by_hand(sound, tmp_path):
    chance = random.Random(7)
    texts = ["".join(chance.choices(["cat", " ", "A", "é", "12"], k=chance.randrange(5))) for _ in range(500)]
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"body": text}) + "\n" for text in texts) + "broken\n")
    other = load(write(tmp_path / "b", LOWER, model(merges=MERGES[:-1])))
    tally = tokenmill.diff(sound, other, tmp_path / "a.jsonl", field="body", skip_bad=True).corpus
    a, b = (tokenizer(texts, add_special_tokens=False).input_ids for tokenizer in (sound, other))
    changed, size = sum(x != y for x, y in zip(a, b, strict=True)), len("".join(texts).encode())
    assert (tally.documents, tally.changed, tally.share_changed, tally.skipped) == (500, changed, changed / 500, 1)
    assert (tally.tokens_per_byte_a, tally.tokens_per_byte_b) == (sum(map(len, a)) / size, sum(map(len, b)) / size)


def test_the_corpus_finds_what_no_probe_does(sound, tmp_path):
    other = write(
        tmp_path / "b", pipeline(normalizer={"type": "Replace", "pattern": {"String": "zebra"}, "content": ""})
    )
    (tmp_path / "long.txt").write_text("a cat and " * 5000 + "a zebra " + "sat " * 5000)
    assert not tokenmill.diff(sound, other).differs
    result = tokenmill.diff(sound, other, [tmp_path / "long.txt"])
    assert (result.differs, [example.input for example in result.examples]) == (True, ["zebra"])


def test_options_for_files_need_files(sound):
    with pytest.raises(ValueError, match="need a corpus"):
        tokenmill.diff(sound, sound, field="body")
