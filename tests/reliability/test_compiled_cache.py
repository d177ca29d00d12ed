"""Whatever state the compiled cache is in, a load gives the right tokenizer."""

import gc
import os
import shutil
from pathlib import Path

import pytest
import scenarios
from scenarios import BATCH, finish, ids_of, run, start

from tokenmill import AutoTokenizer


def loaded_ids(folder):
    return ids_of(AutoTokenizer.from_pretrained(folder), BATCH[:2])


@pytest.fixture(scope="module")
def expected(toy):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOKENMILL_CACHE_DIR", "")
        return loaded_ids(toy)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENMILL_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_processes_fill_it_at_once(toy, expected, cache):
    processes = [start(scenarios.print_ids, toy) for _ in range(6)]
    assert set(map(finish, processes)) == {f"{expected}\n"}
    (entry,) = cache.iterdir()
    written = entry.stat().st_ino
    assert loaded_ids(toy) == expected
    assert entry.stat().st_ino == written, "the entry that they left was not usable"


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


def test_a_damaged_entry_is_made_again(toy, expected, cache):
    loaded_ids(toy)
    (entry,) = cache.iterdir()
    sound = entry.read_bytes()
    size = len(sound)
    damaged = [sound[:end] for end in (0, 7, 16, 100, size // 2, size - 1)]
    damaged += [flipped(sound, at) for at in (0, 8, 30, size // 3, size // 2, size - 1)]
    for data in [*damaged, bytes(size), sound + b"\0", sound[:4096] + bytes(4096) + sound[8192:]]:
        entry.unlink()
        entry.write_bytes(data)
        assert loaded_ids(toy) == expected
        assert entry.read_bytes() == sound


def test_another_tokenizers_entry_is_not_taken(toy, expected, cache):
    loaded_ids(toy)
    (entry,) = cache.iterdir()
    assert ids_of(AutoTokenizer.from_pretrained(toy, add_prefix_space=True), BATCH[:2]) != expected
    (other,) = set(cache.iterdir()) - {entry}
    other.replace(entry)
    assert loaded_ids(toy) == expected


def test_an_edit_is_seen_though_size_and_time_stay(toy, expected, cache, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "copy")
    assert loaded_ids(folder) == expected
    vocab = folder / "vocab.json"
    before, text = vocab.stat(), vocab.read_bytes()
    vocab.write_bytes(text.replace(b'"T"', b"\0").replace(b'"U"', b'"T"').replace(b"\0", b'"U"'))
    os.utime(vocab, ns=(before.st_atime_ns, before.st_mtime_ns))
    seen = loaded_ids(folder)
    shutil.rmtree(cache)
    assert expected != seen == loaded_ids(folder)


def test_a_loaded_tokenizer_outlives_its_entry(toy, expected, cache):
    loaded_ids(toy)
    tokenizer = AutoTokenizer.from_pretrained(toy)
    shutil.rmtree(cache)
    tokenizer.add_tokens(["<unused>"])
    assert ids_of(tokenizer, BATCH[:2]) == expected


def test_a_folder_in_place_of_an_entry_is_a_miss(toy, expected, cache):
    loaded_ids(toy)
    (entry,) = cache.iterdir()
    entry.unlink()
    entry.mkdir()
    assert loaded_ids(toy) == expected
    assert list(cache.iterdir()) == [entry]


@pytest.mark.parametrize("mode", [0o777, 0o1777, 0o770])
def test_a_folder_that_others_can_write_to_is_neither_read_nor_written(toy, expected, cache, mode):
    loaded_ids(toy)
    (entry,) = cache.iterdir()
    assert is_mapped_by_a_load(toy, entry)
    cache.chmod(mode)
    assert not is_mapped_by_a_load(toy, entry)
    entry.unlink()
    assert loaded_ids(toy) == expected
    assert list(cache.iterdir()) == []


def is_mapped_by_a_load(folder, entry):
    maps = Path("/proc/self/maps")
    if not maps.exists():
        pytest.skip("needs Linux's list of mapped files")
    gc.collect()
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return str(entry) in maps.read_text() and bool(tokenizer.encode("a"))


def test_an_entry_that_others_can_write_to_is_made_again(toy, expected, cache):
    umask = os.umask(0)
    try:
        loaded_ids(toy)
        (entry,) = cache.iterdir()
        entry.chmod(0o666)
        assert not is_mapped_by_a_load(toy, entry)
        assert is_mapped_by_a_load(toy, entry)
    finally:
        os.umask(umask)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
@pytest.mark.parametrize("owned", ["folder", "entry"])
def test_what_another_user_owns_is_not_read(toy, cache, owned):
    loaded_ids(toy)
    (entry,) = cache.iterdir()
    os.chown(cache if owned == "folder" else entry, 12345, -1)
    assert not is_mapped_by_a_load(toy, entry)


def test_a_write_that_runs_out_of_room_leaves_nothing(toy, expected, cache):
    assert run(scenarios.print_ids, toy, 10_000, PYTHONDONTWRITEBYTECODE=1) == f"{expected}\n"
    assert list(cache.iterdir()) == []


def ids_with_home(folder, home, **options):
    return run(scenarios.print_ids, folder, HOME=home, TOKENMILL_CACHE_DIR=None, XDG_CACHE_HOME=None, **options)


def test_a_read_only_home(toy, expected, tmp_path):
    # Root may write anywhere until it gives that right up.
    prefix = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
    if prefix and not shutil.which(prefix[0]):
        pytest.skip("root needs setpriv for this")
    (home := tmp_path / "home").mkdir(mode=0o500)
    assert ids_with_home(toy, home, prefix=prefix) == f"{expected}\n"
    assert list(home.iterdir()) == []


def test_a_home_that_is_no_folder(toy, expected):
    assert ids_with_home(toy, os.devnull) == f"{expected}\n"
