"""Counts how often tokenizers and tiktoken encode or decode, in this process and those that it forks.

    python counting.py REPORT.json SCRIPT...

runs the scripts in one process, and reports each one's output, error and count.
"""

import contextlib
import functools
import io
import json
import multiprocessing
import runpy
import sys
import traceback
from pathlib import Path


def count_calls():
    """Wraps the libraries' native classes, which all their Python code ends in. Returns the shared counter."""
    from tiktoken._tiktoken import CoreBPE
    from tokenizers.tokenizers import Tokenizer, decoders

    calls = multiprocessing.Value("q")

    def counted(method):
        @functools.wraps(method)
        def call(*arguments, **keywords):
            calls.value += 1
            return method(*arguments, **keywords)

        return call

    for cls in (CoreBPE, Tokenizer, decoders.DecodeStream):
        for name, method in list(vars(cls).items()):
            if callable(method) and name.removeprefix("async_").startswith(("encode", "decode", "step")):
                setattr(cls, name, counted(method))
    return calls


def run(script, calls):
    calls.value, error = 0, None
    with contextlib.redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_path(script, run_name="__main__")
        except Exception:
            error = traceback.format_exc()
    return {"output": output.getvalue(), "error": error, "calls": calls.value}


if __name__ == "__main__":
    report, *scripts = sys.argv[1:]
    counter = count_calls()
    Path(report).write_text(json.dumps({Path(script).stem: run(script, counter) for script in scripts}))
