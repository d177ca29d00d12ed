"""One timed trial, in a process of its own: `speed_trial.py LIBRARY JOB FOLDER TOKENIZER_JSON INPUT_PICKLE`.

Prints the rate and a digest of the results for the checked inputs. It imports as little as it can, because the load job
is charged only for the modules that are not there yet.
"""

from __future__ import annotations

import hashlib
import json
import os
import pickle
import sys
import time
from itertools import islice
from typing import Any

from speed_libraries import open_library


def time_load(library: str, folder: str, file: str, inputs: list[str]) -> tuple[float, Any]:
    start = time.perf_counter()
    rows = open_library(library, "short", folder, file).run(inputs)
    return 1 / (time.perf_counter() - start), rows


def run_trial(library: str, job_name: str, folder: str, file: str, input_path: str) -> tuple[float, Any]:
    with open(input_path, "rb") as stored:
        work = pickle.load(stored)
    if job_name == "load":
        return time_load(library, folder, file, work["inputs"])
    if job_name == "first":
        import shutil
        import tempfile

        with tempfile.TemporaryDirectory() as empty:
            os.environ["TOKENMILL_CACHE_DIR"] = empty
            return time_load(library, folder, shutil.copy(file, empty), work["inputs"])  # a peer caches beside the file

    __import__("numpy")  # several libraries import it in their first call
    job = open_library(library, job_name, folder, file)
    job.run(work["warm_up"])
    # transformers is so slow that it gets the checked inputs alone.
    count = work["checked"] if library == "transformers" else len(work["inputs"])
    inputs = work["inputs"][:count]
    start = time.perf_counter()
    result = job.run(inputs)
    seconds = time.perf_counter() - start
    return sum(work["sizes"][:count]) / seconds, list(islice(job.rows(result), work["checked"]))


if __name__ == "__main__":
    rate, rows = run_trial(*sys.argv[1:])
    print(json.dumps([rate, hashlib.sha256(json.dumps(rows).encode()).hexdigest()]))
