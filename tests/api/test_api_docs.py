"""The examples in the API's pages run, and what they assert holds."""

import re
from pathlib import Path

import pytest


@pytest.mark.parametrize("page", ["api.md", "chat.md", "migrating.md"])
def test_examples(page):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    assert examples
    exec("\n".join(examples), {})
