"""Faults that people have reported against other tokenizers."""

import builtins
import json

import pytest
from support import SHARED

from tokenmill import AddedToken, AutoTokenizer

FILE = SHARED / "cases.jsonl"
CASES = [json.loads(line) for line in FILE.read_text().splitlines()] if FILE.exists() else []
# Two cases state only transformers' result, though the definition of follow="files" gives another.
FOLLOWING_FILES = {
    "v5-cleanup": "yes, no.",  # the config asks for the clean-up
    "unigram-ulp": {"input_ids": [3, 14817, 14817, 18], "attention_mask": [1] * 4},  # as transformers' generic class
}


@pytest.mark.parametrize("follow", ["transformers", "files"])
@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(case, follow):
    tokenizer = AutoTokenizer.from_pretrained(case["model"], follow=follow, **case["load_kwargs"])
    tokenizer.add_tokens([AddedToken(**token) for token in case["add_tokens"]])
    method = getattr(tokenizer, case["method"])
    expected = case["expect"]
    if follow == "files":
        expected = case.get("expect_following_files", FOLLOWING_FILES.get(case["id"], expected))
    if isinstance(expected, dict) and "error" in expected:
        with pytest.raises(getattr(builtins, expected["error"])):
            method(*case["args"], **case["kwargs"])
    else:
        assert json.loads(json.dumps(method(*case["args"], **case["kwargs"]), default=dict)) == expected
