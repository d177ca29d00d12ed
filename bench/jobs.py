"""Times the scripts of tests/integration/jobs as whole commands, with and without `tokenmill run`.

    python bench/jobs.py TEXT.jsonl --clip NAME [--job NAME]... [--runs 1]

The file has one {"text": ...} a line, and may end in .xz or .gz. Its paragraphs are the scripts' texts. An untimed run
first downloads the models and fills tokenmill's compiled cache. The timed ones are offline, and must print the same.
It needs what tests/integration needs.
"""

from __future__ import annotations

import argparse
import gzip
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

INTEGRATION = Path(__file__).resolve().parents[1] / "tests" / "integration"
sys.path.insert(0, str(INTEGRATION))
from job_inputs import NO_TELEMETRY, write_clip_processor, write_tiktoken_cache  # noqa: E402

RUN = (sys.executable, "-m", "tokenmill", "run")
# How many paragraphs each script gets: a few seconds' work without tokenmill.
SIZES = {
    "datasets_map": 50_000,
    "langchain_splitter": 8_000,
    "fastembed_loader": 20_000,
    "clip_processor": 15_000,
    "whisper_processor": 5_000,
    "trl_training": 2_000,
    "sentence_embeddings": 50,
    "pipeline_classification": 300,
    "pipeline_ner": 20,
    "pipeline_generation": 4,
    "pipeline_speech": 1,
}


def paragraphs(file: Path) -> Iterator[str]:
    """The file's lines of 100 to 1,000 characters."""
    opener: Any = {".xz": lzma.open, ".gz": gzip.open}.get(file.suffix, open)
    with opener(file, "rt", encoding="utf-8") as lines:
        for line in lines:
            yield from (text for text in json.loads(line)["text"].splitlines() if 100 <= len(text) <= 1000)


def timed(command: Sequence[str | Path], folder: Path, environment: dict[str, str]) -> tuple[float, bytes]:
    """Seconds from start to exit, and the output."""
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode()}")
    return time.perf_counter() - start, done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--clip", default="openai/clip-vit-base-patch32", help="CLIP's tokenizer, by name or folder")
    parser.add_argument("--job", action="append", choices=SIZES, help="all by default")
    parser.add_argument("--runs", type=int, default=1, help="the median counts")
    options = parser.parse_args()
    scripts = [INTEGRATION / "jobs" / f"{job}.py" for job in options.job or SIZES]
    texts = list(islice(paragraphs(options.file), max(SIZES[script.stem] for script in scripts)))
    from transformers import CLIPTokenizer

    with tempfile.TemporaryDirectory() as scratch:
        folder, texts_file = Path(scratch), Path(scratch, "texts.txt")
        write_clip_processor(folder, CLIPTokenizer.from_pretrained(options.clip))
        environment = os.environ | NO_TELEMETRY | write_tiktoken_cache(folder)
        texts_file.write_text("\n".join(texts[:2]), encoding="utf-8")
        timed([*RUN, sys.executable, INTEGRATION / "counting.py", "warm-up.json", *scripts], folder, environment)
        environment["HF_HUB_OFFLINE"] = "1"

        print("| Script | Texts | Unpatched, s | `tokenmill run`, s | Speed-up |\n|---|---|---|---|---|")
        for script in scripts:
            given = texts[: SIZES[script.stem]]
            texts_file.write_text("\n".join(given), encoding="utf-8")
            commands = [[sys.executable, script], [*RUN, sys.executable, script]] * options.runs
            seconds, outputs = zip(*(timed(command, folder, environment) for command in commands), strict=True)
            if len(set(outputs)) > 1:
                sys.exit(f"{script.name} printed something else under tokenmill")
            plain, patched = median(seconds[::2]), median(seconds[1::2])
            row = (f"`{script.stem}`", f"{len(given):,}", f"{plain:.1f}", f"{patched:.1f}", f"{plain / patched:.2f}×")
            print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
