"""Times `tokenmill pack` beside `encode_batch` and datatrove, on the same text and cores.

    python bench/pack.py TEXT.jsonl... [--tokenizer NAME] [--sizes 100,1000] [--datatrove 20]

The files have one {"text": ...} a line, and may end in .xz or .gz. Their lines are shuffled, then repeated up to each
size. `pack` is timed as a whole command, from start-up to the last fsync. The other two are timed after their imports
and loading, and `encode_batch` has its texts in memory. Each runs in a new process. Speeds are in MB of JSON Lines.
"""

from __future__ import annotations

import argparse
import gzip
import json
import lzma
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import Any

import tokenmill

MB = 10**6
CALL_BYTES = 100 * MB


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Also keeps this process small, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def write_corpus(files: list[Path], sizes: dict[Path, int]) -> None:
    lines: list[bytes] = []
    for file in files:
        opener: Any = {".xz": lzma.open, ".gz": gzip.open}.get(file.suffix, open)
        with opener(file, "rb") as stream:
            lines += (line.rstrip() + b"\n" for line in stream if line.strip())
    random.Random(0).shuffle(lines)
    print(f"{sum(map(len, lines)) / MB:.0f} MB of distinct text in {len(lines):,} documents", flush=True)
    source = cycle(lines)
    for path, size in sizes.items():
        with path.open("wb") as out:
            while out.tell() < size:
                out.write(next(source))
            out.flush()
            os.fsync(out.fileno())


def time_pack(tokenizer: str, corpus: Path, layout: str) -> tuple[float, float, int]:
    """Seconds, peak resident MB, and tokens without the begin and end tokens."""
    out = corpus.with_suffix(".out")
    command = [sys.executable, "-m", "tokenmill", "pack", tokenizer, str(corpus), "--out", str(out), "--format", layout]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit("pack failed")
    manifest = json.loads((out / "manifest.json").read_text())
    shutil.rmtree(out)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / MB
    around = len(manifest["options"]["begin_ids"]) + 1
    return seconds, peak, manifest["tokens"] - around * manifest["documents"]


def texts_in_calls(corpus: Path) -> Iterator[list[str]]:
    with corpus.open("rb") as file:
        while lines := file.readlines(CALL_BYTES):
            yield [json.loads(line)["text"] for line in lines]


def time_encode_batch(tokenizer: str, corpus: Path) -> tuple[float, int]:
    loaded, seconds, tokens = tokenmill.AutoTokenizer.from_pretrained(tokenizer), 0.0, 0
    loaded.encode_batch(["warm up"])
    for texts in texts_in_calls(corpus):
        start = time.perf_counter()
        tokens += len(loaded.encode_batch(texts, add_special_tokens=False, split_special_tokens=True).ids)
        seconds += time.perf_counter() - start
    return seconds, tokens


def time_datatrove(tokenizer: str, folder: Path, end_token: str, tasks: int) -> float:
    """One task whose tokenizer uses every core, or a task for each core."""
    os.environ["TOKENIZERS_PARALLELISM"] = str(tasks == 1).lower()
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer
    from datatrove.utils.logging import logger

    logger.remove()
    reader = JsonlReader(str(folder))
    writer = DocumentTokenizer(
        f"{folder}-{tasks}", f"{tokenizer}/tokenizer.json", eos_token=end_token, shuffle_documents=False
    )
    _ = writer.tokenizer
    context = multiprocessing.get_context("fork")
    workers = [
        context.Process(target=lambda rank: writer.run(reader.run(None, rank, tasks), rank, tasks), args=(rank,))
        for rank in range(tasks)
    ]
    start = time.perf_counter()
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise RuntimeError("datatrove failed")
    return time.perf_counter() - start


def save_tokenizer(name: str, folder: str) -> str:
    """So that no timing waits for the Hub or compiles. Returns the end token."""
    tokenmill.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
    loaded = tokenmill.AutoTokenizer.from_pretrained(folder)
    return str(loaded.eos_token or loaded.sep_token)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--tokenizer", default="openai-community/gpt2")
    parser.add_argument("--sizes", default="100,1000", help="in MB")
    parser.add_argument("--formats", default="flat", help="with commas between")
    parser.add_argument("--datatrove", type=int, default=20, metavar="MB", help="its part of the text; 0 leaves it out")
    parser.add_argument("--runs", type=int, default=3, help="the median counts")
    options = parser.parse_args()
    cores, middle = tokenmill.get_num_threads(), options.runs // 2

    with tempfile.TemporaryDirectory() as scratch:
        tokenizer, parts = f"{scratch}/tokenizer", Path(scratch, "parts")
        end_token = in_new_process(save_tokenizer, options.tokenizer, tokenizer)
        parts.mkdir()
        corpora = {Path(scratch, f"{size}.jsonl"): int(size) * MB for size in options.sizes.split(",")}
        shares = {parts / f"{core}.jsonl": options.datatrove * MB // cores for core in range(cores)}
        in_new_process(write_corpus, options.files, corpora | shares)
        print(f"{options.tokenizer} on {cores} cores")

        rival = None
        if options.datatrove:
            times = [in_new_process(time_datatrove, tokenizer, parts, end_token, tasks) for tasks in {1, cores}]
            rival = sum(part.stat().st_size for part in shares) / MB / min(times)
            print(f"datatrove, {options.datatrove} MB: {rival:.1f} MB/s", flush=True)
        for corpus in corpora:
            size, runs = corpus.stat().st_size / MB, range(options.runs)
            encoding, tokens = sorted(in_new_process(time_encode_batch, tokenizer, corpus) for _ in runs)[middle]
            print(f"encode_batch, {size:.0f} MB: {size / encoding:.0f} MB/s", flush=True)
            for layout in options.formats.split(","):
                seconds, peak, packed = sorted(time_pack(tokenizer, corpus, layout) for _ in runs)[middle]
                if packed != tokens:
                    sys.exit(f"pack wrote {packed} tokens, and encode_batch gave {tokens}")
                against = f"{encoding / seconds:.2f} of encode_batch"
                against += f", {size / seconds / rival:.0f}x datatrove" if rival else ""
                print(
                    f"pack {layout}, {size:.0f} MB: {size / seconds:.0f} MB/s, {against}, peak {peak:.0f} MB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
