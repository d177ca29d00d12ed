"""Times `apply_chat_template` beside transformers', and what masks and `extend_chat` cost.

    python bench/chats.py HuggingFaceTB/SmolLM2-135M-Instruct --text corpus.jsonl.xz

It prints one Markdown table of microseconds a call, in CPU time. A chat has 8 turns of 300 characters, and each round
takes text that no round has seen. The exit status is 1 if the ids differ from transformers'.
"""

from __future__ import annotations

import argparse
import json
import lzma
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import transformers

import tokenmill

TURN_LENGTH, CHATS_A_ROUND, ROUNDS = 300, 500, 3
Chat = list[dict[str, str]]


def messages_in(path: Path) -> Iterator[dict[str, str]]:
    roles = cycle(("user", "assistant"))
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        for text in cycle(json.loads(line)["text"] for line in lines):
            for at in range(0, len(text), TURN_LENGTH):
                yield {"role": next(roles), "content": text[at : at + TURN_LENGTH]}


def microseconds(call: Callable[[Chat], Any], chats: list[Chat]) -> float:
    start = time.process_time()
    results = list(map(call, chats))
    return (time.process_time() - start) / len(results) * 1e6


def measure(name: str, messages: Iterator[dict[str, str]]) -> dict[str, float]:
    ours = tokenmill.AutoTokenizer.from_pretrained(name, model_max_length=10**9)
    theirs = transformers.AutoTokenizer.from_pretrained(name)
    with_masks = partial(ours.apply_chat_template, return_assistant_tokens_mask=True)

    def chats(count: int, turns: int) -> list[Chat]:
        return [list(islice(messages, turns)) for _ in range(count)]

    def extend(chat: Chat) -> list[int]:
        return ours.extend_chat([0], chat, chat[-2:-1])

    # The default reading of some folders differs from transformers', so the ids are compared under theirs.
    alike = tokenmill.AutoTokenizer.from_pretrained(name, follow="transformers")
    for chat in chats(20, 8):
        if alike.apply_chat_template(chat)["input_ids"] != theirs.apply_chat_template(chat)["input_ids"]:
            sys.exit(f"{name}: the ids differ from transformers'")
    # Each with its number of turns, and of chats in a round.
    jobs: dict[str, tuple[Callable[[Chat], Any], int, int]] = {
        "transformers": (theirs.apply_chat_template, 8, CHATS_A_ROUND),
        '`follow="transformers"`': (alike.apply_chat_template, 8, CHATS_A_ROUND),
        "default": (ours.apply_chat_template, 8, CHATS_A_ROUND),
        "with masks": (with_masks, 8, CHATS_A_ROUND),
        "with masks, 800 turns": (with_masks, 800, 2),
        "`extend_chat`": (extend, 8, CHATS_A_ROUND),
        "`extend_chat`, 800 turns": (extend, 800, 20),
    }
    rounds = [[microseconds(call, chats(count, turns)) for call, turns, count in jobs.values()] for _ in range(ROUNDS)]
    return dict(zip(jobs, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "tokenizers", nargs="+", metavar="TOKENIZER", help="a Hub name or a folder with a chat template"
    )
    parser.add_argument("--text", type=Path, required=True, help='JSON Lines with a "text" field; may end in .xz')
    arguments = parser.parse_args()
    for position, name in enumerate(arguments.tokenizers):
        figures = measure(name, messages_in(arguments.text))
        if position == 0:
            print("| Tokenizer |", " | ".join(figures), "|\n|---|" + "--:|" * len(figures))
        cells = " | ".join(f"{figure:,.0f}" for figure in figures.values())
        print(f"| {Path(name).name} | {cells} |")


if __name__ == "__main__":
    main()
