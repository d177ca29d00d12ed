"""Threads share a tokenizer."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from comparing import comparable

NEW = [f"<{number}>" for number in range(4)]
SHORT = " ".join(NEW) + " [SEP] ab"
LONG = [SHORT + " a b c" * 300] * 4  # enough for the core to let other threads run, and to use its own
USES = [
    lambda tok: tok.encode(SHORT),
    lambda tok: tok.encode(SHORT, add_special_tokens=False, split_special_tokens=True),
    lambda tok: tok(SHORT, padding="max_length", max_length=40, padding_side="left"),
    lambda tok: tok(LONG, truncation=True, max_length=21, return_tensors="np"),
    lambda tok: tok(LONG, LONG, truncation="only_second", max_length=1000, return_offsets_mapping=True),
    lambda tok: tok(LONG, max_length=400, stride=9, return_overflowing_tokens=True, padding=True, truncation=True),
    lambda tok: tok([SHORT.split()], is_split_into_words=True, padding=True, pad_to_multiple_of=32).word_ids(),
    lambda tok: tok.decode(list(range(20))),
]


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def test_eight_threads_with_their_own_options_while_another_adds_tokens(toy, toy_reference):
    theirs = toy_reference
    stages = []
    for token in [*NEW, None]:
        stages.append([comparable(use(theirs)) for use in USES])
        theirs.add_tokens(token)
    begun = done = 0
    has_seen = [[Event() for _ in USES] for _ in stages]

    def work(number):
        """A result shows no addition that began after the call, and every one that ended before it."""
        try:
            while not has_seen[-1][number].is_set():
                earliest, result, latest = done, USES[number](toy), begun
                assert comparable(result) in [stage[number] for stage in stages[earliest : latest + 1]]
                has_seen[earliest][number].set()
                time.sleep(0.01)  # busy threads would starve the one that compiles
        finally:
            for events in has_seen:
                events[number].set()

    with ThreadPoolExecutor(len(USES)) as pool:
        workers = pool.map(work, range(len(USES)))
        for token, events in zip(NEW, has_seen, strict=False):
            for event in events:
                event.wait()
            begun += 1
            toy.add_tokens(token)
            done += 1
        list(workers)
    assert len(toy) == len(theirs)


def test_no_change_undoes_another(toy):
    def add(role):
        for number in range(50):
            toy.add_special_tokens({role: f"<{role} {number}>"})

    roles = ["bos_token", "eos_token", "pad_token", "mask_token"]
    with ThreadPoolExecutor(len(roles)) as pool:
        list(pool.map(add, roles))
    assert [getattr(toy, role) for role in roles] == [f"<{role} 49>" for role in roles]
    assert sorted(toy.get_vocab().values()) == list(range(14 + 200))
