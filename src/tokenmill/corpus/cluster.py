"""Runs units as tasks of a Ray cluster, whose nodes all see the inputs and the output folder at the same paths."""

from __future__ import annotations

import functools
import logging
import os
import pickle
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.chats import ChatEncoder, encoder_for
from tokenmill.corpus.documents import DocumentEncoder, TokenRules
from tokenmill.corpus.job import Job, Receipt
from tokenmill.corpus.records import ReadOptions
from tokenmill.corpus.threads import Advance
from tokenmill.corpus.units import Unit, size_of
from tokenmill.corpus.urls import describe, without_secrets

_RETRIES = 5
_SECONDS_TO_CONNECT = 20


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    _refuse_new_cluster(address, "--ray")
    try:
        import ray
    except ImportError:
        raise ValueError("--ray needs Ray: install tokenmill with its extra 'ray'") from None
    if ray.is_initialized():
        if address not in ("auto", current := ray.get_runtime_context().gcs_address):
            wanted = without_secrets(address)
            raise ValueError(f"this process is connected to the Ray cluster at {current}, not {wanted}: pass 'auto'")
        yield ray
        return
    if address == "auto":  # as in `ray.init`, so that the checks apply to the address that it will use
        address = os.environ.get("RAY_ADDRESS") or address
        _refuse_new_cluster(address, "RAY_ADDRESS")
    if address.startswith("ray://") and find_spec("grpc") is None:
        raise ValueError("a ray:// address needs the package ray[client]: install tokenmill with its extra 'ray'")
    _check_reachable(address)
    try:
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except RuntimeError as error:  # such as another version of Ray, or the address of its dashboard
        raise ConnectionError(f"Ray cannot join {without_secrets(address)}: {describe(error, address)}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


def _refuse_new_cluster(address: str, given_by: str) -> None:
    if address in ("", "local"):  # Ray would start a cluster, with services that nobody asked for
        raise ValueError(f"{given_by} takes the address of a running cluster, or 'auto'; one machine needs no --ray")


def _check_reachable(address: str) -> None:
    """Ray would go on trying a mistyped address for many minutes."""
    address = without_secrets(address)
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
        # Ray repeats a task whose worker or node dies. Retry an OSError too, but not a bad record.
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
    if not os.path.isdir(job.output.staging):
        raise FileNotFoundError(f"a node of the cluster does not see {job.output.folder}: use a shared file system")
    return job.pack(_encoder(pickled, job.rules, job.options), number, unit, threads=1, advance=lambda size: None)


@functools.lru_cache(maxsize=1)
def _encoder(pickled: bytes, rules: TokenRules, options: ReadOptions) -> DocumentEncoder | ChatEncoder:
    """A worker compiles the tokenizer once, and keeps its word cache from task to task."""
    return encoder_for(pickle.loads(pickled), rules, options)
