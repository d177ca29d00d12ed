"""Faults that people have reported against other tokenizers."""

import builtins
import json

import pytest
from support import SHARED

from tokenmill import AddedToken, AutoTokenizer

FILE = SHARED / "cases.jsonl"
CASES = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []


@pytest.mark.parametrize("follow", ["transformers", "files"])
@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(case, follow):
    tokenizer = AutoTokenizer.from_pretrained(case["model"], follow=follow, **case["load_kwargs"])
    tokenizer.add_tokens([AddedToken(**token) for token in case["add_tokens"]])
    method = getattr(tokenizer, case["method"])
    expected = case.get("expect_following_files", case["expect"]) if follow == "files" else case["expect"]
    if isinstance(expected, dict) and "error" in expected:
        with pytest.raises(getattr(builtins, expected["error"])):
            method(*case["args"], **case["kwargs"])
    else:
        assert json.loads(json.dumps(method(*case["args"], **case["kwargs"]), default=dict)) == expected
