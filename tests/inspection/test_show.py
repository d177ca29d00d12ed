"""`show` as data and as text."""

import json
import random

import pytest
from differential import oracle_for, split, tokenizer_json
from small_folders import BOS, BYTE_LEVEL, EOS, LOWER, TRIM_OFFSETS, added, config, model, pipeline, t5, write
from support import reference

import tokenmill
from tokenmill.inspection.display import quoted

load = tokenmill.AutoTokenizer.from_pretrained
MIXED = "Héllo  <mask> wörld\r\n\t中文 👩‍💻🇵🇱 القطة e\u0301\x1b[0m\u202e \\x41 "


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return load(write(tmp_path_factory.mktemp("sound")))


@pytest.mark.parametrize("name", ["FacebookAI/roberta-base", "google-bert/bert-base-uncased"])
def test_tokens_and_spans_are_the_references(name):
    expected = reference(name)(MIXED, return_offsets_mapping=True)
    tokens = tokenmill.show(name, MIXED).tokenizers[0].tokens
    assert [token.id for token in tokens] == expected.input_ids
    assert [token.span or (0, 0) for token in tokens] == expected.offset_mapping
    assert [token.token for token in tokens] == reference(name).convert_ids_to_tokens(expected.input_ids)


def test_the_json_of_a_text(sound):
    assert tokenmill.show(sound, "caté<pad>").to_dict()["tokenizers"][0]["tokens"] == [
        {"id": BOS, "token": "<s>", "span": None, "kind": "template", "text": "<s>"},
        {"id": 257, "token": "cat", "span": [0, 3], "kind": "model", "text": "cat"},
        {"id": 0xC3, "token": "Ã", "span": [3, 4], "kind": "model", "text": r"\xc3"},
        {"id": 0xA9, "token": "©", "span": [3, 4], "kind": "model", "text": r"\xa9"},
        {"id": EOS + 1, "token": "<pad>", "span": [4, 9], "kind": "added", "text": "<pad>"},
        {"id": EOS, "token": "</s>", "span": None, "kind": "template", "text": "</s>"},
    ]


def test_an_unknown_token_is_told_from_one_that_was_written(tmp_path):
    view = tokenmill.show(write(tmp_path, t5("<pad>", "</s>", "<unk>")), "中<unk>", add_special_tokens=False)
    assert [token.kind for token in view.tokenizers[0].tokens] == ["model", "unknown", "added"]


def test_each_stage_is_what_the_reference_makes_of_the_steps_so_far(tmp_path):
    normalizers = [
        {"type": "NFD"},
        {"type": "StripAccents"},
        {"type": "Lowercase"},
        {"type": "Prepend", "prepend": "_"},
    ]
    pre_tokenizers = [split(r"\s+"), {"type": "Punctuation", "behavior": "Isolated"}, BYTE_LEVEL]

    def first_stages(first, second):
        return {
            "normalizer": {"type": "Sequence", "normalizers": normalizers[:first]},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers[:second]},
        }

    stages = tokenmill.show(write(tmp_path, pipeline(**first_stages(4, 3))), MIXED, stages=True).tokenizers[0].stages
    oracles = [oracle_for(tokenizer_json(**first_stages(count, count - 4))) for count in range(1, 8)]
    normalized = [[oracle.normalizer.normalize_str(MIXED)] for oracle in oracles[:4]]
    words = [[word for word, _ in o.pre_tokenizer.pre_tokenize_str(normalized[-1][0])] for o in oracles[4:]]
    assert [stage.pieces for stage in stages[:-3]] == normalized + words
    assert [stage.stage for stage in stages[-3:]] == ["model", "post_processor", "decoder"]


def test_the_two_searches_for_added_tokens_are_stages(tmp_path):
    folder = write(tmp_path, LOWER, added("dog", normalized=True))
    stages = tokenmill.show(folder, "A DOG<s>B", stages=True).tokenizers[0].stages
    assert [(stage.type, stage.pieces) for stage in stages[:4]] == [
        ("not normalized", ["A DOG", "<s>", "B"]),
        ("Lowercase", ["a dog", "<s>", "b"]),
        ("normalized", ["a ", "dog", "<s>", "b"]),
        ("ByteLevel", ["a", "Ġ", "dog", "<s>", "b"]),
    ]


def test_the_summary_folds_runs_and_its_json_does_not(tmp_path):
    many = [f"<extra_{number}>" for number in range(100)]
    unlike = [f"<{first}{second}>" for first in "abcde" for second in "fghijklmno"]
    view = tokenmill.show(write(tmp_path, added(*many, special=True), added(*unlike, rstrip=True)))
    assert '264–363 "<extra_0>" … "<extra_99>" (100 tokens) special' in " ".join(str(view).split())
    assert '"<bh>" … "<dm>" (26 tokens)' in str(view)
    summary = view.to_dict()["tokenizers"][0]["summary"]
    assert [token["content"] for token in summary["added_tokens"][3:]] == many + unlike
    assert summary["sizes"] == {"total": 414, "vocabulary": 261, "added": 153, "merges": 5}
    assert summary["special_tokens"]["eos_token"] == {"id": EOS, "content": "</s>"}
    assert summary["pipeline"][2]["options"] == {"single": "<s> $A </s>", "pair": "<s> $A </s> $B:1 </s>:1"}


def test_any_text_is_safe_to_print_and_wholly_tinted(sound, tmp_path):
    dropping = load(
        write(tmp_path, model(dropout=0.5), added("\x1b]0;x\x07", special=True), config(padding_side="left"))
    )
    chance = random.Random(1)
    for text in ["", *("".join(chance.choices([*MIXED, "\x1b]0;x\x07", "\x9b", "[red]"], k=12)) for _ in range(60))]:
        view = tokenmill.show([sound, dropping], text)
        assert not {*"\x1b\x07\x9b\r\t\u202e"} & {*str(view), *view.to_html().replace("\t", "")}
        assert json.loads(json.dumps(view.to_dict())) == view.to_dict()
        for panel in view.tokenizers:
            assert "".join(text[run.start : run.end] for run in panel._runs) == text
            assert {at for run in panel._runs for at in run.tokens} == set(range(1, len(panel.tokens) - 1))
    assert str(tokenmill.show(dropping)).replace("\n", "").isprintable()


@pytest.mark.parametrize("cluster", ["👩‍💻", "👍🏽", "🇵🇱", "❤️", "e\u0301", "स्ते", "น้ำ", "\u1100\u1161\u11a8", "1️⃣"])
def test_a_tint_never_ends_inside_a_cluster(sound, cluster):
    runs = tokenmill.show(sound, cluster * 2).tokenizers[0]._runs
    assert [(run.start, run.end) for run in runs] == [(0, len(cluster)), (len(cluster), 2 * len(cluster))]


def test_a_trimmed_space_is_tinted_with_its_token(tmp_path):
    panel = tokenmill.show(write(tmp_path, TRIM_OFFSETS), "a cat").tokenizers[0]
    assert (panel.tokens[2].span, panel._runs[1]) == ((2, 5), (1, 5, [2]))


def test_texts_that_look_alike_are_quoted_differently():
    texts = [
        "\x85",
        "\udc85",
        r"\x85",
        "\n",
        r"\n",
        "é",
        "e\u0301",
        " ",
        "\u00a0",
        " " * 9,
        " " * 10,
        '"',
        "\u200b",
        "",
    ]
    assert len(set(map(quoted, texts))) == len(texts)
    assert quoted("e\u0301") == r'"e\u0301"'


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"text": "a" * 100_001}, ValueError, "at most 100,000"),
        ({"text": ["a"]}, TypeError, "must be a str"),
        ({"stages": True}, ValueError, "about a text"),
    ],
)
def test_refusals(sound, arguments, error, words):
    with pytest.raises(error, match=words):
        tokenmill.show(sound, **arguments)
