"""Keeps a Spec, or a part of one, in the compiled cache. Reading it back can build nothing but a Spec's own classes."""

from __future__ import annotations

import dataclasses
import io
import pickle
from typing import Any

from tokenmill.added import AddedEntry


class _SpecUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == AddedEntry.__module__ or module.split(".")[:2] == ["tokenmill", "spec"]:
            found = super().find_class(module, name)
            if found is AddedEntry or dataclasses.is_dataclass(found):
                return found
        raise pickle.UnpicklingError(f"{module}.{name} has no place in the compiled cache")


def dump(value: object) -> bytes:
    file = io.BytesIO()
    pickler = pickle.Pickler(file, protocol=5)
    pickler.fast = True  # a Spec has no cycles, and remembering every token would take longer than the rest
    pickler.dump(value)
    return file.getvalue()


def load(blob: bytes | memoryview) -> Any:
    return _SpecUnpickler(io.BytesIO(blob)).load()
