"""A tokenizer's fingerprint: a hash of all that decides a text's ids, and of nothing else.

Manifests hold it, so it must never change. It is made from tokenizer.json's terms, in an order of its own.
"""

from __future__ import annotations

import hashlib
import json

from tokenmill.load.components import write_component
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Lookup, Unigram


def fingerprint(spec: Spec) -> str:
    model = spec.model
    large: dict[str, object] = {"merges": list(model.merges)} if isinstance(model, BPE) else {}
    if isinstance(model, Unigram):
        large["vocab"] = [(token, float(score)) for token, score in model.vocab]
    else:
        tokens = sorted(model.vocab)
        large["vocab"] = [tokens, list(map(model.vocab.__getitem__, tokens))]
    if isinstance(model, Lookup) and spec.python_class and not isinstance(model.divider, str):
        large["divider"] = {name: hashlib.sha256(data).hexdigest() for name, data in spec.python_class.files.items()}
    content = {
        "added_tokens": [entry._asdict() for entry in spec.added_tokens],
        "normalizers": list(map(write_component, spec.normalizers)),
        "pre_tokenizers": list(map(write_component, spec.pre_tokenizers)),
        "model": write_component(model, **large),
    }
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), check_circular=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()
