"""How the cost of one text grows from 1 MB to 10 MB, for each kind of model and each monotonous text.

Prints Markdown tables. Linux only: each measurement runs in a fork, which starts with a cold word cache.
"""

import argparse
import ctypes
import multiprocessing
import re
import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "reliability"))

from monotonous_texts import UNITS, add_their_tokens, text_of

import tokenmill
from tokenmill.api.tokenizer import make_tokenizer
from tokenmill.engine import Engine
from tokenmill.spec import models
from tokenmill.state import state_of

SMALL, LARGE = 1_000_000, 10_000_000


def tokenizers():
    load = tokenmill.AutoTokenizer.from_pretrained
    bert = load("google-bert/bert-base-uncased")
    engine, settings = state_of(bert).engine, state_of(bert).settings()
    whole_words = replace(engine.spec, model=models.WordLevel(engine.spec.model.vocab, "[UNK]"))
    return {
        "BPE": load("openai-community/gpt2"),
        "Unigram": load("google-t5/t5-small"),
        "WordPiece": bert,
        "WordLevel": make_tokenizer(Engine.from_spec(whole_words), settings),
    }


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(tokenizer, kind, size, offsets, results):
    text = text_of(kind, size)
    ctypes.CDLL(None).malloc_trim(0)  # or memory that the parent has freed would hide what a small call takes
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    resident, started = memory("VmRSS"), time.process_time()
    tokenizer.encode_batch([text], return_offsets=offsets)
    results.put((time.process_time() - started, memory("VmHWM") - resident))


def cost(tokenizer, kind, size, options):
    """The least CPU time and the least added memory over the repeats."""
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    for _ in range(options.repeats):
        child = context.Process(target=measure, args=(tokenizer, kind, size, options.offsets, results))
        child.start()
        child.join()
        if child.exitcode != 0:
            sys.exit(f"{size:,} bytes of {kind} ended with status {child.exitcode}")
    return map(min, zip(*(results.get() for _ in range(options.repeats)), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="tokenizers to measure, in place of one of each kind")
    parser.add_argument("--offsets", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    tokenmill.set_num_threads(1)
    chosen = {source: tokenmill.AutoTokenizer.from_pretrained(source) for source in options.sources} or tokenizers()
    for tokenizer in chosen.values():
        add_their_tokens(tokenizer).encode_batch(["compiled before the clock starts"])

    print("Each cell: CPU time for 10 MB (times that for 1 MB), added memory for 10 MB (likewise).\n")
    print("| Text |", " | ".join(chosen), "|\n|---|" + "---|" * len(chosen))
    for kind in UNITS:
        cells = []
        for tokenizer in chosen.values():
            (short, little), (long, much) = (cost(tokenizer, kind, size, options) for size in (SMALL, LARGE))
            cells.append(f"{long * 1e3:,.0f} ms ({long / short:.0f}×), {much / 1e6:,.0f} MB ({much / little:.0f}×)")
        print(f"| {kind} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
