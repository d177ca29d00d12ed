"""Writes any tokenizer that loads as a tokenizer.json folder, or as tiktoken's ranks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Literal

from tokenmill.api.tokenizer import Tokenizer
from tokenmill.corpus.records import check_choice
from tokenmill.load.faults import shown
from tokenmill.spec.models import Unigram
from tokenmill.spec.normalizers import Precompiled
from tokenmill.training.output import Destination, Made, parts_of
from tokenmill.training.ranks import write_ranks
from tokenmill.training.words import notice


def convert(
    tokenizer: Tokenizer | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    to: Literal["json", "tiktoken"] = "json",
    force: bool = False,
) -> None:
    """Write the tokenizer to the folder `out`. One that was loaded with `follow="files"` keeps that reading.

    Raises ValueError, with the reason, if tiktoken would not give the same ids.
    """
    check_choice("to", to, ("json", "tiktoken"))
    destination, made = Destination(out, force), parts_of(tokenizer)
    if to == "tiktoken":
        with destination.staging() as folder:
            write_ranks(folder, made.spec)
        return
    made.save(destination)
    for difference in _beyond_transformers(made):
        notice(f"transformers will {difference}; --follow files reads the new folder exactly")


def _beyond_transformers(made: Made) -> Iterator[str]:
    """What a SentencePiece model or a config can say, and tokenizer.json cannot."""
    spec, model = made.spec, made.spec.model
    if any(isinstance(step, Precompiled) and step.longest_match for step in spec.normalizers):
        yield "normalize a grapheme at a time, which differs from sentencepiece on some combining marks"
    if isinstance(model, Unigram):
        if model.sampling:
            yield "not sample"
        if matched := model.unmatched_ids - {entry.id for entry in spec.added_tokens}:
            yield f"match pieces such as {shown(model.vocab[min(matched)][0])} in a text that spells them out"
    if made.settings["errors"] != "replace":
        yield f"replace broken UTF-8 in decoding, and not use {shown(made.settings['errors'])}"
