"""Times a tokenizer's small methods and properties beside transformers', and checks that their results are equal.

    python bench/small_methods.py openai-community/gpt2 google-bert/bert-base-uncased google-t5/t5-small

It prints one Markdown table. A cell has tokenmill's microseconds and then transformers', each the least CPU time of
several alternating rounds. The exit status is 1 if a result differs.
"""

from __future__ import annotations

import argparse
import os
import sys
import time
import timeit
from collections.abc import Mapping
from typing import Any

import transformers

import tokenmill

TEXT = "The quick brown fox doesn't jump over 1234 lazy dogs, and a naïve café owner watches them all day long."
ROUNDS, SECONDS_A_ROUND = 5, 0.004
PROMPT_LENGTH = 5

# Each is an expression over the names that `names_for` gives.
ROWS = (
    *("tok.convert_ids_to_tokens(one)", "tok.convert_ids_to_tokens([one])", "tok.convert_ids_to_tokens(five)"),
    "tok.convert_ids_to_tokens(five, skip_special_tokens=True)",
    *("tok.convert_tokens_to_ids(token)", "tok.convert_tokens_to_ids(tokens)"),
    *("tok.convert_tokens_to_string([token])", "tok.convert_tokens_to_string(tokens)"),
    *("tok.decode(one)", "tok.decode([one])", "tok.decode(five)", "tok.decode(five, skip_special_tokens=True)"),
    *("tok.batch_decode([five, five])", "tok.clean_up_tokenization(text)", "detokenize(tok, ids)"),
    *("tok.encode(word)", "tok(word)", "tok.tokenize(word)", "tok.pad([{'input_ids': five}, {'input_ids': [one]}])"),
    *("len(tok)", "tok.vocab_size", "tok.get_vocab()", "tok.get_added_vocab()"),
    *("tok.added_tokens_encoder", "tok.added_tokens_decoder"),
    *("tok.unk_token", "tok.unk_token_id", "tok.special_tokens_map", "tok.all_special_tokens", "tok.all_special_ids"),
    *("tok.extra_special_tokens", "tok.extra_special_tokens_ids"),
    "tok.get_special_tokens_mask(five, already_has_special_tokens=True)",
    *("tok.num_special_tokens_to_add()", "tok.max_len_single_sentence", "tok.add_bos_token", "tok.pad_token_type_id"),
    *("tok.padding_side", "tok.split_special_tokens", "tok.is_fast", "tok.get_chat_template()"),
    *("tok.backend_tokenizer is None", "tok.decoder is None"),
)


def detokenize(tok: Any, ids: list[int]) -> str:
    """Streams as vLLM does without a DecodeStream: each new token costs one look-up and two decoded windows."""
    seen = tok.convert_ids_to_tokens(ids[:PROMPT_LENGTH], skip_special_tokens=True)
    start, read, pieces = 0, len(seen), []
    for token_id in ids[PROMPT_LENGTH:]:
        if token_id < len(tok):
            seen += tok.convert_ids_to_tokens([token_id], skip_special_tokens=True)
        if tok.is_fast or not tok.get_added_vocab():
            known, longer = tok.convert_tokens_to_string(seen[start:read]), tok.convert_tokens_to_string(seen[start:])
            if len(longer) > len(known) and not longer.endswith("\ufffd"):
                pieces.append(longer[len(known) :])
                start, read = read, len(seen)
    return "".join(pieces)


def names_for(tok: Any) -> dict[str, Any]:
    tok.pad_token, tok.chat_template = tok.pad_token or tok.eos_token, "{{ messages }}"
    ids = tok.encode(TEXT, add_special_tokens=False)
    tokens = tok.convert_ids_to_tokens(ids[:5])
    names = {"tok": tok, "ids": ids, "one": ids[1], "five": ids[:5], "token": tokens[1], "tokens": tokens}
    return names | {"text": TEXT, "word": "Hello world", "detokenize": detokenize}


def microseconds(row: str, sides: list[dict[str, Any]]) -> list[float]:
    timers = [timeit.Timer(row, timer=time.thread_time, globals=names) for names in sides]
    counts = []
    for timer in timers:
        count = 1
        timer.timeit(count)  # the first use may fill a cache
        while timer.timeit(count) < SECONDS_A_ROUND / 4:
            count *= 4
        counts.append(count)
    rounds = [[timer.timeit(count) / count for timer, count in zip(timers, counts, strict=True)] for _ in range(ROUNDS)]
    steps = len(sides[0]["ids"]) - PROMPT_LENGTH if row.startswith("detokenize") else 1
    return [min(times) * 1e6 / steps for times in zip(*rounds, strict=True)]


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", help="Hub names or folders")
    parser.add_argument("--follow", default="transformers", choices=("auto", "transformers", "files"))
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = "false"

    cells: dict[str, list[str]] = {row: [] for row in ROWS}
    slower, different = [], []
    for name in options.tokenizers:
        ours = tokenmill.AutoTokenizer.from_pretrained(name, follow=options.follow)
        sides = [names_for(ours), names_for(transformers.AutoTokenizer.from_pretrained(name))]
        for row in ROWS:
            found, expected = (eval(row, names) for names in sides)
            if (dict(found) != dict(expected)) if isinstance(expected, Mapping) else found != expected:
                different.append(f"{row} on {name}")
            our_time, their_time = microseconds(row, sides)
            cells[row].append(f"{rounded(our_time)} / {rounded(their_time)}")
            if our_time > their_time:
                slower.append(f"{row} on {name}")

    print("| µs, tokenmill / transformers |", " | ".join(map(os.path.basename, options.tokenizers)), "|")
    print("|---" * (1 + len(options.tokenizers)) + "|")
    for row, times in cells.items():
        is_stream = row.startswith("detokenize")
        label = "vLLM's detokenizer, a token" if is_stream else f"`{row.removeprefix('tok.').removesuffix(' is None')}`"
        print(f"| {label} | {' | '.join(times)} |")
    print("\nSlower than transformers:", "; ".join(slower) or "none")
    print("Different results:", "; ".join(different) or "none")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
