"""Write a Spec as tokenizer.json."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from tokenmill.errors import UnsupportedError
from tokenmill.load import python_json
from tokenmill.load.components import DECODER, NORMALIZER, POST_PROCESSOR, PRE_TOKENIZER, write_component, write_stage
from tokenmill.load.json_reader import numbered
from tokenmill.load.scores import stable_text
from tokenmill.spec import Spec
from tokenmill.spec.models import BPE, Model, Unigram


def spec_to_json(spec: Spec) -> dict[str, Any]:
    """JSON values that `spec_from_own_json` turns back into `spec`."""
    if spec.python_class:
        return python_json.to_json(spec)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [entry._asdict() for entry in spec.added_tokens],
        "normalizer": write_stage(NORMALIZER, spec.normalizers) if spec.normalizers else None,
        "pre_tokenizer": write_stage(PRE_TOKENIZER, spec.pre_tokenizers) if spec.pre_tokenizers else None,
        "post_processor": write_stage(POST_PROCESSOR, spec.post_processors) if spec.post_processors else None,
        "decoder": None if spec.decoders is None else write_stage(DECODER, spec.decoders),
        "model": _model_to_json(spec.model),
    }


def _model_to_json(model: Model) -> dict[str, Any]:
    if isinstance(model, Unigram):
        return write_component(model, vocab=list(map(list, model.vocab)))
    if isinstance(model, BPE):
        return write_component(model, vocab=dict(model.vocab), merges=list(map(list, model.merges)))
    return write_component(model, vocab=dict(model.vocab))


def spec_to_text(spec: Spec) -> str:
    """A tokenizer.json for other readers: unlike a plain dump, it keeps its ids and scores in tokenizers too."""
    if spec.python_class:
        raise UnsupportedError(f"no tokenizer.json can state what {spec.python_class.name} does")
    data = spec_to_json(with_pinned_ids(spec))
    model = data.pop("model")
    large = {key: _dump(model.pop(key)) for key in ("vocab", "merges") if key in model}
    if isinstance(spec.model, Unigram):
        rows = (f"[{_dump(token)}, {stable_text(score)}]" for token, score in spec.model.vocab)
        large["vocab"] = f"[{', '.join(rows)}]"
    fields = {key: _dump(value) for key, value in model.items()} | large
    model_text = ",\n".join(f'    "{key}": {text}' for key, text in fields.items())
    head = json.dumps(data, ensure_ascii=False, indent=2).removesuffix("\n}")
    return f'{head},\n  "model": {{\n{model_text}\n  }}\n}}\n'


_dump = json.JSONEncoder(ensure_ascii=False).encode


def with_pinned_ids(spec: Spec) -> Spec:
    """Put the added tokens in the vocabulary if tokenizers would renumber them: it closes any gap before their ids."""
    if isinstance(spec.model, Unigram) or numbered(spec.added_tokens, spec.model) == spec.added_tokens:
        return spec
    vocab = spec.model.vocab | {entry.content: entry.id for entry in spec.added_tokens}
    return replace(spec, model=replace(spec.model, vocab=vocab))
