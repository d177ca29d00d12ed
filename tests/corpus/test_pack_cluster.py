"""`--ray`, on a real cluster of two nodes that lives on this machine."""

import gzip
import json
import socket
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import pytest
from chat_support import some_chats, write_records
from corpus_support import as_jsonl, content_of, some_texts, write

import tokenmill


@pytest.mark.skipif(sys.platform != "linux" or not all(map(find_spec, ["ray", "psutil"])), reason="needs Ray")
def test_a_cluster_that_loses_a_worker_writes_the_same_bytes(chatty_folder, tmp_path):
    content = as_jsonl(some_texts(2000))
    for number in range(8):
        write(tmp_path / f"in/{number}.jsonl.gz", gzip.compress(content * 4, 1))
    write(tmp_path / "in/divided.jsonl", content)
    bad = write(tmp_path / "bad.jsonl", as_jsonl(["a"]) + b"bad\n")
    chats = write_records(tmp_path / "chats.jsonl", some_chats(20))
    script = Path(__file__).with_name("pack_on_ray.py")
    with tempfile.TemporaryDirectory() as ray_folder:  # a short path, since it holds sockets
        words = [sys.executable, script, chatty_folder, tmp_path / "in", bad, chats, tmp_path / "ray", ray_folder]
        done = subprocess.run(words, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout.splitlines()[-1])
    assert seen.pop("error").startswith(f"{bad}:2: not one JSON object")
    assert seen == {"killed_with_both_nodes_at_work": True, "disconnected": True, "still_connected": True}
    tokenmill.pack(chatty_folder, tmp_path / "in", tmp_path / "local", format="megatron", shard_size="100kB")
    assert content_of(tmp_path / "ray") == content_of(tmp_path / "local")
    tokenmill.pack(chatty_folder, chats, tmp_path / "local-chats", chat=True, shard_size="5kB")
    assert content_of(tmp_path / "ray-chats") == content_of(tmp_path / "local-chats")


def test_without_ray_the_error_names_the_extra(toy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    path = write(tmp_path / "a.txt", "a")
    with pytest.raises(ValueError, match="extra 'ray'"):
        tokenmill.pack(toy, path, tmp_path / "out", ray="auto")
    with pytest.raises(ValueError, match="a running cluster"):
        tokenmill.pack(toy, path, tmp_path / "out", ray="local")


def test_an_address_where_nothing_listens_is_an_error_at_once(toy, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(ConnectionError, match="no Ray cluster answers"):
            tokenmill.pack(toy, write(tmp_path / "a.txt", "a"), tmp_path / "out", ray=address)


@pytest.fixture
def joined(monkeypatch):
    """The addresses given to a stand-in for Ray, which finds no cluster."""
    addresses = []

    def init(address, **_):
        addresses.append(address)
        raise ConnectionError("no cluster")

    monkeypatch.setitem(sys.modules, "ray", SimpleNamespace(is_initialized=lambda: False, init=init))
    return addresses


def test_auto_gives_way_to_ray_address(joined, toy, tmp_path, monkeypatch):
    path = write(tmp_path / "a.txt", "a")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{ours.getsockname()[1]}"
        for value, message in [("local", "RAY_ADDRESS takes"), (address, "no Ray cluster answers"), ("", "no cluster")]:
            monkeypatch.setenv("RAY_ADDRESS", value)
            with pytest.raises((ValueError, ConnectionError), match=message):
                tokenmill.pack(toy, path, tmp_path / "out", ray="auto")
    assert joined == ["auto"]


def test_a_client_address_needs_rays_client(joined, toy, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "grpc", None)
    with pytest.raises(ValueError, match=r"ray\[client\]"):
        tokenmill.pack(toy, write(tmp_path / "a.txt", "a"), tmp_path / "out", ray="ray://127.0.0.1")
    assert joined == []
