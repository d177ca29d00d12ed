"""Runs units as tasks of a Ray cluster, whose nodes all see the inputs and the output folder at the same paths."""

from __future__ import annotations

import functools
import logging
import os
import pickle
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from tokenmill.corpus.job import Job, Receipt
from tokenmill.corpus.threads import Advance
from tokenmill.corpus.units import Unit, size_of

if TYPE_CHECKING:
    from tokenmill.api.tokenizer import Tokenizer
    from tokenmill.corpus.documents import Framing, Plans

_RETRIES = 5
_SECONDS_TO_CONNECT = 20


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if address in ("", "local"):  # Ray would start a cluster, with services that nobody asked for
        raise ValueError("--ray takes the address of a running cluster, or 'auto'; one machine needs no --ray")
    try:
        import ray
    except ImportError:
        raise ValueError("--ray needs Ray: install tokenmill with its extra 'ray'") from None
    if ray.is_initialized():
        if address not in ("auto", current := ray.get_runtime_context().gcs_address):
            raise ValueError(f"this process is connected to the Ray cluster at {current}, not {address}: pass 'auto'")
        yield ray
        return
    _check_reachable(address)
    ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    try:
        yield ray
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray would go on trying a mistyped address for many minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port is not None:
        try:
            socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
        except OSError as error:
            raise ConnectionError(f"no Ray cluster answers at {address}: {error}") from None


def pack_on_cluster(
    address: str, job: Job, tokenizer: Tokenizer, units: Sequence[tuple[int, Unit]], advance: Advance
) -> list[Receipt]:
    with _connected(address) as ray:
        # Ray repeats a task whose worker or node dies. An OSError may pass too, unlike a bad record.
        task = ray.remote(num_cpus=1, max_retries=_RETRIES, retry_exceptions=[OSError], scheduling_strategy="SPREAD")(
            _pack_unit
        )
        pickled = ray.put(pickle.dumps(tokenizer))
        sizes = {task.remote(job, pickled, number, unit): size_of(unit) for number, unit in units}
        receipts, pending = dict[Any, Receipt](), list(sizes)
        try:
            while pending:
                ended, pending = ray.wait(pending, num_returns=len(pending), timeout=0.2)
                receipts.update(zip(ended, ray.get(ended), strict=True))
                advance(sum(map(sizes.__getitem__, ended)))
        except ray.exceptions.RayError as error:
            if isinstance(cause := getattr(error, "cause", None), (OSError, ValueError)):
                raise cause from None
            raise OSError(f"a task failed on the cluster, and the same command carries on: {error}") from error
        finally:
            for reference in pending:
                ray.cancel(reference)
        return [receipts[reference] for reference in sizes]


def _pack_unit(job: Job, pickled: bytes, number: int, unit: Unit) -> Receipt:
    if not os.path.isdir(job.to.staging):
        raise FileNotFoundError(f"a node of the cluster does not see {job.to.folder}: use a shared file system")
    return job.pack(_plans(pickled, job.framing), number, unit, threads=1, advance=lambda size: None)


@functools.lru_cache(maxsize=1)
def _plans(pickled: bytes, framing: Framing) -> Plans:
    """A worker compiles the tokenizer once, and keeps its word cache from task to task."""
    return framing.plans(pickle.loads(pickled)._snapshot.engine)
