"""What has to happen in a process of its own, because it forks, exits, measures memory or may crash.

Each function asserts what it expects. `run` starts one in a new interpreter.
"""

import contextlib
import gc
import itertools
import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from random import Random

import tokenmill
from tokenmill import AutoTokenizer

# Enough for several threads.
BATCH = [f"The {number} quick foxes don't jump, żółć 中文 " * 20 for number in range(400)]
PATIENCE = 600


def start(scenario, *arguments, prefix=(), **variables):
    """A variable that is None is unset."""
    environment = {name: str(value) for name, value in (os.environ | variables).items() if value is not None}
    command = [*prefix, sys.executable, __file__, scenario.__name__, *map(str, arguments)]
    return subprocess.Popen(command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def finish(process):
    try:
        output = process.communicate(timeout=PATIENCE)[0]
    finally:
        process.kill()
    assert process.returncode == 0, f"status {process.returncode}\n{output}"
    return output


def run(scenario, *arguments, **options):
    return finish(start(scenario, *arguments, **options))


def ids_of(tokenizer, texts=BATCH):
    return tokenizer.encode_batch(texts).ids.tolist()


def _keep_calling(function):
    def loop():
        while True:
            function()

    threading.Thread(target=loop, daemon=True).start()


def _in_forked_child(function):
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(PATIENCE / 10)
    child.kill()
    assert child.exitcode == 0, "the child hangs" if child.exitcode is None else f"status {child.exitcode}"


def fork_during_batches(folder):
    tokenmill.set_num_threads(3)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    expected = ids_of(tokenizer)

    def child():
        assert ids_of(tokenizer) == expected
        if sys.platform == "linux":
            assert len(os.listdir("/proc/self/task")) == 3, "the child has no pool of its own"

    _in_forked_child(child)
    _keep_calling(lambda: tokenizer.encode_batch(BATCH * 20))
    for _ in range(10):
        _in_forked_child(child)


def fork_during_compiling(folder):
    """Stops a thread inside the compiler, with whatever locks it holds there."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    inside = threading.Event()

    def pause(frame, *_):
        if frame.f_code.co_name == "compile_overlay":
            inside.set()
            threading.Event().wait()

    def add_and_encode():
        sys.setprofile(pause)
        tokenizer.add_tokens(["<new>"])
        tokenizer.encode("<new>")

    def child():
        assert tokenizer.encode("<new>") == [len(tokenizer) - 1]

    threading.Thread(target=add_and_encode, daemon=True).start()
    assert inside.wait(PATIENCE)
    _in_forked_child(child)


def start_workers(folder, method):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["foxes"])
    expected = ids_of(tokenizer)
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(ids_of, [tokenizer] * 2) == [expected] * 2


def feed_data_loader(folder, method):
    from torch.utils.data import DataLoader

    tokenizer = AutoTokenizer.from_pretrained(folder)
    expected = [tokenizer(BATCH[at : at + 100])["input_ids"] for at in range(0, len(BATCH), 100)]
    workers = 2 if method == "fork" else 1  # any other has to import torch
    loader = DataLoader(BATCH, 100, num_workers=workers, collate_fn=tokenizer, multiprocessing_context=method)
    assert [batch["input_ids"] for batch in loader] == expected


def exit_during_batches(folder):
    class SlowExit:
        def __del__(self, sleep=time.sleep):
            sleep(0.5)

    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids_of(tokenizer)
    # One thread ends a call while Python shuts down, and the other looks for signals in the middle of one.
    for batch in (BATCH, BATCH * 500):
        _keep_calling(lambda batch=batch: tokenizer.count(batch))
    time.sleep(0.3)
    sys.modules["slow_exit"] = SlowExit()


def _held_resources():
    gc.collect()
    with open("/proc/self/statm") as sizes, open("/proc/self/maps") as maps:
        megabytes = int(sizes.read().split()[1]) * resource.getpagesize() / 1e6
        return megabytes, sum(".tables" in line for line in maps), len(os.listdir("/proc/self/fd"))


def load_and_drop(folder, count):
    def cycle(times):
        for _ in range(times):
            tokenizer = AutoTokenizer.from_pretrained(folder)
            tokenizer.decode(tokenizer(BATCH[:60], return_offsets_mapping=True)["input_ids"])
        del tokenizer
        return _held_resources()

    before, after = cycle(10), cycle(int(count))
    print(before, after)
    assert after[0] - before[0] < 10 and after[1:] == before[1:]


def _new_words(seed):
    """Twenty thousand, of ten letters each."""
    random, to_letters = Random(seed), str.maketrans("0123456789", "ghijklmnop")
    return [random.randbytes(500).hex(" ", 5).translate(to_letters) for _ in range(200)]


def fill_the_cache(folder):
    """The words' records come to fifty times the bound."""
    tokenmill.set_num_threads(3)
    tokenmill.set_word_cache_size(1)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    def held_after(seeds):
        for seed in seeds:
            tokenizer.count(_new_words(seed))
        return _held_resources()[0]

    before, after = held_after(range(5)), held_after(range(5, 45))
    assert after - before < 15, (before, after)


def fork_while_caches_are_replaced(folder):
    tokenmill.set_num_threads(3)
    tokenmill.set_word_cache_size(1)
    tokenizer, texts = AutoTokenizer.from_pretrained(folder), _new_words(0)
    expected = ids_of(tokenizer, texts)

    def child():
        assert ids_of(tokenizer, texts) == expected

    _keep_calling(lambda: tokenizer.count(texts * 5))
    for _ in range(10):
        _in_forked_child(child)


def keep_some_arrays(folder):
    """Arrays of 256 KiB are cut from one mapping. Those that stay must not hold the others' memory."""
    tokenizer = AutoTokenizer.from_pretrained(folder, pad_token="<pad>")

    def arrays(count):
        options = {"padding": "max_length", "max_length": 32_768, "return_attention_mask": False}
        return [tokenizer(["a"], return_tensors="np", **options)["input_ids"] for _ in range(count)]

    [expected] = arrays(1)
    before = _held_resources()[0]
    kept = [array for _ in range(8) for array in arrays(100)[::50]]
    assert (held := _held_resources()[0] - before) < 20, held

    def child():
        for array in (*kept, *arrays(20)):
            array[:] = -1

    _in_forked_child(child)
    assert all((array == expected).all() for array in (*kept, *arrays(20)))


def print_ids(folder, largest_file=None):
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(largest_file), int(largest_file)))
    print(ids_of(AutoTokenizer.from_pretrained(folder), BATCH[:2]))


def interrupt(folder, work):
    """Counts in CPU time, so a busy machine changes nothing. Left alone, each call takes many seconds."""
    tokenmill.set_num_threads(2)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    expected, text = ids_of(tokenizer), "".join(BATCH)
    endings = itertools.product("the", repeat=11)  # a word that came again would be found in the cache
    call, argument = {
        "batch": lambda: (tokenizer.count, [text] * 50_000),
        "text": lambda: (tokenizer.count, " ".join("the" * 1000 + "".join(end) for end in endings)),
        "lists": lambda: (tokenizer, [text] * 500),
        "decode": lambda: (tokenizer.batch_decode, [expected] * 5_000),
    }[work]()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, 0.5)
    started = time.process_time()
    with contextlib.suppress(KeyboardInterrupt):
        call(argument)
        raise AssertionError("the call ended before the signal")
    assert (spent := time.process_time() - started) < 3, f"{spent:.1f} s"
    assert ids_of(tokenizer) == expected


def pad_beyond_memory(folder):
    resource.setrlimit(resource.RLIMIT_AS, (8 << 30, 8 << 30))
    tokenizer = AutoTokenizer.from_pretrained(folder, pad_token="<pad>")
    for length in (2**36, 2**60, 2**61, 2**62 + 1, 2**63, 2**64 - 1):
        for padding in (
            {"padding": "max_length", "max_length": length},
            {"padding": True, "pad_to_multiple_of": length},
        ):
            for result in ({}, {"return_tensors": "np"}, {"return_offsets_mapping": True}):
                print(padding, result, flush=True)
                with contextlib.suppress(MemoryError, OverflowError, ValueError):
                    tokenizer(["a b c"] * 4, **padding, **result)
                    raise AssertionError("it cannot have been padded")


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
