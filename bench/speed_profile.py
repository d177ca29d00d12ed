"""Shows where the time of the bulk job goes, by sampling a new process with Linux's `perf`.

    python bench/speed_profile.py openai-community/gpt2 --text corpus.jsonl

A wheel's core is stripped as it is installed, and this needs its symbols: `pip install . -C install.strip=false`.
Page faults show only where `perf` may sample the kernel (see kernel.perf_event_paranoid). Inlined code counts for
its caller, so the split is rough; `--symbols` shows what went into each stage.
"""

from __future__ import annotations

import argparse
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from speed import megabytes, read_texts

from tokenmill import AutoTokenizer

SAMPLES_A_SECOND = 10_000
# A symbol of the core belongs to the first stage that matches its name.
STAGES = {
    "reading strings": r"\bText::|Inputs::|text_of|encode_(ascii|utf8)",
    "cutting": r"Cutter::|cut_(ascii|bmp)|AddedTokens::|skip_rejected|find_part_boundary|PieceEncoder::add_",
    "hits": r"WordTable::|look_up_words|fill_from_cache|find_records",
    "misses": r"add_cache_miss|fill_from_model|WordCache::|Pipeline::|OneWord|Automaton|::apply|UnicodeForm::"
    r"|Charsmap::|Merger::|MergeTable::|Bpe::|CharTokens::|Lexicon::|Unigram::|Lattice::|Trie::"
    r"|WordByWord::|WordPiece::",
    "writing": r"Writer::|Collector::|Rows::",
}
PAGE_FAULTS, OTHER = "page faults", "other"

# Prints when the job began and ended, by the clock that perf is told to use.
JOB = """
import pickle, sys, time, numpy, tokenmill
with open(sys.argv[2], "rb") as stored:
    texts = pickle.load(stored)
tokenizer = tokenmill.AutoTokenizer.from_pretrained(sys.argv[1], follow="transformers")
tokenizer.encode_batch(["Ready, steady."] * 4, add_special_tokens=False)
start = time.monotonic()
result = tokenizer.encode_batch(texts, add_special_tokens=False)
print(f"{start:.6f},{time.monotonic():.6f}")
"""


def output_of(*command: object, threads: int = 1) -> str:
    limits = {"TOKENMILL_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(list(map(str, command)), env=os.environ | limits, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr}")
    return done.stdout


def stage_of(symbol: str, *, in_kernel: bool) -> str:
    if in_kernel:
        return PAGE_FAULTS  # the job asks the kernel for little but memory
    return next((stage for stage, pattern in STAGES.items() if re.search(pattern, symbol)), OTHER)


def sample(name: str, stored: Path, threads: int) -> dict[str, Counter[str]]:
    """The samples of each symbol, by stage."""
    data = stored.with_name("perf.data")
    record = ("perf", "record", "-e", "cpu-clock", "-F", SAMPLES_A_SECOND, "-k", "CLOCK_MONOTONIC", "-o", data)
    span = output_of(*record, sys.executable, "-c", JOB, name, stored, threads=threads).split()[-1]
    report = output_of("perf", "report", "-i", data, "--stdio", "--time", span, "--fields", "sample,sym")
    stages: dict[str, Counter[str]] = {stage: Counter() for stage in (*STAGES, PAGE_FAULTS, OTHER)}
    for count, mode, symbol in re.findall(r"^ *(\d+) +\[(.)\] (.*?) *$", report, re.MULTILINE):
        symbol = re.sub(r"tokenmill::|\(anonymous namespace\)::", "", symbol)
        stages[stage_of(symbol, in_kernel=mode == "k")][symbol] += int(count)
    return stages


def total(stages: dict[str, Counter[str]]) -> int:
    return sum(symbols.total() for symbols in stages.values())


def show(stages: dict[str, Counter[str]], symbol_count: int) -> None:
    def line(count: int, label: str) -> None:
        print(f"{count * 1e3 / SAMPLES_A_SECOND:9.1f} ms {count / max(total(stages), 1):5.0%}  {label}")

    for stage, symbols in stages.items():
        line(symbols.total(), stage)
        for symbol, count in symbols.most_common(symbol_count):
            line(count, f"    {symbol[:80]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", help="Hub names or folders")
    parser.add_argument("--text", action="append", required=True, help="a file or folder, as `tokenmill pack` reads")
    parser.add_argument("--rounds", type=int, default=3, help="the quickest is shown")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--symbols", type=int, default=0, help="how many to list under each stage")
    options = parser.parse_args()
    if not shutil.which("perf"):
        sys.exit("This needs Linux's perf.")
    with tempfile.TemporaryDirectory() as scratch:
        stored = Path(scratch, "texts.pickle")
        for path in options.text:
            texts = read_texts(path)
            stored.write_bytes(pickle.dumps(texts))
            for name in options.tokenizers:
                AutoTokenizer.from_pretrained(name, follow="transformers")  # fills the compiled cache
                stages = min((sample(name, stored, options.threads) for _ in range(options.rounds)), key=total)
                print(f"{Path(name).name}, {Path(path).name} ({megabytes(texts):.1f} MB), CPU time:")
                show(stages, options.symbols)


if __name__ == "__main__":
    main()
