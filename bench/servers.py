"""Runs vLLM's and SGLang's tokenizer code unpatched, under `tokenmill run` and through the plugin. It needs no GPU.

    python bench/servers.py TEXT.jsonl... [--tokenizer NAME]... [--part vllm|sglang|render]...

It stops unless all three give the same ids and text, and tokenmill runs in just the last two. `render` starts vLLM's
render server on loopback, and the other parts are in servers_trial.py. `tokenmill run` starts with an empty compiled
cache and the plugin with a full one; the speed-up is the plugin's. The first times include any download.

docs/patched-jobs.md tells how to install what it needs.
"""

from __future__ import annotations

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import psutil
import requests
from jobs import NO_TELEMETRY, RUN, paragraphs, timed

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS, PROMPT_BYTES, ANSWER_TOKENS = 100, 8_000, 256
WAYS: dict[str, tuple[Sequence[str], dict[str, str]]] = {
    "Unpatched": ((), {}),
    "`tokenmill run`": (RUN, {}),
    "Plugin": ((), {"TOKENMILL_PATCH": "1"}),
}
ON_THIS_CPU = {"VLLM_TARGET_DEVICE": "cpu", "VLLM_HOST_IP": "127.0.0.1", "VLLM_NO_USAGE_STATS": "1"}
# Seconds and results for each step, and whether tokenmill ran.
Report = dict[str, Any]


def read_prompts(files: list[Path]) -> list[str]:
    def from_file(file: Path) -> Iterator[str]:
        prompt = ""
        for paragraph in paragraphs(file):
            prompt += paragraph + "\n"
            if len(prompt.encode()) >= PROMPT_BYTES:
                yield prompt
                prompt = ""

    return [prompt for file in files for prompt in islice(from_file(file), PROMPTS // len(files))]


def run_trial(server: str, names: list[str], folder: Path, prefix: Sequence[str], variables: dict[str, str]) -> Report:
    command = [*prefix, sys.executable, Path(__file__).resolve().with_name("servers_trial.py"), server, *names]
    seconds, _ = timed(command, folder, variables)
    report: Report = json.loads((folder / "report.json").read_text())
    report["seconds"]["whole process"] = seconds
    return report


@contextmanager
def render_server(folder: Path, prefix: Sequence[str], variables: dict[str, str]) -> Iterator[tuple[str, int]]:
    """Its URL and process id, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    vllm, url = Path(sys.executable).with_name("vllm"), f"http://127.0.0.1:{port}"
    command = [*prefix, vllm, "launch", "render", MODEL, "--host", "127.0.0.1", "--port", str(port)]
    with (folder / "log").open("w") as log, subprocess.Popen(command, env=variables, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with suppress(requests.ConnectionError):
                    requests.get(f"{url}/health")
                    break
                time.sleep(0.1)
            else:
                sys.exit(f"the render server did not start:\n{(folder / 'log').read_text()}")
            yield url, server.pid
        finally:
            server.terminate()


def run_render(prompts: list[str], folder: Path, prefix: Sequence[str], variables: dict[str, str]) -> Report:
    start = time.perf_counter()
    with render_server(folder, prefix, variables) as (url, pid), requests.Session() as session:
        seconds, results = {"start": time.perf_counter() - start}, {}

        def post(path: str, bodies: list[dict[str, Any]], key: str) -> Any:
            start = time.perf_counter()
            responses = [session.post(url + path, json={"model": MODEL, **body}) for body in bodies]
            seconds[path] = time.perf_counter() - start
            for response in responses:
                if not response.ok:
                    sys.exit(f"{path}: {response.text}")
            results[path] = [response.json()[key] for response in responses]
            return results[path]

        chats = [{"messages": [{"role": "user", "content": prompt}], "max_tokens": 1} for prompt in prompts]
        rows = post("/v1/chat/completions/render", chats, "token_ids")
        answers = [{"index": 0, "token_ids": ids[-ANSWER_TOKENS:], "finish_reason": "stop"} for ids in rows]
        generated = [{"generate_response": {"choices": [answer]}} for answer in answers]
        post("/v1/chat/completions/derender", generated, "choices")
        rows = post("/tokenize", [{"prompt": prompt} for prompt in prompts], "tokens")
        post("/detokenize", [{"tokens": ids} for ids in rows], "prompt")
        seconds["whole process"] = time.perf_counter() - start
        has_engine = any("tokenmill/_core" in region.path for region in psutil.Process(pid).memory_maps())
    is_patched = has_engine and "tokenmill leaves" not in (folder / "log").read_text()
    return {"seconds": seconds, "digests": results, "is_patched": is_patched}


def print_rows(part: str, reports: list[Report]) -> None:
    if [report["is_patched"] for report in reports] != [False, True, True]:
        sys.exit(f"{part}: tokenmill ran in {[way for way, r in zip(WAYS, reports, strict=True) if r['is_patched']]}")
    for step, expected in reports[0]["digests"].items():
        if any(report["digests"][step] != expected for report in reports):
            sys.exit(f"{part}, {step}: the results differ")
    for step in reports[0]["seconds"]:
        plain, run, plugin = (report["seconds"][step] for report in reports)
        times = " | ".join(f"{1000 * each:,.0f}" for each in (plain, run, plugin))
        print(f"| {part} | {step} | {times} | {plain / plugin:.2f}× |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--tokenizer", action="append", help=f"a name or folder; `render` always serves {MODEL}")
    parser.add_argument("--part", action="append", choices=["vllm", "sglang", "render"], help="all by default")
    options = parser.parse_args()
    names = [os.path.abspath(name) if os.path.exists(name) else name for name in options.tokenizer or [MODEL]]
    prompts = read_prompts(options.files)
    parts = {
        "vllm": partial(run_trial, "vllm", names),
        "sglang": partial(run_trial, "sglang", names),
        "render": partial(run_render, prompts),
    }

    print(f"{len(prompts)} prompts of {PROMPT_BYTES:,} bytes; milliseconds for all of them")
    print(f"| Part | Step | {' | '.join(WAYS)} | Speed-up |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "prompts.json").write_text(json.dumps(prompts))
        for part in options.part or parts:
            shared = os.environ | NO_TELEMETRY | ON_THIS_CPU | {"TOKENMILL_CACHE_DIR": str(folder / f"{part}-cache")}
            print_rows(part, [parts[part](folder, prefix, shared | variables) for prefix, variables in WAYS.values()])


if __name__ == "__main__":
    main()
