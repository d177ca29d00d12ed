"""A user's program. test_types.py has mypy check it, and then runs it to see that the types are the true ones."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from typing_extensions import assert_type

from tokenmill import BatchEncoding, Tokenizer


def results(tok: Tokenizer) -> list[tuple[Any, type]]:
    """Each result with its type, or with that of its items if it is a list."""
    chat = [{"role": "user", "content": "a"}]
    tok.chat_template = "{{ messages[0].content }}"
    return [
        (assert_type(tok("a", padding=True, return_tensors="np"), BatchEncoding), BatchEncoding),
        (assert_type(tok.encode("a"), list[int]), int),
        (assert_type(tok.encode("a", "b", truncation=True, max_length=8), list[int]), int),
        (assert_type(tok.encode(["a", "b"], is_split_into_words=True), list[int]), int),
        (assert_type(tok.encode("a", return_tensors="np"), NDArray[np.int64]), np.ndarray),
        (assert_type(tok.decode(4), str), str),
        (assert_type(tok.decode([4, 5], skip_special_tokens=True), str), str),
        (assert_type(tok.decode([[4], [5]]), list[str]), str),
        (assert_type(tok.count("a"), int), int),
        (assert_type(tok.count(["a"]), NDArray[np.int64]), np.ndarray),
        (assert_type(tok.apply_chat_template(chat, add_generation_prompt=True), BatchEncoding), BatchEncoding),
        (assert_type(tok.apply_chat_template(chat, tokenize=False), str), str),
        (assert_type(tok.apply_chat_template([chat], tokenize=False), list[str]), str),
        (assert_type(tok.apply_chat_template(chat, return_dict=False), list[int]), int),
        (assert_type(tok.apply_chat_template([chat], return_dict=False), list[list[int]]), list),
        (
            assert_type(tok.apply_chat_template(chat, return_dict=False, return_tensors="np"), NDArray[np.int64]),
            np.ndarray,
        ),
        (assert_type(tok.padding_side, str), str),
    ]


def mistakes(tok: Tokenizer) -> None:
    """With --strict, a line that mypy accepts is reported for its unused comment."""
    tok("a", paddding=True)  # type: ignore[call-arg]
    tok("a", max_length="8")  # type: ignore[arg-type]
    tok.encode("a").upper()  # type: ignore[attr-defined]
    tok.model_max_length = "8"  # type: ignore[assignment]
