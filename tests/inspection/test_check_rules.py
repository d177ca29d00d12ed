"""Each rule of `check` fires on its fault, keeps quiet on the nearest sound thing, and has an entry in the docs."""

import re
from pathlib import Path

import pytest
from small_folders import (
    BOS,
    BYTE_LEVEL,
    CHAT,
    CONFIG,
    ENTRIES,
    EOS,
    JSON,
    LOWER,
    MERGES,
    NEXT,
    PAD,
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

import tokenmill
from tokenmill.inspection.rules import RULES

GPT2 = config(tokenizer_class="GPT2Tokenizer", unk_token="</s>")
DIGITS = {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, BYTE_LEVEL]}
NO_TEMPLATE = pipeline(post_processor=BYTE_LEVEL)
T5_ORDER = ("<pad>", "</s>", "<unk>")
RUN = {"added_tokens_decoder": {"3": {"content": "▁▁", "normalized": False}}}
MAP, MODEL = "special_tokens_map.json", "config.json"
ERASE = pipeline(normalizer={"type": "Replace", "pattern": {"String": "~"}, "content": ""})
TWICE = '{"added_tokens_decoder": {"7": {"content": "<a>"}, "7": {"content": "<b>"}}}'
FIRST_NEW = "added_tokens[3]"

# The edits, then the finding: its severity, file and key, and some words that it prints.
FIRES = {
    "load-failure": [
        ([file(JSON, '{"model": {')], "error", JSON, None, "cut short"),
        ([file(JSON, None)], "error", None, None, "no vocabulary"),
        ([config(padding_side="up")], "error", CONFIG, None, "padding_side"),
        ([config(tokenizer_class="LukeTokenizer")], "warning", CONFIG, None, "not supported"),
    ],
    "unreachable-token": [
        ([added("abc", normalized=True), added("bc")], "error", JSON, FIRST_NEW, '"bc" takes a part'),
        ([LOWER, added("xy", "XY", normalized=True)], "error", JSON, "added_tokens[4]", 'that of "xy"'),
        ([ERASE, added("~~", normalized=True)], "error", JSON, FIRST_NEW, "leaves nothing"),
        ([t5(*T5_ORDER, "▁▁", **RUN)], "warning", CONFIG, "added_tokens_decoder.3", "Only a literal"),
        ([entries("dog")], "note", JSON, "model.merges", '1 entry of the vocabulary: "dog"'),
        ([model(merges=MERGES[1:])], "note", JSON, "model.merges", '"ca", "cat", "Ġcat"'),
        ([model(vocab={"a": 0, "aa": 1}, merges=[])], "warning", JSON, "model.merges", "incomplete"),
    ],
    "readings-differ": [
        ([GPT2, pipeline(pre_tokenizer=DIGITS)], "warning", JSON, "pre_tokenizer", '"12" gives [260] following tr'),
        ([GPT2, LOWER], "warning", JSON, "normalizer", '"A" gives [65] following transformers, and [97]'),
        ([config(clean_up_tokenization_spaces=True)], "note", CONFIG, "clean_up_tokenization_spaces", '" ." comes'),
        ([GPT2, LOWER], "warning", JSON, "normalizer", """follow="auto" gives the files' result"""),
        ([config(clean_up_tokenization_spaces=True)], "note", CONFIG, "clean_up_tokenization_spaces", 'follow="files"'),
        ([declared({5: "x!"})], "warning", None, None, 'does not load with follow="files"'),
    ],
    "transformers-wrong-id": [([t5("<unk>", "</s>", "<pad>")], "error", None, "unk_token", 'uses 2, which is "<pad>"')],
    "pad-is-mask": [([config(pad_token="<s>", mask_token="<s>")], "warning", CONFIG, "pad_token", 'to "<pad>"')],
    "pad-is-eos": [([config(pad_token="</s>")], "warning", CONFIG, "pad_token", 'both "</s>"')],
    "duplicate-special-tokens": [([added("[PAD]", special=True)], "warning", JSON, FIRST_NEW, f"is {PAD}")],
    "missing-special-token": [
        ([config(pad_token="<PAD>")], "error", CONFIG, "pad_token", f"gives the id {NEXT}"),
        ([file(MAP, {"mask_token": "<m>"})], "error", MAP, "mask_token", '"<m>"'),
        ([config(tokenizer_class="GPT2Tokenizer")], "warning", None, "unk_token", "the default of GPT2Tokenizer"),
        ([model(vocab={"a": 0}, merges=[], unk_token="?")], "error", JSON, "model.unk_token", "cannot be encoded"),
    ],
    "unlisted-special-token": [([added("<tool>", special=True)], "note", JSON, FIRST_NEW, '"<tool>"')],
    "id-clash": [
        ([file(CONFIG, TWICE), file(JSON, None)], "error", CONFIG, "added_tokens_decoder.7", 'so is "<a>"'),
        ([declared({97: "<new>"})], "error", CONFIG, "added_tokens_decoder.97", 'that id is "a"'),
        ([declared({NEXT: "<s>"})], "error", CONFIG, f"added_tokens_decoder.{NEXT}", f"with the id {BOS} too"),
        ([file("added_tokens.json", {"<a>": NEXT, "<b>": NEXT})], "error", "added_tokens.json", "<b>", 'so is "<a>"'),
    ],
    "id-mismatch": [
        ([declared({290: "<new>"})], "error", CONFIG, "added_tokens_decoder.290", f"really has {NEXT}"),
        (
            [pipeline(post_processor={"type": "BertProcessing", "cls": ["<s>", 97], "sep": ["</s>", EOS]})],
            *("error", JSON, "post_processor", f'id 97, which is "a". The vocabulary has it at {BOS}'),
        ),
    ],
    "id-gap": [([declared({290: "<new>"})], "warning", CONFIG, "added_tokens_decoder.290", f"{NEXT + 1}–289")],
    "id-beyond-model": [
        ([file(MODEL, {"vocab_size": PAD})], "error", MODEL, "vocab_size", f"resize_token_embeddings({NEXT})"),
        ([file(MODEL, {"text_config": {"vocab_size": 9}})], "error", MODEL, "text_config.vocab_size", "has 9 emb"),
    ],
    "files-disagree": [
        ([file(MAP, {"pad_token": "</s>"})], "warning", MAP, "pad_token", 'It loads as "</s>"'),
        ([declared({}), file(MAP, {"pad_token": {"content": "</s>"}})], "warning", MAP, "pad_token", 'as "<pad>"'),
        ([declared({PAD: "<pad>"}, special=True, lstrip=True)], "warning", JSON, "added_tokens[2]", "lstrip=false"),
        ([declared({}), file("added_tokens.json", {"<a>": NEXT})], "warning", "added_tokens.json", "<a>", "not loaded"),
        ([file(MODEL, {"pad_token_id": 0})], "warning", MODEL, "pad_token_id", f'"<pad>" is {PAD}'),
        ([file("chat_template.jinja", CHAT + "!")], "warning", CONFIG, "chat_template", "another template"),
        ([file("vocab.json", {"a": 98})], "warning", "vocab.json", None, "98 here, and 97"),
    ],
    "ignored-key": [
        ([config(do_lower_case=True)], "warning", CONFIG, "do_lower_case", '"A" gives ["<s>", "A", "</s>"]'),
        ([NO_TEMPLATE, config(add_bos_token=True)], "warning", CONFIG, "add_bos_token", "tokenizer.json wins"),
        ([config(add_prefix_space=True)], "warning", CONFIG, "add_prefix_space", "no such option"),
        ([t5(*T5_ORDER, add_prefix_space=False)], "warning", CONFIG, "add_prefix_space", 'follow="files"'),
        ([t5(*T5_ORDER, legacy=False)], "warning", CONFIG, "legacy", 'follow="files"'),
        ([config(errors="ignore")], "warning", CONFIG, "errors", 'follow="files"'),
        ([config(clean_up_tokenization_spaces=True)], "note", CONFIG, "clean_up_tokenization_spaces", "BPE"),
        ([config(stride=8)], "note", CONFIG, "stride", "Pass stride"),
        ([config(flavour="plum")], "note", CONFIG, "flavour", "no effect"),
    ],
    "misspelt-key": [
        ([config(model_max_lenght=8)], "warning", CONFIG, "model_max_lenght", "Rename it to model_max_length"),
        ([config(paddingSide="left")], "warning", CONFIG, "paddingSide", "Rename it to padding_side"),
        ([config(maks_token="<pad>")], "warning", CONFIG, "maks_token", "Rename it to mask_token"),
        (
            [declared({NEXT: "<a>"}, normalised=False)],
            *("warning", CONFIG, f"added_tokens_decoder.{NEXT}.normalised", "Rename it to normalized"),
        ),
        ([config(tokenizer_class="RobertaTokenzier")], "warning", CONFIG, "tokenizer_class", "Write RobertaTokenizer"),
    ],
    "no-length-limit": [
        ([config(model_max_length=int(1e30))], "note", CONFIG, "model_max_length", "max_position_embeddings 64"),
        ([config(model_max_length=None)], "note", CONFIG, "model_max_length", "is not set"),
    ],
    "length-mismatch": [
        ([config(max_length=16)], "warning", CONFIG, "max_length", "truncates at 64"),
        ([pipeline(truncation={"max_length": 16})], "warning", JSON, "truncation.max_length", "is 16"),
        ([config(model_max_length=65)], "warning", CONFIG, "model_max_length", "at most 64"),
    ],
    "lossy-round-trip": [
        ([pipeline(decoder=None)], "warning", JSON, "decoder", "Even plain words"),
        ([LOWER], "note", JSON, None, "with capitals."),
        ([pipeline(pre_tokenizer=BYTE_LEVEL | {"add_prefix_space": True})], "note", JSON, None, 'back as " a"'),
    ],
    "chat-template-fails": [
        ([config(chat_template="\n{% for %}")], "error", CONFIG, "chat_template", "line 2"),
        ([file("chat_template.jinja", "{{ 1 + '' }}")], "error", "chat_template.jinja", None, "operand"),
        ([config(chat_template="{{ messages[0].text }}")], "error", CONFIG, "chat_template", "without the user's"),
    ],
    "chat-double-bos": [
        ([config(chat_template="{{ bos_token }}" + CHAT)], "warning", CONFIG, "chat_template", f"[{BOS}, {BOS}]"),
        ([NO_TEMPLATE, config(chat_template="<s>{{ bos_token }}" + CHAT)], "error", CONFIG, "chat_template", "twice"),
    ],
    "chat-marker-split": [([config(chat_template="<|user|>" + CHAT)], "warning", CONFIG, "chat_template", "<|user|>")],
    "chat-rewrites-turns": [
        ([config(chat_template=CHAT.replace("m.content", body))], "note", CONFIG, "chat_template", shown)
        for body, shown in (
            ("m.content.split('</think>')[-1] if not loop.last else m.content", "<think>"),
            ("m.content ~ (' TOOLS' if tools and loop.last and m.role == 'user')", "TOOLS"),
        )
    ],
}
NEEDS_TOOLS = "{% for tool in tools %}{{ tool.function.name }}{% endfor %}"
KEEPS_QUIET = {
    "load-failure": [[file(MODEL, None)]],
    "unreachable-token": [
        [added("abc", "bc", normalized=True)],
        [added("abc"), added("bc", normalized=True)],
        [LOWER, added("ABC", normalized=True), added("BC")],
        [added("dog", normalized=True, single_word=True)],
        [entries("dog"), model(ignore_merges=True)],
        [added("a▁b")],
    ],
    "readings-differ": [[GPT2], [model(dropout=0.5)]],
    "transformers-wrong-id": [[t5(*T5_ORDER)]],
    "pad-is-mask": [[config(mask_token="<s>")], [config(pad_token=None)]],
    "pad-is-eos": [[config(pad_token="<s>")], [config(pad_token=None, eos_token=None)]],
    "duplicate-special-tokens": [[added("[PAD]")], [added("[CLS]", special=True), config(cls_token="[CLS]")]],
    "missing-special-token": [[config(mask_token="cat")], [declared({NEXT: "<m>"}), config(mask_token="<m>")]],
    "unlisted-special-token": [[added("<tool>", special=True), config(extra_special_tokens=["<tool>"])]],
    "id-clash": [[declared({97: "a", NEXT: "<new>"})]],
    "id-mismatch": [[declared({97: "a", NEXT: "<new>"})]],
    "id-gap": [[declared({NEXT: "<new>"})]],
    "id-beyond-model": [[file(MODEL, {"vocab_size": NEXT})], [file(MODEL, {"vocab_size": None})]],
    "files-disagree": [
        [declared({}), file(MAP, {"pad_token": {"content": "<pad>"}}), file("chat_template.jinja", CHAT + "\r\n")],
        [file("vocab.json", {entry: at for at, entry in enumerate(ENTRIES)}), file(MODEL, {"sep_token_id": 1})],
    ],
    "ignored-key": [
        [config(do_lower_case=False, add_bos_token=True, stride=0, errors="replace", legacy=True, name_or_path="x")],
        [LOWER, config(do_lower_case=True, image_token="<pad>")],
        [GPT2, config(add_prefix_space=True)],
    ],
    "misspelt-key": [
        [config(boi_token="<s>", eod_token="</s>", pad_token_id=PAD, flavour=1, tokenizer_class="PlumTokenizer")],
        [config(tokenizer_class="BloomTokenizerFast")],
    ],
    "no-length-limit": [[config(model_max_length=10_000_000)]],
    "length-mismatch": [
        [config(max_length=64, max_len=64)],
        [file(MODEL, {"max_position_embeddings": 8, "rope_scaling": {"factor": 8}})],
    ],
    "lossy-round-trip": [[model(merges=[])]],
    "chat-template-fails": [
        [config(chat_template=NEEDS_TOOLS + CHAT)],
        [config(chat_template="{{ messages[0].content[0]['text'] }}{{ strftime_now('%Y') }}")],
    ],
    "chat-double-bos": [[NO_TEMPLATE, config(chat_template="{{ bos_token }}" + CHAT)]],
    "chat-marker-split": [[added("<|user|>"), config(chat_template="<|user|><b>" + CHAT)]],
    "chat-rewrites-turns": [
        [config(chat_template=CHAT + "{{ 'assistant:' if add_generation_prompt else eos_token }}")]
    ],
}


def cases(table):
    return [pytest.param(rule, case, id=f"{rule}-{at}") for rule in table for at, case in enumerate(table[rule])]


def test_a_sound_tokenizer_has_no_finding(tmp_path):
    report = tokenmill.check(write(tmp_path))
    assert (report.findings, report.skipped) == ([], [])


@pytest.mark.parametrize(("rule", "case"), cases(FIRES))
def test_a_rule_fires(tmp_path, rule, case):
    edits, *expected, words = case
    report = tokenmill.check(write(tmp_path, *edits))
    assert expected in [[found.severity, found.file, found.key] for found in report.findings if found.rule == rule], (
        report
    )
    assert any(f"[{rule}]" in entry and words in entry for entry in str(report).split("\n\n")), report


@pytest.mark.parametrize(("rule", "edits"), cases(KEEPS_QUIET))
def test_a_rule_keeps_quiet(tmp_path, rule, edits):
    report = tokenmill.check(write(tmp_path, *edits), ignore=RULES.keys() - {rule})
    assert (report.findings, report.skipped) == ([], [])


def test_every_rule_has_both_tests_and_an_entry_with_its_severities():
    page = (Path(__file__).parents[2] / "docs" / "check.md").read_text(encoding="utf-8")
    documented = dict(re.findall(r"^### `([a-z-]+)`\n\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL))
    assert list(documented) == list(FIRES) == list(KEEPS_QUIET) == list(RULES)
    for rule, entry in documented.items():
        assert set(re.findall(r"\*\*(\w+):\*\*", entry.lower())) == {case[1] for case in FIRES[rule]}, rule


def test_keys_that_the_files_reading_obeys_are_not_ignored_in_it(tmp_path):
    folder = write(tmp_path, t5(*T5_ORDER, add_prefix_space=False, legacy=False, errors="ignore"))
    assert sum(finding.rule == "ignored-key" for finding in tokenmill.check(folder).findings) == 3
    assert "ignored-key" not in str(tokenmill.check(folder, follow="files"))
