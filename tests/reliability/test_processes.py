"""Forks, workers, exits and interruptions."""

import importlib.util
import sys

import pytest
import scenarios
from scenarios import run


def test_a_fork_encodes_alike_even_in_the_middle_of_a_batch(toy):
    run(scenarios.fork_during_batches, toy)


def test_a_fork_encodes_alike_while_another_thread_replaces_the_cache(toy):
    run(scenarios.fork_while_caches_are_replaced, toy)


def test_a_fork_inherits_no_lock_from_a_thread_that_compiles(toy):
    run(scenarios.fork_during_compiling, toy)


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_new_interpreters_get_the_same_tokenizer(toy, method):
    run(scenarios.start_workers, toy, method)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs the integration extra")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_data_loader_encodes_in_its_workers(toy, method):
    run(scenarios.feed_data_loader, toy, method)


def test_python_exits_quietly_while_daemon_threads_encode(toy):
    assert run(scenarios.exit_during_batches, toy) == ""


@pytest.mark.parametrize("work", ["batch", "text", "lists", "decode"])
def test_a_long_call_answers_ctrl_c_and_leaves_the_tokenizer_sound(toy, work):
    run(scenarios.interrupt, toy, work)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_dropped_tokenizers_give_back_their_memory_and_files(toy):
    run(scenarios.load_and_drop, toy, 200)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_new_words_without_end_stay_within_the_caches_bound(toy):
    run(scenarios.fill_the_cache, toy)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_kept_array_holds_only_its_own_memory_and_a_fork_cannot_change_it(toy):
    run(scenarios.keep_some_arrays, toy)
