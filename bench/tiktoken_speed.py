"""`tokenmill.tiktoken` against tiktoken, method by method, on one CPU. Fails if any result differs.

    python bench/tiktoken_speed.py corpus.jsonl --encoding cl100k_base --encoding o200k_base

Prints a Markdown table of how many times as fast tokenmill is. Each method gets new encodings and sees each text once,
so no word cache is warm from an earlier run.
"""

import argparse
import gc
import os
import subprocess
import sys
import time

import tiktoken
from speed import batched, excerpts, read_texts

import tokenmill
import tokenmill.tiktoken

ROUNDS = 8


def jobs(documents, reference):
    """The name of each job, its method, the first argument of each call, and the keywords."""
    few = documents[: len(documents) // 4 + 1]
    sentences, phrases = list(excerpts(few, 100)), list(excerpts(few, 20))[:100_000]
    chats = [f"{text}<|endoftext|>" for text in excerpts(few, 400)]
    rows = reference.encode_ordinary_batch(few)
    short_rows = list(excerpts(rows, 20))
    ids = [token for row in rows for token in row][:100_000]
    yield "`encode`, documents", "encode", documents, {}
    yield "`encode`, 100 characters", "encode", sentences, {}
    yield "`encode`, 20 characters", "encode", phrases, {}
    yield "`encode`, 400 characters and a special token", "encode", chats, {"allowed_special": "all"}
    yield "`encode_batch`, documents", "encode_batch", batched(documents, 64), {}
    yield "`encode_batch`, 100 characters", "encode_batch", batched(sentences, 256), {}
    yield "`encode_ordinary`, documents", "encode_ordinary", few, {}
    yield "`encode_to_numpy`, documents", "encode_to_numpy", few, {}
    yield "`encode_single_token`", "encode_single_token", reference.decode_tokens_bytes(ids), {}
    yield "`encode_with_unstable`", "encode_with_unstable", [f"{text} wor" for text in sentences[:40]], {}
    yield "`decode`, documents", "decode", rows, {}
    yield "`decode`, 20 ids", "decode", short_rows, {}
    yield "`decode_batch`, documents", "decode_batch", batched(rows, 64), {}
    yield "`decode_single_token_bytes`", "decode_single_token_bytes", ids, {}
    yield "`decode_with_offsets`", "decode_with_offsets", rows[: len(rows) // 4 + 1], {}


def comparable(method, results):
    if method == "encode_with_unstable":
        return [(stable, sorted(map(list, completions))) for stable, completions in results]
    return [ids.tolist() for ids in results] if method == "encode_to_numpy" else results


def seconds(encodings, method, inputs, keywords):
    """Each encoding's CPU time. They take turns, so that a busy machine slows both."""
    totals = [0.0] * len(encodings)
    for share in batched(inputs, len(inputs) // ROUNDS + 1):
        results = []
        for place, encoding in enumerate(encodings):
            function = getattr(encoding, method)
            gc.collect()
            started = time.process_time()
            found = [function(each, **keywords) for each in share] if keywords else list(map(function, share))
            totals[place] += time.process_time() - started
            results.append(comparable(method, found))
            gc.freeze()  # or the second would pay for the collector's walks over the first one's lists
        if results[0] != results[1]:
            sys.exit(f"{method} of {encodings[0].name} differs from tiktoken's")
    return totals


def load_seconds(module, name, **variables):
    """The import and `get_encoding`, in a new process."""
    program = (
        f"from time import process_time as t; s = t(); import {module} as m; m.get_encoding({name!r}); print(t() - s)"
    )
    return float(subprocess.check_output([sys.executable, "-c", program], env=os.environ | variables))


def column(name, documents):
    theirs = tiktoken.get_encoding(name)
    cells = {}
    for title, method, inputs, keywords in jobs(documents, theirs):
        tokenmill.tiktoken.registry.ENCODINGS.clear()
        ours = tokenmill.tiktoken.get_encoding(name)
        if method in ("encode_single_token", "encode_with_unstable"):  # their first call builds a table
            getattr(ours, method)(inputs[0])
        our_time, their_time = seconds([ours, theirs], method, inputs, keywords)
        cells[title] = f"{their_time / our_time:.1f}"
    their_time = min(load_seconds("tiktoken", name) for _ in range(2))
    for title, our_time in [
        ("Import and `get_encoding`", min(load_seconds("tokenmill.tiktoken", name) for _ in range(2))),
        ("The same, the first time", load_seconds("tokenmill.tiktoken", name, TOKENMILL_CACHE_DIR="")),
    ]:
        cells[title] = f"{their_time / our_time:.1f} ({our_time * 1000:,.0f} ms)"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", help="any file that `tokenmill count` reads")
    parser.add_argument("--encoding", action="append", help="cl100k_base and o200k_base, unless given")
    parser.add_argument("--megabytes", type=float, default=16, help="how much of the corpus to use")
    options = parser.parse_args()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    tokenmill.set_num_threads(1)

    documents, room = [], options.megabytes * 1e6
    for text in read_texts(options.corpus):
        if room > 0 and "<|" not in text:  # `encode` would refuse a special token
            documents.append(text)
            room -= len(text.encode())
    columns = {name: column(name, documents) for name in options.encoding or ["cl100k_base", "o200k_base"]}
    print("| Times as fast as tiktoken |", " | ".join(columns), "|")
    print("|---|" + "--:|" * len(columns))
    for title in next(iter(columns.values())):
        print(f"| {title} |", " | ".join(cells[title] for cells in columns.values()), "|")


if __name__ == "__main__":
    main()
