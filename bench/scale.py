"""Measures how encoding scales with threads, with the size of one document, and with ever new words. Needs Linux.

    python bench/scale.py openai-community/gpt2 --text corpus.jsonl

Each trial of threads runs in a fork, so it starts with an empty word cache and has its own peak of memory.
"""

from __future__ import annotations

import argparse
import multiprocessing
import re
import statistics
import time
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from speed import megabytes, read_texts

import tokenmill

NOVEL_BATCH_MB = 10
FORGETTING_MB = 100  # of new words, which push a text's own out of a cache of the default size


def in_fork(function: Callable[..., Any], *arguments: Any) -> Any:
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    process = context.Process(target=lambda: results.put(function(*arguments)))
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)
    return results.get()


def memory_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6


def timed_pass(tokenizer: tokenmill.Tokenizer, texts: list[str], threads: int) -> tuple[float, float, int]:
    """Seconds, the growth of peak memory in MB, and a checksum of the ids."""
    tokenmill.set_num_threads(threads)
    texts = list(texts)  # a fork copies each page on which a reference count changes, which is not encoding's cost
    before, start = memory_mb("VmRSS"), time.perf_counter()
    ids = tokenizer.encode_batch(texts).ids
    return time.perf_counter() - start, memory_mb("VmHWM") - before, zlib.crc32(ids)


def report_threads(label: str, tokenizer: tokenmill.Tokenizer, texts: list[str], threads: int, rounds: int) -> None:
    runs = [[in_fork(timed_pass, tokenizer, texts, count) for count in (1, threads)] for _ in range(rounds)]
    if len({checksum for run in runs for _, _, checksum in run}) != 1:
        raise SystemExit(f"{label}: the ids depend on the number of threads")
    (one, _, _), (many, peak, _) = map(min, zip(*runs, strict=True))
    size = megabytes(texts)
    print(f"{label}, {size:.0f} MB: {size / one:.0f} MB/s on one thread, {size / many:.0f} on {threads}", end="")
    print(f" ({one / many:.2f}x); peak memory grows by {peak / size:.1f} times the text")


def novel_batches(total_mb: int, seed: int) -> Iterator[list[str]]:
    """Random words of 8 to 23 letters, which practically never repeat."""
    random = np.random.default_rng(seed)
    for _ in range(total_mb // NOVEL_BATCH_MB):
        letters = random.integers(ord("a"), ord("z") + 1, NOVEL_BATCH_MB * 10**6, np.uint8)
        gaps = np.cumsum(random.integers(9, 25, len(letters) // 9))
        letters[gaps[gaps < len(letters)]] = ord(" ")
        yield [letters.tobytes().decode()]


def report_novel_words(tokenizer: tokenmill.Tokenizer, total_mb: int) -> None:
    tokenmill.set_num_threads(1)
    sizes = []
    for batch in novel_batches(total_mb, seed=0):
        tokenizer.count(batch)
        sizes.append(memory_mb("VmRSS"))
    tenth = len(sizes) // 10
    print(f"new words: {sizes[tenth]:.0f} MB of memory after {(tenth + 1) * NOVEL_BATCH_MB} MB,", end="")
    print(f" {sizes[-1]:.0f} after {total_mb} MB")


def report_used(name: str, used: tokenmill.Tokenizer, texts: list[str], rounds: int) -> None:
    """Not in forks, which would have to copy each page of the used cache that they write to."""

    def on_fresh() -> float:
        return timed_pass(tokenmill.AutoTokenizer.from_pretrained(name), texts, 1)[0]

    ratios = []
    for number in range(rounds):
        # A fresh one on either side, since a pass gains from the memory that the one before it has freed.
        before, seconds, after = on_fresh(), timed_pass(used, texts, 1)[0], on_fresh()
        ratios.append((before + after) / 2 / seconds)
        for batch in novel_batches(FORGETTING_MB, seed=number + 1):
            used.count(batch)
    print(f"the text then runs {statistics.median(ratios):.2f} times as fast as on a fresh tokenizer (median)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizer")
    parser.add_argument("--text", required=True, help="a file or folder, as `tokenmill pack` reads")
    parser.add_argument("--threads", type=int, default=tokenmill.get_num_threads())
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--novel-mb", type=int, default=1000, help="how much text of new words to encode; 0 for none")
    options = parser.parse_args()
    tokenizer, texts = tokenmill.AutoTokenizer.from_pretrained(options.tokenizer), read_texts(options.text)
    tokenizer.encode_batch(["Ready."])
    report_threads("a batch", tokenizer, texts, options.threads, options.rounds)
    report_threads("one document", tokenizer, ["\n".join(texts)], options.threads, options.rounds)
    if options.novel_mb >= NOVEL_BATCH_MB:
        report_novel_words(tokenizer, options.novel_mb)
        report_used(options.tokenizer, tokenizer, texts, options.rounds)


if __name__ == "__main__":
    main()
