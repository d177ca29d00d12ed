"""One process of servers.py: runs the tokenizer code of vLLM or SGLang on prompts.json, and writes report.json.

    python servers_trial.py vllm|sglang TOKENIZER...

It does not import tokenmill. It loads the plugins as the server would.
"""

from __future__ import annotations

import hashlib
import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "integration"))
from counting import count_calls

# Each step takes the prompts and their ids.
Steps = dict[str, Callable[[list[str], list[list[int]]], Any]]
# The last ids of a prompt stand for the model's answer.
ANSWER_TOKENS = 256


def import_vllm() -> tuple[Callable[[str], Any], Callable[[Any], Steps]]:
    from vllm import SamplingParams
    from vllm.plugins import load_general_plugins
    from vllm.tokenizers import get_tokenizer
    from vllm.tokenizers.hf import maybe_make_thread_pool
    from vllm.v1.engine import EngineCoreRequest
    from vllm.v1.engine.detokenizer import IncrementalDetokenizer, SlowIncrementalDetokenizer

    load_general_plugins()

    def stream(make: Callable[..., Any], tokenizer: Any, _: list[str], rows: list[list[int]]) -> list[str]:
        pieces = []
        for number, ids in enumerate(rows):
            options = SamplingParams(skip_special_tokens=number % 2 == 0, spaces_between_special_tokens=number % 4 == 1)
            request = EngineCoreRequest(str(number), ids[:-ANSWER_TOKENS], None, options, None, 0, None, None, None)
            detokenizer = make(tokenizer, request)
            for token_id in ids[-ANSWER_TOKENS:]:
                detokenizer.update([token_id], False)
                pieces.append(detokenizer.get_next_output_text(finished=False, delta=True))
        return pieces

    def steps(tokenizer: Any) -> Steps:
        return {
            "detokenizer": partial(stream, IncrementalDetokenizer.from_new_request, tokenizer),
            "slow detokenizer": partial(stream, SlowIncrementalDetokenizer, tokenizer),
        }

    return lambda name: maybe_make_thread_pool(get_tokenizer(name)), steps


def import_sglang() -> tuple[Callable[[str], Any], Callable[[Any], Steps]]:
    import transformers  # noqa: F401  (first, so that it finds no torchvision)

    # SGLang imports torchvision for its image models, and torchvision does not load beside every build of torch.
    for module in ("torchvision", "torchvision.transforms", "torchvision.transforms.functional"):
        sys.modules[module] = MagicMock()
    from sglang.srt.plugins import load_plugins
    from sglang.srt.utils.hf_transformers_utils import get_tokenizer

    load_plugins()

    def steps(tokenizer: Any) -> Steps:
        def chat(prompts: list[str], _: list[list[int]]) -> list[list[int]]:
            apply = partial(tokenizer.apply_chat_template, add_generation_prompt=True, return_dict=False)
            return [apply([{"role": "user", "content": prompt}]) for prompt in prompts]

        def stream(_: list[str], rows: list[list[int]]) -> list[list[str]]:
            """At each step the server decodes the last few ids of all running requests."""
            windows = ([ids[-end - 6 : -end] for ids in rows] for end in range(ANSWER_TOKENS, 0, -1))
            options = {"skip_special_tokens": True, "spaces_between_special_tokens": True}
            return [tokenizer.batch_decode(window, **options) for window in windows]

        return ({"chat template": chat} if tokenizer.chat_template else {}) | {"batch_decode": stream}

    return get_tokenizer, steps


def main() -> None:
    server, *names = sys.argv[1:]
    load, steps_of = {"vllm": import_vllm, "sglang": import_sglang}[server]()
    prompts = json.loads(Path("prompts.json").read_text())
    seconds, digests, repeats = {}, {}, []

    def measure(label: str, function: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        seconds[label] = time.perf_counter() - start
        return result

    def load_and_use(name: str) -> Any:
        tokenizer = load(name)
        tokenizer.decode(tokenizer("Owls hunt.")["input_ids"])  # tokenmill compiles an edited tokenizer on first use
        return tokenizer

    def encode(tokenizer: Any, texts: list[str]) -> list[list[int]]:
        return [tokenizer(text)["input_ids"] for text in texts]

    for name in names:
        short = Path(name).name
        tokenizer = measure(f"{short}: load and first call", load_and_use, name)
        texts = [prompt + (tokenizer.eos_token or "") * 2 for prompt in prompts]
        rows = measure(f"{short}: encode", encode, tokenizer, texts)
        results = {"encode": rows}
        repeats.append(partial(encode, tokenizer, texts[:2]))
        for step, function in steps_of(tokenizer).items():
            results[step] = measure(f"{short}: {step}", function, texts, rows)
            repeats.append(partial(function, texts[:2], rows[:2]))
        for step, result in results.items():
            digests[f"{short}: {step}"] = hashlib.sha256(json.dumps(result).encode()).hexdigest()

    # Counting takes time, so it gets a pass of its own.
    calls = count_calls()
    for repeat in repeats:
        repeat()
    Path("report.json").write_text(json.dumps({"seconds": seconds, "digests": digests, "is_patched": not calls.value}))


if __name__ == "__main__":
    main()
