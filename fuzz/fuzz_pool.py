"""Callers that share the pool and its tokenizers, with random batches and failures, get the results of one thread.

Arguments: seconds, seed. ThreadSanitizer judges the rest.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

from common import all_results, drawn_specs

from tokenmill.engine import EncodeOptions, Engine, set_num_threads, set_word_cache_size

CALLERS = 3
# More than the core keeps the GIL for, so that callers overlap and helpers wake.
BATCH_CHARACTERS = 6000


def draw_job(random, engine, texts):
    batch = []
    while sum(map(len, batch)) < BATCH_CHARACTERS:
        batch.append("".join(random.choices(texts, k=random.choice([1, 1, 30]))))
    if random.random() < 0.2:
        batch.insert(random.randrange(len(batch)), "a\ud800")
    limit = {"truncation": "longest_first", "max_length": 20, "padding": "longest"}
    return engine.plan(EncodeOptions(**random.choice([{}, {}, limit]))), batch


def run_job(job):
    try:
        return all_results(*job)
    except TypeError as error:  # the lone surrogate
        return str(error)


def main(seconds, seed):
    random, rounds = Random(seed), 0
    engines = [(Engine.from_spec(spec, part_size=256), texts) for spec, texts in drawn_specs()]
    deadline = time.monotonic() + seconds
    with ThreadPoolExecutor(CALLERS) as callers:
        while time.monotonic() < deadline:
            engine, texts = random.choice(engines)
            job = draw_job(random, engine, texts)
            set_num_threads(random.randint(2, 6))
            together = callers.map(run_job, [job] * CALLERS)
            set_word_cache_size(random.choice([1, 64]))
            together = list(together)
            set_num_threads(1)
            assert engine.is_random or together == [run_job(job)] * CALLERS
            rounds += 1
    print(f"{rounds} rounds of {CALLERS} callers")


main(*map(int, sys.argv[1:]))
