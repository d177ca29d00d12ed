"""Starts a Ray cluster of two nodes on 127.0.0.1, packs on it while a worker is killed, and prints what happened.

Usage: pack_on_ray.py TOKENIZER CORPUS BAD_CORPUS CHATS OUT RAY_FOLDER
"""

import json
import os
import sys
import threading
import time

tokenizer, corpus, bad_corpus, chats, out, ray_folder = sys.argv[1:]
os.environ |= {
    "HOME": ray_folder,
    "RAY_TMPDIR": ray_folder,
    "RAY_USAGE_STATS_ENABLED": "0",
    # Or Ray learns its own address by pointing a socket at a public one.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_memory_monitor_refresh_ms": "0",
}
os.environ.pop("RAY_ADDRESS", None)

import psutil  # noqa: E402
import ray  # noqa: E402
from ray._private.node import Node  # noqa: E402
from ray._private.resource_and_label_spec import ResourceAndLabelSpec  # noqa: E402
from ray.cluster_utils import Cluster  # noqa: E402

import tokenmill  # noqa: E402


def switch_off(owner, name, result=None):
    assert hasattr(owner, name), f"Ray has no {name} any more: see what it contacts before starting it"
    setattr(owner, name, lambda *_, **__: result)


# Even with the dashboard and usage reporting off, this process asks for cloud metadata and reports that they are off.
switch_off(Node, "start_api_server")
# On a TPU machine, this leads to cloud metadata too.
switch_off(ResourceAndLabelSpec, "_get_current_node_accelerator", (None, 0))


def is_writing(process):
    try:
        return any(file.path.startswith(out) for file in process.open_files())
    except psutil.Error:
        return False


def writer_under(raylets):
    while True:
        for raylet in raylets:
            for worker in filter(is_writing, raylet.children(recursive=True)):
                return raylet, worker
        time.sleep(0.02)


def kill_a_worker(raylets, seen):
    """Holds one node's worker in the middle of a unit until the other node is at work too, then kills it."""
    while True:
        raylet, worker = writer_under(raylets)
        worker.suspend()
        if is_writing(worker):
            break
        worker.resume()
    writer_under([other for other in raylets if other is not raylet])
    seen["killed_with_both_nodes_at_work"] = True
    worker.kill()


cluster, seen = Cluster(), {}
try:
    common = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "include_dashboard": False, "include_log_monitor": False}
    nodes = [cluster.add_node(no_monitor=True, **common) for _ in range(2)]
    raylets = [psutil.Process(node.all_processes["raylet"][0].process.pid) for node in nodes]
    threading.Thread(target=kill_a_worker, args=(raylets, seen), daemon=True).start()
    tokenmill.pack(tokenizer, corpus, out, format="megatron", shard_size="100kB", ray=cluster.address)
    seen["disconnected"] = not ray.is_initialized()

    ray.init(cluster.address, logging_level="ERROR")
    tokenmill.pack(tokenizer, chats, out + "-chats", chat=True, shard_size="5kB", ray="auto")
    try:
        tokenmill.pack(tokenizer, bad_corpus, out + "-bad", ray="auto")
    except ValueError as error:
        seen["error"] = str(error)
    seen["still_connected"] = ray.is_initialized()
finally:
    ray.shutdown()
    cluster.shutdown()
print(json.dumps(seen))
