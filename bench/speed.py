"""Times tokenmill beside transformers and whichever fast libraries are installed, and checks their results.

    python bench/speed.py openai-community/gpt2 --text corpus.jsonl --job bulk --job short

Each trial is a new process that meets the text for the first time. docs/performance.md describes the jobs.
"""

from __future__ import annotations

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

from speed_libraries import OPENERS, reference

from tokenmill import AutoTokenizer
from tokenmill.corpus.reader import ReadOptions, find_sources, read_batches
from tokenmill.load.source import locate

UNITS = {
    **dict.fromkeys(("bulk", "call", "lists", "offsets", "words", "prompt"), "MB/s"),
    "short": "calls/ms",
    "decode": "Mtok/s",
    "load": "loads/s",
    "first": "loads/s",
}
NEED_OFFSETS = ("offsets", "words")
PEERS = [name for name in OPENERS if name not in ("transformers", "tokenmill")]
SHORT_LENGTH, SHORT_COUNT = 100, 20_000
PROMPT_LENGTH, PROMPT_COUNT = 4000, 2000
PASSAGE_LENGTH, PASSAGES_A_CALL, CALLS = 800, 256, 100
SENTENCE_LENGTH, SENTENCE_COUNT = 150, 10_240
DOCUMENTS_A_CALL = 1000
DECODED_MB = 3


def read_texts(path: str) -> list[str]:
    options = ReadOptions()
    return [text for batch in read_batches(find_sources([path], options), options) for text in batch.texts.to_pylist()]


def megabytes(texts: Iterable[str]) -> float:
    return sum(len(text.encode()) for text in texts) / 1e6


def excerpts(texts: Iterable[str], length: int) -> Iterator[str]:
    return (text[start : start + length] for text in texts for start in range(0, len(text), length))


def batched(items: list[Any], size: int) -> list[list[Any]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def count_within(sizes: Iterable[float], total: float) -> int:
    return bisect(list(accumulate(sizes)), total) + 1


def make_work(job: str, texts: list[str], folder: str, checked_mb: float) -> dict[str, Any]:
    """A job's inputs, the size of each in the job's unit, and how many of them are checked."""
    inputs: Sequence[Any] = texts
    warm_up: list[Any] = ["Ready, steady."] * 4
    if job in ("load", "first"):
        return {"inputs": ["hello"]}
    if job == "short":
        inputs = list(islice(excerpts(texts, SHORT_LENGTH), SHORT_COUNT))
        return {"inputs": inputs, "sizes": [1e-3] * len(inputs), "checked": len(inputs), "warm_up": warm_up}
    if job == "decode":
        decoded = texts[: count_within((megabytes([text]) for text in texts), DECODED_MB)]
        tokenizer = AutoTokenizer.from_pretrained(folder, follow="transformers")
        rows = tokenizer(decoded, add_special_tokens=False, verbose=False)["input_ids"]
        return {"inputs": rows, "sizes": [len(row) / 1e6 for row in rows], "checked": len(rows), "warm_up": [[0]]}
    if job == "words":
        sentences = [text.split() or ["."] for text in islice(excerpts(texts, SENTENCE_LENGTH), SENTENCE_COUNT)]
        inputs = batched(sentences, PASSAGES_A_CALL)
        sizes = [megabytes(map(" ".join, batch)) for batch in inputs]
        return {"inputs": inputs, "sizes": sizes, "checked": len(inputs), "warm_up": [[warm_up]]}
    if job == "prompt":
        inputs = list(islice(excerpts(texts, PROMPT_LENGTH), PROMPT_COUNT))
    elif job == "call":
        inputs = batched(list(islice(excerpts(texts, PASSAGE_LENGTH), PASSAGES_A_CALL * CALLS)), PASSAGES_A_CALL)
    elif job == "lists":
        inputs = batched(texts, DOCUMENTS_A_CALL)
    is_batched = job in ("call", "lists")
    sizes = [megabytes(item if is_batched else [item]) for item in inputs]
    warm_up = [warm_up] if is_batched else warm_up
    return {"inputs": inputs, "sizes": sizes, "checked": count_within(sizes, checked_mb), "warm_up": warm_up}


def trial(python: str, threads: int, *arguments: object) -> subprocess.CompletedProcess[str]:
    def pin() -> None:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])

    limits = {"TOKENMILL_NUM_THREADS": str(threads), "RAYON_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(
        [python, str(Path(__file__).with_name("speed_trial.py")), *map(str, arguments)],
        env=os.environ | limits,
        preexec_fn=pin if hasattr(os, "sched_setaffinity") else None,
        capture_output=True,
        text=True,
    )


def compare(options: argparse.Namespace, peers: list[str], *arguments: object) -> dict[str, dict[str, Any]]:
    """The best rate of each library that can do the job, and whether all its results were those of transformers."""
    pythons = dict.fromkeys(OPENERS, sys.executable) | dict(pair.split("=", 1) for pair in options.python)
    results: dict[str, dict[str, Any]] = {}
    libraries = ["transformers", "tokenmill", *peers]
    expected = None
    for _ in range(options.rounds):
        for library in libraries:
            done = trial(pythons[library], options.threads, library, *arguments)
            if done.returncode != 0:
                if library in ("transformers", "tokenmill"):
                    sys.exit(f"{library} failed:\n{done.stderr}")
                continue
            rate, digest = json.loads(done.stdout.splitlines()[-1])
            expected = expected or digest  # transformers runs first
            so_far = results.get(library, {"rate": 0, "exact": True})
            results[library] = {"rate": max(rate, so_far["rate"]), "exact": so_far["exact"] and digest == expected}
        # More rounds for tokenmill, and for the peers that could yet be the best.
        bar = best_peer(results)[1]
        libraries = [name for name, result in results.items() if name == "tokenmill" or result["rate"] > bar / 2]
    return results


def best_peer(results: dict[str, dict[str, Any]]) -> tuple[str, float]:
    rates = {name: result["rate"] for name, result in results.items() if result["exact"] and name != "tokenmill"}
    return max(rates.items(), key=lambda item: item[1])


def describe(row: dict[str, Any]) -> str:
    results = row["results"]
    cells = (f"{name} {result['rate']:.1f}{'' if result['exact'] else ' (WRONG)'}" for name, result in results.items())
    peer, rate = best_peer(results)
    lead = f"{results['tokenmill']['rate'] / rate:.2f}x {peer}"
    return f"{row['job']}, {row['tokenizer']}, {row['text']} [{UNITS[row['job']]}]: {', '.join(cells)}; {lead}"


def measure(options: argparse.Namespace, scratch: Path) -> Iterator[dict[str, Any]]:
    file, stored = scratch / "tokenizer.json", scratch / "work.pickle"
    for name in options.tokenizers:
        folder = os.path.dirname(next(iter(locate(name).files.values())))
        theirs = reference(folder)
        # The peers read tokenizer.json, which cannot describe a class that transformers runs as Python.
        file.write_text(theirs.backend_tokenizer.to_str() if theirs.is_fast else "", encoding="utf-8")
        peers = options.peers if theirs.is_fast else []
        AutoTokenizer.from_pretrained(folder, follow="transformers")  # fills the compiled cache
        for path in options.text:
            texts = read_texts(path)
            for job in options.job or [job for job in UNITS if theirs.is_fast or job not in NEED_OFFSETS]:
                stored.write_bytes(pickle.dumps(make_work(job, texts, folder, options.checked_mb)))
                results = compare(options, peers, job, folder, file, stored)
                yield {"job": job, "tokenizer": Path(name).name, "text": Path(path).name, "results": results}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tokenizers", nargs="+", help="Hub names or folders")
    parser.add_argument("--text", action="append", required=True, help="a file or folder, as `tokenmill pack` reads")
    parser.add_argument("--job", action="append", choices=UNITS, help="default: all")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="default: all that are installed")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--checked-mb", type=float, default=2, help="text whose results are compared with transformers'"
    )
    parser.add_argument("--python", action="append", default=[], metavar="LIBRARY=PYTHON", help="where a library is")
    parser.add_argument("--save", type=Path, help="append the results to this JSON Lines file")
    options = parser.parse_args()
    is_exact = True
    with tempfile.TemporaryDirectory() as scratch:
        for row in measure(options, Path(scratch)):
            print(describe(row), flush=True)
            is_exact &= row["results"]["tokenmill"]["exact"]
            if options.save:
                with options.save.open("a") as saved:
                    print(json.dumps(row), file=saved)
    sys.exit(not is_exact)


if __name__ == "__main__":
    main()
