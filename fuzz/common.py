"""The tokenizers that run.py drew, and a way to ask an engine for everything."""

import json
import os
from dataclasses import replace
from pathlib import Path

from tokenmill.engine import IDS, OFFSETS, TOKENS, WORDS
from tokenmill.load.json_reader import spec_from_json
from tokenmill.spec import Spec, models, normalizers

_COLUMNS = ["input_ids", "token_type_ids", "attention_mask", "special_tokens_mask", "sequence_ids"]
_COLUMNS_OF = {
    IDS: _COLUMNS,
    OFFSETS: ["input_ids", "offset_mapping"],
    WORDS: ["input_ids", "offset_mapping", "word_ids"],
    TOKENS: ["offset_mapping", "word_ids"],
}
REFUSED = "refused"


def drawn_specs() -> list[tuple[Spec, list[str]]]:
    """Each with texts made for its vocabulary."""
    drawn = json.loads((Path(os.environ["FUZZ_SEEDS"]) / "tokenizers.json").read_text())
    return [(_varied(spec_from_json(description), index), texts) for index, (description, texts) in enumerate(drawn)]


def _varied(spec: Spec, index: int) -> Spec:
    """Gives every third tokenizer what only a SentencePiece model or a caller can ask for."""
    if index % 3:
        return spec
    model = spec.model
    if isinstance(model, models.Unigram):
        model = replace(model, sampling=models.Sampling(0.5, nbest_size=4 if index % 2 else -1, seed=1))
    elif isinstance(model, models.BPE) and index % 2:
        model = replace(model, dropout=0.3, seed=1)
    stages = [
        replace(stage, longest_match=True, protected=("ab",)) if isinstance(stage, normalizers.Precompiled) else stage
        for stage in spec.normalizers
    ]
    return replace(spec, model=model, normalizers=tuple(stages))


def attempt(function, *arguments):
    """Bad input may raise ValueError, and nothing else."""
    try:
        return function(*arguments)
    except ValueError:
        return REFUSED


def all_results(plan, texts, pairs=None):
    def columns(detail):
        rows = plan.rows(texts, pairs, detail)
        tokens = [rows.tokens(row) for row in range(len(rows))] if detail == TOKENS else []
        return [*map(rows.lists, _COLUMNS_OF[detail]), tokens]

    return {
        **{f"detail {detail}": attempt(columns, detail) for detail in _COLUMNS_OF},
        "flat": attempt(lambda: [array.tolist() for array in plan.flat(texts, True)]),
        "count": attempt(lambda: plan.count(texts).tolist()),
    }
